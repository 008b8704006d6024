"""What a run found, and the folder that holds it."""

from __future__ import annotations

import csv
import json
import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from s3geom.base.errors import InputError, explain, some, unknown_name
from s3geom.contract.replicates import Replicates
from s3geom.results.correlations import all_flags, correlate
from s3geom.results.differences import Difference, Measured, Place, compare
from s3geom.results.drift import APPROXIMATE, BOUND, TOLERANCE
from s3geom.results.folder import RUN, locate, read_run, slug
from s3geom.results.migration import NO_REPLICATES, migrated
from s3geom.results.replicate_file import REPLICATES, Key, read_replicates, write_replicates
from s3geom.results.spreadsheet import unescape, write_csv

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
_SEEDS = "seeds.csv"
_PARTS = ("files", "data", "upstreams", "metrics", "correlations", "details", "recipe", "seed")
Arrays = Mapping[Key, Mapping[str, np.ndarray]]


class Record:
    """The values of a run, and how they were made. ``s3geom.Results`` adds the report."""

    def __init__(
        self,
        table: pd.DataFrame,
        run: Mapping[str, Any],
        arrays: Arrays,
        replicates: Mapping[Key, Sequence[Replicates]] | None = None,
        seeds: pd.DataFrame | None = None,
    ) -> None:
        self.table = _typed(table, COLUMNS)
        self.seeds = _typed(pd.DataFrame() if seeds is None else seeds, SEED_COLUMNS)
        self.replicates = {key: list(by_seed) for key, by_seed in (replicates or {}).items()}
        text = json.dumps(run, default=_plain)
        self.run: dict[str, Any] = json.loads(text, parse_constant=lambda _: None)
        self.arrays = {
            (upstream, int(layer), metric): {name: np.asarray(named[name]) for name in named}
            for (upstream, layer, metric), named in arrays.items()
            if named
        }

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The rows of correlations.csv: Spearman's correlation of metrics over layers.

        Each pair in the recipe has a row for each upstream, and for the pools ``trained`` and
        ``all``. ``rho`` is from -1 to 1, or NaN if ``status`` is ``undefined``.
        """
        return correlate(self.table, self.run)

    @property
    def complete(self) -> bool:
        """False if an upstream is missing or failed, or a value failed."""
        worked = all(about["status"] == "ok" for about in self.run["upstreams"].values())
        return worked and not self.table["status"].str.contains("failed").any()

    def difference(self, metric: str, first: Place, second: Place) -> Difference:
        """The metric's value at ``first`` less that at ``second``, each an ``(upstream, layer)``.

        The two are compared unit by unit, such as speaker by speaker. The result has ``value``,
        ``low`` and ``high`` (a 95% interval), and a two-sided ``p``. Raises ``InputError`` if a
        name is unknown, if a layer has no value or no replicates, or if the two have other units.
        """
        measured = self._measured(metric)
        first, second = (self._testable(metric, place, measured) for place in (first, second))
        pairs = compare({first: measured[first], second: measured[second]})
        pair = pairs.iloc[0 if first == second else 1]
        if not pair["units"]:
            a, b = (some(measured[place].replicates[0].units, 3) for place in (first, second))
            raise InputError(
                f"'{metric}' cannot be paired between {first} and {second}, whose replicates "
                f"leave out different units ({a}; {b})."
            )
        statuses = self.table.set_index(KEY)["status"]
        flags = [statuses[*place, metric] for place in (first, second)]
        if first != second and measured[first].bound + measured[second].bound > TOLERANCE:
            flags.append(APPROXIMATE)
        status = all_flags(flags)
        value, low, high, p = pair[["value", "low", "high", "p"]].astype(float).tolist()
        return Difference(value, low, high, p, int(pair["units"]), status)

    def differences(self, metric: str) -> pd.DataFrame:
        """``difference`` for every two layers that have a value, in both orders, with a row each.

        A row has ``upstream`` and ``layer``, less ``other_upstream`` and ``other_layer``, then
        ``value``, ``low``, ``high``, ``p``, ``p_holm`` and ``units``. ``p_holm`` is corrected for
        all the pairs, and is NaN for a layer with itself. A pair that cannot be tested has a
        ``value``, 0 ``units`` and NaN for the rest. Raises ``InputError`` for an unknown metric.
        """
        return compare(self._measured(metric))

    def _measured(self, metric: str) -> dict[Place, Measured]:
        """The layers that have a value of this metric."""
        if metric not in self.run["metrics"]:
            raise InputError(unknown_name("metric", metric, self.run["metrics"]))
        columns = ["upstream", "layer", "value"]
        by_seed: dict[Place, list[float]] = {}
        for upstream, layer, value in self.seeds[self.seeds["metric"] == metric][columns].values:
            by_seed.setdefault((upstream, layer), []).append(value)
        rows = self.table[(self.table["metric"] == metric) & np.isfinite(self.table["value"])]
        bounds = self.precision_bounds(metric)
        return {
            (upstream, layer): Measured(
                by_seed.get((upstream, layer), [value]),
                self.replicates.get((upstream, layer, metric), []),
                bounds.get((upstream, layer), 0.0),
            )
            for upstream, layer, value in rows[columns].values
        }

    def precision_bounds(self, metric: str) -> dict[Place, float]:
        """How far 16 bits may have moved each of a metric's values. Those in float32 are absent."""
        return {
            (entry["upstream"], entry["layer"]): entry["details"][BOUND]
            for entry in self.run["details"]
            if entry["metric"] == metric and BOUND in entry.get("details", {})
        }

    def _testable(self, metric: str, place: Place, measured: Mapping[Place, Measured]) -> Place:
        """The place as a tuple. Raises ``InputError`` unless it has a value with replicates."""
        if not isinstance(place, tuple | list) or len(place) != 2:
            raise InputError(f"give an upstream and a layer, as in ('logmel', 0), not {place!r}.")
        upstream, layer = place
        upstreams = dict.fromkeys(self.table["upstream"])
        if upstream not in upstreams:
            raise InputError(unknown_name("upstream", upstream, upstreams))
        layers = dict.fromkeys(self.table["layer"][self.table["upstream"] == upstream])
        if layer not in layers:
            raise InputError(f"{upstream} has no layer {layer!r}. It has {some(layers, 50)}.")
        subject = f"'{metric}' of {upstream} layer {layer}"
        if (upstream, layer) not in measured:
            raise InputError(f"{subject} has no value.")
        if not measured[upstream, layer].replicates:
            raise InputError(f"{subject} has no replicates. {self.why_no_replicates()}")
        return upstream, layer

    def why_no_replicates(self) -> str:
        """A sentence on what keeps a value without replicates from having them."""
        if self.run.get(NO_REPLICATES):
            return "Results of formats 1 and 2 have none, so run the recipe again."
        return "The metric gives none, or had too few speakers or utterances for an interval."

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """The results in a folder that this or any earlier release of s3geom wrote.

        Raises ``InputError`` if it is no results folder, is damaged, or has a newer format.
        """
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
            if _SEEDS in run["files"]:
                file = locate(folder, _SEEDS)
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
        return cls(table, own, arrays, replicates, seeds)

    def write_values(self, folder: Path) -> None:
        """Write the CSV files and arrays/ into a draft of a results folder.

        This is a step of ``save``. Raises ``InputError`` if an array holds Python objects.
        """
        write_csv(self.table, folder / "results.csv")
        write_csv(self.correlations, folder / "correlations.csv")
        if len(self.seeds):
            write_csv(self.seeds, folder / _SEEDS)
        if self.replicates:
            write_replicates(self.replicates, folder / REPLICATES)
        files: dict[str, dict[str, Any]] = {}
        for (upstream, layer, metric), named in self.arrays.items():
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

    def __repr__(self) -> str:
        upstreams, metrics = (some(self.table[name].unique()) for name in ("upstream", "metric"))
        state = "" if self.complete else ", incomplete"
        return (
            f"<{type(self).__name__}: {len(self.table)} values of {metrics} for {upstreams}{state}>"
        )


def _typed(table: pd.DataFrame, columns: Mapping[str, type]) -> pd.DataFrame:
    table = table.reindex(columns=list(columns))
    table["status"] = table["status"].astype(object).fillna("")
    return table.astype(columns).reset_index(drop=True)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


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
