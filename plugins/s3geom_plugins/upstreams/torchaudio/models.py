"""Building a bundle's model with torchaudio, and an encoder from that model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import s3geom
from s3geom_plugins.upstreams.common.batched_encoder import (
    Forward,
    batched_encoder,
    fast_if_equal,
    standardizing,
)
from s3geom_plugins.upstreams.common.blocks import drop_blocks, read_blocks
from s3geom_plugins.upstreams.common.checkpoints import fitting_state, read_tensors
from s3geom_plugins.upstreams.common.convolutions import framing
from s3geom_plugins.upstreams.common.library_imports import import_torchaudio
from s3geom_plugins.upstreams.fast.wav2vec2 import FastWav2Vec2
from s3geom_plugins.upstreams.torchaudio.bundles import Bundle

# The published files have the names that torch gave to a normalised weight before release 2.1.
_RENAMED = {
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
}


def build(bundle: Bundle, file: Path | None, seed: int) -> Any:
    """The model without its head, with the weights in ``file``, or else ones from ``seed``."""
    import_torchaudio()
    from torchaudio.models import wav2vec2_model, wavlm_model

    factory = wavlm_model if bundle.model_type == "WavLM" else wav2vec2_model
    with s3geom.seeded(seed):
        model = factory(**bundle.settings | {"aux_num_out": None})
    if file:
        saved = read_tensors(file)
        if not isinstance(saved, Mapping):
            raise s3geom.InputError(f"{file} is not a state dict. Save the model's state_dict().")
        state = {_current_name(str(key)): tensor for key, tensor in saved.items()}
        model.load_state_dict(fitting_state(file, model, state))
    return model


def _current_name(key: str) -> str:
    """``get_model`` wraps a model that standardises its input, under the name ``model``."""
    owner, dot, name = key.removeprefix("model.").rpartition(".")
    return owner + dot + _RENAMED.get(name, name)


def encoder(bundle: Bundle, model: Any, device: torch.device, last: int | None) -> s3geom.Encoder:
    """An encoder for ``model``'s layers up to ``last``. The blocks above it are dropped."""
    transformer = model.encoder.transformer
    drop_blocks(transformer.layers, last)
    model.to(device).eval().requires_grad_(False)
    _, kernels, strides = zip(*bundle.settings["extractor_conv_layer_config"], strict=True)
    hop, first_centre = framing(kernels, strides, paddings=[0] * len(kernels))

    def own(waveforms: Sequence[Tensor]) -> list[list[Tensor]]:
        return [read_blocks(transformer.layers, last, model, x[None]) for x in waveforms]

    def build_fast() -> Forward | None:
        if bundle.model_type == "WavLM":  # torchaudio lays its attention out in a way of its own
            return None
        parts = model.feature_extractor, model.encoder.feature_projection, transformer
        return FastWav2Vec2(*parts, last, pre_norm=bundle.settings["encoder_layer_norm_first"])

    forward = fast_if_equal(build_fast, own, device, hop, first_centre)
    if bundle.normalizes:
        forward = standardizing(forward, eps=1e-5)
    return batched_encoder(forward, hop, first_centre, bundle.sample_rate)
