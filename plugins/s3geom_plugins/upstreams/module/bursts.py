"""Finding which inputs a step's frames see, by putting bursts of noise into its input."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_UNTOUCHED = 1e-5  # the most that rounding changes a frame, as a share of a burst's largest effect
_FEWEST_FRAMES = 6


class NoClearResponse(Exception):
    """A burst reached no frame, or so many that they do not show where it was."""


@dataclass
class Burst:
    """Bursts in the middle of one step's input, whose positions are here called inputs."""

    respond: Callable[[Callable[[Tensor], Tensor]], Tensor]
    """The step's frames, after a change to its input."""
    axis: int
    """The time axis of its input."""
    ratio: float
    """Inputs for each frame."""

    def __post_init__(self) -> None:
        self._period = max(round(self.ratio), 1)
        self._middle = 0
        self._quiet = self._frames(0, 0)

    def first_centre(self, tolerance: float) -> float:
        """The input at the centre of frame 0.

        The middle of the burst's effect may lie ``tolerance`` frames, or else one, from the middle
        of its reach.
        """
        period = self._period
        effect = self._effect(0, period)
        least = _UNTOUCHED * effect.max()
        untouched = np.flatnonzero(effect <= least)
        if len(untouched) <= len(effect) / 2:
            raise NoClearResponse
        # Frames at the ends see padding, so a normalisation over time moves them in its own way.
        inner = np.arange(untouched[0], untouched[-1])
        touched = inner[effect[inner] > least]
        if not len(touched):
            raise NoClearResponse
        first, last = touched[0], touched[-1]
        middle = np.average(touched, weights=effect[touched] ** 2)
        if abs(middle - (first + last) / 2) > max(tolerance, 1):
            raise NoClearResponse

        # The last input that the first frame sees, and the first input that the last frame sees.
        inputs = range(1, period)
        right = bisect_left(inputs, True, key=lambda i: self._effect(i, period)[first] <= least)
        left = bisect_left(inputs, True, key=lambda i: self._effect(0, i)[last] > least)
        return float(self._middle + (left + right - (first + last) * self.ratio) / 2)

    def _effect(self, start: int, stop: int) -> np.ndarray:
        """How far a burst moves each frame, beyond what it does to all of them alike."""
        moved = self._frames(start, stop) - self._quiet
        return (moved - moved.median(0).values).norm(dim=1).cpu().numpy()

    def _frames(self, start: int, stop: int) -> Tensor:
        """For an input that repeats with every frame, but for a burst this far past its middle."""

        def signal(tensor: Tensor) -> Tensor:
            count, *rest = tensor.movedim(self.axis, 0).shape
            generator = torch.Generator().manual_seed(0)
            pattern, burst = torch.randn(2, self._period, *rest, generator=generator, device="cpu")
            inputs = 0.1 * pattern[torch.arange(count, device="cpu") % self._period]
            if count < _FEWEST_FRAMES * self._period:
                raise NoClearResponse
            inputs[: self._period] += 0.5 * burst  # so that a variance over time is never 0
            self._middle = count // 2
            inputs[self._middle + start : self._middle + stop] += 0.5 * burst[start:stop]
            return inputs.movedim(0, self.axis).contiguous().to(tensor)

        return self.respond(signal)
