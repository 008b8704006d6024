"""Mimi, a causal codec: convolutions, a Transformer, and at half its rate a quantiser."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar

import s3geom
from s3geom_plugins.upstreams.common.transformer_cost import TransformerCost
from s3geom_plugins.upstreams.huggingface.families.base import Family

if TYPE_CHECKING:
    from torch import Tensor

    from s3geom_plugins.upstreams.common.batched_encoder import Forward


class Mimi(Family):
    """The last layer is the quantised output. Untrained, there is none: its codes are all zero."""

    model_types = ("mimi",)
    extractor = "EncodecFeatureExtractor"
    defaults: ClassVar = {
        "sampling_rate": 24000,
        "num_hidden_layers": 8,
        "hidden_size": 512,
        "upsampling_ratios": (8, 6, 5, 4),
    }
    required: ClassVar = {
        "audio_channels": 1,
        "use_causal_conv": True,
        "chunk_length_s": None,
        "frame_rate": 12.5,
    }
    used_weights = "encoder|encoder_transformer|downsample|quantizer"
    cost = TransformerCost(other_weights=6e7, front_operations=1e10)
    note = "Mimi is causal: a frame hears nothing after its own 40 ms, or 80 ms once quantised."

    @property
    def hop(self) -> int:
        return prod(self.settings["upsampling_ratios"])

    @property
    def first_centre(self) -> float:
        """A frame hears far back, but nine tenths of a click's effect is on the hop it falls in."""
        return (self.hop - 1) / 2

    @property
    def shape(self) -> s3geom.Shape:
        blocks = super().shape
        if not self.trained:
            return blocks
        rates = [self.sample_rate / hop for hop in self._hops(blocks.layers)]
        return s3geom.Shape(len(rates), blocks.width, rates)

    def blocks(self, model: Any) -> Any:
        return _part(model, "encoder_transformer").layers

    def run(self, model: Any, waveform: Tensor) -> None:
        model.encode(self.features(waveform))

    def fast_pass(self, model: Any, last: int | None) -> Forward | None:
        from s3geom_plugins.upstreams.fast.mimi import FastMimi

        config = model.config
        if config.pad_mode != "constant" or config.num_residual_layers > 1:
            return None
        if config.use_conv_shortcut:
            return None
        stack = getattr(model.encoder, "encoder_seanet", model.encoder)
        return FastMimi(stack, _part(model, "encoder_transformer"), last, self.hop)

    def encoder(self, model: Any, last: int | None, forward: Forward) -> s3geom.Encoder:
        blocks = super().shape.layers
        if not self.trained or (last is not None and last < blocks):
            return super().encoder(model, last, forward)

        def with_quantised(waveforms: Sequence[Tensor]) -> list[list[Tensor]]:
            return [[*layers, _quantised(model, layers[-1])] for layers in forward(waveforms)]

        hops = self._hops(blocks)
        encoder = super().encoder(model, last, with_quantised)
        return replace(encoder, hop=hops, first_centre=[(hop - 1) / 2 for hop in hops])

    def _hops(self, blocks: int) -> list[int]:
        """Those of the Transformer's layers, and then that of the quantised output."""
        return [self.hop] * blocks + [2 * self.hop]


def _quantised(model: Any, frames: Tensor) -> Tensor:
    """What the decoder is given: the sum of the chosen entries of every codebook."""
    with s3geom.full_precision():  # since 16 bits cannot tell which entry is the nearest
        codes = model.quantizer.encode(_part(model, "downsample")(frames.float().T[None]))
        return model.quantizer.decode(codes.transpose(0, 1))[0].T


def _part(model: Any, name: str) -> Any:
    """Releases of transformers keep these either in the model itself or in its encoder."""
    return getattr(model.encoder if hasattr(model.encoder, name) else model, name)
