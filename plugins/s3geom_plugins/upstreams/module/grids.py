"""Finding by experiment which axis of a tensor is time, and when its frames are.

The time axis is the one that grows with the audio, and the hop is the audio that adds one frame.
A step of the model that keeps the number of frames, as a Transformer block or an LSTM does, is
taken to keep their times. For a step that changes it, a burst of noise is put into the step's
input. A frame's centre is the middle of the stretch of input from which the burst can reach it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import torch
from torch import Tensor

from s3geom_plugins.upstreams.common.frame_counts import hop_and_window
from s3geom_plugins.upstreams.module.bursts import Burst, NoClearResponse
from s3geom_plugins.upstreams.module.tracing import WAVEFORM, Tap, Tracer

_SHORT, _MEDIUM, _LONG = 0.25, 1.003, 2.5  # seconds of audio in an experiment
_MOST_SKEW = 0.01  # seconds


def as_frames(tensor: Tensor, axis: int) -> Tensor:
    """(frames, width), float32. All the other axes together make the width."""
    return tensor.movedim(axis, 0).reshape(tensor.shape[axis], -1).float()


class Grids:
    """The experiments on one model. What cannot be settled is None."""

    def __init__(self, tracer: Tracer, sample_rate: int) -> None:
        self._tracer, self._rate = tracer, sample_rate
        generator = torch.Generator().manual_seed(0)
        self.noise = 0.1 * torch.randn(
            round(_LONG * sample_rate), generator=generator, device="cpu"
        )
        try:
            self._trace_at(_SHORT, _MEDIUM)
        except Exception:  # the model may need more audio
            self._trace_at(_MEDIUM, _LONG)
        self._hop_at, self._centre_at = cache(self._measure_hop), cache(self._measure_centre)
        self._fed_by = cache(self._find_fed)

    def _trace_at(self, *seconds: float) -> None:
        self._lengths = [round(each * self._rate) for each in seconds]
        self.shortest, longer = self._lengths
        long = {tap: tuple(tensor.shape) for tap, tensor in self._trace(longer).items()}
        short = self._trace(self.shortest)
        self.shapes = {tap: [tuple(short[tap].shape), long[tap]] for tap in long if tap in short}
        """For every tap, in the order of the pass: its shape at two lengths of audio."""
        self._plain = {tap: short[tap] for tap in self.shapes if self._counts(tap)}

    def _trace(self, samples: int) -> dict[Tap, Tensor]:
        try:
            return self._tracer.run(self.noise[:samples])
        except Exception as error:
            error.add_note(
                f"The model was called on a waveform of shape (1, {samples}). If it takes other "
                "input, wrap it in a module whose forward makes that input."
            )
            raise

    def growing_axes(self, tap: Tap) -> list[int]:
        """The axes whose size depends on the length of the audio."""
        sizes = zip(*self.shapes[tap], strict=False)
        return [axis for axis, (few, many) in enumerate(sizes) if few != many]

    def hop(self, tap: Tap) -> int | None:
        """Samples from one frame to the next, at a tap with one growing axis."""
        return self._hop_at(self._origin(tap))

    def first_centre(self, tap: Tap, hop: float) -> float | None:
        """The sample at the centre of the first frame, at a tap with one growing axis."""
        origin = self._origin(tap)
        return 0 if origin == WAVEFORM else self._centre_at(origin, hop)

    def _counts(self, tap: Tap) -> list[int]:
        """Its frames at the two lengths. Empty unless exactly one axis grows."""
        axes = self.growing_axes(tap)
        return [shape[axes[0]] for shape in self.shapes[tap]] if len(axes) == 1 else []

    def _origin(self, tap: Tap) -> Tap:
        """The first tap of the pass that has as many frames as this one, and that leads to it."""
        return next(each for each in self._alike(tap) if each == tap or tap in self._fed_by(each))

    def _alike(self, tap: Tap) -> list[Tap]:
        """The taps that have as many frames as this one, in the order of the pass."""
        counts = self._counts(tap)
        return [other for other in self.shapes if self._counts(other) == counts]

    def _find_fed(self, source: Tap) -> set[Tap]:
        """The taps alike that change when this one's values are moved. A side branch does not."""
        taps, waveform = self._alike(source), self.noise[: self.shortest]
        moved = self._tracer.run(waveform, taps, {source: partial(torch.roll, shifts=1)})
        return {tap for tap in taps if not torch.equal(self._plain[tap], moved[tap])}

    def _frames(self, tap: Tap, samples: int, changes: dict | None = None) -> Tensor:
        tensor = self._tracer.run(self.noise[:samples], [tap], changes)[tap]
        return as_frames(tensor.abs() if tensor.is_complex() else tensor, self.growing_axes(tap)[0])

    def _measure_hop(self, tap: Tap) -> int | None:
        """A stride multiplies the hop before it. Only if that leaves a doubt do more passes run.

        With no such hop to go by, they always run: resampling can leave any fraction of a sample.
        """
        if tap == WAVEFORM:
            return 1
        (short, long), (few, many) = self._lengths, self._counts(tap)
        before = self.hop(self._entries(tap)[0]) or 1
        longest = (long - short) // max(many - few - 1, 1)
        multiples = range(before, longest + 1, before)
        possible = [hop for hop in multiples if abs((long - short) / hop - (many - few)) < 1]
        if len(possible) == 1 and before > 1:
            return possible[0]
        count = cache(lambda samples: len(self._frames(tap, samples)))
        measured = hop_and_window(count, short, long, longest + 1)
        return measured[0] if measured else None

    def _measure_centre(self, tap: Tap, hop: float) -> float | None:
        """The burst goes in as near to the tap as it can, so that no attention lies between."""
        for entry in self._entries(tap):
            entry_hop = self.hop(entry)
            start = entry_hop and self.first_centre(entry, entry_hop)
            if entry_hop is None or start is None:
                continue
            for samples in (self.shortest, len(self.noise)):
                with suppress(NoClearResponse):
                    burst = self._burst(entry, tap, samples, hop / entry_hop)
                    return start + entry_hop * burst.first_centre(_MOST_SKEW * self._rate / hop)
        return None

    def _entries(self, tap: Tap) -> list[Tap]:
        """Where the step that ends at this tap may begin, from the nearest place back."""
        taps = list(self.shapes)
        earlier = [other for other in taps[: taps.index(tap)] if self._can_take_burst(other)]
        return [*reversed(earlier[-2:]), WAVEFORM]

    def _can_take_burst(self, tap: Tap) -> bool:
        """Padding is passed over, since equal amounts of it may lie at different ends."""
        has_weights = any(True for _ in self._tracer.modules[tap.module].parameters())
        return tap.side == "output" and has_weights and bool(self._counts(tap))

    def _burst(self, entry: Tap, tap: Tap, samples: int, ratio: float) -> Burst:
        def respond(change: Callable[[Tensor], Tensor]) -> Tensor:
            return self._frames(tap, samples, {entry: change})

        return Burst(respond, self.growing_axes(entry)[0], ratio)
