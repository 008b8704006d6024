"""Checking what a label source gives for each utterance, and joining that into a track."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from s3geom.base.errors import InputError
from s3geom.contract.contour import Contour
from s3geom.contract.corpus import Utterance
from s3geom.contract.labels import Annotation, Interval, LabelSource, Missing
from s3geom.contract.track import TICKS, Track, positions
from s3geom.data.symbols import SILENCE, with_classes

_MAX_GAP = 0.002  # seconds; a shorter gap is rounding, not silence
_MAX_OVERLAP = 0.0101  # a start and a duration, each written with two decimals, can be this far out
_MAX_OVERRUN = 0.1  # aligners and codecs pad the audio by a few frames
_MIN_REACH = 0.1  # as a share of the audio; a wrong unit is out by a factor of 100 or more


def is_single(annotation: Annotation) -> bool:
    """Whether it is one class or one number for the whole utterance."""
    return isinstance(annotation, str | Real)


def find_problem(utterance: Utterance, annotation: Any, is_tier: bool = False) -> str | None:
    """Why this annotation cannot be used, if it cannot: a fixed phrase, a colon, the details.

    The tier of one speaker among several may end long before the audio.
    """
    if annotation is None:
        return "no label: the label source has nothing for it"
    if isinstance(annotation, Missing):
        return annotation.reason
    if is_single(annotation):
        return None if str(annotation).strip() else "empty label: its class is blank"
    if isinstance(annotation, Contour):
        if np.ndim(annotation.values) != 1 or not annotation.step > 0:
            raise InputError(f"the contour of '{utterance.id}' needs 1-D values and a step over 0.")
        if not len(annotation.values):
            return "empty label: its contour has no values"
        start, end = annotation.edges()[[0, -1]]
        annotation = [Interval(max(start, 0), end, "the contour")]
    starts, ends, labels = _columns(utterance, annotation)
    if not labels:
        return "empty label: it has no intervals"

    def describe(index: int | np.integer) -> str:
        return f"'{labels[index]}' from {starts[index]:g} to {ends[index]:g} s"

    bad = ~(np.isfinite(starts) & np.isfinite(ends))
    if bad.any():
        return f"times that are not finite: {describe(bad.argmax())}"
    bad = (ends < starts - _MAX_GAP) | (starts < -_MAX_OVERLAP)
    if bad.any():
        return f"negative interval: {describe(bad.argmax())}"
    reach = ends.max()
    least = 0 if is_tier else _MIN_REACH * utterance.duration
    if not least <= reach <= utterance.duration + _MAX_OVERRUN:
        kind = "overrun the audio" if reach > utterance.duration else "cover little of the audio"
        return (
            f"labels {kind}: they end at {reach:g} s and the audio at {utterance.duration:g} s; "
            "check their time unit and sample rate"
        )
    order = _in_order(starts, ends)
    if not len(order):
        return "empty label: none of its intervals has any length"
    before, after = order[:-1], order[1:]
    bad = ends[before] - starts[after] > _MAX_OVERLAP
    if bad.any():
        first = bad.argmax()
        return f"overlapping intervals: {describe(before[first])} and {describe(after[first])}"
    return None


def build_track(
    source: LabelSource, utterances: Sequence[Utterance], annotations: Mapping[str, Annotation]
) -> Track:
    """The track of utterances whose annotations have no problem. Uncovered time is silence.

    Two neighbours of one class stay two tokens. Neighbouring silences are joined, and so are
    neighbouring unknown intervals.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)
    seconds, symbols = [np.empty(0)], [np.empty(0, np.int32)]
    for utterance in utterances:
        annotation = annotations[utterance.id]
        if isinstance(annotation, Missing):
            raise InputError(f"utterance '{utterance.id}' has no label: {annotation.reason}")
        if isinstance(annotation, float | int | np.number | Contour):
            raise InputError(
                f"{type(source).__name__} gives numbers for '{utterance.id}'. Give the label "
                "`numeric: true`, or declare `numeric: bool = True` in that class."
            )
        if isinstance(annotation, str):
            times, labels = np.zeros(1), [annotation]
        else:
            times, labels = steps(utterance, annotation)
        seconds.append(times)
        symbols.append(np.array([numbers[label] for label in labels], np.int32))
    timed = is_timed(source, utterances, annotations)
    owners = np.repeat(np.arange(len(utterances)), [len(times) for times in seconds[1:]])
    starts = positions(owners, np.concatenate(seconds))
    track = Track(tuple(map(str, numbers)), timed, None, starts, np.concatenate(symbols))
    exact = {u.fields().get(name, "") for u in utterances for name in u.exact_fields}
    return with_classes(source, track, exact)


def is_timed(
    source: LabelSource, utterances: Sequence[Utterance], annotations: Mapping[str, Annotation]
) -> bool:
    """Whether the annotations have times. Raises ``InputError`` if only some of them do."""
    examples = {not is_single(annotations[u.id]): u.id for u in utterances}
    if len(examples) > 1:
        raise InputError(
            f"{type(source).__name__} gives times for '{examples[True]}' but one value for "
            f"'{examples[False]}'. A label source must give the same kind for every utterance."
        )
    return True in examples


def steps(utterance: Utterance, intervals: Sequence[Interval]) -> tuple[np.ndarray, list[str]]:
    """When each label begins, from 0 and strictly increasing, with silence in the gaps.

    A gap or an overlap that is only rounding ends where the later interval starts.
    """
    starts, ends, labels = _columns(utterance, intervals)
    order = _in_order(starts, ends)
    # Silence, interval, silence, ..., silence: then the steps that are too short are dropped.
    times = np.zeros(2 * len(order) + 2)
    times[1:-1:2], times[2::2], times[-1] = starts[order], ends[order], utterance.duration
    times = np.rint(times.clip(0, utterance.duration) * TICKS)
    which = np.full(len(times) - 1, len(labels))
    which[1::2] = order
    kept = np.ones(len(which), bool)
    kept[::2] = times[1::2] - times[::2] > _MAX_GAP * TICKS
    times, which = np.append(times[:-1][kept], times[-1]), which[kept]
    times[0] = 0
    kept = times[1:] > times[:-1]
    names = (*labels, SILENCE)
    return times[:-1][kept] / TICKS, [names[index] for index in which[kept].tolist()]


def covered_until(utterance: Utterance, annotation: Annotation) -> float:
    """Where the intervals end if they start at 0, as labels of a whole recording do. Else NaN."""
    if isinstance(annotation, str | float | int | Contour | Missing):
        return np.nan
    starts, ends, _ = _columns(utterance, annotation)
    return ends.max() if starts.min() <= _MAX_GAP else np.nan


def _columns(
    utterance: Utterance, intervals: Sequence[Interval]
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    try:
        starts, ends, labels = zip(*intervals, strict=True) if len(intervals) else ((), (), ())
        return np.array(starts, float), np.array(ends, float), labels
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the label of '{utterance.id}' is {intervals!r:.80}. A label source must give "
            "a string, a number, a Contour, a list of Interval(start, end, label), "
            "or Missing(reason)."
        ) from error


def _in_order(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The indices of the intervals that have a length, by time."""
    order = np.lexsort((ends, starts))
    return order[(ends - starts)[order] > 0.5 / TICKS]
