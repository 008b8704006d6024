"""How encoded layers lie in the cache: moments, sums and frames, for each shard and layer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from s3geom.base.errors import S3geomError
from s3geom.numerics.framing import Framing
from s3geom.numerics.grouping import LEFT_OUT, Grouping
from s3geom.numerics.moments import NO_POINTS, Cells, Moments
from s3geom.numerics.packing import PackedFrames
from s3geom.storage.cache import Cache

FRAMES, _STATISTICS, _GROUPINGS = "frames", "statistics", "groupings"
SPEECH, OTHER, TOKENS = "speech", "other", "tokens"
Times = tuple[np.ndarray, np.ndarray]
"""For each frame: its utterance within the shard, and its centre in that, in seconds."""


class LostEntryError(S3geomError):
    """An entry that was corrupt or has gone. The engine encodes it again."""


@dataclass(frozen=True)
class Shard:
    """A run of utterances that one task encodes."""

    first: int
    stop: int
    audio_key: str
    frames_key: str
    """A digest of the audio, and of which utterances' frames are stored."""


class Timing:
    """When a shard's frames are. Their number says it all, unless they are pooled points."""

    def __init__(self, utterances: int, pooled: bool) -> None:
        self._lengths = np.zeros(utterances, np.int64)
        self._seconds = bytearray() if pooled else None  # one buffer, as in FrameWriter

    def add(self, utterances: np.ndarray, seconds: np.ndarray) -> None:
        self._lengths += np.bincount(utterances, minlength=len(self._lengths))
        if self._seconds is not None:
            self._seconds += seconds.astype(np.float64).tobytes()

    def arrays(self) -> dict[str, Any]:
        seconds = {} if self._seconds is None else {"seconds": np.frombuffer(self._seconds)}
        return {"lengths": self._lengths, **seconds}


class FrameWriter:
    """Appends blocks of packed frames, each with its own centre and scale.

    Those are kept in one buffer. As many small arrays, they would lie between each batch's large
    ones, whose memory could then not be used again.
    """

    def __init__(self, file: BinaryIO, width: int) -> None:
        self._file, self._width = file, width
        self._rows: list[int] = []
        self._vectors = bytearray()

    def append(self, block: PackedFrames) -> None:
        self._file.write(np.ascontiguousarray(block.codes).data)
        self._rows.append(len(block))
        self._vectors += np.array([block.centre, block.scale], np.float32).tobytes()

    def arrays(self) -> dict[str, Any]:
        vectors = np.frombuffer(self._vectors, np.float32).reshape(-1, 2, self._width)
        return {"rows": self._rows, "centres": vectors[:, 0], "scales": vectors[:, 1]}


@dataclass(frozen=True)
class StoredBlock:
    """Where a block of packed frames lies in its file."""

    file: Path
    first_row: int
    rows: int
    centre: np.ndarray
    scale: np.ndarray

    def read(self, start: int, stop: int) -> PackedFrames:
        """These rows of the block."""
        width = len(self.centre)
        codes = np.empty((stop - start, width), np.int16)
        with suppress(FileNotFoundError), self.file.open("rb") as file:
            file.seek(codes.itemsize * width * (self.first_row + start))
            if file.readinto(codes.data) == codes.nbytes:
                return PackedFrames(codes, self.centre, self.scale)
        raise LostEntryError(f"{self.file} was removed or cut short while in use")


@dataclass(frozen=True)
class Store:
    """The encoded layers of one upstream. Its entries' keys all start with ``key``.

    Moments and sums are keyed by how the labels divide time, and not by the labels' names. Moments
    are of a ``part``: the ``SPEECH`` that a grouping keeps, the ``OTHER`` frames that it leaves
    out, or the ``TOKENS`` that are its cells.
    """

    cache: Cache
    key: str
    shards: Sequence[Shard]
    framings: Sequence[Framing]
    """For each layer that the model gives, from layer 0 on."""
    widths: dict[int, int]
    """By layer, for the layers that the recipe asks for."""
    signature: dict[str, Any] = field(default_factory=dict)
    """The ``widths`` of all the model's layers, and a ``sample`` of frames by which it is known."""

    def _frames(self, shard: Shard, layer: int) -> tuple[str, str]:
        return FRAMES, f"{self.key}-{shard.frames_key}-{layer}"

    def _moments(self, shard: Shard, layer: int, grouping: Grouping, part: str) -> tuple[str, str]:
        return _STATISTICS, f"{self.key}-{shard.audio_key}-{layer}-{part}-{grouping.key}"

    def _sums(self, shard: Shard, layer: int, grouping_key: str) -> tuple[str, str]:
        return _STATISTICS, f"{self.key}-{shard.audio_key}-{layer}-sums-{grouping_key}"

    def _open(self, kind: str, key: str) -> Path:
        entry = self.cache.open(kind, key)
        if entry is None:
            raise LostEntryError(f"the cache in {self.cache.root} keeps losing or damaging {kind}")
        return entry

    def remove_corrupt_entries(self) -> None:
        """Check all of them at once, so that one more pass of encoding mends them all."""
        for kind in (_STATISTICS, FRAMES):
            for entry in (self.cache.folder / kind).glob(f"{self.key}-*"):
                self.cache.open(kind, entry.name)

    def has_moments(self, shard: Shard, layer: int, grouping: Grouping, part: str) -> bool:
        return self.cache.has(*self._moments(shard, layer, grouping, part))

    def write_moments(
        self,
        shard: Shard,
        layer: int,
        grouping: Grouping,
        part: str,
        moments: Moments,
        timing: Timing,
    ) -> None:
        """Store the moments of one part of a layer, and when all of its frames are."""
        triangle = moments.scatter[np.tri(len(moments.mean), dtype=bool)].astype(np.float32)
        with self.cache.create(*self._moments(shard, layer, grouping, part)) as draft:
            arrays = {"count": moments.count, "mean": moments.mean, **timing.arrays()}
            np.savez(draft / "arrays.npz", scatter=triangle, **arrays)

    def read_moments(self, groupings: Mapping[Shard, Grouping], layer: int, part: str) -> Moments:
        """Of these shards together. Their triangles are added up, and only the sum is unfolded."""
        counts, means = [], []
        lower = np.tri(self.widths[layer], dtype=bool)
        triangle = np.zeros(lower.sum())
        for shard, grouping in groupings.items():
            entry = self._open(*self._moments(shard, layer, grouping, part))
            with np.load(entry / "arrays.npz") as arrays:
                if arrays["count"]:
                    counts.append(int(arrays["count"]))
                    means.append(arrays["mean"])
                    triangle += arrays["scatter"]
        if not counts:
            return NO_POINTS
        within = np.empty(lower.shape)
        within[lower] = within.T[lower] = triangle
        return Moments.of_groups(np.array(counts), np.array(means), within)

    def read_times(self, shard: Shard, layer: int, speech: Grouping) -> Times:
        """Of all the shard's frames, whether or not they are stored."""
        entry = self._open(*self._moments(shard, layer, speech, SPEECH))
        return self._times(entry / "arrays.npz", layer)

    def _times(self, file: Path, layer: int) -> Times:
        with np.load(file) as arrays:
            utterances, seconds = self.framings[layer].times(arrays["lengths"])
            return utterances, arrays.get("seconds", seconds)

    def has_sums(self, shard: Shard, layer: int, grouping: Grouping) -> bool:
        """Whether the sums of these cells are here, or those of finer cells that add up to them."""
        return self._find_sums(shard, layer, grouping) is not None

    def write_sums(
        self, shard: Shard, layer: int, grouping: Grouping, counts: np.ndarray, sums: np.ndarray
    ) -> None:
        """Store the number of frames in each cell, and their float64 sum."""
        name = f"{shard.audio_key}-{grouping.key}"
        if self.cache.open(_GROUPINGS, name) is None:
            with self.cache.create(_GROUPINGS, name) as draft:
                np.savez(draft / "steps.npz", starts=grouping.starts, cells=grouping.cells)
        # Only differences from the float64 mean are rounded to float32.
        mean = sums.sum(0) / max(counts.sum(), 1)
        offsets = (sums / np.maximum(counts, 1)[:, None] - mean).astype(np.float32)
        with self.cache.create(*self._sums(shard, layer, grouping.key)) as draft:
            np.savez(draft / "arrays.npz", counts=counts, mean=mean, offsets=offsets)

    def read_sums(self, shard: Shard, layer: int, grouping: Grouping) -> Cells | None:
        """The cells that hold any frame, with their numbers as codes. None if none were kept."""
        found = self._find_sums(shard, layer, grouping)
        if found is None:
            return None
        key, owners = found
        with np.load(self._open(*self._sums(shard, layer, key)) / "arrays.npz") as arrays:
            counts = arrays["counts"]
            sums = (arrays["offsets"] + arrays["mean"]) * counts[:, None]
        return Cells(owners[:, None], counts, sums).pooled([0], (owners != LEFT_OUT) & (counts > 0))

    def _find_sums(
        self, shard: Shard, layer: int, grouping: Grouping
    ) -> tuple[str, np.ndarray] | None:
        """The key of a grouping whose sums will serve, and the cell that holds each of its own."""
        if self.cache.has(*self._sums(shard, layer, grouping.key)):
            return grouping.key, np.arange(grouping.size)
        for known in sorted((self.cache.folder / _GROUPINGS).glob(f"{shard.audio_key}-*")):
            key = known.name.rpartition("-")[2]
            is_kept = self.cache.has(*self._sums(shard, layer, key))
            if is_kept and self.cache.open(_GROUPINGS, known.name):
                with np.load(known / "steps.npz") as steps:
                    owners = grouping.unions_of(Grouping(**steps))
                if owners is not None:
                    return key, owners
        return None

    def has_frames(self, shard: Shard, layer: int) -> bool:
        return self.cache.has(*self._frames(shard, layer))

    @contextmanager
    def write_frames(self, shard: Shard, layer: int, timing: Timing) -> Iterator[FrameWriter]:
        """``timing`` must have been told of every stored frame by the end of the block."""
        with self.cache.create(*self._frames(shard, layer)) as draft:
            with (draft / "frames.i16").open("wb") as file:
                writer = FrameWriter(file, self.widths[layer])
                yield writer
            np.savez(draft / "blocks.npz", **timing.arrays(), **writer.arrays())

    def frame_times(self, shard: Shard, layer: int) -> Times:
        """Of the shard's stored frames."""
        return self._times(self._open(*self._frames(shard, layer)) / "blocks.npz", layer)

    def frame_blocks(self, shard: Shard, layer: int) -> list[StoredBlock]:
        """The blocks of the shard's stored frames, in corpus order. None of them is read yet."""
        entry = self._open(*self._frames(shard, layer))
        with np.load(entry / "blocks.npz") as blocks:
            rows, centres, scales = blocks["rows"], blocks["centres"], blocks["scales"]
        places = zip((np.cumsum(rows) - rows).tolist(), rows.tolist(), centres, scales, strict=True)
        file = entry / "frames.i16"
        return [StoredBlock(file, *place) for place in places]
