"""Metrics' results in the cache."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from s3geom.base.digests import digest
from s3geom.base.errors import if_room
from s3geom.contract.dataset import Dataset
from s3geom.contract.metric import Result
from s3geom.contract.replicates import Replicates
from s3geom.storage.cache import Cache
from s3geom.storage.key_inputs import KeyInputs

_KIND = "values"


@dataclass(frozen=True)
class ValueEntry:
    """The place of one metric's result on one layer.

    A metric that reads only the labels that it names is keyed by those, so that it survives a
    change to any other. One that reads more is keyed by them all.
    """

    key: str
    labels: frozenset[str]
    inputs: KeyInputs

    def _key(self, dataset: Dataset, labels: Iterable[str]) -> str:
        return digest(self.key, {label: dataset.label_digests[label] for label in labels})

    def read(self, cache: Cache, dataset: Dataset) -> Result | None:
        """The stored result, or None."""
        named, every = self._key(dataset, self.labels), self._key(dataset, dataset.labels)
        entry = cache.open(_KIND, named) or cache.open(_KIND, every)
        if entry is None:
            return None
        record = json.loads((entry / "result.json").read_bytes())
        arrays = {name: np.load(entry / f"{i}.npy") for i, name in enumerate(record.pop("arrays"))}
        if record["replicates"]:
            record["replicates"] = Replicates(**record["replicates"])
        return Result(**record, arrays=arrays)

    def write(self, cache: Cache, dataset: Dataset, result: Result) -> None:
        """Raises ``ChangedError``, and stores nothing, if the metric's files or code changed."""
        self.inputs.require_unchanged()
        labels = self.labels if dataset.used <= self.labels else dataset.labels
        record = {field.name: getattr(result, field.name) for field in fields(result)}
        record["arrays"] = list(result.arrays)
        record["replicates"] = result.replicates and vars(result.replicates)
        with if_room(), cache.create(_KIND, self._key(dataset, labels)) as draft:
            (draft / "result.json").write_text(json.dumps(record, default=np.ndarray.tolist))
            for i, array in enumerate(result.arrays.values()):
                np.save(draft / f"{i}.npy", array, allow_pickle=False)
