"""Intervals held in columns: a large corpus has millions, and tuples take five times the room."""

import sys
from array import array
from collections.abc import Iterable

import numpy as np

import s3geom


class Intervals(s3geom.IntervalColumns):
    """A compact list of ``Interval`` that can grow."""

    labels: list[str]

    def __init__(
        self, starts: Iterable[float] = (), ends: Iterable[float] = (), labels: Iterable[str] = ()
    ) -> None:
        self.starts, self.ends = array("d", starts), array("d", ends)
        self.labels = list(map(sys.intern, labels))

    def add(self, start: float, end: float, label: str) -> None:
        """Append an interval."""
        self.starts.append(start)
        self.ends.append(end)
        self.labels.append(sys.intern(label))

    def in_seconds(self, units_per_second: float) -> "Intervals":
        """The same intervals, with each time divided by ``units_per_second``."""
        if units_per_second == 1:
            return self
        starts, ends = np.array([self.starts, self.ends]) / units_per_second
        return Intervals(starts.tolist(), ends.tolist(), self.labels)

    def cut(self, start: float, end: float) -> "Intervals":
        """What lies between two times, counted from the first. Faulty intervals stay faulty."""
        starts, ends = np.asarray(self.starts), np.asarray(self.ends)
        outside = (np.maximum(starts, ends) <= start) | (np.minimum(starts, ends) >= end)
        inside = np.flatnonzero(~outside)
        starts, ends = np.clip([starts[inside], ends[inside]], start, end) - start
        return Intervals(starts.tolist(), ends.tolist(), [self.labels[i] for i in inside])


def symbols_of(parts: Iterable[Intervals]) -> set[str]:
    """The distinct labels in all the parts."""
    return set().union(*(part.labels for part in parts))
