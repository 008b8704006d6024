"""Doing a design's tasks on a layer: reading frames, and multiplying them on the layer's device."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch

import s3geom
from s3geom_plugins.metrics.abx.design import BATCH_VALUES, Task, ranges
from s3geom_plugins.metrics.abx.paths import (
    frame_distances,
    item_rows,
    path_distances,
    triple_errors,
)
from s3geom_plugins.metrics.common.samples import sample, varying

_BATCH_ERRORS = 1 << 21  # the errors, of an x against a group, that are in memory at one time
_SAMPLE = 2000  # frames that decide the centre


class Comparer:
    """Gives the errors of tasks. ``first`` and ``lengths`` place each item in the layer's frames.

    Both distances come from squared Euclidean ones, since the angle between unit vectors is twice
    the arcsine of half their distance. The frames can then be centred first, so float32 keeps small
    differences around a large mean, which a cosine would lose. Constant factors are left out.
    """

    def __init__(
        self,
        layer: s3geom.Layer,
        first: np.ndarray,
        lengths: np.ndarray,
        angular: bool,
        removed: torch.Tensor | None,
    ) -> None:
        self._layer, self._first, self._lengths, self._angular = layer, first, lengths, angular
        self._removed = None if removed is None else removed.to(layer.device)
        rows = np.unique(sample(first[lengths > 0], _SAMPLE, seed=0))
        varying(layer, rows)  # constant frames have no value
        typical, _ = self._points(torch.from_numpy(layer.frames.array(rows)))
        self._centre = torch.from_numpy(np.median(typical.cpu().numpy(), axis=0)).to(layer.device)
        self._frames = torch.empty(0, layer.width, device=layer.device)

    def errors(self, tasks: Iterable[Task]) -> Iterator[tuple[list[Task], list[np.ndarray]]]:
        """The tasks in order, some at a time, with what ``triple_errors`` gives for each."""
        for batch, items in self._batches(tasks):
            self._read(items)
            with _threads() as in_parallel:
                errors = list(in_parallel(self._compare, batch))
            yield batch, errors

    def _batches(self, tasks: Iterable[Task]) -> Iterator[tuple[list[Task], np.ndarray]]:
        """Runs of tasks whose frames fit in memory together, each with the items that it needs."""
        batch: list[Task] = []
        needed, rows, count = np.zeros(len(self._first), bool), 0, 0
        for task in tasks:
            batch.append(task)
            count += len(task.x) * len(task.phones)
            for items in (task.items, task.x):
                rows += self._lengths[items[~needed[items]]].sum()
                needed[items] = True
            if rows * self._layer.width >= BATCH_VALUES or count >= _BATCH_ERRORS:
                yield batch, needed
                batch, needed, rows, count = [], np.zeros_like(needed), 0, 0
        if batch:
            yield batch, needed

    def _points(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The frames as they are compared, and which of them have no direction."""
        frames = frames.to(self._layer.device)
        if self._removed is not None:
            frames = s3geom.project_out(self._removed, frames)
        norms = torch.linalg.vector_norm(frames, dim=1)
        if not norms.isfinite().all():
            raise s3geom.UndefinedError("some frames are not finite.")
        is_zero = (norms == 0) & self._angular
        if self._angular:
            frames /= 2 * (norms + is_zero)[:, None]
        return frames, is_zero

    def _read(self, items: np.ndarray) -> None:
        wanted = np.zeros(len(self._layer.frames), bool)
        wanted[ranges(self._first[items], self._lengths[items])] = True
        rows = np.flatnonzero(wanted)
        self._starts = np.searchsorted(rows, self._first)
        if len(rows) > len(self._frames):
            del self._frames
            # numpy asks for huge pages, which fill far faster. Spare rows save a later allocation.
            memory = np.empty((len(rows) * 9 // 8, self._layer.width), np.float32)
            self._frames = torch.from_numpy(memory).to(self._layer.device)
        facts, start = torch.empty(2, len(rows), device=self._layer.device), 0
        for block in self._layer.frames.blocks(rows):
            part = slice(start, start + len(block))
            points, is_zero = self._points(block)
            torch.sub(points, self._centre, out=self._frames[part])
            facts[0, part] = torch.linalg.vector_norm(self._frames[part], dim=1).square()
            facts[1, part] = is_zero / 4
            start = part.stop
        self._facts = facts.cpu().numpy()

    def _gather(self, rows: np.ndarray) -> torch.Tensor:
        return self._frames.index_select(0, torch.from_numpy(rows).to(self._frames.device))

    def _compare(self, task: Task) -> np.ndarray:
        # Rows are padded, since every new shape costs the matrix products a kernel.
        x = item_rows(task.x, self._starts, self._lengths, 32)
        panel = item_rows(task.items, self._starts, self._lengths, 16)
        products = s3geom.linear(self._gather(x), self._gather(panel)).cpu().numpy()
        frames = frame_distances(products, x, panel, self._facts, self._angular)
        items = path_distances(frames, self._lengths[task.x], self._lengths[task.items])
        return triple_errors(items, task.x, task.x_groups, task.items, task.bounds)


@contextmanager
def _threads() -> Iterator[Callable[..., Iterable[np.ndarray]]]:
    """A ``map`` that gives each of torch's threads its own tasks, which are too small to share."""
    count = torch.get_num_threads()
    if count == 1:
        yield map
        return
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(count)
