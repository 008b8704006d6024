"""The intervals of many utterances at once, in arrays: their faults, and the steps that they make.

A large corpus has millions of intervals, and numpy calls for each utterance would take a minute.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from s3geom.base.errors import InputError
from s3geom.contract.corpus import Utterance
from s3geom.contract.labels import Interval, IntervalColumns
from s3geom.contract.track import TICKS, positions, step_ends

MAX_GAP = 0.002  # seconds; a shorter gap is rounding, not silence
MAX_OVERLAP = 0.0101  # a start and a duration, each written with two decimals, can be this far out
_MAX_OVERRUN = 0.1  # aligners and codecs pad the audio by a few frames
_MIN_REACH = 0.1  # as a share of the audio; a wrong unit is out by a factor of 100 or more
_BATCH = 512  # utterances, whose arrays then fit the processor's cache
GAP = -1
"""Stands for an interval's index in a step that no interval covers."""

Labelled = tuple[Utterance, Sequence[Interval]]
_Problems = Iterator[tuple[Any, str]]
"""Each problem, after the index of its utterance."""


class Batch:
    """Some utterances' intervals, joined. Raises ``InputError`` for what are not intervals."""

    def __init__(self, labelled: Sequence[Labelled]) -> None:
        self.utterances = [utterance for utterance, _ in labelled]
        self._columns = [_as_columns(*pair) for pair in labelled]
        self._counts = np.array([len(each.labels) for each in self._columns])
        self._durations = np.array([utterance.duration for utterance in self.utterances], float)
        self._owners = np.repeat(np.arange(len(labelled)), self._counts)
        self.starts = np.concatenate([each.starts for each in self._columns], dtype=float)
        self.ends = np.concatenate([each.ends for each in self._columns], dtype=float)

    def labels(self) -> list[Any]:
        """The label of each interval."""
        labels: list[Any] = []
        for each in self._columns:
            labels.extend(each.labels)
        return labels

    def problems(self, may_end_early: Sequence[bool]) -> dict[str, str]:
        """By id, the first reason why an utterance's intervals cannot be used, if there is one."""
        first_of_each: dict[str, str] = {}
        with np.errstate(invalid="ignore"):  # infinite times are among the problems
            for owner, problem in self._problems(np.array(may_end_early)):
                first_of_each.setdefault(self.utterances[owner].id, problem)
        return first_of_each

    def _problems(self, may_end_early: np.ndarray) -> _Problems:
        starts, ends, owners = self.starts, self.ends, self._owners
        for owner in np.flatnonzero(self._counts == 0):
            yield owner, "empty label: it has no intervals"
        for index in self._first_faults(~(np.isfinite(starts) & np.isfinite(ends)), owners):
            yield owners[index], f"times that are not finite: {self._describe(index)}"
        is_negative = (ends < starts - MAX_GAP) | (starts < -MAX_OVERLAP)
        for index in self._first_faults(is_negative, owners):
            yield owners[index], f"negative interval: {self._describe(index)}"
        yield from self._wrong_reaches(np.where(may_end_early, 0, _MIN_REACH * self._durations))

        order = self._in_order()
        owners = owners[order]
        for owner in np.flatnonzero(np.bincount(owners, minlength=len(self._counts)) == 0):
            yield owner, "empty label: none of its intervals has any length"
        before, after = order[:-1], order[1:]
        overlaps = (ends[before] - starts[after] > MAX_OVERLAP) & (owners[:-1] == owners[1:])
        for index in self._first_faults(overlaps, owners):
            pair = f"{self._describe(before[index])} and {self._describe(after[index])}"
            yield owners[index], f"overlapping intervals: {pair}"

    def _wrong_reaches(self, least: np.ndarray) -> _Problems:
        reaches = np.full(len(least), -np.inf)
        np.maximum.at(reaches, self._owners, self.ends)
        for owner in np.flatnonzero((reaches < least) | (reaches > self._durations + _MAX_OVERRUN)):
            reach, duration = reaches[owner], self._durations[owner]
            kind = "overrun the audio" if reach > duration else "cover little of the audio"
            problem = (
                f"labels {kind}: they end at {reach:g} s and the audio at {duration:g} s; "
                "check their time unit and sample rate"
            )
            yield owner, problem

    @staticmethod
    def _first_faults(is_faulty: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """The index of each utterance's first fault."""
        faults = np.flatnonzero(is_faulty)
        return faults[np.unique(owners[faults], return_index=True)[1]]

    def _describe(self, index: int) -> str:
        owner = self._owners[index]
        label = self._columns[owner].labels[index - np.searchsorted(self._owners, owner)]
        return f"'{label}' from {self.starts[index]:g} to {self.ends[index]:g} s"

    def _in_order(self) -> np.ndarray:
        """The indices of the intervals that have a length, by utterance and then by time."""
        has_length = self.ends - self.starts > 0.5 / TICKS
        if ((np.diff(self.starts) > 0) | (np.diff(self._owners) > 0)).all():
            return np.flatnonzero(has_length)
        order = np.lexsort((self.ends, self.starts, self._owners))
        return order[has_length[order]]

    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The position at which each step begins, and the index of its interval, or ``GAP``.

        Each utterance has a step at its time 0, and positions strictly increase. A gap or an
        overlap that is only rounding ends where the later interval starts.
        """
        order = self._in_order()
        owners = self._owners[order]
        starts, ends = (
            positions(owners, np.minimum(seconds[order], self._durations[owners]))
            for seconds in (self.starts, self.ends)
        )
        pauses = np.flatnonzero(step_ends(starts, self._durations) - ends > MAX_GAP * TICKS)
        zeros = positions(np.arange(len(self.utterances)), 0)
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        at_once = firsts[starts[firsts] - zeros[owners[firsts]] <= MAX_GAP * TICKS]
        starts[at_once] = zeros[owners[at_once]]
        # A gap is put at each pause and at each time 0. Then steps with no length are dropped.
        places = np.concatenate([pauses + 1, np.searchsorted(starts, zeros)])
        starts = np.insert(starts, places, np.concatenate([ends[pauses], zeros]))
        kept = step_ends(starts, self._durations) > starts
        return starts[kept], np.insert(order, places, GAP)[kept]


def batches(labelled: Sequence[Labelled]) -> Iterator[Batch]:
    """The utterances in order, a few hundred at a time."""
    for first in range(0, len(labelled), _BATCH):
        yield Batch(labelled[first : first + _BATCH])


def _as_columns(utterance: Utterance, intervals: Sequence[Interval]) -> IntervalColumns:
    if isinstance(intervals, IntervalColumns):
        return intervals
    try:
        starts, ends, labels = zip(*intervals, strict=True) if len(intervals) else ((), (), ())
        return IntervalColumns(np.array(starts, float), np.array(ends, float), labels)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the label of '{utterance.id}' is {intervals!r:.80}. A label source must give "
            "a string, a number, a Contour, a list of Interval(start, end, label), "
            "or Missing(reason)."
        ) from error
