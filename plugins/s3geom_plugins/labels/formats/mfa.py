"""The CSV and JSON files that the Montreal Forced Aligner writes in place of TextGrids."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import s3geom
from s3geom_plugins.labels.formats.tiers import POINTS, Tier, TierSource
from s3geom_plugins.labels.intervals import Intervals


class Mfa(TierSource):
    """Timed labels from the Montreal Forced Aligner's .csv or .json files."""

    def suffixes(self) -> tuple[str, ...]:
        return ".csv", ".json"

    def read_tiers(self, path: Path) -> list[Tier]:
        return _from_csv(path) if path.suffix.lower() == ".csv" else _from_json(path)


def _from_csv(path: Path) -> list[Tier]:
    """The tiers have the names that the aligner gives them in its other formats."""
    parts: dict[tuple[str, str], Intervals] = defaultdict(Intervals)
    table = s3geom.Table(path, ["begin", "end", "label", "type"])
    for row in table.rows(numbers=["begin", "end"]):
        row.filled("begin"), row.filled("end")
        part = parts[row.cells.get("speaker", ""), row.filled("type")]
        part.add(row.numbers["begin"], row.numbers["end"], row["label"])
    has_one_speaker = len({speaker for speaker, _ in parts}) == 1
    return [
        Tier(kind if has_one_speaker else f"{speaker} - {kind}", intervals)
        for (speaker, kind), intervals in parts.items()
    ]


def _from_json(path: Path) -> list[Tier]:
    text = s3geom.read_text(path)
    try:
        return [_tier(name, tier["entries"]) for name, tier in json.loads(text)["tiers"].items()]
    except json.JSONDecodeError as error:
        raise s3geom.InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from error
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise s3geom.InputError(
            f"{path} is not the Montreal Forced Aligner's JSON, which has 'tiers' by name, each "
            "with 'entries' of [start, end, label]."
        ) from error


def _tier(name: str, entries: list[Any]) -> Tier:
    if entries and all(len(entry) == 2 for entry in entries):
        return Tier(name, Intervals(), POINTS)
    intervals = Intervals()
    for start, end, label in entries:
        intervals.add(float(start), float(end), label.strip())
    return Tier(name, intervals)
