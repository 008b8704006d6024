"""What the plots across layers show. The page and the printed figures draw the same objects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple

from s3geom.contract.metric import Scale
from s3geom.report.compare import Comparison
from s3geom.report.families import Family
from s3geom.report.palette import CROSSES, Look, depth_colour
from s3geom.report.view import Point, View
from s3geom.results.correlations import paired

_DOT = ["upstream", "layer", "value_x", "value_y", "status"]


@dataclass(frozen=True)
class Line:
    name: str
    points: list[Point]
    look: Look
    legend: tuple[str, Look]
    """The entry of the legend that it falls under."""
    toggles: tuple[str, ...] = ()
    """The names of the page's buttons that hide it: its family's, and then another run's."""
    upstream: str | None = None
    """Whose layers these are, if they are this run's."""
    last_layer: int = 0
    detailed: bool = False
    """Whether its intervals and chance levels are drawn."""


@dataclass(frozen=True)
class Panel:
    metric: str
    title: str
    scale: Scale
    lines: list[Line]


@dataclass(frozen=True)
class Sweep:
    name: str
    label: str
    layers: list[int]
    panels: list[Panel]


class Dot(NamedTuple):
    """One layer in a scatter plot."""

    name: str
    family: Family
    layer: int
    x: float
    y: float
    status: str


@dataclass(frozen=True)
class Scatter:
    x: str
    y: str
    x_scale: Scale
    y_scale: Scale
    summary: list[str]
    dots: list[Dot]


class OtherRun(NamedTuple):
    """A run to compare with, and how it is shown."""

    toggle: str
    """The name of the page's button that hides it."""
    label: str
    look: Look
    comparison: Comparison


def other_runs(view: View) -> list[OtherRun]:
    """One for each file that was given to compare with."""
    numbered = enumerate(zip(view.comparisons, cycle(CROSSES)), 1)
    return [
        OtherRun(f"another run {n}", f"another run: {run.name}", Look(marker=cross, width=0.7), run)
        for n, (run, cross) in numbered
    ]


def layer_panels(view: View) -> list[Panel]:
    """Each metric against the layer, in order of importance."""
    panels = []
    for metric in view.plotted:
        own = [_line(view, name, metric) for name in view.upstreams if view.values(name, metric)]
        others = [line for run in other_runs(view) for line in _other_lines(run, metric, own)]
        panels.append(_panel(view, metric, own + others))
    return panels


def _line(view: View, upstream: str, metric: str) -> Line:
    """A sweep's earlier checkpoints are fainter, and have no bands."""
    family = view.family[upstream]
    members = [name for _, name in view.checkpoints.get(family.name, [])]
    lateness = (members.index(upstream) + 1) / len(members) if upstream in members else 1.0
    return Line(
        view.labels[upstream],
        view.points[upstream, metric],
        replace(family.look, opacity=round(0.15 + 0.85 * lateness**2, 2)),
        (family.label, family.look),
        (family.name,),
        upstream,
        view.last_layer(upstream) or view.run["upstreams"][upstream]["layers"][-1],
        detailed=lateness == 1,
    )


def _other_lines(run: OtherRun, metric: str, lines: list[Line]) -> Iterator[Line]:
    """Another run's counterpart of each of these lines, where it has one."""
    for own in lines:
        theirs = run.comparison.values.get((own.upstream or "", metric))
        if theirs:
            yield Line(
                f"{own.name} ({run.label})",
                [Point(x, value, status=status) for x, (value, status) in sorted(theirs.items())],
                replace(run.look, colour=own.look.colour, opacity=own.look.opacity),
                (run.label, run.look),
                (*own.toggles, run.toggle),
                last_layer=own.last_layer,
            )


def sweep_plots(view: View) -> list[Sweep]:
    """For each sweep, each metric against the training step, with a line for each layer."""
    return [_sweep(view, name, steps) for name, steps in view.checkpoints.items()]


def _sweep(view: View, name: str, steps: list[tuple[int, str]]) -> Sweep:
    found: dict[str, dict[int, list[Point]]] = {}
    for metric in view.plotted:
        for step, upstream in steps:
            for point in view.points.get((upstream, metric), []):
                by_layer = found.setdefault(metric, {})
                by_layer.setdefault(point.x, []).append(point._replace(x=step))
    layers = sorted({layer for by_layer in found.values() for layer in by_layer})

    def line(layer: int, points: list[Point]) -> Line:
        label = f"layer {layer}"
        look = Look(depth_colour(layers.index(layer) / max(len(layers) - 1, 1)))
        return Line(label, points, look, (label, look))

    panels = [
        _panel(view, metric, [line(layer, by_layer[layer]) for layer in sorted(by_layer)])
        for metric, by_layer in found.items()
    ]
    return Sweep(name, view.settings.names.get(name, name), layers, panels)


def _panel(view: View, metric: str, lines: list[Line]) -> Panel:
    return Panel(metric, view.titles[metric], view.scales[metric], lines)


def scatter_plots(view: View) -> list[Scatter]:
    """One for each pair of metrics that the recipe correlates, if any layer has both."""
    scatters = []
    pools = view.results.correlations.query("pooled").dropna(subset="rho").to_dict("records")
    for x, y in view.run["correlations"]:
        pairs = paired(view.results.table, x, y)[_DOT].to_numpy(object)
        dots = [Dot(view.labels[name], view.family[name], *rest) for name, *rest in pairs]
        dots.sort(key=lambda dot: view.families.index(dot.family))
        summary = [
            f"{row['group']}: ρ = {row['rho']:.2f} (n = {row['n']})"
            for row in pools
            if (row["x"], row["y"]) == (x, y)
        ]
        if dots:
            summary = summary or ["ρ is undefined"]
            scales = view.scales[x], view.scales[y]
            scatters.append(Scatter(view.titles[x], view.titles[y], *scales, summary, dots))
    return scatters
