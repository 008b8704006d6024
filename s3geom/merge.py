"""Joining runs that measured the same data."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from s3geom.base.errors import InputError, some
from s3geom.report.results import Results
from s3geom.results.migration import NO_REPLICATES
from s3geom.results.replicate_file import Key
from s3geom.results.value_files import KEY, NUMBERS

_OWN = ("title", "s3geom", "created", "recipe", "seed", "versions", "device", "timings")
_DEFINITION = {
    "label": ("digest", "tokens_digest"),
    "upstream": ("key", "kind", "sweep"),
    "metric": ("key", "checked", "frames_digest"),
}


def merge(runs: Sequence[Results]) -> Results:
    """One ``Results`` with the rows of all these runs, and correlations computed over them.

    A finished value replaces a missing or failed one. The runs are not changed, and a single run
    is returned as it is. Raises ``InputError`` if there is no run, if the runs' data or centroid
    settings differ, if one name stands for different labels, upstreams or metrics, or if two
    values of one row differ by more than one part in 10,000.

    >>> import s3geom
    >>> from s3geom.merge import merge
    >>> changes = {
    ...     "corpus.max_per_speaker": 1,
    ...     "labels": {"speaker": {"use": "metadata", "field": "speaker"}},
    ...     "correlations": [],
    ... }
    >>> runs = [
    ...     s3geom.run("demo", set=changes | {"metrics": {name: {}}}, only=["logmel"], quiet=True)
    ...     for name in ("isoscore", "effective_dim")
    ... ]
    >>> merge(runs).table["metric"].tolist()
    ['isoscore', 'effective_dim']
    """
    if not runs:
        raise InputError("there are no runs to merge. Give a list of one Results or more.")
    first, *rest = runs
    if not rest:
        return first
    records = [results.run for results in runs]
    for number, run in enumerate(records[1:], 2):
        _check_same_data(first.run, run, number)

    table = pd.concat(
        [results.table.assign(run=index) for index, results in enumerate(runs)], ignore_index=True
    )
    failed = table["status"].str.contains("failed")
    upstreams = _upstreams(runs)
    _check_same_values(table[~failed])
    table = table.iloc[np.argsort(failed.to_numpy(), kind="stable")].drop_duplicates(KEY)
    table = table.sort_index()
    arrays, details = _arrays_and_details(runs, table)

    # Equal values have equal replicates, so a row of an earlier format takes a later run's.
    replicates = {key: found for each in runs[::-1] for key, found in each.replicates.items()}
    seeds = pd.concat([results.seeds.assign(run=index) for index, results in enumerate(runs)])
    seeds = table[[*KEY, "run"]].merge(seeds)

    labels = _union("label", [run["data"]["labels"] for run in records])
    pairs = dict.fromkeys(tuple(pair) for run in records for pair in run["correlations"])
    merged = first.run | {
        "title": " + ".join(dict.fromkeys(run["title"] for run in records)),
        "notes": [
            *dict.fromkeys(note for run in records for note in run["notes"]),
            *_code_notes(records),
        ],
        "data": first.run["data"] | {"labels": labels},
        "upstreams": upstreams,
        "metrics": _metrics(records),
        "correlations": [list(pair) for pair in pairs],
        "details": details,
        "merged": [
            part for run in records for part in run.get("merged", [{k: run[k] for k in _OWN}])
        ],
    }
    if any(run.get(NO_REPLICATES) for run in records):
        merged[NO_REPLICATES] = True
    return Results(table, merged, arrays, replicates, seeds)


def _arrays_and_details(
    runs: Sequence[Results], kept: pd.DataFrame
) -> tuple[dict[Key, Any], list[dict[str, Any]]]:
    """Those of the run whose row was kept. Centroids have no row, and come from the first run."""
    owner = dict(zip(kept[KEY].itertuples(index=False, name=None), kept["run"], strict=True))
    arrays: dict[Key, Any] = {}
    details = []
    for index, results in enumerate(runs):
        entries = {(e["upstream"], e["layer"], e["metric"]): e for e in results.run["details"]}
        owner = dict.fromkeys([*results.arrays, *entries], index) | owner
        arrays |= {key: named for key, named in results.arrays.items() if owner[key] == index}
        details += [entry for key, entry in entries.items() if owner[key] == index]
    return arrays, details


def _code_notes(records: Sequence[dict[str, Any]]) -> list[str]:
    keys = defaultdict(set)
    for run in records:
        for section in ("upstreams", "metrics"):
            for name, about in run[section].items():
                keys[section, name].add(about.get("cache_key"))
    differing = [name for (_, name), found in keys.items() if len(found - {None}) > 1]
    note = f"The merged runs used different code or library versions for {some(differing)}."
    return [note] if differing else []


def _check_same_data(first: dict[str, Any], run: dict[str, Any], number: int) -> None:
    if run["data"]["digest"] != first["data"]["digest"]:
        a, b = (
            "{corpus}, {utterances} utterances, digest {digest:.8}".format(**each["data"])
            for each in (first, run)
        )
        raise InputError(
            f"runs 1 and {number} were made on different data ({a}; {b}), so they cannot be "
            "merged. To see one beside the other, give its results.csv to --compare."
        )
    a, b = (
        each["recipe"].get("centroids", {}) | {"mask": each["data"].get("mask")}
        for each in (first, run)
    )
    if a != b:
        raise InputError(
            f"runs 1 and {number} have different centroid settings ({a}; {b}), so they cannot "
            "be merged. Run them with the same settings, or use --compare."
        )


def _check_same_values(table: pd.DataFrame) -> None:
    """Sums that were made from stored frames differ from fresh ones in the fifth digit."""
    pairs = table.merge(table, on=KEY).query("run_x < run_y")
    for column in NUMBERS:
        a, b = pairs[f"{column}_x"], pairs[f"{column}_y"]
        differing = pairs[~np.isclose(a, b, rtol=1e-4, atol=1e-12, equal_nan=True)]
        if len(differing):
            row = differing.iloc[0]
            raise InputError(
                f"runs {row['run_x'] + 1} and {row['run_y'] + 1} disagree on '{row['metric']}' of "
                f"'{row['upstream']}' layer {row['layer']}: its {column} is {row[f'{column}_x']} "
                f"and {row[f'{column}_y']}. Leave one run out, or use --compare."
            )


def _union(what: str, sections: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Every name's first definition. A part that one run never learnt conflicts with nothing."""
    union: dict[str, Any] = {}
    for number, section in enumerate(sections, 1):
        for name, about in section.items():
            known = union.setdefault(name, dict(about))
            for part in _DEFINITION[what]:
                if known.get(part) is None and part in about:
                    known[part] = about[part]
                elif about.get(part) is not None and about[part] != known[part]:
                    raise InputError(
                        f"the {what} '{name}' of run {number} is not the one that an earlier run "
                        "calls by that name: its options, files, precision, seeds or "
                        "storage.max_hours differ. Rename it in one recipe and run that again, or "
                        "use --compare."
                    )
    return union


def _metrics(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each metric has the latest run's scale, of those that give the most of it."""
    parts = [part for run in records for part in run.get("merged", [run])]
    seeds = {tuple(part["recipe"].get("seeds") or [part["seed"]]) for part in parts}
    sections = [run["metrics"] for run in records]
    union = _union("metric", _with_current_keys(sections) if len(seeds) == 1 else sections)
    latest_first = sorted(records, key=lambda run: run["created"], reverse=True)
    for name, about in union.items():
        scales = [run["metrics"][name]["scale"] for run in latest_first if name in run["metrics"]]
        about["scale"] = max(scales, key=_parts_given)
    return union


def _with_current_keys(sections: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give a metric of an earlier release the key that it has in a later run.

    A key covers every option, so a new one changes it even while it has its default value. Nor
    need a key of format 1 be made as today's is.
    """
    updated = [dict(section) for section in sections]
    for section, other in permutations(updated, 2):
        for name in section.keys() & other.keys():
            if _is_successor(other[name], section[name]):
                later = {part: other[name][part] for part in ("key", "options", "at_default")}
                section[name] = section[name] | later
    return updated


def _is_successor(later: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Whether ``later`` is ``earlier`` as a later release or format describes it."""
    if later["at_default"] is None or later["use"] != earlier["use"]:
        return False
    added = later["options"].keys() - earlier["options"].keys()
    kept = {name: value for name, value in later["options"].items() if name not in added}
    is_newer = bool(added) or earlier["at_default"] is None
    return is_newer and kept == earlier["options"] and added <= set(later["at_default"])


def _parts_given(scale: dict[str, Any]) -> int:
    return sum(part not in (None, "") for part in scale.values())


def _upstreams(runs: Sequence[Results]) -> dict[str, Any]:
    """An upstream that gave a run no rows, being missing or broken, conflicts with nothing."""
    sections = [results.run["upstreams"] for results in runs]
    measured = [
        {name: results.run["upstreams"][name] for name in results.table["upstream"].unique()}
        for results in runs
    ]
    _union("upstream", measured)
    union = {}
    for name in dict.fromkeys(name for section in sections for name in section):
        records = [each[name] for each in measured if name in each]
        records = records or [each[name] for each in sections if name in each]
        layers = sorted({layer for about in records for layer in about["layers"]})
        union[name] = min(records, key=lambda about: about["status"] != "ok") | {"layers": layers}
    return union
