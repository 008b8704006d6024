"""What was learnt from reading files, remembered for as long as they are untouched."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from joblib import cpu_count

from s3geom.base.digests import digest, file_digest
from s3geom.base.errors import if_room
from s3geom.base.progress import Progress
from s3geom.storage.cache import Cache
from s3geom.storage.stamps import contents, stamp

Item = TypeVar("Item")
_GROUP = 256
_SETTLED_NS = 2 * 10**9  # a file this fresh could change again within one tick of its clock


def remembered(
    items: Sequence[Item],
    identify: Callable[[Item], tuple[Any, ...]],
    read: Callable[[Item], Any],
    description: str,
    cache: Cache,
    progress: Progress,
) -> list[Any]:
    """``read`` of each item, as JSON. ``identify`` gives its file, then all else that matters."""
    values: list[Any] = []
    pool = ThreadPoolExecutor(min(cpu_count(), 8))
    try:
        with progress.bar(description, len(items)) as advance:
            for start in range(0, len(items), _GROUP):
                group = items[start : start + _GROUP]
                identities = [identify(item) for item in group]
                now = time.time_ns()
                stamps = [stamp(identity[0]) for identity in identities]
                key = digest(description, identities, stamps)
                found = cache.get("stamps", key)
                if found is None:
                    found = list(pool.map(read, group))
                    is_settled = all(each and now - each.changed > _SETTLED_NS for each in stamps)
                    if is_settled and stamps == [stamp(identity[0]) for identity in identities]:
                        with if_room():
                            cache.put("stamps", key, found)
                values += found
                advance(len(group))
    finally:
        pool.shutdown(cancel_futures=True)
    return values


def file_digests(files: Sequence[Path], cache: Cache, progress: Progress) -> list[str]:
    """The digest of each file's content."""
    return remembered(files, lambda file: (file,), file_digest, "Hashing files", cache, progress)


def content_digest(path: Path, cache: Cache, progress: Progress) -> str:
    """Of a file's content, or of the names and content of the visible files under a folder."""
    _, files = contents(path)
    return digest([file.relative_to(path) for file in files], file_digests(files, cache, progress))
