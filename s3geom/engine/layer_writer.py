"""From one layer's frames, whether new or stored, to the cache entries that a request names."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import torch

from s3geom.contract.dataset import Dataset
from s3geom.contract.pooling import Pooling, pooled_shard
from s3geom.contract.track import positions, times
from s3geom.engine.accumulator import (
    Accumulator,
    CellSums,
    RunningMoments,
    group_means,
    rough_centre,
)
from s3geom.engine.devices import resolve_device
from s3geom.numerics.packing import PackedFrames
from s3geom.planning.requests import Request, Requests, Target
from s3geom.storage.store import FrameWriter, Shard, Store, Timing


class LayerWriter:
    """Takes the frames of one layer of a shard, a batch at a time and in corpus order."""

    def __init__(self, part: Dataset, pooling: Pooling | None, accumulator: Accumulator) -> None:
        self._part, self._pooling, self._accumulator = part, pooling, accumulator
        self.timing = Timing(len(part.utterances), pooling is not None)
        self.stored_timing = Timing(len(part.utterances), pooling is not None)
        self.frame_writer: FrameWriter | None = None

    def add_frames(self, frames: torch.Tensor, utterances: np.ndarray, seconds: np.ndarray) -> None:
        """Add whole utterances' float32 frames (frames, width), each with its time."""
        if self._pooling is None:
            self.add_points(frames, utterances, seconds)
            return
        tokens = self._pooling.tokens(self._part)
        owners = tokens.grouping.at(positions(utterances, seconds))
        rows = self._pooling.members(owners)
        if len(rows):
            found, means = group_means(frames, rows, owners[rows])
            self.add_points(means, *times(tokens.middles[found]))

    def add_points(self, points: torch.Tensor, utterances: np.ndarray, seconds: np.ndarray) -> None:
        """Add frames that need no pooling, or that are pooled already."""
        self._accumulator.add(points, positions(utterances, seconds))
        keep = self._part.stored[utterances]
        self.timing.add(utterances, seconds)
        self.stored_timing.add(utterances[keep], seconds[keep])
        if self.frame_writer and keep.any():
            block = PackedFrames.of(points, rough_centre(points))
            self.frame_writer.append(
                block if keep.all() else replace(block, codes=block.codes[keep])
            )


@contextmanager
def writing_layer(
    store: Store, shard: Shard, part: Dataset, target: Target, request: Request, device: str
) -> Iterator[LayerWriter]:
    """The entries appear in the cache if the block ends without an error."""
    layer, pooling = target
    shard = pooled_shard(shard, part, pooling)
    groupings = {each.key: each for each in map(part.grouping, request.crossings)}
    sums = [CellSums(each, store.widths[layer], device) for each in groupings.values()]
    moments = [
        (grouping, name, RunningMoments(store.widths[layer], device))
        for grouping, name in request.groupings_and_parts(part)
    ]
    accumulator = Accumulator(part.grouping(()), moments, sums)
    writer = LayerWriter(part, pooling, accumulator)
    with ExitStack() as stack:
        if request.frames:
            writing = store.write_frames(shard, layer, writer.stored_timing)
            writer.frame_writer = stack.enter_context(writing)
        yield writer
    for grouping, name, running in moments:
        store.write_moments(shard, layer, grouping, name, running.arrays(), writer.timing)
    for each in sums:
        store.write_sums(shard, layer, each.grouping, each.counts, each.sums.cpu().numpy())


def sum_stored_frames(
    device: str,
    store: Store,
    shard: Shard,
    part: Dataset,
    requests: Requests,
    advance: Callable[[float], None] = lambda seconds: None,
) -> str:
    """The task that meets these requests from a shard's stored frames. Gives the device."""
    device = resolve_device(device)
    for (layer, pooling), request in requests.items():
        pooled = pooled_shard(shard, part, pooling)
        with writing_layer(store, shard, part, (layer, pooling), request, device) as writer:
            has_points = store.has_frames(pooled, layer)
            source, add = (pooled, writer.add_points) if has_points else (shard, writer.add_frames)
            utterances, seconds = store.frame_times(source, layer)
            start = 0
            for stored in store.frame_blocks(source, layer):
                block = stored.read(0, stored.rows)
                frames = block.unpack(slice(None), np.empty(block.codes.shape, np.float32))
                rows = slice(start, start + len(block))
                add(torch.from_numpy(frames).to(device), utterances[rows], seconds[rows])
                start = rows.stop
        advance(part.seconds.sum() / len(requests))
    return device
