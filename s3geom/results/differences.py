"""Paired differences between the values that one metric has on different layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from s3geom.contract.replicates import Replicates
from s3geom.numerics.rank import holm
from s3geom.numerics.uncertainty import Error, seed_variance, with_seeds

Place = tuple[str, int]
"""An upstream and one of its layers."""

# At a lower frame rate, a short utterance may have no frame to test, and is then no unit. Units
# that differ by more than that are other divisions of the data, and cannot be paired.
_LEAST_SHARED = 0.75
_FEWEST_POOLED = 4  # pairs, for their median not to be a matter of luck
_ROUNDING = 1e-12  # relative to the values


@dataclass(frozen=True)
class Difference:
    """One value less another of the same metric, tested on the units that both were measured on."""

    value: float
    low: float
    """With ``high``, a 95% interval."""
    high: float
    p: float
    """Two-sided, and not corrected for other comparisons."""
    units: int
    """How many speakers, utterances or groups were paired."""
    status: str = ""
    """The flags of both values, such as ``leaky``, separated by spaces."""


class Measured(NamedTuple):
    """What one layer's value rests on. The first two parts have an entry for each seed."""

    values: Sequence[float]
    replicates: Sequence[Replicates]
    """Empty if it has none."""
    bound: float = 0.0
    """How far 16 bits may have moved the value."""


def compare(layers: Mapping[Place, Measured]) -> pd.DataFrame:
    """The table of ``Results.differences``, for these layers."""
    count = len(layers)
    seeds = max((len(each.values) for each in layers.values()), default=1)
    values = np.array([each.values for each in layers.values()]).reshape(count, seeds).T
    gaps = values[:, :, None] - values[:, None, :]
    gaps[np.abs(gaps) <= _ROUNDING * np.abs(values[:, :, None])] = 0
    by_seed = [
        _paired([each.replicates[seed] if each.replicates else None for each in layers.values()])
        for seed in range(seeds)
    ]
    variances, shared = zip(*by_seed, strict=True)
    units = np.min(shared, axis=0)
    of_data = Error(np.mean(variances, axis=0), np.maximum(units - 1, 1))
    of_seeds = seed_variance(gaps)
    error = with_seeds(of_data, of_seeds, seeds)
    # Drift is the same for every unit, so pairing would take it for a real difference.
    bounds = np.array([each.bound for each in layers.values()])
    drift = np.add.outer(bounds, bounds) * ~np.eye(count, dtype=bool)
    gap, margin = gaps.mean(0), error.margin() + drift
    sure_gap = np.maximum(np.abs(gap) - drift, 0)
    # If every unit gives the very same difference, the evidence is that of a sign test.
    least_p = np.where(error.variance == 0, 0.5 ** (units - 1), 0)
    p = np.where(units > 0, np.maximum(error.p(sure_gap), least_p), np.nan)

    upstreams = np.array([upstream for upstream, _ in layers], object)
    cautious = p
    if seeds > 1:
        # Among many pairs, some have seeds that agree by luck, and so a p that is far too small.
        usual = np.maximum(of_seeds, _usual(of_seeds, upstreams))
        cautious = np.maximum(
            with_seeds(of_data, usual, seeds, is_pooled=True).p(sure_gap), least_p
        )
    tested = np.triu(units > 0, 1)
    adjusted = np.full_like(p, np.nan)
    adjusted[tested] = adjusted.T[tested] = np.maximum(holm(cautious[tested]), p[tested])

    first, second = np.divmod(np.arange(count**2), max(count, 1))
    numbers = np.array([layer for _, layer in layers], int)
    places = {"upstream": upstreams[first], "layer": numbers[first]}
    places |= {"other_upstream": upstreams[second], "other_layer": numbers[second]}
    found = {"value": gap, "low": gap - margin, "high": gap + margin}
    found |= {"p": p, "p_holm": adjusted, "units": units}
    return pd.DataFrame(places | {name: matrix.ravel() for name, matrix in found.items()})


def _usual(of_pairs: np.ndarray, upstreams: np.ndarray) -> np.ndarray:
    """(layers, layers): for each pair, the median over the pairs from the same two upstreams.

    Where those are few, it is over all the pairs that have a layer of either upstream.
    """
    usual = np.zeros_like(of_pairs)
    are_two = ~np.eye(len(upstreams), dtype=bool)
    members = [np.flatnonzero(upstreams == name) for name in set(upstreams)]
    for first, second in product(members, repeat=2):
        pool = block = np.ix_(first, second)
        if are_two[block].sum() < _FEWEST_POOLED:
            pool = np.ix_(np.union1d(first, second), np.arange(len(upstreams)))
        if are_two[block].any():
            usual[block] = np.median(of_pairs[pool][are_two[pool]])
    return usual


def _paired(layers: Sequence[Replicates | None]) -> tuple[np.ndarray, np.ndarray]:
    """Two (layers, layers) arrays: the variance of each difference, and how many units it pairs.

    They are NaN and 0 where two layers cannot be paired. A unit that only one of the two has adds
    nothing to the other's error.
    """
    columns: dict[str, int] = {}
    for units in {each.units: None for each in layers if each}:
        for name in units:
            columns.setdefault(name, len(columns))
    deviations, has = np.zeros((2, len(layers), len(columns)))
    for row, replicates in enumerate(layers):
        if replicates:
            own = [columns[name] for name in replicates.units]
            deviations[row, own] = replicates.deviations()
            has[row, own] = 1
    products, shared = deviations @ deviations.T, has @ has.T
    separate = np.add.outer(products.diagonal(), products.diagonal())
    variances = separate - 2 * products
    variances[variances <= _ROUNDING * separate] = 0
    either = np.add.outer(shared.diagonal(), shared.diagonal()) - shared
    can_pair = shared >= np.maximum(_LEAST_SHARED * either, 2)
    return np.where(can_pair, variances, np.nan), np.where(can_pair, shared, 0).astype(int)
