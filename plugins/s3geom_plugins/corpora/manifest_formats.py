"""The formats of a manifest, each read into rows with the same names for their columns."""

import json
import math
import re
from collections.abc import Collection
from itertools import islice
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
    times: list[str] = [name for name in ("start", "end") if name in table.columns]
    if times == ["start"] and "duration" in table.columns:
        times.append("duration")
    rows = list(table.rows(numbers=times))
    for row in rows:
        if row.numbers:
            _check_times(row, times)
    is_fairseq = "n_frames" in table.columns  # its manifest for speech to text
    return Rows(rows, path.parent, may_lack_speakers=is_fairseq)


def _check_times(row: s3geom.Row, times: list[str]) -> None:
    for name in times:
        if not 0 <= row.numbers.get(name, math.nan) < math.inf:
            raise s3geom.InputError(
                f"{row.where}: {name} is '{row[name]}'. Give seconds from 0 up, such as 1.5."
            )


def _json_lines(path: Path) -> Rows:
    """NeMo's: an object on each line. A duration counts only if some line has an offset."""
    rows = []
    for number, line in s3geom.read_lines(path):
        row = s3geom.Row({}, path, number)
        values = _json_object(line, row)
        aliases = _aliases(values)
        for key, value in values.items():
            name = aliases.get(key, key)
            row.cells[key if name in values else name] = _as_cell(value)
        rows.append(row)
    columns = dict.fromkeys(["path", *(name for row in rows for name in row.cells)], "")
    has_segments = any(row.cells.get("start") or row.cells.get("end") for row in rows)
    for row in rows:
        row.cells = columns | row.cells
        if has_segments:
            _read_times(row)
    return Rows(rows, path.parent, may_lack_speakers=True)


def _json_object(line: str, row: s3geom.Row) -> dict[str, Any]:
    try:
        return {key.lower(): value for key, value in json.loads(line).items()}
    except (ValueError, AttributeError, RecursionError) as error:
        raise s3geom.InputError(
            f"{row.where}: expected one whole JSON object on the line, such as "
            f'{{"audio_filepath": "a.wav", "speaker": "ann"}}, but found {line!r:.80}'
        ) from error


def _as_cell(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _read_times(row: s3geom.Row) -> None:
    times = [name for name in ("start", "end", "duration") if row.cells.get(name)]
    for name in times:
        try:
            row.numbers[name] = float(row[name])
        except ValueError:
            row.numbers[name] = math.nan
    _check_times(row, times)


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
