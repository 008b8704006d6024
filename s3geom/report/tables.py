"""The page's tables, as data that its script sorts, filters, draws and saves."""

from dataclasses import dataclass
from typing import Any

from s3geom.report.view import Point, View, best_values, finite
from s3geom.report.wording import with_unit

MOST_FURTHER_VALUES = 3


@dataclass(frozen=True)
class Table:
    """A row has ``cells``, and perhaps the ``upstream``, ``layer`` and ``toggles`` that it is of.

    A cell is a text, a whole number, None, or a mapping with the fields of a ``Point``.
    """

    columns: list[dict[str, str]]
    """Each has a ``name`` for the address and a ``title``."""
    keys: int
    """How many of the first columns name a row, and so are always in sight."""
    rows: list[dict[str, Any]]


def values_table(view: View) -> Table:
    """A row for each layer, and a column for each metric."""
    further = _further_values(view)
    cells: dict[tuple[str, int], dict[str, Any]] = {}
    for (name, metric), points in view.points.items():
        best = best_values(points, view.scales[metric])
        for point in points:
            cell = _given(point) | {"further": further.get((name, point.x, metric), [])}
            cells.setdefault((name, point.x), {})[metric] = cell | {"best": point in best}
    rows = [
        {"upstream": name, "layer": layer, "toggles": [view.family[name].name]}
        | {"cells": [view.labels[name], layer, *map(cells[name, layer].get, view.titles)]}
        for name, layer in view.layers
    ]
    columns = [{"name": f".{title.lower()}", "title": title} for title in ("Model", "Layer")]
    columns += [
        {"name": metric, "title": with_unit(title, view.scales[metric])}
        for metric, title in view.titles.items()
    ]
    return Table(columns, 2, rows)


def correlations_table(view: View) -> Table:
    """The rows of correlations.csv."""
    rows = []
    for row in view.results.correlations.to_dict("records"):
        group = row["group"]
        names = [view.labels.get(group, group), *(view.titles.get(row[k], row[k]) for k in "xy")]
        numbers = [{"value": finite(row[key])} for key in ("rho", "p", "p_holm")]
        said = [row["method"], row["message"] or row["status"], row["members"]]
        toggles = [] if row["pooled"] else [view.family[group].name]
        rows.append({"toggles": toggles, "cells": [*names, row["n"], *numbers, *said]})
    titles = ["Group", "x", "y", "n", "ρ", "p", "p (Holm)", "Method", "Status", "Members"]
    return Table([{"name": title, "title": title} for title in titles], 3, rows)


def _given(point: Point) -> dict[str, Any]:
    return {name: part for name, part in point._asdict().items() if part is not None}


def _further_values(view: View) -> dict[tuple[str, int, str], list[tuple[str, float]]]:
    """What a cell shows under its value: the first floats among the details, with their names."""
    further = {}
    for entry in view.run["details"]:
        floats = [
            (name.replace("_", " "), value)
            for name, value in entry["details"].items()
            if isinstance(value, float)
        ]
        further[entry["upstream"], entry["layer"], entry["metric"]] = floats[:MOST_FURTHER_VALUES]
    return further
