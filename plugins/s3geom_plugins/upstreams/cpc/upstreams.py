"""CPC-big, trained and untrained."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import NonNegativeInt

import s3geom

if TYPE_CHECKING:
    import torch

# ZeroSpeech gives this address with http. It publishes no checksum, so only https protects it.
RELEASE = "https://download.zerospeech.com/models/2021_baseline.checkpoints.tar.gz"
_FILE, _ARGS = "checkpoint_32.pt", "checkpoint_args.json"
_GSLM = "73155dad5d7c986fe7b7f548050060a8e9cc9a0ffd111a22932f38c3e617c5b8"  # its sha256
_SHAPE = s3geom.Shape(layers=5, width=512, frame_rate=100)


class CpcBig(s3geom.Upstream):
    """ZeroSpeech 2021's CPC-big: layer 0 is its convolutions, and 1-4 are its LSTM layers."""

    checkpoint: Path | None = None
    """Instead of the download: ZeroSpeech's checkpoint_32.pt or its folder, or GSLM's file."""

    _file: Path | None = None

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        path = self.checkpoint or _download(context)
        self._file = _within(path) if path.is_dir() else path
        if not self._file.is_file():
            raise s3geom.InputError(f"checkpoint {self._file} does not exist.")
        files = [file for file in (self._file, self._file.with_name(_ARGS)) if file.is_file()]
        with self._file.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        source = {"checkpoint": str(self.checkpoint or RELEASE), "sha256": sha256}
        note = "GSLM's CPC-big, which is not known to equal the paper's." if sha256 == _GSLM else ""
        return s3geom.Weights(files, source, note)

    def shape(self) -> s3geom.Shape:
        return _SHAPE

    def estimated_cost(self, durations: np.ndarray) -> s3geom.Cost:
        return _cost(durations)

    def load(self, device: torch.device) -> s3geom.Encoder:
        from s3geom_plugins.upstreams.cpc import models

        if self._file is None:
            self.fetch(s3geom.Context())
        assert self._file is not None
        model = models.pretrained(self._file, self._file.with_name(_ARGS))
        return models.encoder(model, device, max(self.layers or [4]))


class UntrainedCpc(s3geom.Upstream):
    """CPC-big with random weights, layers 0-4."""

    kind = "untrained"

    seed: NonNegativeInt = 0
    """For the weights. The recipe's seed by default."""

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        return s3geom.Weights(source={"initialisation": f"random, from seed {self.seed}"})

    def shape(self) -> s3geom.Shape:
        return _SHAPE

    def estimated_cost(self, durations: np.ndarray) -> s3geom.Cost:
        return _cost(durations)

    def load(self, device: torch.device) -> s3geom.Encoder:
        from s3geom_plugins.upstreams.cpc import models

        return models.encoder(models.untrained(self.seed), device, max(self.layers or [4]))


def _cost(durations: np.ndarray) -> s3geom.Cost:
    return s3geom.Cost(memory=5e7, operations=8e9 * durations.sum())


def _download(context: s3geom.Context) -> Path:
    try:
        return context.download(RELEASE, unpack=True)
    except s3geom.UnavailableError as error:
        raise s3geom.UnavailableError(
            f"{error} If you have CPC-big, set checkpoint to its {_FILE}."
        ) from error


def _within(folder: Path) -> Path:
    """The checkpoint in its own folder or in the whole release, which also holds other models.

    Scripts that use the release name its folder cpc_ll6k, and ZeroSpeech's README CPC_big_6kh.
    """
    places = (_FILE, f"**/cpc_ll6k/{_FILE}", f"**/CPC_big_6kh/{_FILE}")
    found = [file for place in places for file in sorted(folder.glob(place))]
    if not found:
        raise s3geom.InputError(
            f"{folder} has no {_FILE}, nor one under cpc_ll6k or CPC_big_6kh. "
            "Set checkpoint to the file itself."
        )
    return found[0]
