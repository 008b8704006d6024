"""The stretches of speech that ABX compares: from a timed label, or from an item file."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

import s3geom
from s3geom_plugins.metrics.common.jackknife import speaker_ids

Span = Literal["triphone", "phone"]

_HEADER = "#file onset offset #phone prev-phone next-phone speaker"
_COLUMNS = _HEADER.replace("-", "_").split()
_MOST_OVERRUN = 0.025  # seconds; aligners round the end of the audio up to a frame


@dataclass(frozen=True)
class Items:
    """Items in corpus order. Each array has one entry for each item."""

    classes: np.ndarray
    """The names of the phones, sorted."""
    phones: np.ndarray
    """Indices into ``classes``."""
    contexts: np.ndarray
    """Equal for items that have the same two neighbours."""
    speaker_ids: np.ndarray
    """The names of the speakers, sorted. An item file has its own."""
    speakers: np.ndarray
    """Indices into ``speaker_ids``."""
    seconds: np.ndarray
    rows: Callable[[s3geom.Frames], tuple[np.ndarray, np.ndarray]]
    """Gives each item's first row of a layer's frames, and the row after its last."""


def items_of_label(dataset: s3geom.Dataset, label: str, span: Span) -> Items:
    """Every token between two tokens, in the utterances whose frames are stored."""
    track = dataset.track(label, numeric=False)
    if not track.timed:
        raise s3geom.InputError(
            f"label: '{label}' has one class for each utterance, and ABX needs tokens. "
            "Name a timed label, such as phones."
        )
    utterances, starts = track.steps()
    speech = track.is_speech(track.codes) & dataset.stored[utterances]
    between = speech[:-2] & speech[1:-1] & speech[2:] & (utterances[:-2] == utterances[2:])
    middle = np.flatnonzero(between) + 1
    first, last = (middle - 1, middle + 1) if span == "triphone" else (middle, middle)
    ends = starts + track.lengths(dataset.seconds)

    def rows(frames: s3geom.Frames) -> tuple[np.ndarray, np.ndarray]:
        steps = frames.steps(label)
        return np.searchsorted(steps, first), np.searchsorted(steps, last, side="right")

    codes = track.codes.astype(np.int64)
    return Items(
        np.array(track.classes),
        codes[middle],
        codes[middle - 1] * len(track.classes) + codes[middle + 1],
        speaker_ids(dataset),
        dataset.speakers[utterances[middle]],
        ends[last] - starts[first],
        rows,
    )


def items_of_file(dataset: s3geom.Dataset, path: Path) -> Items:
    """The items of a ZeroSpeech item file, in the utterances whose frames are stored.

    An item of a long recording has frames only if one piece of that holds all of it.
    """
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, utterance in sorted(enumerate(dataset.utterances), key=lambda pair: pair[1].offset):
        numbers[utterance.whole or utterance.id].append(number)
    lines: dict[tuple[int, float, float], tuple[str, ...]] = {}
    for row in s3geom.Table(path, _COLUMNS).rows(numbers=["onset", "offset"]):
        place = _place(row, numbers, dataset)
        if place in lines:
            raise s3geom.InputError(
                f"{row.where}: an earlier item has the same file, onset and offset. Remove one."
            )
        lines[place] = tuple(row[column] for column in _COLUMNS[3:])
    if not lines:
        raise s3geom.InputError(f"{path} has no items under its header.")
    places = sorted(place for place in lines if dataset.stored[place[0]])
    numbered, onsets, offsets = np.array(places, float).reshape(-1, 3).T
    utterances = numbered.astype(np.int64)
    is_inside = (onsets >= 0) & (offsets <= dataset.seconds[utterances] + _MOST_OVERRUN)
    names = np.array([lines[place] for place in places], str).reshape(-1, 4).T
    phones, before, after, speakers = (np.unique(each, return_inverse=True)[1] for each in names)

    def rows(frames: s3geom.Frames) -> tuple[np.ndarray, np.ndarray]:
        # The rule of fastabx: frame i belongs to the item if onset <= (i + 1/2) / rate <= offset.
        # Rounding keeps a time that is exactly on a frame from falling to either side.
        rate = frames.framing.rate
        first = np.ceil(np.round(onsets * rate - 0.5, 6)).astype(np.int64)
        stop = np.floor(np.round(offsets * rate - 0.5, 6)).astype(np.int64) + 1
        first, stop = first * is_inside, stop * is_inside
        begins = np.searchsorted(frames.utterances, utterances)
        ends = np.searchsorted(frames.utterances, utterances, side="right")
        return np.minimum(begins + first, ends), np.minimum(begins + stop, ends)

    contexts = before * (after.max(initial=0) + 1) + after
    classes, ids = np.unique(names[0]), np.unique(names[3])
    return Items(classes, phones, contexts, ids, speakers, offsets - onsets, rows)


def _place(
    row: s3geom.Row, numbers: dict[str, list[int]], dataset: s3geom.Dataset
) -> tuple[int, float, float]:
    """The number of a line's utterance or piece, and its onset and offset in that."""
    for column in _COLUMNS:
        if not row[column]:
            raise s3geom.InputError(f"{row.where}: '{column}' is empty. An item is: {_HEADER}.")
    name, onset, offset = row["#file"], row.numbers["onset"], row.numbers["offset"]
    if name not in numbers:
        raise s3geom.InputError(
            f"{row.where}: the study has no utterance '{name}'. Its ids look like "
            f"'{min(numbers)}'. Use the corpus that the file was made for, or remove "
            "the items of utterances that are not in the study."
        )
    if not 0 <= onset <= offset < math.inf:
        raise s3geom.InputError(
            f"{row.where}: the item is from {onset:g} to {offset:g} s. The onset must be at least "
            "0, and the offset, which is a time and not a duration, must not come before it."
        )
    begun = bisect(numbers[name], onset, key=lambda number: dataset.utterances[number].offset)
    number = numbers[name][max(begun - 1, 0)]
    utterance = dataset.utterances[number]
    if not utterance.whole and offset > utterance.duration + _MOST_OVERRUN:
        raise s3geom.InputError(
            f"{row.where}: the item ends at {offset:g} s, but the audio of '{name}' ends at "
            f"{utterance.duration:g} s. Times must be in seconds from the start of the utterance."
        )
    return number, onset - utterance.offset, offset - utterance.offset
