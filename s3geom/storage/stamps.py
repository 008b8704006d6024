"""Noticing that a file was written or replaced, without reading it."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from s3geom.base.digests import digest
from s3geom.base.folders import walk

_SECOND = 10**9


class Stamp(NamedTuple):
    """What the file system says of a file. Times are in nanoseconds."""

    changed: int
    """Every write sets this, and no program can set it back."""
    modified: int
    size: int
    inode: int


def stamp(path: Path, follow_link: bool = True) -> Stamp | None:
    """The stamp of a file or folder, or None if it is not there."""
    try:
        return _as_stamp(path.stat(follow_symlinks=follow_link))
    except OSError:
        return None


def _as_stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino)


def contents(path: Path) -> tuple[list[Path], list[Path]]:
    """The visible folders and files at or under ``path``."""
    listing = list(walk(path)) if path.is_dir() else []
    files = [path, *(folder / name for folder, names in listing for name in names)]
    return [folder for folder, _ in listing], [file for file in files if file.is_file()]


class FileWatch:
    """The state of some files and folders at one moment. It is small enough to send to workers."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._states = {path: _State.of(path) for path in paths}
        for state in self._states.values():
            _wait_for_next_tick(state.newest)

    def changed(self) -> list[Path]:
        """The paths that have been written to since, even if their content was then put back."""
        return [path for path, state in self._states.items() if not state.lasts(_State.of(path))]


class _State(NamedTuple):
    files: str | Stamp
    """A digest of the names and stamps of all the files, or the stamp of a single one."""
    folders: dict[Path, tuple[Stamp | None, str]]
    """Each folder's stamp, and a digest of all the names in it, hidden ones too."""
    newest: int

    @classmethod
    def of(cls, path: Path) -> "_State":
        with suppress(OSError):  # a hundred source files are looked at before each value is stored
            status = path.lstat()
            if S_ISREG(status.st_mode):
                return cls(_as_stamp(status), {}, status.st_ctime_ns)
        folders, files = contents(path)
        stamps = [stamp(file, follow_link) for file in files for follow_link in (True, False)]
        listed = {each: (stamp(each), digest(sorted(os.listdir(each)))) for each in folders}  # noqa: PTH208
        newest = max((each.changed for each in stamps if each), default=0)
        return cls(digest(files, stamps), listed, newest)

    def lasts(self, now: "_State") -> bool:
        """A folder's stamp shows a file that came and went, or a swap with another folder.

        It says nothing where a hidden name, such as ``__pycache__``, has come or gone.
        """
        if self.files != now.files:
            return False
        for folder, (then, names) in self.folders.items():
            latest, latest_names = now.folders.get(folder, (None, ""))
            if latest != then and latest_names == names:
                return False
        return True


def _wait_for_next_tick(changed: int) -> None:
    """Two writes within one tick of the file system's clock would get the same stamp."""
    tick = 2.0 if changed % _SECOND == 0 else 0.02
    age = max(time.time_ns() - changed, 0) / _SECOND
    if age < tick:
        time.sleep(tick - age)
