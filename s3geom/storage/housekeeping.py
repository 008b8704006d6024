"""Keeping the cache within its budget without taking what a live run is using."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from s3geom.base.errors import DiskFullError, InputError, if_room, is_disk_full
from s3geom.storage.cache import Cache
from s3geom.storage.store import FRAMES


@contextmanager
def lease(cache: Cache) -> Iterator[None]:
    """Mark a run as live. The system frees the lock however the run ends.

    A run whose values are all in the cache needs no room there, even for its scratch folder.
    """
    lock = FileLock(cache.scratch.with_suffix(".lock"))
    try:
        with _guard(cache):
            _live_runs(cache)
            lock.acquire()
            with if_room():
                cache.scratch.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {cache.root} as the cache: {error}. Pass --cache.") from error
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise DiskFullError(cache.root, "more of it") from error
        raise
    finally:
        _clear(cache.scratch)
        lock.release()


def pin(cache: Cache, upstream_keys: Iterable[str]) -> None:
    """Protect the frames of these upstreams, and no longer those of any others."""
    with _guard(cache), if_room():
        cache.scratch.mkdir(exist_ok=True)
        for old in cache.scratch.glob("*.pin"):
            old.unlink()
        for key in upstream_keys:
            (cache.scratch / f"{key}.pin").touch()


def prune_frames(cache: Cache, budget: float, free: float = 0) -> int:
    """Drop the oldest frames until they fit ``budget`` and ``free`` bytes are free. Gives bytes."""
    with _guard(cache):
        pinned = {file.stem for run in _live_runs(cache) for file in run.glob("*.pin")}
        entries = sorted((_age(entry), entry) for entry in (cache.folder / FRAMES).glob("*"))
        sizes = {entry: size_of(entry) for _, entry in entries}
        excess = max(sum(sizes.values()) - budget, free - free_bytes(cache))
        dropped = 0
        for entry, size in sizes.items():
            if dropped < excess and entry.name.partition("-")[0] not in pinned:
                cache.remove(entry)
                dropped += size
    return dropped


def prune_all(cache: Cache) -> int:
    """Drop everything that can be computed again, which leaves the downloads. Gives bytes."""
    with _guard(cache):
        if _live_runs(cache):
            raise InputError(f"a run is using {cache.root}. Try again when it has finished.")
        kinds = [folder for folder in cache.folder.iterdir() if folder.name != "runs"]
        dropped = sum(map(size_of, kinds))
        for folder in kinds:
            cache.remove(folder)
    return dropped


def free_bytes(cache: Cache) -> int:
    return shutil.disk_usage(cache.root).free


def reclaimable_bytes(cache: Cache) -> int:
    return size_of(cache.folder / FRAMES)


def sizes(cache: Cache) -> dict[str, int]:
    """The bytes in each kind of entry."""
    folders = [*sorted(cache.folder.glob("*")), *cache.root.glob("downloads")]
    return {folder.name: size_of(folder) for folder in folders}


def size_of(path: Path) -> int:
    size = 0
    with suppress(FileNotFoundError):  # another run may be removing it
        for file in path.rglob("*") if path.is_dir() else [path]:
            size += file.stat().st_size if file.is_file() else 0
    return size


def _age(entry: Path) -> float:
    with suppress(FileNotFoundError):
        return entry.stat().st_mtime
    return 0


def _guard(cache: Cache) -> FileLock:
    (cache.folder / "runs").mkdir(parents=True, exist_ok=True)
    return FileLock(cache.folder / "runs" / "guard")


def _live_runs(cache: Cache) -> list[Path]:
    """Their scratch folders. Those of killed runs are removed on the way."""
    live = []
    for file in (cache.folder / "runs").glob("*.lock"):
        try:
            with FileLock(file, timeout=0):
                _clear(file.with_suffix(""))
        except (Timeout, PermissionError):
            live.append(file.with_suffix(""))
    for leftover in (cache.folder / "runs").glob("removed-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    return live


def _clear(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):
        scratch.with_suffix(".lock").unlink()
