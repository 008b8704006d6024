"""Frames that were computed elsewhere."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import PositiveFloat, PrivateAttr, field_validator, model_validator

import s3geom
from s3geom_plugins.upstreams.common.checkpoints import read_json, read_tensors, unreadable

if TYPE_CHECKING:
    import torch

_SUFFIXES = (".npy", ".pt", ".safetensors")
_FIELD = re.compile(r"\{(\w+)\}")
_RATE = 16000


class Features(s3geom.Upstream):
    """Precomputed frames: .npy, .pt or .safetensors files per utterance, or per layer of each."""

    root: Path
    """The folder that holds the files. One that `s3geom export` wrote needs no other option."""
    frame_rate: PositiveFloat | list[PositiveFloat] | None = None
    """Frames per second: one number, or a list with one for each layer from layer 0 on."""
    pattern: str = "{utterance}"
    """A file's path under root, such as layer{layer}/{speaker}/{utterance}. No suffix is needed."""
    first_centre_seconds: float | list[float] = 0.0125
    """The centre of the first frame, or a list. The default is that of an unpadded 25 ms window."""
    untrained: bool = False
    """The frames come from an untrained model."""
    baseline: bool = False
    """The frames are plain features, such as MFCCs, and enter no pool of correlations."""

    _export: dict[str, Any] = PrivateAttr(default_factory=dict)

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str) -> str:
        if not set(_FIELD.findall(pattern)) - {"layer", "speaker"}:
            raise ValueError(f"'{pattern}' gives utterances the same file: add {{utterance}}.")
        if Path(pattern).is_absolute() or ".." in Path(pattern).parts:
            raise ValueError(f"'{pattern}' must be a path under root.")
        if "}{" in pattern:
            raise ValueError(f"'{pattern}' is ambiguous: it needs text between its fields.")
        return Path(pattern).as_posix()

    @model_validator(mode="wrap")
    @classmethod
    def _take_defaults_from_export(cls, data: Any, validate: Any) -> Self:
        """An export records its own options. Those that the recipe gives come first."""
        features = validate(data)
        record = features.root / "s3geom-export.json"
        is_by_layer = "{layer}" in features.pattern or "pattern" not in features.model_fields_set
        if isinstance(data, dict) and record.is_file() and is_by_layer:
            export = read_json(record)
            features = validate({**export.get("features", {}), **data})
            features._export = export
        if features.frame_rate is None and features.root.exists():
            raise ValueError("'frame_rate' is required.")
        return features

    def resolved_kind(self) -> s3geom.Kind:
        if self.baseline:
            return "baseline"
        return "untrained" if self.untrained else "trained"

    def shape(self) -> s3geom.Shape | None:
        """That of the model that an export came from, if the export knew its depth."""
        if not self._export.get("layer_count") or self.frame_rate is None:
            return None
        return s3geom.Shape(self._export["layer_count"], self._export["widths"], self.frame_rate)

    def estimated_cost(self, durations: np.ndarray) -> s3geom.Cost:
        return s3geom.Cost(memory=0, operations=0)

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        self._layers_in_paths()
        return s3geom.Weights([self.root], {"root": str(self.root)})

    def load(self, device: torch.device) -> s3geom.Encoder:
        in_paths = self._layers_in_paths()

        def lookup(utterance: s3geom.Utterance) -> list[torch.Tensor]:
            if in_paths:
                files = {n: self._file(utterance, layer=in_paths[n]) for n in in_paths}
                layers = {n: _frames(file, _only(file, _read(file))) for n, file in files.items()}
            else:
                file = self._file(utterance)
                stored = _by_layer(file, _read(file))
                layers = {n: _frames(file, stored[n]) for n in self._wanted(file, set(stored))}
            # The host reads only the layers asked for, but finds them by position.
            gap = layers[min(layers)][:, :0]
            return [layers.get(n, gap).to(device) for n in range(max(layers) + 1)]

        hop = (_RATE / np.array(self.frame_rate)).tolist()
        centre = (_RATE * np.array(self.first_centre_seconds) - 0.5).tolist()
        return s3geom.Encoder(lookup=lookup, hop=hop, first_centre=centre, sample_rate=_RATE)

    def _templates(self) -> list[str]:
        has_suffix = self.pattern.endswith(_SUFFIXES)
        return [self.pattern] if has_suffix else [self.pattern + suffix for suffix in _SUFFIXES]

    def _layers_in_paths(self) -> dict[int, str]:
        """Each wanted layer's number as the paths spell it, if the pattern holds ``{layer}``."""
        parts = [_FIELD.split(template) for template in self._templates()]
        files = [folder / name for folder, names in s3geom.walk(self.root) for name in names]
        paths = [file.relative_to(self.root).as_posix() for file in files]
        matches = [m for p in map(_expression, parts) for m in map(p.fullmatch, paths) if m]
        if not matches:
            raise s3geom.InputError(
                f"no {', '.join(_SUFFIXES)} file under {self.root} fits the pattern "
                f"'{self.pattern}'. It holds: {s3geom.some(sorted(paths), 3) or 'nothing'}. "
                "Names that start with a dot are passed over."
            )
        spelt = {int(text): text for match in matches for text in match.groups()}
        return {n: spelt[n] for n in self._wanted(self.root, set(spelt))} if spelt else {}

    def _wanted(self, where: Path, present: set[int]) -> list[int]:
        wanted = self.layers or list(range(max(present) + 1))
        missing = set(wanted) - present
        if missing:
            raise s3geom.InputError(
                f"{where} has no layer {s3geom.some(sorted(missing))}. "
                f"Set layers to some of {sorted(present)}."
            )
        return wanted

    def _file(self, utterance: s3geom.Utterance, **more: str) -> Path:
        fields = utterance.fields() | more
        unknown = set(_FIELD.findall(self.pattern)) - fields.keys()
        if unknown:
            raise s3geom.InputError(s3geom.unknown_name("pattern field", min(unknown), fields))
        names = [_FIELD.sub(lambda field: fields[field[1]], text) for text in self._templates()]
        files = [self.root / name for name in names if (self.root / name).is_file()]
        if utterance.whole and (not files or "{utterance}" not in self.pattern):
            raise s3geom.InputError(
                f"{self.root} has no file of its own for '{utterance.id}', a piece of a long "
                "recording. For the frames of whole recordings, raise corpus.max_seconds."
            )
        if len(files) != 1:
            raise s3geom.InputError(
                f"{self.root} must hold exactly one of {', '.join(names)}, and holds {len(files)}. "
                "Correct the files or the pattern."
            )
        return files[0]


def _expression(parts: list[str]) -> re.Pattern[str]:
    """Matches the paths that a template, split into text and field names in turn, can give."""
    fields = [r"(\d+)" if name == "layer" else ".+" for name in parts[1::2]]
    pairs = zip(map(re.escape, parts[::2]), [*fields, ""], strict=True)
    return re.compile("".join(text + field for text, field in pairs))


def _read(file: Path) -> Any:
    if file.suffix != ".npy":
        return read_tensors(file)
    try:
        return np.load(file, allow_pickle=False)
    except Exception as error:
        raise unreadable(file, error) from error


def _by_layer(file: Path, content: Any) -> dict[int, Any]:
    """The arrays in a file, by layer."""
    if isinstance(content, dict):
        numbers = [re.search(r"(?<!^-)(?<!\d)\d+$", str(key)) for key in content]
        found = {int(n[0]): array for n, array in zip(numbers, content.values(), strict=True) if n}
        if len(content) == 1 and not found:
            return _by_layer(file, *content.values())
        if not found or len(found) != len(content):
            raise s3geom.InputError(
                f"{file} has the keys {s3geom.some(content)}: each must end in its own layer's "
                "number, such as layer_0."
            )
        return found
    several = isinstance(content, list | tuple) or getattr(content, "ndim", 0) > 2
    return dict(enumerate(content)) if several and len(content) else {0: content}


def _only(file: Path, content: Any) -> Any:
    arrays = list(_by_layer(file, content).values())
    if len(arrays) != 1:
        raise s3geom.InputError(
            f"{file} holds {len(arrays)} layers: remove {{layer}} from pattern."
        )
    return arrays[0]


def _frames(file: Path, array: Any) -> torch.Tensor:
    import torch

    if isinstance(array, np.ndarray) and array.dtype.kind in "fiub":
        array = torch.from_numpy(array.astype(np.float32))
    if isinstance(array, torch.Tensor) and not array.is_complex():
        frames = array[0] if array.ndim == 3 and len(array) == 1 else array
        if frames.ndim == 2:
            return frames.detach().float()
    found = f"shape {tuple(array.shape)}" if hasattr(array, "shape") else type(array).__name__
    raise s3geom.InputError(f"{file} must hold numbers, frames by width, but holds {found}.")
