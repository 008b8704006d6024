"""Results arranged for plotting. The page and the printed figures draw the same objects."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from s3geom.base.errors import some
from s3geom.contract.metric import Scale
from s3geom.recipe.figure_settings import FigureSettings
from s3geom.report.compare import Comparison, read_comparison
from s3geom.report.palette import COLOURS, CROSSES, MARKERS, Look, depth_colour
from s3geom.results.correlations import paired
from s3geom.results.record import KEY, Record

_DOT = ["upstream", "layer", "value_x", "value_y", "status"]


@dataclass(frozen=True)
class Family:
    """One entry of the legend: an upstream, or all the checkpoints of a sweep."""

    name: str
    label: str
    """What readers see of the name."""
    kind: str
    look: Look


class Point(NamedTuple):
    x: int
    """The layer, or in a sweep's panel the training step."""
    value: float | None
    low: float | None = None
    high: float | None = None
    chance: float | None = None
    status: str = ""
    seeds: tuple[float | None, ...] | None = None
    """Each seed's value, if there are several."""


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


class View:
    """One run's values by upstream and metric, with the titles and scales to show them by."""

    def __init__(self, results: Record, compare: Iterable[Path | str]) -> None:
        self.results, self.run = results, results.run
        self.comparisons = [read_comparison(path) for path in compare]
        self.points: dict[tuple[str, str], list[Point]] = {}
        """By upstream and metric, in order of layer."""
        by_seed = results.seeds.groupby(KEY)["value"].agg(tuple).to_dict()
        rows = results.table.sort_values("layer").to_numpy(object)
        for upstream, layer, metric, value, low, high, chance, status in rows:
            seeds = tuple(map(finite, by_seed.get((upstream, layer, metric), ())))
            numbers = finite(value), finite(low), finite(high), finite(chance)
            point = Point(layer, *numbers, status, seeds if len(seeds) > 1 else None)
            self.points.setdefault((upstream, metric), []).append(point)

        self.settings = _figure_settings(self.run)
        self.family = _families(self.run["upstreams"], self.settings)
        """By upstream, in the order in which they are shown."""
        self.labels = {
            name: name.replace(family.name, self.settings.names.get(family.name, family.name), 1)
            for name, family in self.family.items()
        }
        """What readers see of each upstream's name."""
        measured = {upstream for upstream, _ in self.points}
        self.upstreams = [name for name in self.family if name in measured]
        self.families = list(dict.fromkeys(self.family[name] for name in self.upstreams))
        self.missing = [name for name in self.run["upstreams"] if name not in measured]
        given = {key[2] for key in results.arrays} | {metric for _, metric in self.points}
        self.metrics = [name for name in self.run["metrics"] if name in given]
        self.scales = {name: Scale(**about["scale"]) for name, about in self.run["metrics"].items()}
        correlated = [name for x, y in self.run["correlations"] for name in (y, x)]
        ranked = dict.fromkeys([*self.settings.panels, *correlated, *self.metrics])
        self.by_importance = [name for name in ranked if name in self.metrics]
        """The recipe's panels, then what it correlates, each y before its x, and then the rest."""

        titles = {
            name: self.settings.names.get(name) or about["title"] or name
            for name, about in self.run["metrics"].items()
        }
        uses = Counter(titles.values())
        self.titles = {k: v if uses[v] == 1 else f"{v} ({k})" for k, v in titles.items()}

    @cached_property
    def layers(self) -> list[tuple[str, int]]:
        """Every upstream and layer that has a row, in the order in which they are shown."""
        found = {(name, point.x) for (name, _), points in self.points.items() for point in points}
        return sorted(found, key=lambda place: (self.upstreams.index(place[0]), place[1]))

    def values(self, upstream: str, metric: str) -> dict[int, float]:
        """By layer, where there is one."""
        points = self.points.get((upstream, metric), [])
        return {point.x: point.value for point in points if point.value is not None}

    def ranked(self, metric: str, upstreams: Iterable[str]) -> list[tuple[str, Point]]:
        """These upstreams' layers that have a value, best first. Empty without a direction."""
        better = self.scales[metric].better
        layers = [
            (name, point)
            for name in upstreams
            for point in self.points.get((name, metric), [])
            if better and point.value is not None
        ]
        return sorted(layers, key=lambda pair: pair[1].value or 0, reverse=better == "higher")

    @cached_property
    def checkpoints(self) -> dict[str, list[tuple[int, str]]]:
        """Each sweep's steps and upstreams, in training order."""
        sweeps: dict[str, list[tuple[int, str]]] = {}
        for name in self.upstreams:
            sweep = self.run["upstreams"][name].get("sweep")
            if sweep:
                sweeps.setdefault(sweep["name"], []).append((sweep["step"], name))
        return {name: sorted(steps) for name, steps in sweeps.items()}

    @cached_property
    def panels(self) -> list[Panel]:
        """Each metric against the layer, in order of importance."""
        panels = []
        for metric in self.by_importance:
            names = [name for name in self.upstreams if self.values(name, metric)]
            lines = [self._line(name, metric) for name in names]
            for toggle, (label, look), other in self.others:
                for own in lines[: len(names)]:
                    theirs = sorted(other.values.get((own.upstream or "", metric), {}).items())
                    line = Line(
                        f"{own.name} ({label})",
                        [Point(x, value, status=status) for x, (value, status) in theirs],
                        replace(look, colour=own.look.colour, opacity=own.look.opacity),
                        (label, look),
                        (*own.toggles, toggle),
                        last_layer=own.last_layer,
                    )
                    lines += [line] if theirs else []
            if lines:
                panels.append(self._panel(metric, lines))
        return panels

    def _line(self, upstream: str, metric: str) -> Line:
        """A sweep's earlier checkpoints are fainter, and have no bands."""
        family, lateness = self.family[upstream], 1.0
        for steps in self.checkpoints.values():
            for index, (_, name) in enumerate(steps, 1):
                lateness = index / len(steps) if name == upstream else lateness
        return Line(
            self.labels[upstream],
            self.points[upstream, metric],
            replace(family.look, opacity=round(0.15 + 0.85 * lateness**2, 2)),
            (family.label, family.look),
            (family.name,),
            upstream,
            self._last_layer(upstream) or self.run["upstreams"][upstream]["layers"][-1],
            detailed=lateness == 1,
        )

    @cached_property
    def others(self) -> list[tuple[str, tuple[str, Look], Comparison]]:
        """Each run to compare with, after the name of its button and its entry in a legend."""
        return [
            (
                f"another run {index + 1}",
                (f"another run: {other.name}", Look(marker=cross, width=0.7)),
                other,
            )
            for index, (other, cross) in enumerate(zip(self.comparisons, cycle(CROSSES)))
        ]

    def _last_layer(self, upstream: str) -> int | None:
        """The model's last layer, measured or not. None if the run does not say."""
        about = self.run["upstreams"][upstream]
        if about.get("layer_count"):
            return about["layer_count"] - 1
        recipes = (part["recipe"] for part in self.run.get("merged", [self.run]))
        entries = [recipe.get("upstreams", {}).get(upstream, {}) for recipe in recipes]
        return None if any(entry.get("layers") for entry in entries) else about["layers"][-1]

    @cached_property
    def depth_note(self) -> str:
        """What an axis of relative depth means."""
        unknown = [self.labels[name] for name in self.upstreams if self._last_layer(name) is None]
        note = "Relative depth is a layer's number over that of its model's last layer"
        return note + (f", or for {some(unknown)} its last measured one." if unknown else ".")

    @cached_property
    def caveats(self) -> list[str]:
        """What must travel with a figure or table that is taken out of the report."""
        names = [self.labels[name] for name in self.missing]
        missing = f"Missing from this run: {some(names, 9)}." if names else ""
        return [text for text in (self.run["data"]["note"], missing) if text]

    @cached_property
    def sweeps(self) -> list[Sweep]:
        """Each metric against the training step, with a line for each layer."""
        sweeps = []
        for name, steps in self.checkpoints.items():
            found: dict[str, dict[int, list[Point]]] = {}
            for metric in (panel.metric for panel in self.panels):
                for step, upstream in steps:
                    for point in self.points.get((upstream, metric), []):
                        by_layer = found.setdefault(metric, {})
                        by_layer.setdefault(point.x, []).append(point._replace(x=step))
            layers = sorted({layer for by_layer in found.values() for layer in by_layer})
            depths = {layer: index / max(len(layers) - 1, 1) for index, layer in enumerate(layers)}
            keys = {k: (f"layer {k}", Look(depth_colour(depths[k]))) for k in layers}
            panels = [
                self._panel(
                    metric, [Line(keys[k][0], rows[k], keys[k][1], keys[k]) for k in sorted(rows)]
                )
                for metric, rows in found.items()
            ]
            sweeps.append(Sweep(name, self.settings.names.get(name, name), layers, panels))
        return sweeps

    @cached_property
    def scatters(self) -> list[Scatter]:
        scatters = []
        pools = self.results.correlations.query("pooled").dropna(subset="rho").to_dict("records")
        for x, y in self.run["correlations"]:
            pairs = paired(self.results.table, x, y)[_DOT].to_numpy(object)
            dots = [Dot(self.labels[name], self.family[name], *rest) for name, *rest in pairs]
            dots.sort(key=lambda dot: self.families.index(dot.family))
            summary = [
                f"{row['group']}: ρ = {row['rho']:.2f} (n = {row['n']})"
                for row in pools
                if (row["x"], row["y"]) == (x, y)
            ]
            if dots:
                summary = summary or ["ρ is undefined"]
                scales = self.scales[x], self.scales[y]
                scatters.append(Scatter(self.titles[x], self.titles[y], *scales, summary, dots))
        return scatters

    def _panel(self, metric: str, lines: list[Line]) -> Panel:
        return Panel(metric, self.titles[metric], self.scales[metric], lines)


def _figure_settings(run: dict[str, Any]) -> FigureSettings:
    """The recipe's. Merged runs have the first one's, with the names and colours of them all."""
    first, *rest = [
        FigureSettings(**part["recipe"].get("figures", {})) for part in run.get("merged", [run])
    ]
    for later in rest:
        first.names = later.names | first.names
        first.colours = later.colours | first.colours
    return first


def _families(upstreams: dict[str, Any], settings: FigureSettings) -> dict[str, Family]:
    """Each upstream's family. Colours go by place in the run, so ``order`` changes none."""
    sweeps = {
        name: about["sweep"]["name"] for name, about in upstreams.items() if about.get("sweep")
    }
    names = list(dict.fromkeys(sweeps.get(name, name) for name in upstreams))
    free = [colour for colour in COLOURS if colour not in settings.colours.values()] or COLOURS
    plain = [name for name in names if name not in settings.colours]
    colours = dict(zip(plain, cycle(free), strict=False)) | settings.colours
    families = {}
    for upstream, about in upstreams.items():
        name = sweeps.get(upstream, upstream)
        label = settings.names.get(name, name) + (" (sweep)" if upstream in sweeps else "")
        look = Look(colours[name], MARKERS[names.index(name) % len(MARKERS)], about["kind"])
        families[upstream] = Family(name, label, about["kind"], look)
    order = [*settings.order, *names]
    return dict(sorted(families.items(), key=lambda item: order.index(item[1].name)))


def with_unit(title: str, scale: Scale) -> str:
    """A heading for values on this scale."""
    return f"{title} ({scale.unit})" if scale.unit else title


def axis_title(scale: Scale) -> str:
    """The unit and the direction, as in ``ms; lower is better``, or nothing."""
    direction = f"{scale.better} is better" if scale.better else ""
    return "; ".join(part for part in (scale.unit, direction) if part)


def best_values(points: Iterable[Point], scale: Scale) -> list[Point]:
    """The points to highlight: the best with its ties, if there is a direction and a worse one."""
    valued = [(point.value, point) for point in points if point.value is not None]
    values = {value for value, _ in valued}
    if not scale.better or len(values) < 2:
        return []
    best = max(values) if scale.better == "higher" else min(values)
    return [point for value, point in valued if value == best]


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def shown(number: float | None) -> str:
    """A value as readers see it: three decimals, or three digits if it is very small or large."""
    if number is None or not math.isfinite(number):
        return "–"
    if number == 0 or 0.1 <= abs(number) < 10:
        return f"{number:.3f}"
    return f"{number:.1f}" if 10 <= abs(number) < 1e6 else f"{number:#.3g}"
