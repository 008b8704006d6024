"""A probe's training rows: centred, ready to sample, and bounded in memory."""

import math
from collections.abc import Iterable, Iterator
from io import BufferedRandom
from tempfile import gettempdir

import torch

from s3geom.base.errors import S3geomError, UndefinedError, readable_size
from s3geom.numerics.probe.narrow_products import are_sliced
from s3geom.numerics.products import large_empty

Chunk = tuple[torch.Tensor, torch.Tensor]  # shifted float32 rows, and their classes
_FEWEST = 4096  # rows held whatever the memory, since curvature is estimated from them
_TRACKED = 1 << 25  # the most pairs of a row and a class whose residuals are kept
_CACHE = 1 << 25  # bytes, in a typical processor
_LOGITS = 1 << 20  # of a long chunk
_FEW, _MOST_FEW_VALUES = 256, 1 << 27  # rows per feature, and values in all


class Rows:
    """Labelled rows, less a ``shift`` near their mean so that float32 keeps their variation.

    A random ``resident`` of them are copied to the device, in random order, and the others to the
    file ``spill``. If the blocks are parts of a ``whole`` that would be resident, it is read where
    it is instead. Either way the first ``tracked`` rows are a fair sample, and each has a uniform
    number in ``draws``. For a column that mostly holds one value, ``peak`` is about its furthest
    from the mean; for any other it is 0.

    ``are_few`` says that single rows decide a class's curvature, and that the methods for that are
    affordable. Such rows are always copied, and ``values`` holds all of them.
    """

    def __init__(
        self,
        blocks: Iterable[torch.Tensor],
        labels: torch.Tensor,
        device: torch.device,
        memory: int,
        spill: BufferedRandom,
        generator: torch.Generator,
        whole: torch.Tensor | None = None,
    ) -> None:
        self.sizes = labels.bincount()
        self.count, self.classes = len(labels), len(self.sizes)
        self.device, self._spill = device, spill
        positions = torch.randperm(self.count, generator=generator)
        seen = 0
        for block in blocks:
            if not len(block):
                continue
            # Not every device has float64, so such a block is shifted where it is.
            block = block.detach().to(block.device if block.dtype == torch.float64 else device)
            if not seen:
                self._allocate(block, memory, whole)
            if block.shape[1:] != (self.width,) or seen + len(block) > self.count:
                raise ValueError(
                    f"expected {self.count} rows of width {self.width}, but after {seen} rows "
                    f"came a block of shape {tuple(block.shape)}."
                )
            block = (block - self._shift).float().to(device)
            if self.values is not whole:
                self._store(block, positions[seen : seen + len(block)])
            self._add_moments(block, seen)
            seen += len(block)
        if seen != self.count:
            raise ValueError(f"there are {self.count} labels but {seen} rows.")
        if not self._squares.isfinite().all():
            raise UndefinedError("the features hold NaN, infinity or values too large for float32.")
        self.shift = self._shift.cpu().double()
        self.deviation = (self._squares / self.count).sqrt()
        if self.values is whole:
            self._offset = self._shift
        else:
            kept = positions < self.resident
            labels = torch.cat([labels[kept][positions[kept].argsort()], labels[~kept]])
            positions, self._offset = torch.arange(self.resident), self.values.new_zeros(self.width)
        self._copied = self.values is not whole
        self._sliced = self._copied and are_sliced(self.classes, self.values)
        # Even with no offset, a CPU copies rows into its cache faster than a product fetches them.
        uncached = self.values.is_cpu and self.values.nbytes > _CACHE and not self.are_few
        self._staged = (uncached and not self._sliced) or not self._copied
        self._order, self.labels = positions.argsort().to(device), labels.to(device)
        self.draws = (positions[: self.tracked] + 1).float().to(device) / self.tracked
        sample = self.values[self._order[:_FEWEST]]
        self.peak *= ((sample == sample[:64].median(0).values).float().mean(0) > 0.5).cpu()

    def chunks(self, start: int, stop: int, long: bool = False) -> Iterator[Chunk]:
        """A range of the rows, in pieces that stay in cache. Each is valid until the next.

        ``long`` is for narrow products. If they slice a piece, only its logits need stay in cache.
        """
        size = max(len(self._piece), _LOGITS // self.classes if long and self._sliced else 0)
        while start < stop:
            if start < self.resident:
                rows = self.values[start : min(start + size, stop)]
                if self._staged:
                    rows = torch.sub(rows, self._offset, out=self._piece[: len(rows)])
            else:
                rows = self._buffer[: stop - start]
                self._spill.seek(4 * self.width * (start - self.resident))
                self._spill.readinto(rows.numpy().data)
            yield rows.to(self.device), self.labels[start : start + len(rows)]
            start += len(rows)

    def shuffled(self, start: int, stop: int, long: bool = False) -> Iterator[Chunk]:
        """A range of the resident rows in their random order, in pieces like ``chunks``."""
        if self._copied:
            return self.chunks(start, stop, long)
        pieces = self._order[start:stop].chunk(math.ceil((stop - start) / len(self._piece)))
        return ((self.take(index), self.labels[index]) for index in pieces)

    def take(self, index: torch.Tensor) -> torch.Tensor:
        """A copy of some resident rows, valid until the next: fresh memory is slow to fill."""
        rows = torch.index_select(self.values, 0, index, out=self._taken.resize_(0))
        return rows.sub_(self._offset)

    def _allocate(self, first: torch.Tensor, memory: int, whole: torch.Tensor | None) -> None:
        self.width = first.shape[-1]
        # A median is exact for a constant column, which then becomes exactly zero.
        sample = first[:: 1 + len(first) // 64]
        self._shift = sample.to(torch.promote_types(first.dtype, torch.float32)).median(0).values
        elements = 1 << (21 if self.device.type == "cpu" else 26)
        chunk = min(self.count, 256 * (1 + elements // (self.width + 2 * self.classes) // 256))
        self.resident = min(self.count, max(_FEWEST, memory // (4 * self.width)))
        self.tracked = min(self.resident, _TRACKED // self.classes)
        most = min(_FEW * self.width, _MOST_FEW_VALUES // self.width, self.tracked)
        self.are_few = self.count <= most and 2 < self.classes <= self.width
        if whole is None or self.tracked < self.count or self.are_few:
            whole = large_empty((self.resident, self.width), self.device)
        self.values, self._piece = whole, whole.new_empty(chunk, self.width)
        self._taken = whole.new_empty(0)
        spilled = min(chunk, self.count - self.resident)
        self._buffer = torch.empty((spilled, self.width), dtype=torch.float32, device="cpu")
        self.mean = torch.zeros(self.width, dtype=torch.float64, device="cpu")
        self._squares = torch.zeros_like(self.mean)
        self.peak = torch.zeros_like(self.mean)

    def _add_moments(self, block: torch.Tensor, seen: int) -> None:
        mean = block.mean(0)
        squares = block.sub_(mean).square_().sum(0)
        self.peak = self.peak.maximum(block.amax(0).cpu().double().sqrt())
        step, share = mean.cpu().double() - self.mean, len(block) / (seen + len(block))
        self.mean += share * step
        self._squares += squares.cpu().double() + seen * share * step**2

    def _store(self, block: torch.Tensor, positions: torch.Tensor) -> None:
        positions = positions.to(self.device)
        if self.resident < self.count:
            kept = positions < self.resident
            try:
                self._spill.write(block[~kept].cpu().contiguous().numpy().data)
            except OSError as error:
                needed = readable_size(4 * self.width * (self.count - self.resident))
                raise S3geomError(
                    f"a probe needs {needed} in {gettempdir()} ({error.strerror}). Point TMPDIR "
                    "at a larger disk, or train on fewer frames."
                ) from error
            block, positions = block[kept], positions[kept]
        self.values.index_copy_(0, positions, block)
