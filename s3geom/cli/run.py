"""``s3geom run``: a whole study, then what needs attention, and a table of the findings."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from s3geom.base.errors import tells_of_shortage
from s3geom.base.garbage import collecting_seldom
from s3geom.cli.common import (
    CacheFolder,
    Debug,
    Device,
    Offline,
    Only,
    Out,
    RecipeName,
    Scheduler,
    Set,
    Workers,
    print_lines,
)

if TYPE_CHECKING:
    from s3geom.report.results import Results


def run(
    recipe: RecipeName,
    out: Out = None,
    cache: CacheFolder = None,
    overrides: Set = None,
    only: Only = None,
    device: Device = "auto",
    offline: Offline = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    debug: Debug = False,
) -> None:
    """Run a recipe and write its results folder."""
    with collecting_seldom():
        from s3geom import study
        from s3geom.cli.summary import print_summary
        from s3geom.report.highlights import stated
        from s3geom.report.view import View

    out = out or Path("results", Path(recipe).stem)
    results = study.run(
        recipe,
        out,
        cache=cache,
        set=overrides or (),
        only=only or (),
        device=device,
        offline=offline,
        workers=workers,
        scheduler=scheduler,
    )
    print_lines(_gaps(results))
    view = View(results, [])
    print_lines(stated(view))
    print_summary(view)
    raise typer.Exit(_exit_status(results))


def _exit_status(results: "Results") -> int:
    if results.complete:
        return 0
    records = [*results.run["upstreams"].values(), *results.run["details"]]
    return 2 if any(tells_of_shortage(each.get("message", "")) for each in records) else 1


def _gaps(results: "Results") -> Iterator[str]:
    """The upstreams that are missing or failed, and the values that have a status."""
    absent = {n: u["status"] for n, u in results.run["upstreams"].items() if u["status"] != "ok"}
    if absent:
        yield "Incomplete: " + ", ".join(f"{name} ({status})" for name, status in absent.items())
    messages = {(d["upstream"], d["layer"], d["metric"]): d for d in results.run["details"]}
    flagged = results.table[(results.table.status != "") & ~results.table.upstream.isin(absent)]
    for (metric, status), rows in flagged.groupby(["metric", "status"], sort=False):
        first = messages.get((rows.upstream.iloc[0], rows.layer.iloc[0], metric), {})
        yield f"{metric} is {status} on {len(rows)} of the layers. {first.get('message', '')}"
