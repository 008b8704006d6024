"""Chance levels: what a metric gives when a label's classes are dealt at random.

Neighbouring frames are alike, so classes are never dealt to single frames. They are dealt to
whole units, as the real label's are.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal

import numpy as np

import s3geom

Unit = Literal["token", "utterance", "speaker"]
Draw = Callable[[np.random.Generator], float | np.ndarray]
"""Gives one random value, or an array of several."""

_FEWEST_DRAWS, _MOST_DRAWS = 8, 400
_STANDARD_ERROR = 0.003


def dealing_unit(dataset: s3geom.Dataset, label: str) -> Unit:
    """The largest unit within which the label's speech never changes class.

    For the speakers themselves it is the utterance: dealing to speakers would only rename them.
    """
    return dataset.remembered((dealing_unit, label), lambda: _largest_unit(dataset, label))


def _largest_unit(dataset: s3geom.Dataset, label: str) -> Unit:
    utterances, codes = _speech_steps(dataset, label)
    if not _decides(utterances, codes):
        return "token"
    if _decides(dataset.speakers[utterances], codes) and not is_speaker(dataset, label):
        return "speaker"
    return "utterance"


def dealt_to(dataset: s3geom.Dataset, label: str) -> np.ndarray:
    """(utterances,): the number of each one's unit, for a label that is not dealt to tokens.

    The pieces of a long recording are one unit, or each speaker's are, if the label is constant
    over them. But where most classes have one such unit, dealing to those would only rename them.
    """
    if dealing_unit(dataset, label) == "speaker":
        return dataset.speakers
    utterances, codes = _speech_steps(dataset, label)
    pairs = np.stack([dataset.wholes, dataset.speakers])
    for units in (dataset.wholes, np.unique(pairs, axis=1, return_inverse=True)[1].ravel()):
        has_enough = len(np.unique(units[utterances])) >= 1.5 * len(np.unique(codes))
        if has_enough and _decides(units[utterances], codes):
            return units
    return np.arange(len(dataset.utterances))


def is_speaker(dataset: s3geom.Dataset, label: str) -> bool:
    """Whether the label has one class for each speaker, whatever it is called."""
    utterances, codes = _speech_steps(dataset, label)
    speakers = dataset.speakers[utterances]
    return _decides(speakers, codes) and _decides(codes, speakers)


def _speech_steps(dataset: s3geom.Dataset, label: str) -> tuple[np.ndarray, np.ndarray]:
    """The utterance and the class of each step that is neither silence nor unknown."""
    track = dataset.track(label)
    speech = track.is_speech(track.codes)
    return track.steps()[0][speech], track.codes[speech]


def _decides(keys: np.ndarray, values: np.ndarray) -> bool:
    """Whether equal keys always have equal values."""
    return bool((value_of_each(keys, values)[keys] == values).all())


def value_of_each(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """An array that holds, at each key, a value that goes with it. Keys are integers from 0."""
    table = np.zeros(keys.max(initial=0) + 1, int)
    table[keys] = values
    return table


def mean_of_draws(draw: Draw, seed: int) -> float | None:
    """The mean of as many draws as bring its standard error under 0.003, and of at most 400.

    A draw that is NaN or raises ``UndefinedError`` is left out. If all do, there is no mean.
    """
    rng = np.random.default_rng(seed)
    count, total, squares = 0, 0.0, 0.0
    for value in islice(_draws(draw, rng), _MOST_DRAWS):
        if not math.isnan(value):
            count, total, squares = count + 1, total + value, squares + value**2
        if count >= _FEWEST_DRAWS:
            variance = (squares - total**2 / count) / (count - 1)
            if variance <= count * _STANDARD_ERROR**2:
                break
    return total / count if count else None


def _draws(draw: Draw, rng: np.random.Generator) -> Iterator[float]:
    while True:
        try:
            yield from np.atleast_1d(draw(rng)).tolist()
        except s3geom.UndefinedError:
            yield math.nan
