"""The upstreams whose checkpoints are in transformers' format."""

from __future__ import annotations

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import NonNegativeInt

import s3geom
from s3geom_plugins.upstreams.common.transformer_cost import TransformerCost
from s3geom_plugins.upstreams.common.untrained import MaybeUntrained
from s3geom_plugins.upstreams.huggingface.adapter import Adapter
from s3geom_plugins.upstreams.huggingface.checkpointed import Checkpointed
from s3geom_plugins.upstreams.huggingface.families import FAMILIES, Family
from s3geom_plugins.upstreams.huggingface.hub import HubModel
from s3geom_plugins.upstreams.huggingface.snapshot import Snapshot, folder_of

if TYPE_CHECKING:
    import torch

_BASE = s3geom.Shape(layers=13, width=768, frame_rate=50)
# So that `s3geom check` can size recipes/modern.yaml before anything is downloaded.
_KNOWN: dict[str, tuple[str, dict[str, int], int]] = {  # the type, the settings and the bytes
    "openai/whisper-small": ("whisper", {"encoder_layers": 12, "d_model": 768}, 967_000_000),
    "facebook/w2v-bert-2.0": ("wav2vec2-bert", {}, 2_322_000_000),
    "kyutai/mimi": ("mimi", {}, 385_000_000),
}


class HuggingFace(Checkpointed, MaybeUntrained):
    """Whisper, w2v-BERT, Mimi or one of the wav2vec2 family, from Hugging Face or a folder."""

    families = tuple(FAMILIES)
    option = "model"

    model: s3geom.NameOrPath
    """A name such as facebook/hubert-large-ll60k, or a folder from save_pretrained, peft's too."""
    revision: str | None = None
    """A branch, tag or commit of a named model."""

    def origin(self) -> Path | HubModel:
        if isinstance(self.model, str):
            return self._hub_model(self.model, self.revision)
        if self.revision:
            raise s3geom.InputError(f"{self.model} is a folder, which has no revision: remove it.")
        return self.model

    def shape(self) -> s3geom.Shape | None:
        family, download_bytes = self._family()
        return replace(family.shape, download_bytes=download_bytes) if family else None

    def estimated_cost(self, durations: np.ndarray) -> s3geom.Cost | None:
        family, _ = self._family()
        return family.cost.of(family.shape, self.layers, durations) if family else None

    def _family(self) -> tuple[Family | None, int]:
        """The architecture, if it can be told without fetching, and the bytes to download."""
        if self._snapshot:
            return self._snapshot.family, 0
        origin = self.origin()
        path = origin if isinstance(origin, Path) else origin.cached()
        if path is None and self.model in _KNOWN and not self.untrained:
            model_type, settings, size = _KNOWN[str(self.model)]
            return FAMILIES[model_type](settings, None, trained=True), size
        if path is None or Adapter.read(folder_of(path)):  # whose base may need fetching
            return None, 0
        return self._read(path).family, 0

    def _model(self, found: Snapshot) -> Any:
        from s3geom_plugins.upstreams.huggingface import models

        if self.untrained:
            return models.untrained(found.config, self.seed)
        return super()._model(found)


class PaperModel(Checkpointed):
    """One of the paper's base-sized checkpoints."""

    hub_name: ClassVar[str]
    option = "checkpoint"

    checkpoint: Path | None = None
    """A folder that holds the checkpoint, instead of the download."""

    def origin(self) -> Path | HubModel:
        wanted = self._needs_preprocessor()
        on_hub = HubModel(
            self.hub_name, self.families, with_preprocessor=wanted, may_be_adapter=False
        )
        return self.checkpoint or on_hub

    def shape(self) -> s3geom.Shape:
        origin = self.origin()
        is_here = isinstance(origin, Path) or origin.cached()
        return _BASE if is_here else replace(_BASE, download_bytes=378_000_000)

    def estimated_cost(self, durations: np.ndarray) -> s3geom.Cost:
        return TransformerCost().of(_BASE, self.layers, durations)

    def _read(self, path: Path, adapter: Adapter | None = None) -> Snapshot:
        found = super()._read(path, adapter)
        shape = found.family.shape
        if shape != _BASE:
            raise s3geom.InputError(
                f"{path} has {shape.layers - 1} blocks, {shape.width} wide, at "
                f"{shape.frame_rate:g} Hz, but {self.hub_name} has 12, 768 wide, at 50 Hz. "
                f"For another architecture write {{use: huggingface, model: {path}}}."
            )
        return found


class Hubert(PaperModel):
    """HuBERT base: facebook/hubert-base-ls960, layers 0-12."""

    hub_name, families = "facebook/hubert-base-ls960", ("hubert",)


class Wav2Vec2(PaperModel):
    """wav2vec 2.0 base, fine-tuned: facebook/wav2vec2-base-960h, layers 0-12."""

    hub_name, families = "facebook/wav2vec2-base-960h", ("wav2vec2",)

    def _needs_preprocessor(self) -> bool:
        """The Hub's checkpoint is known to standardise, so a cache without that file will do."""
        return self.checkpoint is not None and super()._needs_preprocessor()


class WavLM(PaperModel):
    """WavLM base: microsoft/wavlm-base, layers 0-12."""

    hub_name, families = "microsoft/wavlm-base", ("wavlm",)


class WavLMPlus(PaperModel):
    """WavLM base+: microsoft/wavlm-base-plus, layers 0-12."""

    hub_name, families = "microsoft/wavlm-base-plus", ("wavlm",)


class Data2Vec(PaperModel):
    """Data2Vec base, fine-tuned: facebook/data2vec-audio-base-960h, layers 0-12."""

    hub_name, families = "facebook/data2vec-audio-base-960h", ("data2vec-audio",)


class UntrainedHubert(s3geom.Upstream):
    """HuBERT base with transformers' random initialisation, layers 0-12."""

    kind = "untrained"

    seed: NonNegativeInt = 0
    """For the weights. The recipe's seed by default."""

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        return s3geom.Weights(source={"initialisation": f"transformers {version('transformers')}"})

    def shape(self) -> s3geom.Shape:
        return _BASE

    def estimated_cost(self, durations: np.ndarray) -> s3geom.Cost:
        return TransformerCost().of(_BASE, self.layers, durations)

    def load(self, device: torch.device) -> s3geom.Encoder:
        from s3geom_plugins.upstreams.huggingface import models

        model = models.untrained({"model_type": "hubert"}, self.seed)
        family = FAMILIES["hubert"](model.config.to_dict(), None, trained=False)
        last = max(self.layers) if self.layers else None
        return models.encoder(family, model, device, last, normalize=True)
