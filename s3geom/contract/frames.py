"""The stored frames of one layer, read from disk a block at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from s3geom.base.errors import UndefinedError
from s3geom.contract.dataset import Dataset
from s3geom.contract.track import UNKNOWN, positions
from s3geom.numerics.framing import Framing
from s3geom.storage.store import Shard, Store, StoredBlock

if TYPE_CHECKING:
    import torch

_BLOCK_VALUES = 1 << 21


class Frames:
    """One row for each stored frame, in corpus order, silence included.

    A metric gets it as ``layer.frames``. The frames stay on disk until ``blocks`` or ``array``
    reads them. ``rows`` arguments choose frames as numpy does, by indices or by a boolean mask of
    all the frames. A label that the recipe lacks raises ``InputError``.

    >>> import s3geom.testing
    >>> frames = s3geom.testing.dummy_layer("dummy").frames
    >>> len(frames), frames.array(frames.speech("phone")).shape
    (2064, (1600, 16))
    """

    def __init__(
        self, store: Store, shards: Sequence[Shard], layer: int, dataset: Dataset, pooled: bool
    ) -> None:
        self._store = store
        self._shards = shards
        self._layer = layer
        self._dataset = dataset
        self._pooled = pooled

    @cached_property
    def _times(self) -> tuple[np.ndarray, np.ndarray]:
        indices, centres = [], []
        for shard in self._shards:
            utterances, seconds = self._store.frame_times(shard, self._layer)
            indices.append((utterances + shard.first).astype(np.int32))
            centres.append(seconds)
        utterances = np.concatenate(indices)
        utterances.flags.writeable = False
        return utterances, np.concatenate(centres)

    @cached_property
    def _stored_blocks(self) -> list[StoredBlock]:
        store, layer = self._store, self._layer
        return [block for shard in self._shards for block in store.frame_blocks(shard, layer)]

    def __len__(self) -> int:
        return len(self.utterances)

    @property
    def utterances(self) -> np.ndarray:
        """(frames,): each frame's index in ``dataset.utterances``. Read-only."""
        return self._times[0]

    @property
    def framing(self) -> Framing:
        """When this layer's frames occur, with their ``rate``. Pooled points do not follow it."""
        return self._store.framings[self._layer]

    def seconds(self, rows: np.ndarray) -> np.ndarray:
        """The centres of these frames, from the start of their utterances."""
        return self._times[1][np.asarray(rows)]

    def codes(self, label: str) -> np.ndarray:
        """For each frame, its index in ``dataset.track(label).classes``, or -1 if unknown.

        Raises ``InputError`` for a label of numbers.
        """
        return self._dataset.track(label, numeric=False).at(*self._times)

    def values(self, label: str) -> np.ndarray:
        """(frames,), float64: each frame's number under this label, or NaN if unknown.

        Raises ``InputError`` for a label of classes.
        """
        return self._dataset.track(label, numeric=True).values[self.steps(label)]

    def steps(self, label: str) -> np.ndarray:
        """For each frame, its step of ``dataset.track(label)``, as an index into its ``codes``.

        Speech frames with the same step are one token. For an untimed label it is the utterance.
        """
        return self._dataset.track(label).steps_at(*self._times).astype(np.int32)

    def known(self, *labels: str) -> np.ndarray:
        """Which frames are not unknown under these labels or the mask: those that probes use."""
        keep = np.ones(len(self), bool)
        for label in self._dataset.with_mask(labels):
            keep &= self._dataset.track(label).at(*self._times) != UNKNOWN
        return keep

    def speech(self, *labels: str) -> np.ndarray:
        """Which frames are neither unknown nor silence: those that centroids use."""
        keep = np.ones(len(self), bool)
        for label in self._dataset.with_mask(labels):
            track = self._dataset.track(label)
            keep &= track.is_speech(track.at(*self._times))
        return keep

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[torch.Tensor]:
        """The frames as float32 tensors (rows, width) of about 8 MB, on the CPU.

        They come in corpus order, each frame once, whatever the order of ``rows``.
        """
        import torch

        chosen = np.zeros(len(self), bool)
        chosen[slice(None) if rows is None else rows] = True
        # Blocks of one size, since every new shape costs the matrix products a kernel.
        width = self._store.widths[self._layer]
        size = max(_BLOCK_VALUES // width, 1)
        left = int(chosen.sum())
        start = filled = 0
        for stored in self._stored_blocks:
            wanted = np.flatnonzero(chosen[start : start + stored.rows])
            start += stored.rows
            if not len(wanted):
                continue
            packed = stored.read(wanted[0], wanted[-1] + 1)
            wanted -= wanted[0]
            while len(wanted):
                if not filled:
                    block = np.empty((min(size, left), width), np.float32)
                part, wanted = wanted[: size - filled], wanted[size - filled :]
                packed.unpack(part, block[filled : filled + len(part)])
                filled += len(part)
                if filled == len(block):
                    left -= filled
                    filled = 0
                    yield torch.from_numpy(block)

    def array(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The frames as one float32 array (rows, width), in the order of ``rows``.

        Mind the memory: a million frames of a base model take 3 GB.
        """
        order = None
        if rows is not None:
            indices = np.arange(len(self))[np.asarray(rows)]
            rows, order = np.unique(indices, return_inverse=True)
        count = len(self) if rows is None else len(rows)
        frames = np.empty((count, self._store.widths[self._layer]), np.float32)
        start = 0
        for block in self.blocks(rows):
            frames[start : start + len(block)] = block.numpy()
            start += len(block)
        return frames if order is None or (np.diff(order) == 1).all() else frames[order]

    def has_partner(self, other: Frames) -> np.ndarray:
        """Which of these frames have one to pair with in ``other``. Unless pooled, all have.

        A token that is too short for a frame of the other layer has no point there.
        """
        if not self._pooled:
            return np.ones(len(self), bool)
        return np.isin(positions(*self._times), positions(*other._times))

    def paired(self, other: Frames, rows: np.ndarray) -> np.ndarray:
        """For each of these frames, the row of ``other`` in the same utterance that is nearest.

        Choose ``rows`` among ``has_partner``. Raises ``UndefinedError`` if there is none at all.
        """
        utterances = self.utterances[rows]
        firsts = np.searchsorted(other.utterances, utterances)
        lasts = np.searchsorted(other.utterances, utterances, side="right") - 1
        if (lasts < firsts).any():
            name = self._dataset.utterances[utterances[np.argmax(lasts < firsts)]].id
            raise UndefinedError(f"the other layer has no point in '{name}' to pair with")
        mine, theirs = positions(utterances, self.seconds(rows)), positions(*other._times)
        after = np.clip(np.searchsorted(theirs, mine), firsts, lasts)
        before = np.maximum(after - 1, firsts)
        return np.where(mine - theirs[before] <= theirs[after] - mine, before, after)
