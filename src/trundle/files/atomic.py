"""Outputs that appear whole or not at all, and never replace what Trundle did not make."""

import ctypes
import fcntl
import json
import logging
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path

from trundle.errors import InputError

_log = logging.getLogger(__name__)

MARKER = ".trundle"
"""Lists what kind of output a folder is and which entries Trundle wrote there."""

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_NUMBER = re.compile(r"-?\d+")
_inputs: ContextVar[list[Path] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting(paths: Iterable[Path]) -> Iterator[None]:
    """Within the block no output replaces these, nor what is given to `protect`."""
    token = _inputs.set(list(paths))
    try:
        yield
    finally:
        _inputs.reset(token)


def protect(paths: Iterable[Path]) -> None:
    """For the files that an input names."""
    if (known := _inputs.get()) is not None:
        known += paths


@contextmanager
def replacing_folder(
    target: Path, kind: str, inputs: Iterable[Path] = (), set_aside: Collection[str] = (), copied: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield an empty folder that takes the target's place if the block ends without error.

    An earlier output of the same kind is replaced, and whatever the user added to it is carried over. Files named
    in `set_aside` might not suit the new output, so they are kept under another name. Those in `copied` are
    added at the last moment, since another command may change them meanwhile.
    """
    target = target.resolve()
    check_replaceable(target, kind, inputs)
    with _workspace(target) as workspace:
        staged = workspace / "new"
        staged.mkdir()
        yield staged
        with _locked(target):
            for source in (source for source in copied if source.exists()):
                shutil.copyfile(source, staged / source.name)
            written = [
                str(each.relative_to(staged)) for each in sorted(staged.rglob("*")) if each.name not in set_aside
            ]
            marker = {"kind": kind, "entries": [name for name in written if "/" not in name], "within": written}
            (staged / MARKER).write_text(json.dumps(marker), encoding="utf-8")
            for path in [*staged.rglob("*"), staged]:
                _flush(path)
            if target.exists():
                _carry_over(target, staged, {MARKER, *_made_by_trundle(target, kind, written)}, set_aside)
            _exchange(staged, target) if target.exists() else staged.rename(target)
        _flush(target.parent)


def check_replaceable(target: Path, kind: str, inputs: Iterable[Path] = ()) -> None:
    """For a job that should refuse before hours of work, not after."""
    target = target.resolve()
    ours = [target / entry for entry in _made_by_trundle(target, kind) if "/" not in entry]
    if Path.cwd().is_relative_to(target):
        raise InputError(f"Writing {target} would replace the current folder. Run this from outside it.")
    for path in (*inputs, *(_inputs.get() or ())):
        if any(map(path.resolve().is_relative_to, ours)) or path.resolve() == target:
            raise InputError(f"Writing {target} would replace its own input {path}. Give another -o.")


def is_made_by_trundle(folder: Path, kind: str) -> bool:
    """And holds nothing else."""
    try:
        entries = _made_by_trundle(folder, kind, (str(each.relative_to(folder)) for each in folder.rglob("*")))
    except InputError:
        return False
    return (
        bool(entries)
        and not folder.is_symlink()
        and {str(each.relative_to(folder)) for each in folder.rglob("*")} <= {MARKER, *entries}
    )


@contextmanager
def replacing_file(target: Path, inputs: Iterable[Path] = (), is_an_edit: bool = False) -> Iterator[Path]:
    """Yield a path with the target's name, whose file takes the target's place if the block ends without error.

    An edit is made within one of our folders, which is not replaced meanwhile, and may be its own input.
    """
    target, protected = target.resolve(), [] if is_an_edit else [each.resolve() for each in _inputs.get() or ()]
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not an ordinary file. Give a file name to write to.")
    if target.exists() and (target in protected or any(target.is_relative_to(path.resolve()) for path in inputs)):
        raise InputError(f"Writing {target} would replace its own input. Give another -o.")
    with _locked(target.parent) if is_an_edit else nullcontext(), _workspace(target) as workspace:
        staged = workspace / target.name
        yield staged
        if target.exists():
            _keep_access(target, staged)
        _flush(staged)
        staged.replace(target)


def _made_by_trundle(target: Path, kind: str, alike: Iterable[str] = ()) -> list[str]:
    """Relative paths. A marker of 0.1.0 lists no folder's content, so there it is what is named like one of `alike`."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return []
    try:
        marker = json.loads((target / MARKER).read_text(encoding="utf-8"))
        found, entries = marker["kind"], [str(entry) for entry in marker.get("within", marker["entries"])]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{target} exists and Trundle did not make it. Give another -o, or remove it.") from None
    if found != kind:
        raise InputError(f"{target} holds a {found}, not a {kind}. Give another -o, or remove it.")
    if "within" in marker:
        return entries
    forms, within = (
        {_NUMBER.sub("0", name) for name in alike},
        (str(each.relative_to(target)) for each in target.rglob("*")),
    )
    return entries + [name for name in within if name.partition("/")[0] in entries and _NUMBER.sub("0", name) in forms]


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Waits for whoever edits or swaps the folder, if there is one."""
    with ExitStack() as held:
        while folder.is_dir():
            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(descriptor), folder.stat()):
                break
        yield


@contextmanager
def _workspace(target: Path) -> Iterator[Path]:
    """A locked folder beside the target. Its name is fixed, so the next write clears what a killed one left."""
    workspace = target.with_name(f".{target.name}.partial")
    workspace.mkdir(0o700, parents=True, exist_ok=True)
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


def _carry_over(old: Path, new: Path, ours: set[str], set_aside: Collection[str], within: str = "") -> None:
    for entry in old.iterdir():
        copy = new / entry.name
        if (name := within + entry.name) in ours:
            if entry.is_dir() and not entry.is_symlink():
                is_written = copy.exists()
                copy.mkdir(exist_ok=True)
                _carry_over(entry, copy, ours, (), f"{name}/")
                if not (is_written or any(copy.iterdir())):
                    copy.rmdir()
            elif copy.is_file() and not entry.is_symlink():
                _keep_access(entry, copy)
            continue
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
    _keep_access(old, new)


def _keep_access(old: Path, new: Path) -> None:
    with suppress(PermissionError):
        os.chown(new, -1, old.stat().st_gid)
    new.chmod(old.stat().st_mode | 0o200)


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
