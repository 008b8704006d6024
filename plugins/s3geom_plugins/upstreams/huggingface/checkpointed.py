"""What the upstreams that read a transformers checkpoint share: finding it, and loading it."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import s3geom
from s3geom_plugins.upstreams.huggingface.adapter import Adapter
from s3geom_plugins.upstreams.huggingface.hub import HubModel, is_hub_name, published_sha256
from s3geom_plugins.upstreams.huggingface.snapshot import Snapshot, folder_of, has_weights

if TYPE_CHECKING:
    import torch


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
