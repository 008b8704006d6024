"""The architectures that ``huggingface`` reads. A new one subclasses ``Family``, and goes here."""

from s3geom_plugins.upstreams.huggingface.families.base import Family
from s3geom_plugins.upstreams.huggingface.families.mimi import Mimi
from s3geom_plugins.upstreams.huggingface.families.w2v_bert import W2vBert
from s3geom_plugins.upstreams.huggingface.families.wav2vec2 import Wav2Vec2Family
from s3geom_plugins.upstreams.huggingface.families.whisper import Whisper

FAMILIES: dict[str, type[Family]] = {
    model_type: family
    for family in (Wav2Vec2Family, Whisper, W2vBert, Mimi)
    for model_type in family.model_types
}
"""By the ``model_type`` in a checkpoint's config.json."""
