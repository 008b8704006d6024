"""arrays/replicates.npz: the replicates of all values, end to end, with each name stored once."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from s3geom.contract.replicates import Replicates

REPLICATES = "arrays/replicates.npz"
Key = tuple[str, int, str]
"""An upstream, a layer and a metric."""


def write_replicates(replicates: Mapping[Key, Sequence[Replicates]], file: Path) -> None:
    """A value with several seeds has its key once for each, in their order."""
    keys = [key for key, by_seed in replicates.items() for _ in by_seed]
    every = [each for by_seed in replicates.values() for each in by_seed]
    units, names = pd.factorize(np.array([name for each in every for name in each.units], object))
    counts = [
        np.full((len(each.units), 2), np.nan) if each.counts is None else each.counts
        for each in every
    ]
    np.savez_compressed(
        file,
        keys=np.array(keys, str),
        lengths=[len(each.units) for each in every],
        names=names.astype(str),
        units=units,
        values=np.concatenate([each.values for each in every]),
        counts=np.concatenate(counts),
    )


def read_replicates(file: Path) -> dict[Key, list[Replicates]]:
    """The reverse of ``write_replicates``."""
    with file.open("rb") as stream, np.load(stream, allow_pickle=False) as members:
        keys, ends = members["keys"].tolist(), np.cumsum(members["lengths"])
        names = members["names"].astype(object)[members["units"]]
        parts = [
            np.split(part, ends[:-1]) for part in (names, members["values"], members["counts"])
        ]
    found: dict[Key, list[Replicates]] = {}
    for (upstream, layer, metric), units, values, counts in zip(keys, *parts, strict=True):
        replicates = Replicates(units, values, None if np.isnan(counts).all() else counts)
        found.setdefault((upstream, int(layer), metric), []).append(replicates)
    return found
