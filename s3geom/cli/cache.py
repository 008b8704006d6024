"""``s3geom cache``: what the cache holds, and making room in it."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from s3geom.base.errors import readable_size
from s3geom.cli.common import CacheFolder, print_line, print_lines


class CacheAction(StrEnum):
    SHOW = "show"
    PRUNE = "prune"


def cache(
    action: Annotated[CacheAction, Argument()] = CacheAction.SHOW,
    folder: CacheFolder = None,
    keep_gb: Annotated[float, Option(min=0, help="Keep this much of the newest frames.")] = 0,
    everything: Annotated[bool, Option("--all", help="Prune all but the downloads.")] = False,
) -> None:
    """Show the cache, or prune its stored frames."""
    from s3geom.storage import housekeeping
    from s3geom.storage.cache import Cache

    opened = Cache(folder)
    if action is CacheAction.PRUNE:
        freed = (
            housekeeping.prune_all(opened)
            if everything
            else housekeeping.prune_frames(opened, keep_gb * 1e9)
        )
        print_line(f"Freed {readable_size(freed)}")
    print_line(f"Cache: {opened.root}")
    print_lines(
        f"  {kind}: {readable_size(size)}" for kind, size in housekeeping.sizes(opened).items()
    )
