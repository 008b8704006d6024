"""One label over a whole corpus, as classes or numbers that can be looked up by time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from s3geom.base.errors import InputError

UNKNOWN = -1
TICKS = 10**7  # per second; integers, so that a centre on a boundary always falls the same way
_BITS = 40
_SPAN = 1 << _BITS  # ticks set aside for each utterance: 30 hours


def positions(utterances: np.ndarray | int, seconds: np.ndarray | float) -> np.ndarray:
    """Times within utterances, as points on one increasing axis."""
    ticks = np.rint(np.maximum(seconds, 0) * TICKS).astype(np.int64)
    return np.asarray(utterances, np.int64) * _SPAN + ticks


def times(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The utterances and the seconds that ``positions`` turns into these points."""
    points = np.asarray(points, np.int64)
    return points >> _BITS, (points & (_SPAN - 1)) / TICKS


def step_ends(starts: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """Where the steps that begin at these points end: at the next, or with their utterance."""
    utterances = times(starts)[0]
    ends = positions(utterances, durations[utterances])
    ends[:-1] = np.minimum(ends[:-1], starts[1:])
    return ends


@dataclass(frozen=True)
class Track:
    """One label of a corpus, as a step function from time to a class or a number.

    A step is a token, a stretch of silence or a stretch of unknown speech. A token is one interval
    of the label, so two neighbours of one class are two steps. Every utterance has a step at its
    time 0.

    >>> import s3geom.testing
    >>> phone = s3geom.testing.dummy_layer("dummy").dataset.track("phone")
    >>> phone.classes
    ('AA', 'IY', 'M', 'S', 'SIL', 'T')
    >>> phone.renamed(["vowel", "vowel", None, None, "SIL", "stop"]).classes
    ('SIL', 'stop', 'vowel')
    """

    numeric: ClassVar[bool] = False
    """True for a label of numbers. It has ``values`` and no classes, and its known codes are 0."""

    classes: tuple[str, ...]
    """Sorted. A code is an index into these, or ``UNKNOWN``."""
    timed: bool
    """False if each utterance has one class. Then ``codes`` has one entry per utterance."""
    silence: int | None
    """The code of the silence class, if there is one."""
    starts: np.ndarray
    """(steps,): where each step begins, on the axis of ``positions``."""
    codes: np.ndarray
    """(steps,): the class of each step."""

    @property
    def values(self) -> np.ndarray:
        """(steps,), float64: each step's number, or NaN. Raises ``InputError`` for classes."""
        raise InputError("a label of classes has `codes` and no `values`.")

    def at(self, utterances: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The codes at these times, in the utterances with these indices."""
        if not self.timed:
            return self.codes[utterances]
        return self.codes[self.steps_at(utterances, seconds)]

    def steps_at(self, utterances: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The steps that hold these times, as indices into ``codes``."""
        return np.searchsorted(self.starts, positions(utterances, seconds), side="right") - 1

    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The utterance of each step, and its start in seconds."""
        return times(self.starts)

    def is_speech(self, codes: np.ndarray) -> np.ndarray:
        """Which codes are neither silence nor unknown."""
        return (codes != UNKNOWN) & (codes != self.silence)

    def lengths(self, durations: Sequence[float] | np.ndarray) -> np.ndarray:
        """(steps,): the seconds that each step lasts, given the duration of each utterance."""
        ends = step_ends(self.starts, np.asarray(durations))
        return np.maximum(ends - self.starts, 0) / TICKS

    def renamed(self, names: Sequence[str | None], silence: str | None = None) -> "Track":
        """The same tokens, with a new name for each of ``classes``. None makes a class unknown.

        Classes that get one name become one class. The class called ``silence`` is silence. By
        default, silence stays silence if it keeps its name. Raises ``InputError`` unless there is
        one name for each class.
        """
        if len(names) != len(self.classes):
            raise InputError(
                f"the track has {len(self.classes)} classes, with any silence, but was given "
                f"{len(names)} names. Give one for each of its `classes`."
            )
        classes = sorted({name for name in names if name is not None})
        code = {name: index for index, name in enumerate(classes)}
        table = [UNKNOWN if name is None else code[name] for name in names]
        codes = np.array([*table, UNKNOWN], np.int32)[self.codes]
        if silence is None and self.silence is not None:
            silence = self.classes[self.silence]
        silence_code = None if silence is None else code.get(silence)
        return Track(tuple(classes), self.timed, silence_code, self.starts, codes)._joined()

    def with_codes(self, codes: np.ndarray) -> "Track":
        """The same steps with these codes, of shape (steps,). Classes left unused are dropped."""
        counts = np.bincount(codes[codes != UNKNOWN], minlength=len(self.classes))
        names = [name if count else None for name, count in zip(self.classes, counts, strict=True)]
        return Track(self.classes, self.timed, self.silence, self.starts, codes).renamed(names)

    def with_values(self, values: np.ndarray) -> "Track":
        """The same steps as a label of numbers. ``values`` is (steps,), with NaN for unknown."""
        return numeric_track(self.timed, self.starts, values)

    def part(self, first: int, stop: int) -> "Track":
        """The track of utterances ``first`` to ``stop - 1``, renumbered from 0."""
        steps = slice(*np.searchsorted(self.starts, [first * _SPAN, stop * _SPAN]))
        return self._take(steps, self.starts[steps] - first * _SPAN)

    def of_utterances(self, kept: np.ndarray) -> "Track":
        """The track of the utterances that a boolean mask keeps, renumbered from 0."""
        utterances = self.steps()[0]
        steps = kept[utterances]
        starts = self.starts - np.cumsum(~kept)[utterances] * _SPAN
        track = self._take(steps, starts[steps])
        return track if self.numeric else track.with_codes(track.codes)

    def of_stretches(
        self, utterances: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> tuple["Track", np.ndarray]:
        """The track in which each of these stretches is an utterance, timed from its own start.

        The arguments have an entry for each stretch: its utterance's index, and its seconds. Also
        gives (steps,): for each new step, the step of this track that it is taken from.
        """
        firsts = self.steps_at(utterances, starts)
        counts = np.searchsorted(self.starts, positions(utterances, ends)) - firsts
        owners = np.repeat(np.arange(len(firsts)), counts)
        steps = np.arange(len(owners)) + (firsts - (np.cumsum(counts) - counts))[owners]
        ticks = np.maximum(self.starts[steps] - positions(utterances, starts)[owners], 0)
        return self._take(steps, owners * _SPAN + ticks), steps

    def _take(self, steps: slice | np.ndarray, starts: np.ndarray) -> "Track":
        return replace(self, starts=starts, codes=self.codes[steps])

    def _joined(self) -> "Track":
        """With neighbouring silences as one step, and neighbouring unknown stretches too."""
        kept = self.is_speech(self.codes) | (self.starts % _SPAN == 0)
        kept[1:] |= self.codes[1:] != self.codes[:-1]
        return self if kept.all() else self._take(kept, self.starts[kept])


@dataclass(frozen=True)
class _NumericTrack(Track):
    numeric: ClassVar[bool] = True
    numbers: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.numbers

    def _take(self, steps: slice | np.ndarray, starts: np.ndarray) -> Track:
        return replace(self, starts=starts, codes=self.codes[steps], numbers=self.numbers[steps])


def numeric_track(timed: bool, starts: np.ndarray, values: np.ndarray) -> Track:
    """A label of numbers from each step's start and value. Raises ``InputError`` for infinity."""
    values = np.asarray(values, np.float64)
    if np.isinf(values).any():
        raise InputError("some of the numbers are infinite. Give NaN where there is no value.")
    codes = np.where(np.isnan(values), np.int32(UNKNOWN), np.int32(0))
    return _NumericTrack((), timed, None, starts, codes, values)._joined()
