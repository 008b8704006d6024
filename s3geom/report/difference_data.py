"""``Results.differences``, packed so that the page can look up any pair of layers."""

from typing import Any

import numpy as np

from s3geom.report.view import View, finite
from s3geom.results.differences import Place
from s3geom.results.drift import TOLERANCE

MOST_PAIRS = 500_000  # over all metrics. Each takes about 15 bytes of the page


def packed_differences(view: View) -> dict[str, Any]:
    """The layers, of which the first ``references`` can be compared with, and each metric's pairs.

    Entry ``[i][j]`` of ``margins`` and of ``p`` is of layers ``i`` and ``i + 1 + j``. A margin is
    half the width of the interval. A metric that has no replicates has neither. ``drifts`` are the
    values' bounds, as shares of the most that a difference may be off and not be approximate.
    """
    tested = {metric for _, _, metric in view.results.replicates}
    references = _references(view, len(tested))
    layers = list(dict.fromkeys([*references, *view.layers]))
    metrics = []
    for metric in view.plotted:
        points = view.points_of(metric)
        packed: dict[str, Any] = {
            "values": [points[place].value if place in points else None for place in layers],
            "statuses": [points[place].status if place in points else "" for place in layers],
        }
        bounds = view.results.precision_bounds(metric)
        if bounds:
            packed["drifts"] = [bounds.get(place, 0) / TOLERANCE for place in layers]
        if metric in tested:
            packed |= _pairs(view, metric, layers, len(references))
        metrics.append((metric, packed))
    return {"layers": layers, "references": len(references), "metrics": metrics}


def _references(view: View, metrics: int) -> list[Place]:
    """Every layer or, if that makes too many pairs, all but those of sweeps' middle checkpoints."""
    if metrics * len(view.layers) ** 2 / 2 <= MOST_PAIRS:
        return view.layers
    middle = {name for steps in view.checkpoints.values() for _, name in steps[1:-1]}
    return [place for place in view.layers if place[0] not in middle]


def _pairs(view: View, metric: str, layers: list[Place], references: int) -> dict[str, Any]:
    table = view.results.differences(metric)
    table = table.set_index(["upstream", "layer", "other_upstream", "other_layer"])
    pairs = [(*a, *b) for index, a in enumerate(layers[:references], 1) for b in layers[index:]]
    table = table.reindex(pairs)
    ends = np.cumsum([len(layers) - 1 - index for index in range(references)])[:-1]

    def rows(numbers: np.ndarray, digits: int) -> list[list[float | None]]:
        return [
            [finite(float(f"{number:.{digits}g}")) for number in row]
            for row in np.split(numbers, ends)
        ]

    margins = table["high"] - table["value"]
    return {"margins": rows(margins.to_numpy(), 6), "p": rows(table["p_holm"].to_numpy(), 3)}
