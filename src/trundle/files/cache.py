"""Where Trundle keeps its own files."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def cache_entry(section: str, name: str) -> Iterator[Path]:
    """A path in the user's cache. Other processes wait for it until the block ends, so only one makes it."""
    (folder := _own_folder("XDG_CACHE_HOME", ".cache") / section).mkdir(exist_ok=True)
    with (folder / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder / name


def state_folder() -> Path:
    """For what must outlast a restart."""
    return _own_folder("XDG_STATE_HOME", ".local/state")


def _own_folder(variable: str, in_home: str) -> Path:
    """A service's user may have no home to write in. /var/tmp outlasts a reboot too."""
    folder = Path(os.environ.get(variable) or Path.home() / in_home) / "trundle"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.environ.get(variable) or os.access(folder, os.W_OK):
        return folder
    (private := Path(f"/var/tmp/trundle-{os.getuid()}")).mkdir(0o700, exist_ok=True)
    if private.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} cannot be written, and {private} is another user's. Set {variable}.")
    (folder := private / Path(in_home).name.lstrip(".")).mkdir(exist_ok=True)
    return folder


def state_of(paths: Iterable[Path]) -> str:
    """Text that changes when any of the files, or anything in the folders, does."""
    files = sorted(each for path in paths for each in (path, *path.rglob("*")) if each.is_file())
    return str([(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in files])
