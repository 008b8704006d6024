"""The upstreams whose checkpoints are in transformers' format."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import NonNegativeInt

import s3geom
from s3geom_plugins.upstreams.common.untrained import MaybeUntrained
from s3geom_plugins.upstreams.huggingface.adapter import Adapter
from s3geom_plugins.upstreams.huggingface.families import FAMILIES
from s3geom_plugins.upstreams.huggingface.hub import HubModel, is_hub_name, published_sha256
from s3geom_plugins.upstreams.huggingface.snapshot import Snapshot, folder_of, has_weights

if TYPE_CHECKING:
    import torch

_BASE = s3geom.Shape(layers=13, width=768, frame_rate=50)
# So that `s3geom check` can size recipes/modern.yaml before anything is downloaded.
_KNOWN_SHAPES = {
    "openai/whisper-small": s3geom.Shape(13, 768, 50, download_bytes=967_000_000),
    "facebook/w2v-bert-2.0": s3geom.Shape(25, 1024, 50, download_bytes=2_322_000_000),
    "kyutai/mimi": s3geom.Shape(10, 512, [25] * 9 + [12.5], download_bytes=385_000_000),
}


class Checkpointed(s3geom.Upstream):
    """A model in transformers' format, from the Hub or from a folder."""

    families: ClassVar[tuple[str, ...]]
    """The values of ``model_type`` that are accepted."""
    option: ClassVar[str]
    """The option that takes a folder."""

    normalize: bool | None = None
    """Standardise each waveform. By default, as the checkpoint's preprocessor_config.json says."""

    _snapshot: Snapshot | None = None

    @abstractmethod
    def origin(self) -> Path | HubModel:
        """Where the checkpoint comes from."""

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        origin = self.origin()
        path, source = _locate(origin, context, f"set {self.option} to a folder that holds it")
        notes = origin.notes(path, context) if isinstance(origin, HubModel) else []
        adapter = Adapter.read(folder_of(path))
        # As in transformers, an adapter goes onto a folder's own weights, but not a repository's.
        if adapter and not (isinstance(origin, Path) and has_weights(folder_of(path))):
            path, base_source = self._locate_base(adapter, context)
            source |= {f"base_{key}": value for key, value in base_source.items()}
        found = self._read(path, adapter)
        self._snapshot = found
        hashes = [published_sha256(file) for file in found.files]
        if any(hashes):
            source["sha256"] = " ".join(filter(None, hashes))
        source["normalize"] = str(self._normalizes(found)).lower()
        if found.adapter:
            base = source.get("base_checkpoint", "the weights beside it")
            notes.append(f"Fine-tuned: a LoRA adapter was added to {base}.")
        return s3geom.Weights(found.files, source, " ".join(notes + self._notes(found)))

    def _locate_base(
        self, adapter: Adapter, context: s3geom.Context
    ) -> tuple[Path, dict[str, str]]:
        """The checkpoint that an adapter names as the one it was trained on."""
        name = adapter.settings.get("base_model_name_or_path") or ""
        remedy = f"set {self.option} to a folder that holds both the adapter and its base model"
        base: Path | HubModel
        if name and Path(name).is_dir():
            base = Path(name)
        elif is_hub_name(name):
            base = self._hub_model(name, adapter.settings.get("revision"))
        else:
            raise s3geom.InputError(
                f"{adapter.config} names the base model '{name}', which is neither a folder here "
                f"nor a Hugging Face name. Correct its base_model_name_or_path, or {remedy}."
            )
        path, source = _locate(base, context, remedy)
        if Adapter.read(path):
            raise s3geom.InputError(
                f"{adapter.config} names the base model {name}, which has an adapter itself. "
                f"Correct its base_model_name_or_path, or {remedy}."
            )
        return path, source

    def _hub_model(self, name: str, revision: str | None) -> HubModel:
        with_weights = self.resolved_kind() == "trained"
        return HubModel(name, self.families, revision, with_weights, self._needs_preprocessor())

    def load(self, device: torch.device) -> s3geom.Encoder:
        from s3geom_plugins.upstreams.huggingface import models

        if self._snapshot is None:
            self.fetch(s3geom.Context())
        found = self._snapshot
        assert found is not None
        last = max(self.layers) if self.layers else None
        model = self._model(found)
        return models.encoder(found.family, model, device, last, self._normalizes(found))

    def _model(self, found: Snapshot) -> Any:
        from s3geom_plugins.upstreams.huggingface import models

        return models.pretrained(found)

    def _read(self, path: Path, adapter: Adapter | None = None) -> Snapshot:
        return Snapshot.read(path, self.families, self.resolved_kind() == "trained", adapter)

    def _normalizes(self, found: Snapshot) -> bool:
        return found.family.normalizes if self.normalize is None else self.normalize

    def _notes(self, found: Snapshot) -> list[str]:
        notes = []
        heads = " ".join(found.config.get("architectures") or []) if found.weights else ""
        if "ForCTC" in heads:
            notes.append("Fine-tuned for speech recognition.")
        elif "Classification" in heads or "XVector" in heads:
            notes.append(f"Fine-tuned ({heads}).")
        notes.append(found.family.note)
        if self._needs_preprocessor():
            notes.append(found.family.preprocessing_note)
        return [note for note in notes if note]

    def _needs_preprocessor(self) -> bool:
        return self.normalize is None


def _locate(
    origin: Path | HubModel, context: s3geom.Context, remedy: str
) -> tuple[Path, dict[str, str]]:
    """Where a checkpoint is on this machine, downloaded if need be, and what names it."""
    if isinstance(origin, Path):
        return origin, {"checkpoint": str(origin)}
    folder = origin.fetch(context, remedy)
    return folder, {"checkpoint": origin.name, "revision": folder.name}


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
        if self._snapshot:
            return self._snapshot.family.shape
        origin = self.origin()
        path = origin if isinstance(origin, Path) else origin.cached()
        if path is None:
            return None if self.untrained else _KNOWN_SHAPES.get(str(self.model))
        if Adapter.read(folder_of(path)):  # its base may need fetching
            return None
        return self._read(path).family.shape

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

    def load(self, device: torch.device) -> s3geom.Encoder:
        from s3geom_plugins.upstreams.huggingface import models

        model = models.untrained({"model_type": "hubert"}, self.seed)
        family = FAMILIES["hubert"](model.config.to_dict(), None, trained=False)
        last = max(self.layers) if self.layers else None
        return models.encoder(family, model, device, last, normalize=True)
