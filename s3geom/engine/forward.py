"""Running an encoder on utterances, and refusing frames that cannot be right."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from s3geom.base.errors import S3geomError
from s3geom.contract.corpus import Utterance
from s3geom.contract.upstream import Encoder, Precision, Upstream
from s3geom.numerics.sixteen_bits import SixteenBits
from s3geom.numerics.torch_state import full_precision


class EncodingError(S3geomError):
    """An upstream broke its contract."""


def load_encoder(upstream: Upstream, device: str) -> Encoder:
    """The upstream's encoder, ready for inference."""
    with full_precision():
        encoder = upstream.load(torch.device(device))
    if not isinstance(encoder, Encoder) or not (encoder.encode or encoder.lookup):
        raise EncodingError("load() must return an s3geom.Encoder with `encode` or `lookup`")
    if isinstance(encoder.encode, torch.nn.Module):
        encoder.encode.eval()
    return encoder


def in_precision(encoder: Encoder, precision: Precision, device: str) -> Encoder:
    """The same model, with its products in this precision. Frames that are looked up have none."""
    if precision == "float32":
        return encoder
    reduced = SixteenBits(precision, device)
    encode = encoder.encode and reduced(encoder.encode)
    return replace(encoder, encode=encode, batch=encoder.batch and reduced(encoder.batch))


def forward(
    encoder: Encoder, utterances: Sequence[Utterance], waveforms: Sequence[np.ndarray], device: str
) -> list[list[torch.Tensor]]:
    """For each utterance, each layer's float32 frames on ``device``."""
    # Copies, since a model may change its input in place and a batch may be tried again.
    tensors = [torch.tensor(waveform, device=device) for waveform in waveforms]
    with torch.inference_mode(), full_precision():
        if encoder.lookup:
            outputs: Sequence[Any] = [encoder.lookup(utterance) for utterance in utterances]
        elif encoder.batch:
            outputs = encoder.batch(tensors)
        else:
            assert encoder.encode
            outputs = [encoder.encode(tensor) for tensor in tensors]
    if len(outputs) != len(utterances):
        raise EncodingError(f"batch() gave {len(outputs)} results for {len(utterances)} waveforms")
    return [
        _checked(layers, encoder, utterance, len(waveform), device)
        for layers, utterance, waveform in zip(outputs, utterances, waveforms, strict=True)
    ]


def _checked(
    output: Any, encoder: Encoder, utterance: Utterance, samples: int, device: str
) -> list[torch.Tensor]:
    layers = [torch.as_tensor(x).detach().to(device, torch.float32) for x in output]
    if not layers or any(layer.ndim != 2 for layer in layers):
        raise EncodingError(
            "encode() must give a list with one (frames, width) tensor per layer, "
            f"but its first items have the shapes {[tuple(x.shape) for x in layers[:3]]}"
        )
    counts = {index: len(layer) for index, layer in enumerate(layers) if layer.shape[1]}
    _require_counts(counts, encoder, utterance, samples)
    return layers


def _require_counts(
    counts: dict[int, int], encoder: Encoder, utterance: Utterance, samples: int
) -> None:
    """Each layer must have as many frames as its hop implies."""
    has_one_framing = np.ndim(encoder.hop) == np.ndim(encoder.first_centre) == 0
    distinct = sorted(set(counts.values()))
    if has_one_framing and len(distinct) > 1:
        raise EncodingError(
            f"{utterance.id} gave {' and '.join(map(str, distinct))} frames in different layers. "
            "Give `hop` and `first_centre` as lists, with a value for each layer."
        )
    for layer, count in counts.items():
        framing = encoder.framing_of(layer)
        allowed = framing.count_range(samples)
        if count not in allowed:
            raise EncodingError(
                f"{utterance.id} gave {count} frames in layer {layer}, but its {samples} samples "
                f"at a hop of {framing.hop:g} should give {allowed[0]} to {allowed[-1]}. "
                "The declared hop is wrong, or the model pads or cuts its input."
            )


def require_widths(
    utterance: Utterance, layers: Sequence[torch.Tensor], widths: Sequence[int]
) -> None:
    """Layers are known by their position, so every utterance must give the same ones."""
    found = [layer.shape[1] for layer in layers]
    if found != list(widths):
        raise EncodingError(
            f"{utterance.id} gave other layers or widths than the first utterance: {len(found)} "
            f"layers of widths {found}, against {len(widths)} of {list(widths)}. "
            "Give the same layers for all audio, each as (frames, width)."
        )


def relative_difference(a: Sequence[torch.Tensor], b: Sequence[torch.Tensor]) -> float:
    """The largest difference between two encodings of one utterance, over the layers."""
    return max(float((x - y).norm() / y.norm().clamp(min=1e-30)) for x, y in zip(a, b, strict=True))
