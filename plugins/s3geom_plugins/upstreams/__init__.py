"""Built-in upstreams."""

import s3geom
from s3geom_plugins.upstreams.cpc.upstreams import CpcBig, UntrainedCpc
from s3geom_plugins.upstreams.features import Features
from s3geom_plugins.upstreams.huggingface.upstreams import (
    Data2Vec,
    Hubert,
    HuggingFace,
    UntrainedHubert,
    Wav2Vec2,
    WavLM,
    WavLMPlus,
)
from s3geom_plugins.upstreams.logmel import LogMel
from s3geom_plugins.upstreams.module.upstream import Module
from s3geom_plugins.upstreams.s3prl.upstream import S3prl
from s3geom_plugins.upstreams.torchaudio.upstream import Torchaudio


@s3geom.hookimpl
def s3geom_upstreams() -> dict[str, type[s3geom.Upstream]]:
    return {
        "hubert": Hubert,
        "wav2vec2": Wav2Vec2,
        "wavlm": WavLM,
        "wavlm_plus": WavLMPlus,
        "data2vec": Data2Vec,
        "cpc_big": CpcBig,
        "hubert_untrained": UntrainedHubert,
        "cpc_untrained": UntrainedCpc,
        "logmel": LogMel,
        "huggingface": HuggingFace,
        "torchaudio": Torchaudio,
        "s3prl": S3prl,
        "module": Module,
        "features": Features,
    }
