"""The formats of a manifest, each read into rows with the same names for their columns."""

import json
import math
import re
from collections.abc import Collection
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import s3geom

OTHER_NAMES = {
    "path": "file filename file_name file_path audio audio_path audio_filepath wav wav_path",
    "speaker": "speaker_id spk spk_id client_id",
    "utterance": "id utt utt_id utterance_id",
    "text": "transcript transcription",
    "start": "start_time begin offset",
    "end": "end_time stop",
    "recording": "recording_id",
    "channel": "channel_selector",
}
_ALIASES = {other: name for name, others in OTHER_NAMES.items() for other in others.split()}
_PATH_AND_SAMPLES = re.compile(r"[^\t]+\t\s*\d+")


class Rows(NamedTuple):
    """A manifest's content. A row's ``numbers`` are its start and its end or duration, if any."""

    rows: list[s3geom.Row]
    folder: Path
    """Where the manifest says, or implies, that relative paths start."""
    may_lack_speakers: bool = False
    """Whether the format, as its own tools write it, often names no speakers."""


def read_manifest(path: Path) -> Rows:
    """Tell the format by the name or the first two lines, and read it. Raises ``InputError``."""
    first, second, *_ = [line for _, line in islice(s3geom.read_lines(path), 2)] + ["", ""]
    if first.startswith("{") or path.suffix.lower() in (".json", ".jsonl"):
        return _json_lines(path)
    if "\t" not in first and _PATH_AND_SAMPLES.fullmatch(second):
        return _fairseq(path)
    return _table(path)


def _aliases(columns: Collection[str]) -> dict[str, str]:
    """An offset is the start, as in NeMo's manifests. But beside an onset, it is the end."""
    starts = {name for name in columns if _ALIASES.get(name, name) == "start"}
    if starts == {"offset"} and "onset" in columns:
        return _ALIASES | {"onset": "start", "offset": "end"}
    return _ALIASES


def _table(path: Path) -> Rows:
    table = s3geom.Table(path, ["path"], _ALIASES | {"offset": "offset"})
    if "offset" in table.columns:  # whose meaning depends on the other columns
        table = s3geom.Table(path, ["path"], _aliases(table.columns))
    times = _time_columns(table.columns)
    rows = list(table.rows(numbers=times))
    for row in rows:
        _check_times(row, times)
    is_fairseq = "n_frames" in table.columns  # its manifest for speech to text
    return Rows(rows, path.parent, may_lack_speakers=is_fairseq)


def _time_columns(columns: Collection[str]) -> list[str]:
    """Those that cut the audio. A duration does only beside a start, in place of an end."""
    times = [name for name in ("start", "end") if name in columns]
    return ["start", "duration"] if times == ["start"] and "duration" in columns else times


def _check_times(row: s3geom.Row, times: list[str]) -> None:
    """A row gives all of these times or, for a whole file, none."""
    for name in times:
        if row.numbers and not 0 <= row.numbers.get(name, math.nan) < math.inf:
            raise s3geom.InputError(
                f"{row.where}: {name} is '{row[name]}'. Give seconds from 0 up, such as 1.5."
            )


def _json_lines(path: Path) -> Rows:
    """An object on each line, whose keys are read as a table's headings are."""
    rows = []
    names: dict[tuple[str, ...], list[str]] = {}  # by a line's keys, which most lines share
    for number, line in s3geom.read_lines(path):
        row = s3geom.Row({}, path, number)
        pairs = _json_pairs(line, row)
        keys = tuple(key for key, _ in pairs)
        if keys not in names:
            aliases = _aliases(list(map(s3geom.Table.column_name, keys)))
            names[keys] = s3geom.Table.column_names(keys, aliases, row.where)
        row.cells = dict(zip(names[keys], (_as_cell(value) for _, value in pairs), strict=True))
        rows.append(row)
    columns = dict.fromkeys(chain(["path"], *names.values()), "")
    times = _time_columns(columns)
    is_nemo = "duration" in times and "offset" in map(s3geom.Table.column_name, chain(*names))
    if is_nemo and not any(row.cells.get("start") for row in rows):
        times = []
    for row in rows:
        row.cells = columns | row.cells
        row.numbers = {name: _as_number(row[name]) for name in times if row[name]}
        # NeMo defines what is left out: no offset is the file's start, and no duration its end.
        _check_times(row, list(row.numbers) if is_nemo else times)
    return Rows(rows, path.parent, may_lack_speakers=True)


class _Object(dict[str, Any]):
    """A JSON object that still shows a key that it has twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _json_pairs(line: str, row: s3geom.Row) -> list[tuple[str, Any]]:
    try:
        return json.loads(line, object_pairs_hook=_Object).pairs
    except (ValueError, AttributeError, RecursionError) as error:
        raise s3geom.InputError(
            f"{row.where}: expected one whole JSON object on the line, such as "
            f'{{"audio_filepath": "a.wav", "speaker": "ann"}}, but found {line!r:.80}'
        ) from error


def _as_cell(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _fairseq(path: Path) -> Rows:
    """wav2vec's: a folder, then each file with its length. A .wrd file has a line of text each."""
    (_, folder), *lines = s3geom.read_lines(path)
    rows = []
    for number, line in lines:
        row = s3geom.Row({"path": line.partition("\t")[0].strip()}, path, number)
        if not _PATH_AND_SAMPLES.fullmatch(line):
            raise s3geom.InputError(
                f"{row.where}: expected a file, a tab and its number of samples, as in fairseq's "
                f"manifests, but found {line!r:.80}"
            )
        rows.append(row)
    words = path.with_suffix(".wrd")
    if words.exists():
        texts = s3geom.read_text(words).removesuffix("\n").split("\n")
        if len(texts) < len(rows) or any(texts[len(rows) :]):
            raise s3geom.InputError(
                f"{words} has {len(texts)} lines, but {path} lists {len(rows)} files. Give each "
                "file one line of text, in the same order."
            )
        for row, text in zip(rows, texts, strict=False):
            row.cells["text"] = text.strip()
    return Rows(rows, path.parent / folder, may_lack_speakers=True)
