"""Encoders from forward passes over several waveforms, and the check of a fast pass."""

import warnings
from collections.abc import Callable, Sequence

import torch

import s3geom

Forward = Callable[[Sequence[torch.Tensor]], Sequence[Sequence[torch.Tensor]]]
"""Waveforms (samples,) to the layers (frames, width) of each."""

_TOLERANCE = 1e-3  # of a layer's largest value
_CHECKED_FRAMES = (20, 9)  # about this many in each of the two waveforms of the check


def batched_encoder(
    forward: Forward, hop: float, first_centre: float, sample_rate: int = 16000
) -> s3geom.Encoder:
    """An encoder that runs ``forward``, without gradients, on one waveform or on several."""
    batch = torch.no_grad()(forward)
    return s3geom.Encoder(
        lambda waveform: batch([waveform])[0],
        batch=batch,
        hop=hop,
        first_centre=first_centre,
        sample_rate=sample_rate,
    )


def standardizing(forward: Forward, eps: float) -> Forward:
    """``forward``, on waveforms with a mean of 0 and a variance of 1. ``eps`` guards silence."""
    layer_norm = torch.nn.functional.layer_norm
    return lambda waveforms: forward([layer_norm(x, x.shape, eps=eps) for x in waveforms])


def fast_if_equal(
    build_fast: Callable[[], Forward | None],
    own: Forward,
    device: torch.device,
    hop: float,
    first_centre: float,
) -> Forward:
    """The fast pass, if it gives the frames of the model's ``own`` pass for a batch of noise.

    A fast pass relies on parts of a library that any release may change. So if it differs, or
    raises, this warns and gives ``own``. ``build_fast`` must leave the model as it is, and gives
    None for a model that has no fast pass.
    """
    generator = torch.Generator().manual_seed(0)
    lengths = [int(2 * first_centre + frames * hop) + 1 for frames in _CHECKED_FRAMES]
    waveforms = [torch.randn(length, generator=generator).to(device) for length in lengths]
    with torch.no_grad(), s3geom.full_precision():
        try:
            fast = build_fast()
            if fast is None:
                return own
            for found_layers, own_layers in zip(fast(waveforms), own(waveforms), strict=True):
                _require_equal(found_layers, own_layers)
        except Exception as error:
            warnings.warn(
                f"s3geom's fast path fails for this model ({type(error).__name__}: {error}), "
                "so the model's own forward pass is used. It is slower.",
                stacklevel=2,
            )
            return own
    return fast


def _require_equal(found: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> None:
    for index, (fast, own) in enumerate(zip(found, expected, strict=True)):
        allowed = _TOLERANCE * own.abs().max()
        if fast.shape != own.shape or not (fast - own).abs().max() <= allowed:
            raise ValueError(f"its layer {index} differs from the model's own")
