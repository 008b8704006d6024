"""The tables and arrays of a results folder, as files."""

import csv
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from s3geom.base.errors import InputError, explain, some
from s3geom.results.folder import RUN, locate, read_run, slug
from s3geom.results.migration import migrated
from s3geom.results.replicate_file import REPLICATES, Key, read_replicates
from s3geom.results.spreadsheet import unescape

KEY = ["upstream", "layer", "metric"]
NUMBERS = ["value", "low", "high", "chance"]
COLUMNS = {
    "upstream": str,
    "layer": int,
    "metric": str,
    **dict.fromkeys(NUMBERS, float),
    "status": str,
}
SEED_COLUMNS = {"seed": int, **COLUMNS}
SEEDS = "seeds.csv"
_PARTS = ("files", "data", "upstreams", "metrics", "correlations", "details", "recipe", "seed")
Arrays = Mapping[Key, Mapping[str, np.ndarray]]


def read_folder(folder: Path | str) -> dict[str, Any]:
    """The arguments of ``Record``, from a folder of any format. Raises ``InputError``."""
    folder = Path(folder).expanduser()
    file = locate(folder, RUN)
    if not file.is_file():
        raise InputError(
            f"{folder} is not a results folder: it has no {RUN}. "
            "Give the folder that was --out of `s3geom run`."
        )
    run = read_run(file)
    lacking = [part for part in _PARTS if part not in run]
    if lacking:
        raise InputError(f"{file} lacks {some(lacking)}. Run the recipe again to rewrite it.")
    arrays: dict[Key, dict[str, np.ndarray]] = {}
    replicates, seeds = None, None
    try:
        run = migrated(run)
        for upstream in run["upstreams"]:
            name = _array_file(upstream)
            if name in run["files"]:
                file = locate(folder, name)
                arrays |= _read_arrays(file, upstream)
        file = locate(folder, "results.csv")
        table = _read_rows(file, run, COLUMNS)
        if SEEDS in run["files"]:
            file = locate(folder, SEEDS)
            seeds = _read_rows(file, run, SEED_COLUMNS)
        if REPLICATES in run["files"]:
            file = locate(folder, REPLICATES)
            replicates = read_replicates(file)
    except (
        OSError,
        ValueError,
        KeyError,
        EOFError,
        BadZipFile,
        csv.Error,
        zlib.error,
    ) as error:
        raise InputError(
            f"{file} is damaged ({explain(error)}). Run the recipe again to rewrite it."
        ) from error
    own = {key: run[key] for key in run if key not in ("format", "files")}
    return {"table": table, "run": own, "arrays": arrays, "replicates": replicates, "seeds": seeds}


def write_arrays(arrays: Arrays, folder: Path) -> None:
    """One file for each upstream. Raises ``InputError`` if an array holds Python objects."""
    files: dict[str, dict[str, Any]] = {}
    for (upstream, layer, metric), named in arrays.items():
        for name, array in named.items():
            if array.dtype.hasobject:
                raise InputError(
                    f"the array '{name}' of metric '{metric}' holds Python objects. "
                    "A metric's arrays must hold numbers or strings."
                )
            member = f"{layer}/{quote(metric, safe=':')}/{quote(name, safe='')}"
            files.setdefault(_array_file(upstream), {})[member] = array
    for name, members in files.items():
        np.savez(folder / name, **members)


def _array_file(upstream: str) -> str:
    return f"arrays/upstream-{slug(upstream)}.npz"


def _read_arrays(file: Path, upstream: str) -> dict[Key, dict[str, np.ndarray]]:
    arrays: dict[Key, dict[str, np.ndarray]] = {}
    with file.open("rb") as stream, np.load(stream, allow_pickle=False) as members:
        for member in members:
            layer, metric, name = map(unquote, member.split("/"))
            arrays.setdefault((upstream, int(layer), metric), {})[name] = members[member]
    return arrays


def _read_rows(file: Path, run: Mapping[str, Any], columns: Mapping[str, type]) -> pd.DataFrame:
    with file.open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = filter(None, csv.reader(stream))
    if any(len(row) != len(header) for row in rows):
        raise InputError(f"not every row has {len(header)} cells")
    table = pd.DataFrame(rows, columns=header)[list(columns)].copy()
    for column in NUMBERS:
        table[column] = [float(cell or "nan") for cell in table[column]]
    for column in ("upstream", "metric"):
        table[column] = table[column].map(unescape)
        unknown = sorted(set(table[column]) - set(run[f"{column}s"]))
        if unknown:
            raise InputError(f"{RUN} has no {column} {some(unknown)}")
    table = table.astype(columns)
    is_repeated = table.duplicated([name for name in ("seed", *KEY) if name in columns])
    for upstream, layer, metric in table.loc[is_repeated, KEY].to_numpy():
        raise InputError(f"it gives {metric} of {upstream} layer {layer} twice")
    return table
