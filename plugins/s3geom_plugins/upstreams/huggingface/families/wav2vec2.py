"""wav2vec 2.0 and its relatives: convolutions over the waveform, and then a Transformer."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any, ClassVar

from s3geom_plugins.upstreams.huggingface.families.base import Family

if TYPE_CHECKING:
    from torch import Tensor

    from s3geom_plugins.upstreams.common.batched_encoder import Forward


class Wav2Vec2Family(Family):
    """Their preprocessing is at most to standardise the waveform."""

    model_types = (
        *("wav2vec2", "hubert", "wavlm", "data2vec-audio"),
        *("unispeech", "unispeech-sat", "wav2vec2-conformer"),
    )
    extractor = "Wav2Vec2FeatureExtractor"
    defaults: ClassVar = {
        "num_hidden_layers": 12,
        "hidden_size": 768,
        "conv_kernel": (10, 3, 3, 3, 3, 2, 2),
        "conv_stride": (5, 2, 2, 2, 2, 2, 2),
    }
    used_weights = r"feature_extractor\.conv_layers|feature_projection|encoder"

    @property
    def hop(self) -> int:
        return prod(self.settings["conv_stride"])

    @property
    def first_centre(self) -> float:
        from s3geom_plugins.upstreams.common.convolutions import framing

        kernels, strides = self.settings["conv_kernel"], self.settings["conv_stride"]
        return framing(kernels, strides, paddings=[0] * len(kernels))[1]

    @property
    def normalizes(self) -> bool:
        return bool(self.preprocessor.get("do_normalize", True))

    @property
    def preprocessing_note(self) -> str:
        if "do_normalize" in self.preprocessor:
            return ""
        return (
            "The checkpoint has no preprocessor_config.json, so waveforms were standardised, "
            "as transformers does by default. Set normalize to choose."
        )

    def run(self, model: Any, waveform: Tensor) -> None:
        model(waveform[None])

    def fast_pass(self, model: Any, last: int | None) -> Forward | None:
        from s3geom_plugins.upstreams.fast.wav2vec2 import FastWav2Vec2

        config = model.config
        is_covered = (
            config.model_type != "wav2vec2-conformer"
            and config.hidden_act == config.feat_extract_activation == "gelu"
            and not getattr(config, "conv_pos_batch_norm", False)
            and getattr(config, "adapter_attn_dim", None) is None
        )
        if not is_covered:
            return None
        pre_norm = type(model.encoder).__name__.endswith("StableLayerNorm")
        parts = model.feature_extractor, model.feature_projection, model.encoder
        return FastWav2Vec2(*parts, last, pre_norm)
