"""Finding the transcripts among the files of a corpus's folder."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import s3geom
from s3geom_plugins.corpora.lists import chapter_transcripts
from s3geom_plugins.file_names import recording_stems
from s3geom_plugins.matching import Ambiguous, Entry, Match, Place, match

Listing = Sequence[tuple[Path, list[str]]]
"""Folders, each with the names of its files."""

_ENDINGS = (".normalized.txt", ".txt", ".lab")  # in order of preference
_TIMED = re.compile(r"^\s*\d+([.,]\d+)?[ \t]+\d+([.,]\d+)?[ \t]+\S", re.MULTILINE)
_PROMPTS = "txt.done.data"
_PROMPT = re.compile(r'\(\s*(\S+)\s+"(.*)"\s*\)')


def with_transcripts(
    utterances: list[s3geom.Utterance], listing: Listing, root: Path, notes: list[str]
) -> list[s3geom.Utterance]:
    """The utterances with their text, from lists of transcripts or else from a file each.

    Most studies need no transcript, so a file that cannot be used only adds to ``notes``.
    """
    problems: list[str] = []
    listed = _listed(listing, problems)
    found = [listed.get((u.path.parent, u.path.stem)) for u in utterances]
    texts = {u.id: text for u, text in zip(utterances, found, strict=True) if text}
    for name, own in _candidates(utterances, listing, root):
        if name not in texts:
            texts |= _text_of(name, own, problems)
    if problems:
        distinct = dict.fromkeys(problems)
        notes.append(f"Transcripts that could not be used: {s3geom.some(distinct, 1)}")
    return [replace(utterance, text=texts.get(utterance.id)) for utterance in utterances]


def _candidates(
    utterances: list[s3geom.Utterance], listing: Listing, root: Path
) -> Iterator[tuple[str, Match | s3geom.Missing]]:
    """Utterance ids with the files that may be their transcripts, the likeliest first.

    A file beside a recording of its own name is that recording's, and no other's.
    """
    recordings = {folder.parts: recording_stems(names) for folder, names in listing}
    kinds = list(filter(None, (_entries(listing, ending) for ending in _ENDINGS)))
    for entries in kinds:
        by_place = {(entry.folders, entry.name): entry for entry in entries}
        for utterance in utterances:
            beside = by_place.get((utterance.path.parent.parts, utterance.path.stem))
            if beside:
                yield utterance.id, Match(beside, by_id=True)
    stems = {utterance.path.stem for utterance in utterances}
    # x.lab, which has the audio's very name, comes before x.notes.txt.
    for entries in sorted(kinds, key=lambda kind: stems.isdisjoint(each.name for each in kind)):
        for name, own in match(Place(root, entries, utterances)).items():
            if not (isinstance(own, Match) and own.entry.name in recordings[own.entry.folders]):
                yield name, own


def _listed(listing: Listing, problems: list[str]) -> dict[tuple[Path, str], str]:
    """The lines of LibriSpeech's and Festival's lists, by the audio's folder and stem."""
    texts: dict[tuple[Path, str], str] = {}
    for folder, names in listing:
        texts |= {(folder, stem): text for stem, text in chapter_transcripts(folder, names).items()}
        if _PROMPTS in names:  # a voice has etc/txt.done.data beside wav/
            try:
                prompts = _PROMPT.findall(s3geom.read_text(folder / _PROMPTS))
            except s3geom.InputError as error:
                problems.append(str(error))
                continue
            texts |= {(folder.parent / "wav", stem): text for stem, text in prompts}
    return texts


def _entries(listing: Listing, ending: str) -> list[Entry]:
    cut = -len(ending)
    return [
        Entry(name[:cut], folder.parts, name[cut:])
        for folder, names in listing
        for name in names
        if name[cut:].lower() == ending
    ]


def _text_of(name: str, found: Match | s3geom.Missing, problems: list[str]) -> dict[str, str]:
    """The transcript on one line, under ``name``. An empty file or timed labels give nothing."""
    if isinstance(found, Ambiguous):
        problems.append(found.reason.removeprefix("ambiguous labels: "))
    if not isinstance(found, Match):
        return {}
    try:
        content = s3geom.read_text(Path(str(found.entry)))
    except s3geom.InputError as error:
        problems.append(str(error))
        return {}
    words = content.split()
    return {name: " ".join(words)} if words and not _TIMED.search(content) else {}
