"""The values of a run by upstream and metric, from which every part of the report is made."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from s3geom.base.errors import some
from s3geom.contract.metric import Scale
from s3geom.report.compare import read_comparison
from s3geom.report.families import families_of, figure_settings
from s3geom.results.differences import Place
from s3geom.results.record import Record
from s3geom.results.value_files import KEY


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

        self.settings = figure_settings(self.run)
        self.family = families_of(self.run["upstreams"], self.settings)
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
    def layers(self) -> list[Place]:
        """Every upstream and layer that has a row, in the order in which they are shown."""
        found = {(name, point.x) for (name, _), points in self.points.items() for point in points}
        return sorted(found, key=lambda place: (self.upstreams.index(place[0]), place[1]))

    @cached_property
    def plotted(self) -> list[str]:
        """The metrics that have any value, in order of importance."""
        return [
            metric
            for metric in self.by_importance
            if any(self.values(name, metric) for name in self.upstreams)
        ]

    def points_of(self, metric: str) -> dict[Place, Point]:
        """All of a metric's rows, with or without a value, in the order in which they are shown."""
        return {
            (name, point.x): point
            for name in self.upstreams
            for point in self.points.get((name, metric), [])
        }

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

    def last_layer(self, upstream: str) -> int | None:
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
        unknown = [self.labels[name] for name in self.upstreams if self.last_layer(name) is None]
        note = "Relative depth is a layer's number over that of its model's last layer"
        return note + (f", or for {some(unknown)} its last measured one." if unknown else ".")

    @cached_property
    def caveats(self) -> list[str]:
        """What must travel with a figure or table that is taken out of the report."""
        names = [self.labels[name] for name in self.missing]
        missing = f"Missing from this run: {some(names, 9)}." if names else ""
        return [text for text in (self.run["data"]["note"], missing) if text]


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
