"""An upstream's layers as .npy files, for other tools and for the ``features`` upstream."""

import json
import os
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import PositiveInt

from s3geom.base.errors import InputError, readable_size
from s3geom.base.folders import file_for
from s3geom.contract.collapse import check_directions, leading_directions, project_out
from s3geom.contract.dataset import Dataset
from s3geom.contract.label_options import LabelName
from s3geom.contract.needs import Needs
from s3geom.engine.npy_files import PATTERN, change_file, npy_path
from s3geom.engine.retrieval import Reading, Retriever
from s3geom.numerics.torch_state import full_precision
from s3geom.planning.job import Job
from s3geom.storage.store import Store


class Export(Reading):
    """An export reads no sums, unless it removes the directions of a label's centroids."""

    collapse: LabelName | None = None
    directions: PositiveInt | None = None

    def resolved_needs(self) -> Needs:
        return Needs(statistics=self.collapse is not None)

    def check(self, dataset: Dataset) -> None:
        _require_file_names(dataset)
        if self.collapse and self.directions:
            check_directions(dataset, self.collapse, self.directions)


def _require_file_names(dataset: Dataset) -> None:
    """Also on a file system that ignores case, each utterance must have a file of its own."""
    ids: dict[str, str] = {}
    for utterance in dataset.utterances:
        npy_path(Path(), 0, utterance)
        twin = ids.setdefault(unicodedata.normalize("NFC", utterance.id).casefold(), utterance.id)
        if twin != utterance.id:
            raise InputError(
                f"the utterances '{twin}' and '{utterance.id}' would share a file on many systems. "
                "Rename one."
            )


def new_folder(out: Path, upstream: str) -> Path:
    """Where an upstream's files go. Raises ``InputError`` if anything is there already."""
    folder = file_for(out, upstream)
    is_empty = folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir())
    if os.path.lexists(folder) and not is_empty:
        raise InputError(
            f"{folder} exists, and an export overwrites nothing. Move it away, give another --out, "
            "or choose other upstreams with --only."
        )
    return folder


def export(retriever: Retriever, job: Job, out: Path) -> Path:
    """Write one upstream's folder, which appears whole or not at all. Gives that folder."""
    store, reading = retriever.store_of(job), retriever.measure.metric
    assert isinstance(reading, Export)
    dataset, progress = retriever.plan.dataset, retriever.context.progress
    if reading.directions and reading.directions >= min(store.widths.values()):
        raise InputError(
            f"--directions {reading.directions} would leave nothing of a layer of {job.name} that "
            f"is {min(store.widths.values())} wide."
        )
    folder = new_folder(out, job.name)
    with _draft_of(folder) as draft:
        _require_disk(draft, store, dataset)
        retriever.write_files(job, draft)
        if reading.collapse and reading.directions:
            find = partial(leading_directions, label=reading.collapse, count=reading.directions)
            for index in progress.track(store.widths, "Removing directions", len(store.widths)):
                remove = partial(project_out, retriever.read(job, index, find))
                with full_precision():
                    for utterance in dataset.utterances:
                        change_file(npy_path(draft, index, utterance), remove)
        record = {
            "features": _features_options(job, store),
            "layer_count": job.layer_count if job.upstream.layers else len(store.framings),
            "widths": store.signature["widths"],
            "upstream": retriever.plan.recipe.entry("upstreams", job.name),
            "collapse": reading.collapse,
            "directions": reading.directions,
        }
        (draft / "s3geom-export.json").write_text(json.dumps(record, indent=2) + "\n")
    return folder


@contextmanager
def _draft_of(folder: Path) -> Iterator[Path]:
    """A hidden folder that takes this one's place if the block ends well.

    A rename never replaces a folder that holds anything.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as hidden:
        draft = Path(hidden, folder.name).resolve()
        draft.mkdir()
        yield draft
        draft.rename(folder)


def _require_disk(folder: Path, store: Store, dataset: Dataset) -> None:
    values = sum(width * store.framings[layer].rate for layer, width in store.widths.items())
    needed, free = 4 * values * dataset.seconds.sum(), shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"the files would take {readable_size(needed)}, and {readable_size(free)} are free. "
            "Give another --out, or set the upstream's `layers`."
        )


def _features_options(job: Job, store: Store) -> dict[str, Any]:
    """Those with which the files are read back, each frame at the time that it has here."""
    half_a_sample = 0.5 / 16000  # `features` counts seconds from the start of the first sample
    kind = job.upstream.resolved_kind()
    return {
        "pattern": PATTERN,
        "layers": list(store.widths),
        "frame_rate": [framing.rate for framing in store.framings],
        "first_centre_seconds": [
            framing.first_centre / framing.sample_rate + half_a_sample for framing in store.framings
        ],
        "untrained": kind == "untrained",
        "baseline": kind == "baseline",
    }
