"""Whisper's encoder, which takes 30 s of log Mel frames, and no other length."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING, Any, ClassVar

import s3geom
from s3geom_plugins.upstreams.common.transformer_cost import TransformerCost
from s3geom_plugins.upstreams.huggingface.families.base import Family

if TYPE_CHECKING:
    from torch import Tensor

    from s3geom_plugins.upstreams.common.batched_encoder import Forward


class Whisper(Family):
    """The padding's frames are cut. The last layer has the final LayerNorm."""

    model_types = ("whisper",)
    extractor = "WhisperFeatureExtractor"
    defaults: ClassVar = {
        "encoder_layers": 4,
        "d_model": 384,
        "num_mel_bins": 80,
        "max_source_positions": 1500,
        "hop_length": 160,
    }
    unused_blocks: ClassVar = {"decoder": "decoder_layers"}
    depth_key, width_key = "encoder_layers", "d_model"
    cost = TransformerCost(front_operations=2e8, window=30)
    note = (
        "Whisper is trained on transcripts. It encodes an utterance over 30 s in equal windows "
        "that do not hear each other."
    )
    first_centre = 0.0

    @property
    def hop(self) -> int:
        return 2 * self.settings["hop_length"]

    def extractor_settings(self) -> dict[str, Any]:
        """Dither is random noise, with which an utterance would not give the same frames twice."""
        return {"feature_size": self.settings["num_mel_bins"], **self.preprocessor, "dither": 0.0}

    def features(self, waveform: Tensor, **options: Any) -> Tensor:
        samples = self.settings["max_source_positions"] * self.hop
        return super().features(waveform, max_length=samples)

    def run(self, model: Any, waveform: Tensor) -> None:
        model.encoder(self.features(waveform))

    def own_pass(self, model: Any, last: int | None, waveform: Tensor) -> list[Tensor]:
        count = self._count(waveform)
        return [layer[:count].clone() for layer in super().own_pass(model, last, waveform)]

    def fast_pass(self, model: Any, last: int | None) -> Forward | None:
        from s3geom_plugins.upstreams.fast.whisper import FastWhisper

        if model.config.activation_function != "gelu":
            return None
        return FastWhisper(model.encoder, last, self.features, self._count)

    def encoder(self, model: Any, last: int | None, forward: Forward) -> s3geom.Encoder:
        import torch

        def encode(waveform: Tensor) -> list[Tensor]:
            windows = forward(self._windows(waveform))
            layers = [torch.cat(parts) for parts in zip(*windows, strict=True)]
            if len(layers) == self.shape.layers:
                layers[-1] = model.encoder.layer_norm(layers[-1])
            return layers

        return super().encoder(model, last, lambda waveforms: [encode(x) for x in waveforms])

    def _count(self, waveform: Tensor) -> int:
        """The number of frames whose centres lie in the audio."""
        return ceil(len(waveform) / self.hop)

    def _windows(self, waveform: Tensor) -> Sequence[Tensor]:
        """The fewest equal ones that fit. Each is a whole number of hops, to keep frame times."""
        frames = self._count(waveform)
        windows = ceil(frames / self.settings["max_source_positions"])
        return waveform.split(ceil(frames / windows) * self.hop)
