"""What a value would be without each speaker or utterance, from which differences are tested."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from s3geom.base.errors import InputError, some


@dataclass(frozen=True, eq=False)
class Replicates:
    """A jackknife: the metric's value without each *unit* of the data in turn.

    Units are the parts of the data that are independent of each other, such as speakers. Two values
    are paired by their units' names, so a name must mean the same speech in every layer and model.
    Raises ``InputError`` unless there are two units or more, each with its own name and a finite
    value.

    >>> replicates = Replicates.of_counts(["ann", "bo", "cy"], [9, 7, 8], [10, 10, 10])
    >>> replicates.values
    array([0.75, 0.85, 0.8 ])
    >>> round(replicates.margin(), 3)
    0.248
    """

    units: Sequence[str]
    """The name of each unit."""
    values: np.ndarray
    """(units,): the value without each."""
    counts: np.ndarray | None = None
    """(units, 2), if they were made by ``of_counts``: each unit's part and its total."""

    def __post_init__(self) -> None:
        units, values = tuple(map(str, self.units)), np.array(self.values, float)
        if len(units) < 2 or values.shape != (len(units),):
            raise InputError(
                "replicates need two units or more, and one value for each, but there are "
                f"{len(units)} units and values of shape {values.shape}."
            )
        if len(set(units)) < len(units):
            repeated = [name for name, count in Counter(units).items() if count > 1]
            raise InputError(f"replicates name these units more than once: {some(repeated)}.")
        if not np.isfinite(values).all():
            lacking = np.array(units)[~np.isfinite(values)]
            raise InputError(f"replicates must be finite, and are not without {some(lacking)}.")
        object.__setattr__(self, "units", units)
        object.__setattr__(self, "values", values)
        if self.counts is not None:
            object.__setattr__(self, "counts", np.array(self.counts, float).reshape(len(units), 2))

    @classmethod
    def of_counts(cls, units: Sequence[str], parts: np.ndarray, totals: np.ndarray) -> Replicates:
        """For a value that is ``sum(parts) / sum(totals)``, from the two (units,) arrays.

        An accuracy's parts are each unit's right answers, and its totals all the unit's answers.
        """
        counts = np.stack([parts, totals], axis=1).astype(float)
        rest = counts.sum(0) - counts
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(units, rest[:, 0] / rest[:, 1], counts)

    def deviations(self) -> np.ndarray:
        """(units,): each unit's share of the value's error. Their squares sum to its variance."""
        count = len(self.units)
        return (self.values.mean() - self.values) * ((count - 1) / count) ** 0.5

    def variance(self) -> float:
        """The square of the value's standard error."""
        return float(np.sum(self.deviations() ** 2))

    def margin(self) -> float:
        """Half the width of the value's 95% interval, by Student's t."""
        from scipy.special import stdtrit

        return float(stdtrit(len(self.units) - 1, 0.975)) * self.variance() ** 0.5
