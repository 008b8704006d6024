"""Writing report.html and figures/ into a draft of a results folder."""

import shutil
from pathlib import Path

from s3geom.base.digests import digest
from s3geom.base.errors import S3geomError, if_room
from s3geom.base.progress import Progress
from s3geom.report import figures
from s3geom.report.figure_plan import Figure, plan_figures
from s3geom.report.latex import render_table
from s3geom.report.page import render_page
from s3geom.report.view import View
from s3geom.storage.cache import Cache

_KIND = "figures"


def write_report(view: View, draft: Path, cache: Cache | None) -> None:
    """Write report.html and figures/ into ``draft``, with the figures from ``cache`` if it can."""
    plan, folder = plan_figures(view), draft / "figures"
    try:
        if cache is None:
            figures.draw_figures(plan, folder)
        else:
            _copy_or_draw(plan, folder, cache)
    except S3geomError as error:  # the values must not be lost for want of a figure
        Progress().say(str(error), "yellow")
    library = figures.library_script() if cache is None else cached_library(cache)
    (draft / "report.html").write_text(render_page(view, library), "utf-8", errors="replace")
    (folder / "table.tex").write_text(render_table(view), "utf-8", errors="replace")


def _copy_or_draw(plan: dict[str, Figure], folder: Path, cache: Cache) -> None:
    key = digest(plan, figures.code_digest())
    entry = cache.open(_KIND, key)
    if entry:
        _copy_images(entry, folder)
    else:
        figures.draw_figures(plan, folder)
        with if_room(), cache.create(_KIND, key) as new_entry:
            _copy_images(folder, new_entry)


def cached_library(cache: Cache) -> str:
    """The page's charting script, which takes seconds to bundle, and so is kept in ``cache``."""
    key = figures.code_digest()
    library = cache.get(_KIND, key)
    if library is None:
        library = figures.library_script()
        with if_room():
            cache.put(_KIND, key, library)
    return library


def _copy_images(source: Path, target: Path) -> None:
    for file in source.iterdir():
        if file.suffix in (".pdf", ".png"):
            shutil.copyfile(file, target / file.name)
