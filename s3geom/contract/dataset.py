"""The checked utterances of a study, with their labels."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from s3geom.base.digests import digest
from s3geom.base.errors import InputError, unknown_name
from s3geom.contract.corpus import Utterance
from s3geom.contract.label_options import wrong_kind
from s3geom.contract.track import Track, positions, times
from s3geom.numerics.grouping import LEFT_OUT, Grouping, merged_starts

Value = TypeVar("Value")
Crossing = tuple[str, ...]
"""Labels whose classes are combined into cells, in sorted order."""
UTTERANCE = "<utterance>"
"""Stands in a crossing for a label that gives each utterance a class of its own."""
MASK = "<mask>"
"""Stands among the ``used`` labels for a mask that was needed, and is lacking."""


@dataclass
class Dataset:
    """The utterances and labels that every upstream is measured on.

    A metric gets it as ``layer.dataset``. Frames and cells refer to utterances by their index.
    """

    utterances: Sequence[Utterance]
    """Those that passed the checks, sorted by speaker and id."""
    _tracks: Mapping[str, Track]
    stored: np.ndarray
    """Which utterances' frames are kept for the metrics that need frames."""
    mask: str | None = None
    """The label whose silence and unknown frames are left out of all centroids."""
    min_frames: int = 10
    """A class with fewer speech frames has no centroid."""
    seed: int = 0
    """For every random choice that a metric makes: the recipe's seed, or each of its ``seeds``."""
    used: set[str] = field(default_factory=set)
    """The labels that were read: a cached value must depend on these, and need not on others."""
    _remembered: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_remembered": {}}

    @property
    def labels(self) -> list[str]:
        """The names of the recipe's labels."""
        return list(self._tracks)

    def track(self, label: str, numeric: bool | None = None) -> Track:
        """A label over time: its ``classes`` and their ``codes``, or its ``values``.

        Raises ``InputError`` if the recipe has no such label, or if ``numeric`` is given and the
        label is of the other kind.
        """
        self.used.add(label)
        if label not in self._tracks:
            raise InputError(unknown_name("label", label, self._tracks))
        track = self._tracks[label]
        if numeric is not None and track.numeric != numeric:
            raise InputError(wrong_kind(label, track.numeric))
        return track

    def require_mask(self, message: str) -> None:
        """Raise ``InputError`` with this message, if no label tells speech from silence.

        ``s3geom check`` passes over that error while a label is yet to be made, as by aligning.
        """
        if self.mask is None:
            self.used.add(MASK)
            raise InputError(message)

    def with_mask(self, labels: Sequence[str]) -> set[str]:
        """These labels, and the mask if there is one."""
        return {*labels} if self.mask is None else {*labels, self.mask}

    @cached_property
    def speakers(self) -> np.ndarray:
        """The speaker of each utterance, as an index into the sorted speaker ids."""
        return np.unique([u.speaker for u in self.utterances], return_inverse=True)[1]

    @cached_property
    def wholes(self) -> np.ndarray:
        """(utterances,): a number from 0 that the pieces of one long recording share.

        Any other utterance has one of its own. These are the units that are independent.
        """
        numbers: dict[str, int] = {}
        names = (utterance.whole or utterance.id for utterance in self.utterances)
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], int)

    @property
    def whole_noun(self) -> str:
        """What to call one of ``wholes``: "recording" if any was cut, and else "utterance"."""
        return "recording" if any(u.whole for u in self.utterances) else "utterance"

    @cached_property
    def seconds(self) -> np.ndarray:
        """(utterances,): the duration of each utterance, in seconds."""
        return np.array([utterance.duration for utterance in self.utterances])

    def cell_codes(self, crossing: Crossing, points: np.ndarray) -> np.ndarray:
        """(points, len(crossing) + 1): each label's class at these positions, then the speaker."""
        utterances, seconds = times(points)
        columns = [
            utterances if name == UTTERANCE else self.track(name).at(utterances, seconds)
            for name in crossing
        ]
        return np.stack([*columns, self.speakers[utterances]], axis=1)

    def remembered(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """``make()``, computed once for all the layers that this process measures on this data.

        Do not change the value. ``key`` must stand for all that ``make`` reads but the dataset.
        """
        return self.reading_once(self._remembered, key, make)

    def reading_once(self, memory: dict[Any, Any], key: Any, make: Callable[[], Value]) -> Value:
        """``make()``, kept in ``memory``. The labels that it read count as ``used`` every time."""
        if key not in memory:
            before, self.used = self.used, set()
            try:
                memory[key] = make(), set(self.used)
            finally:
                self.used |= before
        value, labels = memory[key]
        self.used |= labels
        return value

    def grouping(self, crossing: Crossing) -> Grouping:
        """The cells of speech: one for each speaker and combination of these labels' classes."""

        def make() -> Grouping:
            labels = self.with_mask(crossing) - {UTTERANCE}
            beginnings = positions(np.arange(len(self.utterances)), 0)
            steps = [self.track(label).starts for label in labels]
            starts = merged_starts(beginnings, *steps)
            speech = np.ones(len(starts), bool)
            if self.mask is not None:
                mask = self.track(self.mask)
                speech = mask.is_speech(mask.at(*times(starts)))
            return Grouping.of(starts, self.cell_codes(crossing, starts), speech)

        return self.remembered((Grouping, crossing), make)

    def speech_tokens(self, label: str) -> Grouping:
        """A cell for each token of a label, without what is not speech under the mask."""

        def make() -> Grouping:
            track, speech = self.track(label), self.grouping(())
            starts = merged_starts(track.starts, speech.starts)
            steps = track.steps_at(*times(starts))
            kept = track.is_speech(track.codes[steps]) & (speech.at(starts) != LEFT_OUT)
            return Grouping.of(starts, steps[:, None], kept)

        return self.remembered(("speech tokens", label), make)

    def part(self, first: int, stop: int) -> "Dataset":
        """Utterances ``first`` to ``stop - 1``, renumbered from 0."""

        def make() -> Dataset:
            tracks = {name: track.part(first, stop) for name, track in self._tracks.items()}
            return Dataset(self.utterances[first:stop], tracks, self.stored[first:stop], self.mask)

        return self.remembered((Dataset, first, stop), make)

    @cached_property
    def audio_digest(self) -> str:
        """A digest of the utterances' ids and samples."""
        return digest([(utterance.id, utterance.checksum) for utterance in self.utterances])

    @cached_property
    def digest(self) -> str:
        """A digest of the audio, and of who speaks it."""
        return digest(self.audio_digest, [utterance.speaker for utterance in self.utterances])

    @cached_property
    def fields_digest(self) -> str:
        """A digest of the rest that a metric can read of the utterances."""
        return digest([(utterance.text, utterance.fields()) for utterance in self.utterances])

    @cached_property
    def label_digests(self) -> dict[str, str]:
        """A digest of each label's track."""
        return {name: digest(track) for name, track in self._tracks.items()}
