"""Lhotse's manifests, read through lhotse."""

import json
import math
from collections.abc import Iterator
from hashlib import file_digest
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

import s3geom
from s3geom_plugins.corpora.commands import Listed, ListedCorpus

_ROUNDING = 0.001  # seconds

Entry = dict[str, Any]
"""An utterance as JSON: ``Utterance``'s fields, with ``source`` in place of the path."""


class Lhotse(ListedCorpus):
    """Lhotse cuts, or recordings with supervisions. Each supervision is an utterance."""

    cuts: Path | None = None
    """A manifest of cuts. A cut with no supervision is one utterance."""
    recordings: Path | None = None
    """A manifest of recordings, in place of cuts."""
    supervisions: Path | None = None
    """The manifest of the recordings' supervisions."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if not bool(self.recordings) == bool(self.supervisions) != bool(self.cuts):
            raise ValueError("give either 'cuts', or both 'recordings' and 'supervisions'")
        return self

    def utterances(self, context: s3geom.Context) -> Iterator[s3geom.Utterance]:
        paths = [path for path in (self.cuts, self.recordings, self.supervisions) if path]
        # Importing lhotse imports torch, which a rerun is spared.
        key = s3geom.digest([_content(path) for path in (*paths, Path(__file__))])
        listing = context.cache.get("lhotse", key)
        if listing is None:
            listing = _from_cuts(*paths) if self.cuts else _from_supervisions(*paths)
            context.cache.put("lhotse", key, listing)
        entries, notes = listing
        context.notes += notes
        unnamed = sum(not entry["speaker"] for entry in entries)
        if unnamed:
            context.notes.append(
                f"{unnamed} of the {len(entries)} utterances name no speaker, so each of their "
                "recordings counts as one speaker."
            )
        located = self.locate((entry["source"] for entry in entries), paths[0])
        for entry in entries:
            path, command = located[entry.pop("source")]
            entry["speaker"] = entry["speaker"] or entry["recording"]
            yield Listed(path=path, command=command, **entry)


def _content(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise s3geom.InputError(f"cannot read {path}: {error.strerror}.") from error


def _load(path: Path, kind: str) -> list[Any]:
    try:
        import lhotse
    except ImportError as error:
        raise s3geom.InputError(
            "corpus: reading lhotse manifests needs lhotse. Run: pip install lhotse"
        ) from error
    manifest, where = getattr(lhotse, kind), str(path)
    try:
        if ".jsonl" not in path.suffixes:
            return _with_sound_times(lhotse.load_manifest(path, manifest))
        parts = []
        for number, line in s3geom.read_lines(path):  # lhotse's reader hides the line and cause
            where = f"{path}, line {number},"
            parts += _with_sound_times(manifest.from_dicts([json.loads(line)]))
        return parts
    except s3geom.InputError:
        raise
    except Exception as error:  # lhotse raises assertions, type errors and more on a bad file
        raise s3geom.InputError(
            f"lhotse cannot read {where} as a {kind}: {error!r}. Check the file and its option."
        ) from error


def _with_sound_times(manifest: Any) -> list[Any]:
    """Its cuts, recordings or supervisions. lhotse takes anything for a time."""
    parts = list(manifest or ())
    for part in parts:
        for each in (part, *getattr(part, "supervisions", ())):
            times = getattr(each, "start", 0), each.duration
            if not all(isinstance(time, int | float) and math.isfinite(time) for time in times):
                raise ValueError(f"the start and duration of '{each.id}' must be numbers")
    return parts


def _from_supervisions(*paths: Path) -> tuple[list[Entry], list[str]]:
    recordings = {recording.id: recording for recording in _load(paths[0], "RecordingSet")}
    entries = []
    for supervision in _load(paths[1], "SupervisionSet"):
        if supervision.recording_id not in recordings:
            raise s3geom.InputError(
                f"{paths[1]}: '{supervision.id}' is of the recording '{supervision.recording_id}', "
                f"which is not in {paths[0]}. Run 'lhotse fix' on the two."
            )
        entries.append(_entry(paths[0], recordings[supervision.recording_id], supervision, 0))
    return entries, []


def _from_cuts(path: Path) -> tuple[list[Entry], list[str]]:
    entries: dict[str, Entry] = {}  # by value, because overlapping cuts repeat a supervision
    partial = set()
    for cut in _load(path, "CutSet"):
        if type(cut).__name__ not in ("MonoCut", "MultiCut") or not cut.has_recording:
            raise s3geom.InputError(
                f"{path}: the cut '{cut.id}' is mixed, padded or without audio. Write the audio "
                "out with CutSet.save_audios, and give the cuts that it returns."
            )
        found = [] if cut.supervisions else [_entry(path, cut.recording, cut, 0)]
        for supervision in cut.supervisions:
            if supervision.start < -_ROUNDING or supervision.end > cut.duration + _ROUNDING:
                partial.add(supervision.id)
            else:
                found.append(_entry(path, cut.recording, supervision, cut.start, cut.channel))
        entries |= {repr(entry): entry for entry in found}
    lost = sorted(partial - {entry["id"] for entry in entries.values()})
    note = f"Supervisions that lie whole in no cut were left out: {s3geom.some(lost)}."
    return list(entries.values()), [note] if lost else []


def _entry(path: Path, recording: Any, part: Any, offset: float, channel: Any = None) -> Entry:
    """A supervision or a cut, ``offset`` seconds later, on those of its channels that are in the
    cut's ``channel``. If none is, on the cut's.
    """
    own, held = (set(c) if isinstance(c, list) else {c} - {None} for c in (part.channel, channel))
    wanted = own & held or held or own
    source = next((s for s in recording.sources if wanted <= set(s.channels)), None)
    changes = {t["name"] for t in recording.to_dict().get("transforms") or ()} - {"Resample"}
    if source is None or 1 < len(wanted) < len(source.channels):
        raise s3geom.InputError(
            f"{path}: '{part.id}' is on channels {sorted(wanted)} of '{recording.id}'. Give it one "
            "of that recording's channels, or all those of one file."
        )
    if changes or source.type not in ("file", "command"):
        raise s3geom.InputError(
            f"{path}: the recording '{recording.id}' is not a plain file "
            f"({s3geom.some(sorted(changes) or [source.type])}). Write the audio out with "
            "CutSet.save_audios, and give the cuts that it returns."
        )
    named = {name: getattr(part, name, None) for name in ("gender", "language")}
    fields = {**(part.custom or {}), **{name: value for name, value in named.items() if value}}
    speaker = getattr(part, "speaker", None)
    return {
        "id": str(part.id),
        "source": f"{source.source}|" if source.type == "command" else source.source,
        "speaker": None if speaker is None else str(speaker),
        "text": getattr(part, "text", None),
        "start": round(offset + part.start, 7),
        "end": round(offset + part.end, 7),
        "channel": source.channels.index(*wanted) if len(wanted) < len(source.channels) else None,
        "recording": str(recording.id),
        "metadata": {k: str(v) for k, v in fields.items() if isinstance(v, str | int | float)},
    }
