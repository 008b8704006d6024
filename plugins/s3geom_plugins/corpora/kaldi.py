"""A Kaldi data directory."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import s3geom
from s3geom_plugins.corpora.commands import Command, Listed, ListedCorpus
from s3geom_plugins.corpora.lists import keyed_lines

_NOT_FIELDS = {"utt2spk", "spk2utt", "utt2dur", "utt2num_frames"}
_SIDES = {"A": 0, "B": 1, "1": 0, "2": 1}
_ARCHIVE_OFFSET = re.compile(r"\.ark:\d+$")

Segment = tuple[str, float, float | None, int | None]
"""A recording's id, the start, the end and the channel."""


class Kaldi(ListedCorpus):
    """A Kaldi data directory. Each utt2NAME or spk2NAME file in it gives the field NAME."""

    root: Path
    """The folder that holds wav.scp and utt2spk, and perhaps segments and text."""

    def utterances(self, context: s3geom.Context) -> Iterator[s3geom.Utterance]:
        sources = self._sources()
        speakers = keyed_lines(self.root / "utt2spk")
        segmented = (self.root / "segments").exists()
        listing = "segments" if segmented else "wav.scp"
        rows = keyed_lines(self.root / listing)
        unmatched = sorted(rows.keys() ^ speakers.keys())
        if unmatched:
            raise s3geom.InputError(
                f"{self.root}: {listing} and utt2spk list different utterances. Only one of them "
                f"has {s3geom.some(unmatched)}. Make them agree, as Kaldi's fix_data_dir.sh does."
            )
        texts = _values(self.root / "text") if (self.root / "text").exists() else {}
        tables = {
            path.name: _values(path)
            for path in sorted(self.root.iterdir())
            if re.fullmatch(r"(utt|spk)2\w+", path.name) and path.name not in _NOT_FIELDS
        }
        ctm_names = _ctm_names(self.root / "reco2file_and_channel")
        for name, row in rows.items():
            speaker = speakers[name]["value"]
            if len(speaker.split()) != 1:
                raise s3geom.InputError(
                    f"{speakers[name].where}: expected 'UTTERANCE SPEAKER', got '{name} {speaker}'."
                )
            recording, start, end, channel = _segment(row) if segmented else (name, 0.0, None, None)
            if recording not in sources:
                raise s3geom.InputError(
                    f"{row.where}: the recording '{recording}' is not in wav.scp. Add it there."
                )
            path, command = sources[recording]
            metadata = {
                file[4:]: table.get(name if file.startswith("utt") else speaker, "")
                for file, table in tables.items()
            }
            metadata |= ctm_names.get(recording, {})
            yield Listed(
                name,
                path,
                speaker,
                texts.get(name) or None,
                start,
                end,
                channel,
                recording if segmented else None,
                {field: value for field, value in metadata.items() if value},
                command=command,
            )

    def select(self, context: s3geom.Context) -> list[s3geom.Utterance]:
        """Also give each recording its side's channel, unless wav.scp gives that side alone."""
        is_stereo = cache(_has_several_channels)
        selected = []
        for utterance in super().select(context):
            side = _SIDES.get(utterance.metadata.get("ctm_channel", ""))
            if side is not None and utterance.channel is None and is_stereo(utterance.path):
                utterance = replace(utterance, channel=side)
            selected.append(utterance)
        return selected

    def _sources(self) -> dict[str, tuple[Path, Command | None]]:
        scp = self.root / "wav.scp"
        rows = keyed_lines(scp)
        for recording, row in rows.items():
            if not row["value"] or _ARCHIVE_OFFSET.search(row["value"]):
                raise s3geom.InputError(
                    f"{row.where}: expected an audio file or a command after '{recording}', got "
                    f"'{row['value']}'. Audio inside a Kaldi archive has to be written to files."
                )
        located = self.locate((row["value"] for row in rows.values()), scp)
        return {recording: located[row["value"]] for recording, row in rows.items()}


def _values(path: Path) -> dict[str, str]:
    return {key: row["value"] for key, row in keyed_lines(path).items()}


def _ctm_names(path: Path) -> dict[str, dict[str, str]]:
    """By recording, the fields that say what a CTM calls it: a file and a side of that file."""
    rows = keyed_lines(path) if path.exists() else {}
    names = {}
    for recording, row in rows.items():
        words = row["value"].split()
        if len(words) != 2:
            raise s3geom.InputError(
                f"{row.where}: expected 'RECORDING FILE SIDE', such as 'call1-A call1 A', but got "
                f"'{recording} {row['value']}'."
            )
        names[recording] = {"ctm_file": words[0], "ctm_channel": words[1].upper()}
    return names


def _has_several_channels(path: Path) -> bool:
    try:
        return s3geom.audio_info(path).channels > 1
    except s3geom.InputError:  # the host names bad audio, and leaves it out
        return False


def _segment(row: s3geom.Row) -> Segment:
    try:
        recording, first, last, *rest = row["value"].split()
        start, end = float(first), float(last)
        if math.isfinite(start + end) and len(rest) <= 1:
            return recording, start, None if end == -1 else end, int(rest[0]) if rest else None
    except ValueError:
        pass
    raise s3geom.InputError(
        f"{row.where}: expected 'RECORDING START END' after the utterance's id, with times in "
        f"seconds such as 1.5, but got '{row['value']}'."
    )
