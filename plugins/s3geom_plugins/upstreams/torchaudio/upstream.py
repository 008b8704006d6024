"""Any of torchaudio's wav2vec 2.0, HuBERT and WavLM bundles, by name."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import field_validator

import s3geom
from s3geom_plugins.upstreams.common.transformer_cost import TransformerCost
from s3geom_plugins.upstreams.common.untrained import MaybeUntrained
from s3geom_plugins.upstreams.torchaudio.bundles import Bundle, bundles

if TYPE_CHECKING:
    import torch


class Torchaudio(MaybeUntrained):
    """A wav2vec 2.0, HuBERT or WavLM bundle of torchaudio.pipelines, by its name."""

    name: str
    """Such as HUBERT_BASE, WAVLM_LARGE or WAV2VEC2_XLSR_300M."""
    checkpoint: Path | None = None
    """A state dict of that bundle's model, instead of the download."""

    _file: Path | None = None

    @property
    def bundle(self) -> Bundle:
        """What torchaudio's source says of ``name``."""
        return bundles()[self.name]

    @field_validator("name")
    @classmethod
    def _known(cls, given: str) -> str:
        name = given.rpartition(".")[2].upper()  # also as torchaudio.pipelines.HUBERT_BASE
        if name not in bundles():
            kind = "wav2vec 2.0, HuBERT or WavLM bundle"
            raise ValueError(s3geom.unknown_name(kind, name, bundles()))
        return name

    def shape(self) -> s3geom.Shape:
        return self.bundle.shape

    def estimated_cost(self, durations: np.ndarray) -> s3geom.Cost:
        return TransformerCost().of(self.shape(), self.layers, durations)

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        source = {"name": self.name, "torchaudio": version("torchaudio").partition("+")[0]}
        if self.untrained:
            note = "Initialised by torchaudio's constructor, which differs from the original's."
            return s3geom.Weights(source=source, note=note)
        if self.checkpoint and not self.checkpoint.is_file():
            raise s3geom.InputError(f"checkpoint {self.checkpoint} does not exist as a file.")
        try:
            self._file = self.checkpoint or context.download(self.bundle.url)
        except s3geom.UnavailableError as error:
            raise s3geom.UnavailableError(
                f"{error} If you have the file, set checkpoint to it. "
                "torchaudio keeps its own downloads in ~/.cache/torch/hub/checkpoints."
            ) from error
        source["checkpoint"] = str(self.checkpoint or self.bundle.url)
        if not self.checkpoint:
            source["sha256"] = s3geom.downloaded_sha256(self._file)
        note = "Fine-tuned for speech recognition." if self.bundle.is_fine_tuned else ""
        return s3geom.Weights([self._file], source, note)

    def load(self, device: torch.device) -> s3geom.Encoder:
        from s3geom_plugins.upstreams.torchaudio import models

        if self._file is None:
            self.fetch(s3geom.Context())
        model = models.build(self.bundle, self._file, self.seed)
        last = max(self.layers) if self.layers else None
        return models.encoder(self.bundle, model, device, last)
