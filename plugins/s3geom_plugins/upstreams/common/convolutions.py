"""A stack of strided convolutions over a waveform, as channels-last matrix products."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import ceil, prod
from typing import Self

import torch
from torch import Tensor, nn

import s3geom

# Samples that go through the whole stack at a time: what fits a CPU's cache, or fills a GPU.
_CPU_SPAN, _GPU_SPAN = 32_000, 640_000


@dataclass(frozen=True)
class Convolution:
    """One convolution, then GELU if asked, then ``after``, which treats each frame alone."""

    weight: Tensor
    """(output channels, kernel * input channels)"""
    bias: Tensor | None
    kernel: int
    stride: int
    padding: int
    gelu: bool = False
    after: Callable[[Tensor], Tensor] = lambda frames: frames

    @classmethod
    def of(cls, conv: nn.Conv1d) -> Self:
        """The same convolution as torch's module, with nothing after it."""
        weight = conv.weight.detach().transpose(1, 2).flatten(1).contiguous()
        return cls(weight, conv.bias, conv.kernel_size[0], conv.stride[0], int(conv.padding[0]))

    def windows(self, frames: Tensor) -> Tensor:
        """The input frames under each position of the kernel, side by side."""
        width = frames.shape[1]
        return frames.flatten().unfold(0, self.kernel * width, self.stride * width).contiguous()

    def __call__(self, frames: Tensor) -> Tensor:
        product = s3geom.linear(self.windows(frames), self.weight, self.bias, gelu=self.gelu)
        return self.after(product)


def framing(
    kernels: Sequence[int], strides: Sequence[int], paddings: Sequence[int]
) -> tuple[int, float]:
    """The hop of these convolutions' output, and the sample at the centre of its first frame."""
    hop, centre = 1, 0.0
    for kernel, stride, padding in zip(kernels, strides, paddings, strict=True):
        centre += hop * ((kernel - 1) / 2 - padding)
        hop *= stride
    return hop, centre


def lengths(stack: Sequence[Convolution], samples: int) -> list[int]:
    """The number of samples, then of frames after each convolution."""
    counts = [samples]
    for conv in stack:
        counts.append((counts[-1] + 2 * conv.padding - conv.kernel) // conv.stride + 1)
    if min(counts) < 1:
        raise s3geom.InputError(f"{samples} samples are too few for one frame of this model.")
    return counts


def convolve(stack: Sequence[Convolution], waveform: Tensor) -> Tensor:
    """(samples,) to (frames, channels). The wide early layers never exist whole."""
    return _convolve(stack, waveform, {0: stack[0]})


def convolve_together(
    firsts: Sequence[Convolution], rest: Sequence[Convolution], waveforms: Sequence[Tensor]
) -> list[Tensor]:
    """Each waveform through its own first convolution, and then ``rest``. None may have padding.

    The waveforms are laid end to end, each from the start of a frame, so that the products have
    few shapes: oneDNN and cuBLAS prepare anew for each. Frames that straddle two are dropped.
    """
    stack = [firsts[0], *rest]
    counts = [lengths(stack, len(waveform))[-1] for waveform in waveforms]
    hop = prod(conv.stride for conv in stack)
    zeros = waveforms[0].new_zeros(hop)
    joined = torch.cat([part for x in waveforms for part in (x, zeros[: -len(x) % hop])])
    starts = [0, *accumulate(ceil(len(x) / hop) for x in waveforms[:-1])]
    changes = [start * hop // stack[0].stride for start in starts]
    frames = _convolve(stack, joined, dict(zip(changes, firsts, strict=True)))
    return [frames[start : start + count] for start, count in zip(starts, counts, strict=True)]


def _convolve(
    stack: Sequence[Convolution], waveform: Tensor, firsts: dict[int, Convolution]
) -> Tensor:
    """``firsts`` gives the convolution that stands for ``stack[0]`` from each of its frames on."""
    counts, changes = lengths(stack, len(waveform)), list(firsts)

    def frames(depth: int, start: int, stop: int) -> Tensor:
        """Frames ``start`` to ``stop`` of the output of the first ``depth`` convolutions."""
        if depth == 0:
            return waveform[start:stop, None]
        conv = stack[depth - 1]
        if depth == 1:
            passed = bisect_right(changes, start)
            conv = firsts[changes[passed - 1]]
            if cuts := changes[passed : bisect_left(changes, stop)]:
                return torch.cat([frames(1, *ends) for ends in pairwise([start, *cuts, stop])])
        first = start * conv.stride - conv.padding
        last = (stop - 1) * conv.stride - conv.padding + conv.kernel
        before, beyond = max(-first, 0), max(last - counts[depth - 1], 0)
        below = frames(depth - 1, first + before, last - beyond)
        if before or beyond:
            below = nn.functional.pad(below, (0, 0, before, beyond))
        return conv(below)

    span = _CPU_SPAN if waveform.is_cpu else _GPU_SPAN
    step = max(span // prod(conv.stride for conv in stack), 1)
    starts = range(0, counts[-1], step)
    return torch.cat([frames(len(stack), at, min(at + step, counts[-1])) for at in starts])
