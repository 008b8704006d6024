"""Frames in 16 bits a value, which is how they are stored.

A code is the signed square root of a value's distance from its column's centre, scaled so that the
farthest value takes the largest code. Ordinary frames so keep about five times the precision of
float16. An outlier costs the others only the square root of its size, and a value at the centre,
such as a ReLU unit's 0, stays exact.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch

_LARGEST_CODE = 2**15 - 1


@dataclass(frozen=True)
class PackedFrames:
    """A block of frames. Each value is ``centre + scale * code * abs(code)``."""

    codes: np.ndarray
    """(frames, width), int16."""
    centre: np.ndarray
    """(width,), float32."""
    scale: np.ndarray
    """(width,), float32."""

    @classmethod
    def of(cls, frames: torch.Tensor, centre: torch.Tensor) -> PackedFrames:
        """From finite float32 frames (frames, width) and a centre, on any device."""
        centred = frames - centre
        distances = centred.abs()
        scale = distances.amax(0).clamp(min=1e-18) / _LARGEST_CODE**2
        codes = distances.div_(scale).sqrt_().round_().copysign_(centred).short()
        return cls(codes.cpu().numpy(), centre.cpu().numpy(), scale.cpu().numpy())

    def __len__(self) -> int:
        return len(self.codes)

    def unpack(self, rows: np.ndarray | slice, out: np.ndarray) -> np.ndarray:
        """Write these rows of the frames into ``out``, which is float32.

        Blocks are small. torch's threads would spend longer waiting for each other than working.
        """
        codes = self.codes[rows]
        np.multiply(codes, np.abs(codes), out=out, dtype=np.float32)
        out *= self.scale
        out += self.centre
        return out
