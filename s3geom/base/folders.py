"""Listing the files under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from s3geom.base.errors import InputError

_MADE_BY_TOOLS = ("__pycache__", "__MACOSX")


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """``root`` and each folder under it, with the sorted names of the files in that folder.

    A folder comes before its subfolders, which come in the order of their names. Links are
    followed, except those that lead back to a folder on the way from ``root``. Names that start
    with a dot, ``__pycache__`` and ``__MACOSX`` are left out. A broken link counts as a file.
    Raises ``InputError`` if a folder cannot be listed, as when ``root`` is missing or is a file.

    >>> Path("audio/ann").mkdir(parents=True)
    >>> Path("audio/ann/1.wav").touch()
    >>> [(folder.name, names) for folder, names in walk(Path("audio"))]
    [('audio', []), ('ann', ['1.wav'])]
    """
    ancestors: dict[Path, frozenset[Path]] = {}
    for name, folders, files in os.walk(root, onerror=_refuse, followlinks=True):
        folder = Path(name)
        above = ancestors.get(folder.parent, frozenset())
        real = folder.resolve()
        if real in above:
            folders.clear()
            continue
        ancestors[folder] = above | {real}
        folders[:] = _visible(folders)
        yield folder, _visible(files)


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith(".") and name not in _MADE_BY_TOOLS)


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot list {error.filename}: {error.strerror}. Check the path.") from error


def file_for(folder: Path, name: str, suffix: str = "") -> Path:
    """Where something of this name is written. Slashes in the name make subfolders.

    Raises ``InputError`` if that would be hidden, or would lie outside the folder.
    """
    parts = name.split("/")
    if any(not p or p.startswith(".") or "\0" in p or PureWindowsPath(p).name != p for p in parts):
        raise InputError(f"{name!r} cannot name a visible file inside {folder}. Rename it.")
    return folder / f"{name}{suffix}"
