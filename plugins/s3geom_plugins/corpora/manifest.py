"""A file with one row for each utterance."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic import field_validator

import s3geom
from s3geom_plugins.corpora.manifest_formats import OTHER_NAMES, Rows, read_manifest

_TEXTS = ("text", "sentence", "src_text", "tgt_text")  # in order of preference
_WITHIN_ARCHIVE = re.compile(r":\d+:\d+$")


class Manifest(s3geom.Corpus):
    """A table with the columns path and speaker, NeMo's JSON Lines, or fairseq's TSV.

    Optional columns are utterance, text, start and end (or duration) in seconds, channel (from 0)
    and recording. Any other becomes a field for labels and filters.
    """

    path: Path
    """The manifest."""
    audio_root: Path | None = None
    """Where relative audio paths start. Unset: the manifest's folder, or the one that it names."""
    speaker_column: str = "speaker"
    """The column that names each utterance's speaker."""
    speaker_pattern: str | None = None
    """In place of a column: a regular expression whose group finds the speaker in each path."""

    @field_validator("speaker_pattern")
    @classmethod
    def _has_one_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError("put one pair of round brackets, around the speaker's part.")
        except re.error as error:
            raise ValueError(f"this is not a regular expression: {error}.") from error
        return pattern

    def utterances(self, context: s3geom.Context) -> Iterator[s3geom.Utterance]:
        manifest = read_manifest(self.path)
        if not manifest.rows:
            raise s3geom.InputError(f"{self.path} has a header, but no rows. Add the utterances.")
        paths = self._paths(manifest)
        speakers = self._speakers(manifest, paths, context.notes)
        file_ids = _file_ids(paths)
        has_segments = any(row.numbers for row in manifest.rows)
        lines: dict[tuple[object, ...], int] = {}
        for row, path, speaker, file_id in zip(
            manifest.rows, paths, speakers, file_ids, strict=True
        ):
            start, end = _span(row)
            channel = _channel(row)
            first = lines.setdefault((str(path), start, end, channel), row.line)
            if first != row.line:
                raise s3geom.InputError(
                    f"{row.where}: duplicate of the audio on line {first} ({row['path']}). Remove "
                    "one or, if they are parts of a file, give the columns start and end."
                )
            name = file_id if channel is None else f"{file_id}-c{channel}"
            if start or end is not None:
                name += f"-{round(start * 1000):08d}"
            yield s3geom.Utterance(
                row.filled("utterance") if "utterance" in row.cells else name,
                path,
                speaker,
                next((row[column] for column in _TEXTS if row.cells.get(column)), None),
                start,
                end,
                channel,
                row.cells.get("recording") or (file_id if has_segments else None),
                {key: cell for key, cell in row.cells.items() if cell and key not in OTHER_NAMES},
            )

    def _paths(self, manifest: Rows) -> list[Path]:
        """Each row's audio file. Common Voice's are in the folder clips."""
        names = [_file_name(row) for row in manifest.rows]
        base = self.audio_root or manifest.folder
        if not self.audio_root and not base.is_dir():
            raise s3geom.InputError(
                f"{self.path} has its audio in {base}, and there is no such folder. Set "
                "corpus.audio_root to where it is now."
            )
        if not (base / names[0]).exists() and (base / "clips").is_dir():
            base /= "clips"
        folder = cache(base.joinpath)  # since parsing a whole path is slow
        return [folder(own) / file for own, file in map(os.path.split, names)]

    def _speakers(self, manifest: Rows, paths: list[Path], notes: list[str]) -> list[str]:
        rows = manifest.rows
        if self.speaker_pattern:
            return [_found_in_path(self.speaker_pattern, row) for row in rows]
        column = s3geom.Table.column_name(self.speaker_column)
        if column in rows[0].cells:
            return [row.filled(column) for row in rows]
        may_guess = manifest.may_lack_speakers and column == "speaker"
        speakers = _speakers_folders(paths) if may_guess else None
        if speakers is None:
            raise s3geom.InputError(
                f"{self.path} has no header with the column {column}. It has: "
                f"{s3geom.some(rows[0].cells, 12)}. Set corpus.speaker_column to one of these, or "
                "corpus.speaker_pattern to find the speaker in each path, such as '([^/]+)/[^/]+$' "
                "for the file's folder."
            )
        notes.append(
            "The manifest names no speakers, so these folders are taken for them: "
            f"{s3geom.some(dict.fromkeys(speakers))}. If that is wrong, set corpus.speaker_pattern."
        )
        return speakers


def _file_name(row: s3geom.Row) -> str:
    name = row.filled("path")
    if _WITHIN_ARCHIVE.search(name):
        raise s3geom.InputError(
            f"{row.where}: '{name}' is a place within an archive. List the audio files themselves."
        )
    if "\0" in name:
        raise s3geom.InputError(f"{row.where}: {name!r} is no file's name: it holds a zero byte.")
    # Unlike Path's, this keeps a name such as ~a.wav, which is nobody's home.
    return os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111


def _differing_parts(paths: list[Path]) -> list[tuple[str, ...]]:
    """The folders of each path, below those that all of them share."""
    shared = len(Path(os.path.commonpath({path.parent for path in paths})).parts)
    return [path.parts[shared:-1] for path in paths]


def _file_ids(paths: list[Path]) -> list[str]:
    """Each path's id: its stem or, if two files share one, with the folders that differ."""
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(set(map(str, paths))):
        return stems
    folders = _differing_parts(paths)
    return ["/".join([*own, stem]) for stem, own in zip(stems, folders, strict=True)]


def _speakers_folders(paths: list[Path]) -> list[str] | None:
    """Each path's first folder that differs, if no other does or if it starts the file's name."""
    folders = _differing_parts(paths)
    if not all(folders):
        return None
    is_only = all(len(own) == 1 for own in folders)
    is_in_names = all(p.name.startswith(own[0]) for p, own in zip(paths, folders, strict=True))
    return [own[0] for own in folders] if is_only or is_in_names else None


def _found_in_path(pattern: str, row: s3geom.Row) -> str:
    found = re.search(pattern, row["path"].replace("\\", "/"))
    if not found or not found[1]:
        raise s3geom.InputError(
            f"{row.where}: corpus.speaker_pattern '{pattern}' finds nothing in '{row['path']}'."
        )
    return found[1]


def _span(row: s3geom.Row) -> tuple[float, float | None]:
    seconds = row.numbers
    start = seconds.get("start", 0.0)
    if "end" not in seconds and "duration" in seconds:
        return start, start + seconds["duration"]
    return start, seconds.get("end")


def _channel(row: s3geom.Row) -> int | None:
    cell = row.cells.get("channel", "").removesuffix(".0")  # as pandas writes a column with gaps
    if cell and not cell.isdecimal():
        raise s3geom.InputError(
            f"{row.where}: channel is '{cell}'. Give the audio channel's number, counted from 0, "
            "or rename the column if it means something else."
        )
    return int(cell) if cell else None
