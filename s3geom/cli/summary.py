"""The table that ``s3geom run`` ends with."""

import sys

from rich import box
from rich.console import Console
from rich.table import Column, Table

from s3geom.base.errors import some
from s3geom.cli.common import print_line, print_lines
from s3geom.report.ranking import Ranking, rankings
from s3geom.report.view import View
from s3geom.report.wording import amount, shown, where
from s3geom.results.correlations import all_flags
from s3geom.results.drift import APPROXIMATE

_HEADINGS = ("metric", "value (95% interval)", "best", "cannot be told from it", "models")
_LEGEND = "Models are in order. Only where they are joined by > do paired tests tell them apart."
_UNTESTED = (
    "A layer is not tested if it cannot be paired with the best, as when the test has fewer than "
    "8 speakers or utterances."
)
_UNWRAPPED = 10_000  # columns, so that a row in a log is one line


def print_summary(view: View) -> None:
    """A row for each metric. Outside a terminal it has no colours or rules, and is not wrapped."""
    ranked = rankings(view)
    rows = [
        _best_row(view, metric, ranked[metric]) if metric in ranked else _range_row(view, metric)
        for metric in view.metrics
    ]
    if not rows:
        return
    is_terminal = sys.stdout.isatty()
    columns = [Column(heading, overflow="fold") for heading in _HEADINGS[: max(map(len, rows))]]
    rules = box.SIMPLE_HEAD if is_terminal else None
    table = Table(*columns, box=rules, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    width = None if is_terminal else _UNWRAPPED
    console = Console(
        force_terminal=is_terminal, width=width, markup=False, emoji=False, highlight=False
    )
    with console.capture() as captured:
        console.print(table)
    print_lines(["", *(line.rstrip() for line in captured.get().splitlines())])
    if len(view.upstreams) > 1 and ranked:
        print_line(_LEGEND)
    if any(ranking.untested for ranking in ranked.values()):
        print_line(_UNTESTED)


def _best_row(view: View, metric: str, ranking: Ranking) -> list[str]:
    point = ranking.models[ranking.best[0]]
    value = amount(point.value, view.scales[metric])
    if point.low is not None:
        value += f" ({shown(point.low)} to {shown(point.high)})"
    doubts = [where(ranking.tied)] if ranking.tied else []
    if ranking.untested:
        doubts.append(f"{len(ranking.untested)} not tested")
    row = [metric, f"{value} {point.status}", where([ranking.best]), "; ".join(doubts) or "none"]
    if len(ranking.models) > 1:
        row.append(" > ".join(some(tier, 9) for tier in ranking.tiers()))
    return row


def _range_row(view: View, metric: str) -> list[str]:
    """No layer is best, so it gives the lowest and the highest value."""
    values = [value for name in view.upstreams for value in view.values(name, metric).values()]
    if not values:
        return [metric, "no value"]
    text = shown(values[0])
    if len(values) > 1:
        text = f"layers from {shown(min(values))} to {shown(max(values))}"
    flags = all_flags(point.status for point in view.points_of(metric).values())
    text = f"{text} {view.scales[metric].unit}".strip()
    return [metric, f"{text} (some approximate)" if APPROXIMATE in flags else text]
