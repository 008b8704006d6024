"""Ridge regression from second moments, and the interval of its R²."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

import s3geom
from s3geom_plugins.metrics.common.scatter import Scatter, principal_axes

RIDGES = 10.0 ** np.arange(-6, 5)
"""What may be added to the variance of each standardised feature."""


def fit_ridge(folds: Sequence[Scatter], shift: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The weights, the intercept and the ridge, which is the one that cross-validates best.

    The last column of the folds is the target, and the others are frames less ``shift``.
    Raises ``UndefinedError`` if those are constant.
    """
    whole, shift = reduce(add, folds), np.append(shift, 0)
    if not whole.scales(shift)[:-1].any():
        raise s3geom.UndefinedError("the training frames have no variance beyond rounding error.")
    errors = np.zeros(len(RIDGES))
    for held_out in folds:
        rest = reduce(add, [fold for fold in folds if fold is not held_out])
        errors += _squared_errors(held_out, *_fits(rest, shift))
    best = int(errors.argmin())
    weights, intercepts = _fits(whole, shift)
    return weights[:, best], float(intercepts[best]), float(RIDGES[best])


def _fits(points: Scatter, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights (width, ridges) and the intercepts (ridges,)."""
    covariance = points.covariance()
    variances, axes = principal_axes(covariance[:-1, :-1], points.scales(shift)[:-1])
    along_axes = covariance[-1, :-1] @ axes
    weights = axes @ (along_axes[:, None] / (variances[:, None] + RIDGES))
    return weights, points.mean[-1] - points.mean[:-1] @ weights


def _squared_errors(points: Scatter, weights: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """(ridges,): the sum of each fit's squared errors on these points."""
    to_error = np.vstack([weights, -np.ones(len(intercepts))])
    variances = (to_error * (points.covariance() @ to_error)).sum(0)
    biases = points.mean @ to_error + intercepts
    return points.count * (variances + biases**2)


def r2_replicates(
    y: np.ndarray, errors: np.ndarray, units: np.ndarray, names: Sequence[str]
) -> s3geom.Replicates | None:
    """R² without each unit, from each test point's target, error and index into ``names``.

    There are none if all the targets but those of one unit are equal.
    """

    def without_each(values: np.ndarray) -> np.ndarray:
        return values.sum() - np.bincount(units, values)

    y = y - y.mean()
    spreads = without_each(y**2) - without_each(y) ** 2 / without_each(np.ones(len(y)))
    if not (spreads > 1e-9 * (y @ y)).all():
        return None
    return s3geom.Replicates(names, 1 - without_each(errors**2) / spreads)


def r2_interval(r2: float, replicates: s3geom.Replicates) -> tuple[float, float]:
    """A 95% interval. It is a jackknife of log(1 - R²), which is more nearly normal than R²."""
    unexplained = np.maximum(1 - replicates.values, np.finfo(float).eps)
    factor = np.exp(s3geom.Replicates(replicates.units, np.log(unexplained)).margin())
    return float(1 - (1 - r2) * factor), float(1 - (1 - r2) / factor)
