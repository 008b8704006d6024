"""Pooling: one point for each token of a label, in place of the frames.

A layer's pooled points are stored, summed and read just as its frames are. Only their keys differ,
and their times, which follow the tokens and not a frame rate.
"""

from dataclasses import dataclass, replace

import numpy as np

from s3geom.base.digests import digest
from s3geom.contract.dataset import UTTERANCE, Dataset
from s3geom.contract.track import step_ends
from s3geom.numerics.grouping import LEFT_OUT, Grouping, merged_starts
from s3geom.storage.store import Shard


@dataclass(frozen=True)
class Tokens:
    """The stretches of a dataset that are each pooled into one point."""

    grouping: Grouping
    """Each token is a cell. They are numbered in order of time."""
    middles: np.ndarray
    """(tokens,): the position at which each point takes the values of the labels."""


@dataclass(frozen=True)
class Pooling:
    """Which frames are averaged into each point."""

    label: str
    """The timed label whose tokens are pooled, or ``UTTERANCE`` for each utterance's speech."""
    middle: bool = False
    """Use only the middle third of each token's frames."""

    def __str__(self) -> str:
        noun = "utterance" if self.label == UTTERANCE else self.label
        return f"{noun} {'middles' if self.middle else 'means'}"

    def tokens(self, dataset: Dataset) -> Tokens:
        return dataset.remembered((Tokens, self.label), lambda: _tokens(dataset, self.label))

    def members(self, tokens: np.ndarray) -> np.ndarray:
        """Given each frame's token, in order of time: the indices of the frames to average."""
        rows = np.flatnonzero(tokens != LEFT_OUT)
        if not self.middle:
            return rows
        _, firsts, sizes = np.unique(tokens[rows], return_index=True, return_counts=True)
        places = np.arange(len(rows)) - np.repeat(firsts, sizes)
        sizes = np.repeat(sizes, sizes)
        return rows[(places >= sizes // 3) & (places < sizes - sizes // 3)]


def pooled_shard(shard: Shard, part: Dataset, pooling: Pooling | None) -> Shard:
    """The shard under whose keys these points are stored. ``part`` holds its utterances."""
    if pooling is None:
        return shard
    key = part.remembered(pooling, lambda: digest(pooling.tokens(part), pooling.middle))
    return replace(
        shard, audio_key=digest(shard.audio_key, key), frames_key=digest(shard.frames_key, key)
    )


def _tokens(dataset: Dataset, label: str) -> Tokens:
    speech = dataset.grouping((UTTERANCE,))
    if label == UTTERANCE:
        grouping = speech
    else:
        track = dataset.track(label)
        steps = np.arange(len(track.codes))[:, None]
        grouping = Grouping.of(track.starts, steps, track.is_speech(track.codes))
    return Tokens(grouping, _middles(grouping, speech, dataset.seconds))


def _middles(tokens: Grouping, speech: Grouping, durations: np.ndarray) -> np.ndarray:
    """The middle of each token or, if that is not speech, the nearest moment of it that is.

    Otherwise a pause in the middle of an utterance would make its point count as silence.
    """
    # A piece is a stretch that lies in one token, and that is all speech or holds none.
    starts = merged_starts(tokens.starts, speech.starts)
    ends = step_ends(starts, durations)
    owners = tokens.at(starts)
    starts, ends, owners = (each[owners != LEFT_OUT] for each in (starts, ends, owners))

    numbers = np.arange(tokens.size)
    lasts = np.searchsorted(owners, numbers, side="right") - 1
    middles = (tokens.first_starts + ends[lasts]) // 2
    nearest = np.clip(middles[owners], starts, np.maximum(ends - 1, starts))
    order = np.lexsort((np.abs(nearest - middles[owners]), speech.at(starts) == LEFT_OUT, owners))
    return nearest[order][np.searchsorted(owners, numbers)]
