"""w2v-BERT 2.0: Conformer blocks over pairs of filter-bank frames."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import s3geom
from s3geom_plugins.upstreams.common.transformer_cost import TransformerCost
from s3geom_plugins.upstreams.huggingface.families.base import Family

if TYPE_CHECKING:
    from torch import Tensor

    from s3geom_plugins.upstreams.common.batched_encoder import Forward


class W2vBert(Family):
    """The filter bank's windows are 400 samples long and 160 apart."""

    model_types = ("wav2vec2-bert",)
    extractor = "SeamlessM4TFeatureExtractor"
    defaults: ClassVar = {"num_hidden_layers": 24, "hidden_size": 1024}
    required: ClassVar = {"stride": 2}
    cost = TransformerCost(block_weights=23, other_weights=0, front_operations=2e8)
    note = "w2v-BERT standardises its input over each utterance, which removes part of the speaker."
    hop, first_centre = 320, 279.5

    def features(self, waveform: Tensor, **options: Any) -> Tensor:
        """A last window without a partner is dropped. transformers pads it, and then masks it."""
        if len(waveform) <= 2 * self.first_centre:
            raise s3geom.InputError(
                f"{len(waveform)} samples are too few for one frame of this model."
            )
        return super().features(waveform, pad_to_multiple_of=None)

    def fast_pass(self, model: Any, last: int | None) -> Forward | None:
        from s3geom_plugins.upstreams.fast.w2v_bert import FastW2vBert

        config = model.config
        if (config.position_embeddings_type, config.hidden_act) != ("relative_key", "swish"):
            return None
        return FastW2vBert(model, last, self.features)
