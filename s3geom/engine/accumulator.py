"""One layer's moments and sums, built up a batch at a time on the device.

Each batch is centred before it is summed in float32, and batches add up in float64. A layer that
barely varies about a large mean so keeps its precision.
"""

from collections.abc import Sequence

import numpy as np
import torch

from s3geom.numerics.grouping import LEFT_OUT, Grouping
from s3geom.numerics.moments import NO_POINTS, Moments
from s3geom.numerics.products import gram
from s3geom.numerics.torch_state import full_precision
from s3geom.storage.store import OTHER, TOKENS


def rough_centre(frames: torch.Tensor) -> torch.Tensor:
    """(width,): the median of some of the frames.

    A median is exact for a ReLU unit that is mostly 0. Rounding would give those zeros a value for
    each batch, from which a probe could tell the speaker.
    """
    return frames[:: 1 + len(frames) // 64].median(0).values


def group_means(
    frames: torch.Tensor, rows: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, torch.Tensor]:
    """The distinct ``groups`` of these ``rows`` of the frames, and the mean frame of each."""
    centred, centre = _centred(frames, rows)
    found, counts, sums = _group_sums(centred, groups)
    return found, sums / torch.as_tensor(counts[:, None], device=sums.device) + centre


def _centred(frames: torch.Tensor, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """A copy of these rows less their centre, and that centre."""
    chosen = frames.index_select(0, torch.as_tensor(rows, device=frames.device))
    centre = rough_centre(chosen)
    return chosen.sub_(centre), centre


def _group_sums(x: torch.Tensor, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, torch.Tensor]:
    """The distinct groups of the rows of ``x``, with the number of rows in each and their sum."""
    found, members, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sums = x.new_zeros(len(found), x.shape[1])
    return found, counts, sums.index_add_(0, torch.as_tensor(members, device=x.device), x)


class CellSums:
    """The number of frames in each cell of a grouping, and their sum."""

    def __init__(self, grouping: Grouping, width: int, device: str) -> None:
        self.grouping = grouping
        self.counts = np.zeros(grouping.size, np.int64)
        self.sums = torch.zeros(grouping.size, width, dtype=torch.float64, device=device)

    def add(self, centred: torch.Tensor, centre: torch.Tensor, positions: np.ndarray) -> None:
        """Add speech frames, given as their differences from ``centre``."""
        cells, counts, sums = _group_sums(centred, self.grouping.at(positions))
        self.counts[cells] += counts
        centres = torch.as_tensor(counts[:, None], device=sums.device) * centre.double()
        self.sums[torch.as_tensor(cells, device=sums.device)] += sums.double() + centres


class RunningMoments:
    """The float64 mean and scatter of all the points so far, which are updated in place.

    New tensors for each batch would be strewn over the heap, and a run's memory would keep growing.
    """

    def __init__(self, width: int, device: str) -> None:
        self._count = 0
        self._mean = torch.zeros(width, dtype=torch.float64, device=device)
        self._scatter = self._mean.new_zeros(width, width)

    def add_frames(self, centred: torch.Tensor, centre: torch.Tensor) -> None:
        """Add frames, given as their differences from ``centre``."""
        self._add(len(centred), centred.sum(0), gram(centred), centre)

    def add_tokens(self, centred: torch.Tensor, centre: torch.Tensor, tokens: np.ndarray) -> None:
        """Add the tokens' means, each counted as often as the square of its number of frames."""
        found, counts, sums = _group_sums(centred, tokens)
        if found[0] == LEFT_OUT:
            counts, sums = counts[1:], sums[1:]
        if len(counts):
            total = (sums * torch.as_tensor(counts[:, None], device=sums.device)).sum(0)
            self._add(int(counts @ counts), total, gram(sums), centre)

    def _add(
        self, count: int, total: torch.Tensor, products: torch.Tensor, centre: torch.Tensor
    ) -> None:
        """Chan, Golub and LeVeque's update. Both sums are taken about ``centre``."""
        residue = total.double() / count  # the batch's mean, less the centre
        step = centre.double() + residue - self._mean
        share = count / (self._count + count)
        self._scatter.add_(products).addr_(residue, residue, alpha=-count)
        self._scatter.addr_(step, step, alpha=self._count * share)
        self._mean.add_(step, alpha=share)
        self._count += count

    def arrays(self) -> Moments:
        if not self._count:
            return NO_POINTS
        return Moments(self._count, self._mean.cpu().numpy(), self._scatter.cpu().numpy())


class Accumulator:
    """Speech is summed apart from the other frames, so what those hold cannot affect it."""

    def __init__(
        self,
        speech: Grouping,
        moments: Sequence[tuple[Grouping, str, RunningMoments]],
        sums: Sequence[CellSums],
    ) -> None:
        """Each of ``moments`` comes with its grouping and its part, as ``Store`` names them."""
        self._speech, self._moments, self._sums = speech, moments, sums

    @full_precision()
    def add(self, frames: torch.Tensor, positions: np.ndarray) -> None:
        """Add whole utterances' float32 frames (frames, width), which lie at these positions."""
        if not (self._moments or self._sums):
            return
        is_speech = self._speech.at(positions) != LEFT_OUT
        for speech in np.unique(is_speech):
            rows = np.flatnonzero(is_speech == speech)
            centred, centre = _centred(frames, rows)
            for each in self._sums if speech else ():
                each.add(centred, centre, positions[rows])
            for grouping, part, moments in self._moments:
                if (part != OTHER) != speech:
                    continue
                if part == TOKENS:
                    moments.add_tokens(centred, centre, grouping.at(positions[rows]))
                else:
                    moments.add_frames(centred, centre)
