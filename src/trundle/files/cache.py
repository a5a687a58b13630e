"""Where Trundle keeps its own files."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def cache_entry(section: str, name: str) -> Iterator[Path]:
    """A path in the user's cache. Other processes wait for it until the block ends, so only one makes it."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trundle" / section
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder / name


def state_folder() -> Path:
    """For what must outlast a restart."""
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "trundle"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def state_of(paths: Iterable[Path]) -> str:
    """Text that changes when any of the files, or anything in the folders, does."""
    files = sorted(each for path in paths for each in (path, *path.rglob("*")) if each.is_file())
    return str([(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in files])
