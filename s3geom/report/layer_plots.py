"""Plots of single layers, recognised by the names of the arrays that any metric gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from s3geom.report.maps import Map, commonest, map_centroids
from s3geom.report.palette import Look
from s3geom.report.view import View

CENTROIDS = "centroids:"
MOST_CELLS = 64  # rows or columns of a matrix
MOST_STEPS = 100
_LARGEST = 1e100  # sums of products of larger numbers could overflow

Named = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Curve:
    metric: str
    title: str
    explained: np.ndarray
    residual: np.ndarray
    """Each value holds from the ``explained`` before it up to its own."""
    area: float


@dataclass(frozen=True)
class Matrix:
    title: str
    what: str
    """What the colours measure."""
    x: str
    y: str
    shares: np.ndarray
    """From 0 to 1."""
    classes: list[str] | None = None
    note: str = ""
    full: float = 1
    """The share at which the colour is full."""


@dataclass(frozen=True)
class LayerPlots:
    """Everything that is drawn of one layer."""

    name: str
    """The model and the layer, in words."""
    look: Look
    curves: list[Curve] = field(default_factory=list)
    cosines: list[Matrix] = field(default_factory=list)
    confusions: list[Matrix] = field(default_factory=list)
    pair_errors: list[Matrix] = field(default_factory=list)
    maps: list[Map] = field(default_factory=list)


def layers_with_arrays(view: View) -> dict[str, list[int]]:
    found: dict[str, set[int]] = {name: set() for name in view.upstreams}
    for upstream, layer, _ in view.results.arrays:
        found.get(upstream, set()).add(layer)
    return {name: sorted(layers) for name, layers in found.items() if layers}


def plot_layer(view: View, upstream: str, layer: int) -> LayerPlots:
    """The plots of one layer. Arrays that have a known name but another shape are not drawn."""
    plots = LayerPlots(f"{view.labels[upstream]}, layer {layer}", view.family[upstream].look)
    arrays = view.results.arrays
    for metric in view.metrics:
        named, title = arrays.get((upstream, layer, metric), {}), view.titles[metric]
        if _numbers(named, "explained", 1) == _numbers(named, "residual", 1) > 1:
            plots.curves.append(_curve(metric, title, named["explained"], named["residual"]))
        if _numbers(named, "cosines", 2):
            options = view.run["metrics"][metric]["options"]
            plots.cosines.append(_cosines(title, named["cosines"], options))
        if _numbers(named, "confusion", 2) and _is_by_class(named, "confusion"):
            plots.confusions.append(_confusion(title, named["confusion"], named["classes"]))
        if _is_by_class(named, "pair_errors"):
            plots.pair_errors.append(_pair_errors(title, named["pair_errors"], named["classes"]))
    for key in sorted(key for key in arrays if key[0] == upstream and key[1] == layer):
        if key[2].startswith(CENTROIDS) and _numbers(arrays[key], "points", 2) > 1:
            plots.maps.append(map_centroids(key[2].removeprefix(CENTROIDS), arrays[key]))
    return plots


def _numbers(named: Named, name: str, dimensions: int) -> int:
    """The length of a finite array of numbers, or 0 for anything else."""
    array = named.get(name)
    if array is None or array.ndim != dimensions or array.dtype.kind not in "fiu":
        return 0
    return len(array) if array.size and (np.abs(array, dtype=float) < _LARGEST).all() else 0


def _is_by_class(named: Named, name: str) -> bool:
    """Whether the array has numbers or NaN, in a row and a column for each of ``classes``."""
    array, classes = named.get(name), np.shape(named.get("classes", ()))
    if array is None or array.dtype.kind not in "fiu":
        return False
    if (np.abs(array, dtype=float) >= _LARGEST).any():
        return False
    return array.ndim == 2 and array.size > 0 and array.shape == classes * 2


def _curve(metric: str, title: str, explained: np.ndarray, residual: np.ndarray) -> Curve:
    area = float(np.diff(explained) @ residual[1:])
    if len(explained) > MOST_STEPS:
        # Keep the corners on both sides of every visible move along the curve.
        travelled = np.floor((explained + 1 - residual) * MOST_STEPS / 2)
        moves = np.flatnonzero(np.diff(travelled))
        kept = np.unique(np.r_[0, moves, moves + 1, len(explained) - 1])
        explained, residual = explained[kept], residual[kept]
    return Curve(metric, title, explained, residual, area)


def _cosines(title: str, cosines: np.ndarray, options: Mapping[str, object]) -> Matrix:
    x, y = (f"{options.get(name, '')} direction".strip() for name in ("wrt", "of"))
    note = f"the first {MOST_CELLS} directions" if max(cosines.shape) > MOST_CELLS else ""
    return Matrix(
        title, "Absolute cosine", x, y, np.abs(cosines[:MOST_CELLS, :MOST_CELLS]), note=note
    )


def _confusion(title: str, counts: np.ndarray, classes: np.ndarray) -> Matrix:
    totals = counts.sum(1)
    kept, note = commonest(totals, MOST_CELLS)
    shares = counts[np.ix_(kept, kept)] / np.where(totals > 0, totals, np.nan)[kept, None]
    names = classes[kept].astype(str).tolist()
    return Matrix(title, "Share of the true class", "predicted", "true", shares, names, note)


def _pair_errors(title: str, errors: np.ndarray, classes: np.ndarray) -> Matrix:
    kept, note = commonest(np.isfinite(errors).sum(1), MOST_CELLS)
    shares, names = errors[np.ix_(kept, kept)], classes[kept].astype(str).tolist()
    return Matrix(title, "Error rate", "mistaken for", "true", shares, names, note, full=0.5)
