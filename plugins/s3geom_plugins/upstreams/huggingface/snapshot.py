"""A checkpoint in transformers' format, as a folder of files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import s3geom
from s3geom_plugins.upstreams.common.checkpoints import read_json
from s3geom_plugins.upstreams.huggingface import adapter as adapter_files
from s3geom_plugins.upstreams.huggingface.adapter import Adapter
from s3geom_plugins.upstreams.huggingface.families import FAMILIES, Family

CONFIG = "config.json"
PREPROCESSORS = ("preprocessor_config.json", "processor_config.json")
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
"""In order of preference. An index lists the shards that hold the weights."""
_EXTRACTING = {"do_normalize", "feature_size"}  # a feature extractor's settings have one of these


def weight_files(entry: Path) -> list[Path]:
    """The files of weights behind one of ``WEIGHTS``."""
    if entry.suffix != ".json":
        return [entry]
    names = sorted(set(read_json(entry).get("weight_map", {}).values()))
    if not names or any(Path(name).name != name for name in names):
        raise s3geom.InputError(f"{entry}: weight_map must name files in the same folder.")
    return [entry.with_name(name) for name in names]


def folder_of(path: Path) -> Path:
    """The folder ``path``, or the one that holds it if it is a standard file of a checkpoint."""
    standard = (CONFIG, *WEIGHTS, adapter_files.CONFIG, *adapter_files.WEIGHTS)
    return path.parent if path.name in standard else path


def has_weights(folder: Path) -> bool:
    """Whether the folder holds a model's own weights, or at least their index."""
    return any((folder / name).is_file() for name in WEIGHTS)


def complete_weights(folder: Path) -> list[Path]:
    """The files of the folder's preferred format, or none if any of them is missing."""
    entry = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
    files = weight_files(entry) if entry else []
    return files if all(file.is_file() for file in files) else []


def read_config(file: Path, model_types: Collection[str], name: object) -> dict[str, Any]:
    """The settings in the config.json of the checkpoint ``name``.

    Raises ``InputError`` unless it is of one of ``model_types``.
    """
    config = read_json(file)
    model_type = str(config.get("model_type"))
    if model_type not in model_types:
        raise s3geom.InputError(
            f"{name} has model_type '{model_type}', but this upstream reads "
            f"{', '.join(model_types)}. Give such a checkpoint, or read this one with "
            "another upstream. The one called module takes any torch model."
        )
    _refuse_variants(config, FAMILIES[model_type], name)
    return config


def _refuse_variants(settings: dict[str, Any], family: type[Family], name: object) -> None:
    for key, value in family.required.items():
        if settings.get(key, value) != value:
            raise s3geom.InputError(
                f"{name} has {key} = {settings[key]}, but the frames of such a model are known "
                f"only with {value}. Give another checkpoint, or read this one with use: module."
            )


@dataclass(frozen=True)
class Snapshot:
    """A folder's settings, and the files that its model's frames depend on."""

    folder: Path
    config: dict[str, Any]
    preprocessor: dict[str, Any] | None
    settings: list[Path]
    weights: list[Path]
    adapter: Adapter | None

    @classmethod
    def read(
        cls, path: Path, model_types: Collection[str], with_weights: bool, adapter: Adapter | None
    ) -> Self:
        """Read the checkpoint at ``path``, of one of ``model_types``, or raise ``InputError``.

        ``adapter`` is to be added to its weights. A preprocessor beside the adapter comes first.
        """
        folder = folder_of(path)
        weights = complete_weights(folder) if with_weights else []
        if not (folder / CONFIG).is_file() or (with_weights and not weights):
            raise s3geom.InputError(
                f"{path} is not a transformers checkpoint: a folder with {CONFIG} and either "
                f"{WEIGHTS[0]} or {WEIGHTS[2]} (or all their shards), as save_pretrained writes."
            )
        if weights and path.name in WEIGHTS and weight_files(path) != weights:
            raise s3geom.InputError(
                f"{path} lies beside {weights[0].name}, which transformers would load instead. "
                "Name the folder, or move one of them."
            )
        places = dict.fromkeys([adapter.config.parent, folder] if adapter else [folder])
        candidates = [place / name for place in places for name in PREPROCESSORS]
        extra = [file for file in candidates if file.is_file()]
        found = [settings.get("feature_extractor", settings) for settings in map(read_json, extra)]
        preprocessor = next((settings for settings in found if settings.keys() & _EXTRACTING), None)
        config = read_config(folder / CONFIG, model_types, folder)
        _refuse_variants(preprocessor or {}, FAMILIES[config["model_type"]], folder)
        adapter = adapter if with_weights else None
        if adapter:
            adapter.require_lora()
        return cls(folder, config, preprocessor, [folder / CONFIG, *extra], weights, adapter)

    @property
    def files(self) -> list[Path]:
        """Every file that the frames depend on."""
        adapter = [self.adapter.config, self.adapter.weights] if self.adapter else []
        return [*self.settings, *self.weights, *adapter]

    @property
    def family(self) -> Family:
        """Its architecture."""
        family = FAMILIES[self.config["model_type"]]
        return family(self.config, self.preprocessor, trained=bool(self.weights))
