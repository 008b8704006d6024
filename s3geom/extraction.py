"""One layer's frames and their labels, in memory, for an analysis of one's own."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from s3geom.base.errors import InputError, readable_size, some
from s3geom.base.memory import available_memory
from s3geom.base.progress import Progress
from s3geom.base.tracebacks import debugging
from s3geom.contract.context import Context
from s3geom.contract.layer import Layer
from s3geom.contract.needs import Needs
from s3geom.engine.retrieval import Reading, Retriever, recipe_for, retrieving
from s3geom.planning.job import Job
from s3geom.planning.requests import stored_rows
from s3geom.planning.workload import expected_store
from s3geom.recipe.building import Source
from s3geom.recipe.document import Overrides
from s3geom.storage.cache import Cache
from s3geom.storage.store import Store

_BYTES_A_CELL = 24  # of the table, while it is built


@dataclass(frozen=True)
class Points:
    """What ``extract`` gives: frames or pooled points, in corpus order, silence included."""

    x: np.ndarray
    """(points, width), float32."""
    table: pd.DataFrame
    """A row for each point: its ``utterance``, the ``seconds`` from that one's start to the point's
    centre, and a column for each label. A label's value is missing where it is unknown."""


class Extract(Reading):
    """An extraction reads frames, and no sums."""

    needs = Needs(frames=True, statistics=False)


def extract(
    recipe: Source,
    upstream: str | None = None,
    layer: int | None = None,
    *,
    pool: str | None = None,
    part: Literal["whole", "middle"] = "whole",
    cache: str | Path | None = None,
    set: Overrides = (),
    only: Sequence[str] = (),
    device: str = "auto",
    offline: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    plugins: Iterable[object] = (),
    quiet: bool = False,
    debug: bool = False,
) -> Points:
    """The frames of one layer of a recipe's upstream, with the recipe's labels.

    A negative ``layer`` counts from the end. ``upstream`` and ``layer`` may be left out where the
    recipe has only one. ``pool`` and ``part`` are as for a metric, and the other keywords as for
    ``run``. The recipe's metrics are passed over. These are the frames that a metric would read:
    they come through the cache, in 16 bits a value, and ``storage.max_hours`` limits them.

    Raises ``InputError`` for a bad recipe, for an upstream that fails to load, and, before any
    encoding, for points that would not fit in memory. A missing upstream raises
    ``UnavailableError``.

    >>> from s3geom.testing import dummy_utterances
    >>> _ = dummy_utterances("audio")
    >>> recipe = {
    ...     "corpus": {"use": "folder", "root": "audio"},
    ...     "labels": {"speaker": {"use": "metadata", "field": "speaker"}},
    ...     "upstreams": {"logmel": {}},
    ... }
    >>> got = extract(recipe, "logmel", 0, pool="utterance", quiet=True)
    >>> got.x.shape, list(got.table)
    ((16, 40), ['utterance', 'seconds', 'speaker'])
    """
    context = Context(Cache(cache), offline, progress=Progress(quiet))
    with debugging(debug):
        options = {"pool": pool, "part": part}
        loaded = recipe_for(
            Extract, options, recipe, set, [upstream] if upstream else only, plugins
        )
        if len(loaded.selected) > 1:
            raise InputError(f"extract: give `upstream`, one of {some(loaded.selected, 30)}.")
        (name,) = loaded.selected
        if layer is not None:
            update = {"layers": [operator.index(layer)]}
            loaded.upstreams[name] = loaded.upstreams[name].model_copy(update=update)
        with retrieving(loaded, context, device, workers, scheduler) as retriever:
            return _points(retriever, retriever.plan.jobs[name])


def _points(retriever: Retriever, job: Job) -> Points:
    shape = job.upstream.shape() if job.status == "ok" else None
    if shape:  # which can refuse before the model loads
        _require_one_layer_that_fits(retriever, expected_store(retriever.plan, job, shape))
    store = retriever.store_of(job)
    _require_one_layer_that_fits(retriever, store)

    def read(layer: Layer) -> Points:
        return Points(layer.frames.array(), _table(layer))

    return retriever.read(job, min(store.widths), read)


def _require_one_layer_that_fits(retriever: Retriever, store: Store) -> None:
    if len(store.widths) > 1:
        raise InputError(f"extract: give `layer`, one of {some(store.widths, 30)}.")
    ((index, width),) = store.widths.items()
    dataset = retriever.plan.dataset
    rows = stored_rows(store, dataset, (index, retriever.measure.pooling))
    needed = rows * (4 * width + _BYTES_A_CELL * (len(dataset.labels) + 2))
    available = available_memory()
    if needed > available:
        raise InputError(
            f"extract: about {rows:,.0f} points of width {width:,} take {readable_size(needed)}, "
            f"and {readable_size(available)} of memory are free. Give `pool`, take less audio with "
            "corpus.max_per_speaker or storage.max_hours, or write files with `s3geom export`."
        )


def _table(layer: Layer) -> pd.DataFrame:
    frames, dataset = layer.frames, layer.dataset
    ids = np.array([utterance.id for utterance in dataset.utterances], object)
    places = {
        "utterance": ids[frames.utterances],
        "seconds": frames.seconds(np.arange(len(frames))),
    }
    columns = dict(places)
    for label in dataset.labels:
        track = dataset.track(label)
        names = np.array([*track.classes, None], object)  # so that the code -1 gives None
        values = frames.values(label) if track.numeric else names[frames.codes(label)]
        columns[f"{label}_label" if label in places else label] = values
    return pd.DataFrame(columns)
