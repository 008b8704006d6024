"""``s3geom report``: finished runs, drawn again or merged."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from s3geom.base.errors import S3geomError
from s3geom.cli.common import CacheFolder, print_line


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Results folders.")],
    out: Annotated[Path | None, Option(help="Where to write. Needed to merge several.")] = None,
    compare: Annotated[
        list[Path] | None, Option(metavar="FILE.csv", help="Overlay another run's values.")
    ] = None,
    cache: CacheFolder = None,
) -> None:
    """Redraw a finished run, or merge several."""
    from s3geom.merge import merge
    from s3geom.report.results import Results
    from s3geom.storage.cache import Cache
    from s3geom.storage.housekeeping import lease

    if out is None and len(folders) > 1:
        raise S3geomError("merging needs --out DIR, so that the runs stay as they are.")
    out = out or folders[0]
    results = merge([Results.load(folder) for folder in folders])
    opened = Cache(cache)
    with lease(opened):
        results.save(out, compare or (), opened)
    print_line(f"Report: {out / 'report.html'}")
