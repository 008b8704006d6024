"""The log Mel baseline."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

import s3geom
from s3geom_plugins.upstreams.common.library_imports import s3prl_module

if TYPE_CHECKING:
    import torch


class LogMel(s3geom.Upstream):
    """Kaldi's log Mel filter bank: 25 ms windows every 10 ms, no deltas, one layer."""

    kind = "baseline"

    normalize: bool = False
    """Standardise each bin over each utterance, which removes much of the speaker."""
    bins: int = Field(40, ge=4, le=126)
    """The number of Mel filters. Past the limit, some would be empty."""

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        return s3geom.Weights(source={"weights": "none"})

    def shape(self) -> s3geom.Shape:
        return s3geom.Shape(layers=1, width=self.bins, frame_rate=100)

    def estimated_cost(self, durations: np.ndarray) -> s3geom.Cost:
        return s3geom.Cost(memory=0, operations=2e7 * durations.sum())

    def load(self, device: torch.device) -> s3geom.Encoder:
        from s3geom_plugins.upstreams.common.batched_encoder import batched_encoder

        baseline = s3prl_module("baseline.extracter")
        fbank = baseline.ExtractAudioFeature("fbank", fbank={"num_mel_bins": self.bins})
        standardize = baseline.CMVN(self.normalize)

        @s3geom.full_precision()  # since 16 bits would make it no faster
        def encode(waveform: torch.Tensor) -> list[torch.Tensor]:
            frames = fbank(waveform.contiguous())
            if len(frames) == 1 and self.normalize:  # it has no variance to divide by
                return [frames * 0]
            # In float32, rounding in the mean of a constant bin would be scaled up to unit size.
            return [standardize(frames.double()).float()]

        return batched_encoder(lambda waveforms: [encode(x) for x in waveforms], 160, 199.5)
