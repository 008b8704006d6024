"""Averaging the errors of cells: over contexts and x's speakers, then speakers, then pairs."""

import numpy as np

import s3geom
from s3geom_plugins.metrics.abx.design import Design, Task, ranges
from s3geom_plugins.metrics.common.jackknife import FEWEST_UNITS, group_names

_MOST_UNITS = 40  # more speakers are left out several at a time, which bounds the memory


class Tally:
    """Sums over the cells of one condition, with a row for each A, B and speaker of a and b.

    ``speakers`` has the speaker of each item, and ``phones`` is the number of phones. The speakers
    are dealt in turn to *units*, which the interval leaves out one at a time.
    """

    def __init__(self, design: Design, speakers: np.ndarray, phones: int, across: bool) -> None:
        self._speakers, self._phones, self._across = speakers, phones, across
        names, numbers = np.unique(speakers, return_inverse=True)
        self._unit_of_item = numbers % _MOST_UNITS
        self._keys = np.unique(self._key(*design.contrasts()))
        speaker_of_row, pairs = np.divmod(self._keys, phones**2)
        self._unit_of_row = np.searchsorted(names, speaker_of_row) % _MOST_UNITS
        self._pairs, self._pair_of_row = np.unique(pairs, return_inverse=True)
        # The errors, then the cells: weighted and by the unit of x, and plainly summed.
        self._weighted = np.zeros((2, len(self._keys), self._unit_of_item.max(initial=0) + 1))
        self._plain = np.zeros((2, len(self._keys)))

    def _key(self, speaker: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (speaker * self._phones + a) * self._phones + b

    def add(self, tasks: list[Task], errors: list[np.ndarray]) -> None:
        """Count those of the tasks' errors, each (x, groups), that are of this condition."""

        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(task, field) for task in tasks])

        x_counts, group_counts = np.array([each.shape for each in errors]).T
        task_of_x = np.repeat(np.arange(len(tasks)), x_counts)
        first_groups = (np.cumsum(group_counts) - group_counts)[task_of_x]
        # From here on, arrays have an entry for each error: an x with one group as B.
        x = np.repeat(np.arange(len(task_of_x)), group_counts[task_of_x])
        a, b = (first_groups + joined("x_groups"))[x], ranges(first_groups, group_counts[task_of_x])
        speakers, items = np.array([task.speaker for task in tasks])[task_of_x[x]], joined("x")[x]
        kept = (a != b) & ((self._speakers[items] != speakers) == self._across)
        phones = joined("phones")
        rows = np.searchsorted(self._keys, self._key(speakers, phones[a], phones[b])[kept])
        places = rows * self._weighted.shape[2] + self._unit_of_item[items[kept]]
        cells, weights = joined("x_shares")[x[kept]], joined("x_weights")[x[kept]]
        for kind, values in enumerate([np.concatenate(errors, axis=None)[kept] * cells, cells]):
            np.add.at(self._plain[kind], rows, values)
            np.add.at(self._weighted[kind].reshape(-1), places, values * weights)

    def _by_pair(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's mean error over its speakers, or NaN if it has none, and their number."""
        scored = sums[1] > 0
        pairs = self._pair_of_row[scored]
        totals = np.bincount(pairs, sums[0, scored] / sums[1, scored], len(self._pairs))
        counts = np.bincount(pairs, minlength=len(self._pairs))
        return totals / np.where(counts > 0, counts, np.nan), counts

    def _mean(self, sums: np.ndarray) -> float:
        errors, counts = self._by_pair(sums)
        return float(errors[counts > 0].mean()) if counts.any() else np.nan

    def error(self) -> float:
        """The error rate. Its mean over seeds is the error rate without limits."""
        return self._mean(self._weighted.sum(2))

    def unweighted_error(self) -> float:
        """The error rate if every drawn cell counts once, as in ZeroSpeech."""
        return self._mean(self._plain)

    def cells(self) -> int:
        """How many cells were scored."""
        return round(self._plain[1].sum())

    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each pair that has a cell: A, B, its error and the number of its speakers."""
        errors, counts = self._by_pair(self._weighted.sum(2))
        a, b = np.divmod(self._pairs[counts > 0], self._phones)
        return a, b, errors[counts > 0], counts[counts > 0]

    def replicates(self, speaker_ids: np.ndarray) -> s3geom.Replicates | None:
        """The error rate without each unit, if there are enough of them.

        A unit is left out in both of its roles: as the speaker of a and b, and as that of x.
        """
        cells = self._weighted[1]
        units = np.union1d(self._unit_of_row[cells.any(1)], np.flatnonzero(cells.any(0)))
        # A row whose only x is by the unit sums to exactly 0 without it.
        totals = self._weighted.sum(2)
        errors = [
            self._mean((totals - self._weighted[..., unit]) * (self._unit_of_row != unit))
            for unit in units
        ]
        if len(units) < FEWEST_UNITS or np.isnan(errors).any():
            return None
        members = [np.unique(self._speakers[self._unit_of_item == unit]) for unit in units]
        return s3geom.Replicates(group_names(speaker_ids, members), np.array(errors))
