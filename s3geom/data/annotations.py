"""Checking what a label source gives for each utterance, and joining that into a track."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from s3geom.base.errors import InputError
from s3geom.contract.contour import Contour
from s3geom.contract.corpus import Utterance
from s3geom.contract.labels import Annotation, Interval, LabelSource, Missing
from s3geom.contract.track import Track, positions, times
from s3geom.data.intervals import MAX_GAP, Batch, Labelled, batches
from s3geom.data.symbols import SILENCE, with_classes

_SINGLE = str, Real
_NUMBERS = float, int, np.number, Contour


def is_single(annotation: Annotation) -> bool:
    """Whether it is one class or one number for the whole utterance."""
    return isinstance(annotation, _SINGLE)


def find_problems(
    utterances: Sequence[Utterance], annotations: Mapping[str, Any], tiers: Container[str] = ()
) -> dict[str, str]:
    """By id, why an annotation cannot be used, if it cannot: a fixed phrase, a colon, the details.

    ``tiers`` are the ids of one speaker among several, whose labels may end long before the audio.
    """
    problems: dict[str, str] = {}
    timed: list[Labelled] = []
    for utterance in utterances:
        annotation = annotations.get(utterance.id)
        if annotation is None:
            problems[utterance.id] = "no label: the label source has nothing for it"
        elif isinstance(annotation, Missing):
            problems[utterance.id] = annotation.reason
        elif is_single(annotation):
            if not str(annotation).strip():
                problems[utterance.id] = "empty label: its class is blank"
        elif not isinstance(annotation, Contour):
            timed.append((utterance, annotation))
        elif np.ndim(annotation.values) != 1 or not annotation.step > 0:
            raise InputError(f"the contour of '{utterance.id}' needs 1-D values and a step over 0.")
        elif not len(annotation.values):
            problems[utterance.id] = "empty label: its contour has no values"
        else:
            start, end = annotation.edges()[[0, -1]]
            timed.append((utterance, [Interval(max(start, 0), end, "the contour")]))
    for batch in batches(timed):
        problems |= batch.problems([utterance.id in tiers for utterance in batch.utterances])
    return {u.id: problems[u.id] for u in utterances if problems.get(u.id)}


def find_problem(utterance: Utterance, annotation: Any, is_tier: bool = False) -> str | None:
    """What ``find_problems`` says of one utterance."""
    tiers = [utterance.id] if is_tier else []
    return find_problems([utterance], {utterance.id: annotation}, tiers).get(utterance.id)


def build_track(
    source: LabelSource, utterances: Sequence[Utterance], annotations: Mapping[str, Any]
) -> Track:
    """The track of utterances whose annotations have no problem. Uncovered time is silence.

    Two neighbours of one class stay two tokens. Neighbouring silences are joined, and so are
    neighbouring unknown intervals.
    """
    labelled = [(utterance, annotations[utterance.id]) for utterance in utterances]
    for utterance, annotation in labelled:
        if isinstance(annotation, Missing):
            raise InputError(f"utterance '{utterance.id}' has no label: {annotation.reason}")
        if isinstance(annotation, _NUMBERS):
            raise InputError(
                f"{type(source).__name__} gives numbers for '{utterance.id}'. Give the label "
                "`numeric: true`, or declare `numeric: bool = True` in that class."
            )
    numbers: dict[Any, int] = defaultdict(count().__next__)
    timed = is_timed(source, utterances, annotations)
    if timed:
        starts, codes = _timed_steps(labelled, numbers)
    else:
        starts = positions(np.arange(len(labelled)), 0)
        codes = np.array([numbers[annotation] for _, annotation in labelled], np.int32)
    is_used = np.bincount(codes, minlength=len(numbers)) > 0
    symbols = tuple(str(symbol) for symbol, code in numbers.items() if is_used[code])
    track = Track(symbols, timed, None, starts, (np.cumsum(is_used, dtype=np.int32) - 1)[codes])
    exact = {u.fields().get(name, "") for u in utterances for name in u.exact_fields}
    return with_classes(source, track, exact)


def _timed_steps(
    labelled: Sequence[Labelled], numbers: Mapping[Any, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Where each step begins, and the number that its symbol has in ``numbers``."""
    starts, codes, done = [], [], 0
    for batch in batches(labelled):
        points, intervals = batch.steps()
        symbols = map(numbers.__getitem__, _labels_and_silence(batch))
        starts.append(points + positions(done, 0))
        codes.append(np.fromiter(symbols, np.int32)[intervals])
        done += len(batch.utterances)
    return np.concatenate(starts), np.concatenate(codes)


def _labels_and_silence(batch: Batch) -> list[Any]:
    """Silence comes last, where the index ``GAP`` finds it."""
    labels = batch.labels()
    labels.append(SILENCE)
    return labels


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
    """When each label begins, from 0 and strictly increasing, with silence in the gaps."""
    batch = Batch([(utterance, intervals)])
    points, indices = batch.steps()
    labels = _labels_and_silence(batch)
    return times(points)[1], [labels[index] for index in indices.tolist()]


def covered_until(utterance: Utterance, annotation: Annotation) -> float:
    """Where the intervals end if they start at 0, as labels of a whole recording do. Else NaN."""
    if isinstance(annotation, str | float | int | Contour | Missing):
        return np.nan
    batch = Batch([(utterance, annotation)])
    return batch.ends.max() if batch.starts.min() <= MAX_GAP else np.nan
