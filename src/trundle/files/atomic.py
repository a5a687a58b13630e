"""Outputs that appear whole or not at all, and never replace what Trundle did not make."""

import ctypes
import fcntl
import json
import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trundle.errors import InputError

_log = logging.getLogger(__name__)

MARKER = ".trundle"
"""Lists what kind of output a folder is and which entries Trundle wrote there."""

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def replacing_folder(
    target: Path, kind: str, inputs: Iterable[Path] = (), set_aside: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder that takes the target's place if the block ends without error.

    An earlier output of the same kind is replaced, and whatever the user added to it is carried over. Files named
    in `set_aside` might not suit the new output, so they are kept under another name.
    """
    target = target.resolve()
    ours = _entries_made_by_trundle(target, kind)
    for path in inputs:
        if any(path.resolve().is_relative_to(target / entry) for entry in ours) or path.resolve() == target:
            raise InputError(f"Writing {target} would replace its own input {path}. Give another -o.")
    with _workspace(target) as workspace:
        staged = workspace / "new"
        staged.mkdir()
        yield staged
        written = sorted(entry.name for entry in staged.iterdir() if entry.name not in set_aside)
        (staged / MARKER).write_text(json.dumps({"kind": kind, "entries": written}), encoding="utf-8")
        for path in [*staged.rglob("*"), staged]:
            _flush(path)
        if target.exists():
            _carry_over(target, staged, {MARKER, *ours}, set_aside)
            _exchange(staged, target)
        else:
            staged.rename(target)
        _flush(target.parent)


def check_replaceable(target: Path, kind: str) -> None:
    """For a job that should refuse before hours of work, not after."""
    _entries_made_by_trundle(target, kind)


def is_made_by_trundle(folder: Path, kind: str) -> bool:
    """And holds nothing else."""
    try:
        entries = _entries_made_by_trundle(folder, kind)
    except InputError:
        return False
    return bool(entries) and not folder.is_symlink() and {each.name for each in folder.iterdir()} <= {MARKER, *entries}


@contextmanager
def replacing_file(target: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a path with the target's name, whose file takes the target's place if the block ends without error."""
    target = target.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not an ordinary file. Give a file name to write to.")
    if target.exists() and any(target.is_relative_to(path.resolve()) for path in inputs):
        raise InputError(f"Writing {target} would replace a part of its own input. Give another -o.")
    with _workspace(target) as workspace:
        staged = workspace / target.name
        yield staged
        _flush(staged)
        staged.replace(target)


def _entries_made_by_trundle(target: Path, kind: str) -> list[str]:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return []
    try:
        marker = json.loads((target / MARKER).read_text(encoding="utf-8"))
        found, entries = marker["kind"], [str(entry) for entry in marker["entries"]]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{target} exists and Trundle did not make it. Give another -o, or remove it.") from None
    if found != kind:
        raise InputError(f"{target} holds a {found}, not a {kind}. Give another -o, or remove it.")
    return entries


@contextmanager
def _workspace(target: Path) -> Iterator[Path]:
    """A locked folder beside the target. Its name is fixed, so the next write clears what a killed one left."""
    workspace = target.with_name(f".{target.name}.partial")
    workspace.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(workspace, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another command is writing {target}. Wait for it, or give another -o.") from None
        if (workspace / "old").is_dir() and not target.exists():
            (workspace / "old").rename(target)
        for leftover in workspace.iterdir():
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        try:
            yield workspace
        finally:
            shutil.rmtree(workspace, ignore_errors=True)
    finally:
        os.close(descriptor)


def _carry_over(old: Path, new: Path, ours: set[str], set_aside: Collection[str]) -> None:
    for entry in old.iterdir():
        if entry.name in ours:
            continue
        copy = new / entry.name
        if entry.name in set_aside:
            if copy.exists() and copy.read_bytes() == entry.read_bytes():
                continue
            copy = new / f"earlier-{entry.name}"
            _log.warning("%s may not suit the new output, so it is kept as %s.", entry, copy.name)
        while copy.exists():
            copy = copy.with_name(f"yours-{copy.name}")
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, copy, symlinks=True)
        else:
            shutil.copy2(entry, copy, follow_symlinks=False)


def _exchange(staged: Path, target: Path) -> None:
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 and renameat2(_AT_FDCWD, bytes(staged), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE) == 0:
        return
    # NFS cannot swap in one step. If we are killed between these two, `_workspace` puts the old folder back.
    target.rename(staged.with_name("old"))
    staged.rename(target)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
