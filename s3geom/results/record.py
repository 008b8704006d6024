"""What a run found, and the comparisons that can be made from it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from s3geom.base.errors import InputError, some, unknown_name
from s3geom.contract.replicates import Replicates
from s3geom.results.correlations import all_flags, correlate
from s3geom.results.differences import Difference, Measured, Place, compare
from s3geom.results.drift import APPROXIMATE, BOUND, TOLERANCE
from s3geom.results.migration import NO_REPLICATES
from s3geom.results.replicate_file import REPLICATES, Key, write_replicates
from s3geom.results.spreadsheet import write_csv
from s3geom.results.value_files import (
    COLUMNS,
    KEY,
    SEED_COLUMNS,
    SEEDS,
    Arrays,
    read_folder,
    write_arrays,
)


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
        return cls(**read_folder(folder))

    def write_values(self, folder: Path) -> None:
        """Write the CSV files and arrays/ into a draft of a results folder.

        This is a step of ``save``. Raises ``InputError`` if an array holds Python objects.
        """
        write_csv(self.table, folder / "results.csv")
        write_csv(self.correlations, folder / "correlations.csv")
        if len(self.seeds):
            write_csv(self.seeds, folder / SEEDS)
        if self.replicates:
            write_replicates(self.replicates, folder / REPLICATES)
        write_arrays(self.arrays, folder)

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
