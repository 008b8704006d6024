"""Frames as .npy files, one for each layer of each utterance."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from s3geom.base.errors import S3geomError
from s3geom.base.folders import file_for
from s3geom.contract.corpus import Utterance
from s3geom.engine.encoding import encode_shard
from s3geom.planning.job import Job
from s3geom.storage.store import Store

PATTERN = "layer{layer}/{utterance}.npy"


def npy_path(folder: Path, layer: int, utterance: Utterance) -> Path:
    """Raises ``InputError`` if the utterance's id cannot name a file."""
    return file_for(folder / f"layer{layer}", utterance.id, ".npy")


def export_shard(folder: Path, job: Job, device: str, store: Store, *rest: Any) -> str:
    """The task that writes a shard's files. The other arguments are those of ``encode_shard``."""

    if not folder.is_dir():
        raise S3geomError(f"a worker cannot see {folder}. Export to a shared file system.")

    def save(utterances: Sequence[Utterance], outputs: list[list[torch.Tensor]]) -> None:
        for utterance, layers in zip(utterances, outputs, strict=True):
            for index in store.widths:
                path = npy_path(folder, index, utterance)
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(path, layers[index].contiguous().cpu().numpy())

    return encode_shard(job, device, store, *rest, save=save)


def change_file(path: Path, change: Callable[[torch.Tensor], torch.Tensor]) -> None:
    """Replace a file's frames with what ``change`` makes of them."""
    np.save(path, change(torch.from_numpy(np.load(path))).numpy())
