"""How well a linear function of single frames predicts a number."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

import s3geom
from s3geom_plugins.metrics.common.folds import deal_folds
from s3geom_plugins.metrics.common.frame_costs import covariance_cost
from s3geom_plugins.metrics.common.jackknife import FEWEST_UNITS, too_few_units
from s3geom_plugins.metrics.common.scatter import Scatter, rough_centre, shifted
from s3geom_plugins.metrics.common.titles import capital, noted
from s3geom_plugins.metrics.probes import split_checks, splits
from s3geom_plugins.metrics.probes.held_out import HeldOut, named_units, split_record
from s3geom_plugins.metrics.probes.ridge import fit_ridge, r2_interval, r2_replicates

_FOLDS = 3  # of the training side, for choosing the ridge


class Regression(HeldOut):
    """The share of a number's variance, on held-out frames, that a ridge regression explains (R²).
    Higher means that the number is easier to read off the layer. Chance is always predicting the
    training side's mean, which scores 0 or a little less.

    The interval covers this fit's R² on more test speakers or utterances like these.
    """

    label: s3geom.NumbersName
    """The label of numbers to predict."""

    def title(self) -> str:
        return noted(f"{capital(self.label)} R²", *self._notes())

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale("higher", most=1)

    def check(self, dataset: s3geom.Dataset) -> dict[str, Any]:
        super().check(dataset)
        split = self._split(dataset)
        if split is not None:
            split_checks.check_numbers(dataset, self.label, split)
        return split_record(dataset, split)

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        return covariance_cost(points, width)

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        frames, split = layer.frames, self._split(layer.dataset)
        train, test = map(np.flatnonzero, self._halves(layer, split))
        y = frames.values(self.label).astype(float)
        for name, rows in {"training": train, "test": test}.items():
            if not len(rows) or not np.ptp(y[rows]):
                raise s3geom.UndefinedError(f"'{self.label}' does not vary on the {name} side.")
        deviation = y[train].std()
        y = (y - y[train].mean()) / deviation
        of_utterances, names, unit = named_units(layer.dataset, split)
        units = of_utterances[frames.utterances]

        shift = rough_centre(frames, train)
        folds = _folds(layer, train, units)
        scatters = [_scatter(layer, rows, shift, y) for rows in folds]
        weights, intercept, ridge = fit_ridge(scatters, shift)
        errors = _predictions(frames, test, shift, weights) + intercept - y[test]
        details = {
            "rmse": float(deviation * np.mean(errors**2) ** 0.5),
            "ridge": ridge,
            "train_frames": len(train),
            "test_frames": len(test),
        }
        return _result(y[test], errors, units[test], names, unit, split, details)


def _folds(layer: s3geom.Layer, train: np.ndarray, units: np.ndarray) -> list[np.ndarray]:
    """The rows of each fold. Folds hold whole units or, if there is only one, whole utterances."""
    for whole in (units, layer.frames.utterances):
        folds = deal_folds(whole[train], _FOLDS, layer.dataset.seed)
        if folds.any():
            return [train[folds == fold] for fold in range(folds.max() + 1)]
    raise s3geom.UndefinedError("choosing the ridge takes two utterances to train on, not one.")


def _scatter(layer: s3geom.Layer, rows: np.ndarray, shift: np.ndarray, y: np.ndarray) -> Scatter:
    """Of these frames, with their targets as one more column."""
    import torch

    def blocks() -> Iterator[torch.Tensor]:
        targets = torch.from_numpy(y[rows, None].astype(np.float32))
        for block in shifted(layer.frames, rows, shift):
            yield torch.cat([block, targets[: len(block)]], dim=1)
            targets = targets[len(block) :]

    return Scatter.of(blocks(), layer.width + 1, layer.device)


def _predictions(
    frames: s3geom.Frames, rows: np.ndarray, shift: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    import torch

    row = torch.from_numpy(weights[None].astype(np.float32))
    parts = [s3geom.linear(block, row) for block in shifted(frames, rows, shift)]
    found = torch.cat(parts).numpy().ravel().astype(float)
    if not np.isfinite(found).all():
        raise s3geom.UndefinedError("the test frames hold NaN or infinity.")
    return found


def _result(
    y: np.ndarray,
    errors: np.ndarray,
    units: np.ndarray,
    names: np.ndarray,
    unit: str,
    split: splits.Split | None,
    details: dict[str, Any],
) -> s3geom.Result:
    """From the test side, whose targets ``y`` are less the training side's mean."""
    status: list[Literal["leaky"]] = []
    messages = [split.message] if split and split.message else []
    if split is None:
        status.append("leaky")
        messages.append("Neighbouring frames are on both sides, which inflates R².")
    tested, units = np.unique(units, return_inverse=True)
    replicates = None
    if len(tested) < FEWEST_UNITS:
        messages.append(too_few_units(len(tested), unit))
    else:
        replicates = r2_replicates(y, errors, units, names[tested].tolist())
        if replicates is None:
            messages.append(f"No interval: the number is the same in all test {unit}s but one.")
    value, chance = (float(1 - np.mean(each**2) / y.var()) for each in (errors, y))
    low, high = r2_interval(value, replicates) if replicates else (None, None)
    message, details = " ".join(messages), details | {"interval_over": unit}
    return s3geom.Result(value, low, high, chance, status, message, details, replicates=replicates)
