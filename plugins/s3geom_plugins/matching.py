"""Which label file, transcript or entry of a file belongs to which utterance.

An entry belongs to the utterance that it is named after. Where a name does not settle that, the
entry's folders must be the audio's too, or a missing file would be replaced by another speaker's.
Only the whole corpus shows whether a name does, so all of it is matched, whatever is selected.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

import s3geom
from s3geom_plugins.mirrored_folders import EntryFolders, closest_recording

_LAST_PART = re.compile(r"(?<=.)[-_.][^-_.]+$")


class Entry(NamedTuple):
    """Something with a name to be matched: a file, or a part of a CTM, table or MLF."""

    name: str
    folders: tuple[str, ...] = ()
    suffix: str = ""

    @classmethod
    def of(cls, path: PurePath) -> "Entry":
        return cls(path.stem, path.parent.parts, path.suffix)

    def __str__(self) -> str:
        return str(PurePath(*self.folders, self.name + self.suffix))


class Match(NamedTuple):
    """The entry that belongs to an utterance."""

    entry: Entry
    by_id: bool
    """Whether the entry is named after the utterance itself."""


class Ambiguous(s3geom.Missing):
    """Two entries fit the utterance equally, or its entry fits another recording too."""


class Place(NamedTuple):
    """A folder or file, the entries there, and the utterances that look there for theirs."""

    path: Path
    entries: Collection[Entry]
    utterances: Sequence[s3geom.Utterance]


_Found = list[Match | s3geom.Missing | None]
"""For each of a place's utterances, what its name leads to."""


def whole_corpus(
    utterances: Sequence[s3geom.Utterance], context: s3geom.Context
) -> list[s3geom.Utterance]:
    """These utterances, and the others that their corpus lists: all who may own an entry."""
    return list({utterance.id: utterance for utterance in (*context.listed, *utterances)}.values())


def match(*places: Place) -> dict[str, Match | s3geom.Missing]:
    """By utterance id, its entry among those of its place, or why it has none.

    The places' utterances must make up the ``whole_corpus``.
    One rule for names holds in all places, or ann_2.wav would get ann.lab for want of ann_2.lab.
    """
    indexes = [_Index(place) for place in places]
    found = [list(map(index.find, index.utterances)) for index in indexes]
    if not any(map(any, found)):
        found = [list(map(index.find_by_shorter_name, index.utterances)) for index in indexes]
    if not any(map(any, found)):
        ending = _shared_ending(places)
        indexes = [_Index(place, ending) for place in places]
        found = [list(map(index.find, index.utterances)) for index in indexes]
    matches: dict[str, Match | s3geom.Missing] = {}
    for place, own in zip(places, found, strict=True):
        matches |= _with_reasons(place, own)
    return matches


def _with_reasons(place: Place, found: _Found) -> dict[str, Match | s3geom.Missing]:
    """By id, each match, or why an utterance has none: no entry, or another recording's too."""
    where, entries, utterances = place
    hint = f"; it has names such as '{next(iter(entries))}'" if entries else ""
    matches: dict[str, Match | s3geom.Missing] = {}
    claims: dict[Entry, list[s3geom.Utterance]] = defaultdict(list)
    for utterance, own in zip(utterances, found, strict=True):
        matches[utterance.id] = own or s3geom.Missing(
            f"no label: nothing in {where} is named after '{utterance.id}'{hint}"
        )
        if isinstance(own, Match):
            claims[own.entry].append(utterance)
    for entry, claimants in claims.items():
        if len(claimants) > 1:
            matches |= _refusals(entry, claimants)
    return matches


def _refusals(entry: Entry, claimants: list[s3geom.Utterance]) -> dict[str, s3geom.Missing]:
    """By id, why some of the utterances whose names lead to one entry cannot have it."""
    by_file = {utterance.path: utterance for utterance in claimants}
    if len(by_file) == 1 or all(utterance.recording == entry.name for utterance in claimants):
        return {}
    owner = closest_recording(entry.folders, by_file.keys())
    if owner:
        taken = s3geom.Missing(f"no label: by its folders, '{entry}' belongs to {owner}")
        return {utterance.id: taken for utterance in claimants if utterance.path != owner}
    one, other, *_ = by_file.values()
    fits_both = Ambiguous(
        f"ambiguous labels: '{entry}' fits both {one.path} and {other.path}. If those are two "
        "recordings of one utterance, have the corpus list one kind, as with its 'pattern'; a "
        f"filter is not enough. Otherwise name labels by utterance id, such as '{other.id}', or "
        "mirror the audio's folders."
    )
    return {utterance.id: fits_both for utterance in claimants}


class _Index:
    """A place's entries by name, less an ``ending`` such as .audacity."""

    def __init__(self, place: Place, ending: str = "") -> None:
        where, entries, utterances = place
        self.utterances, self._ending = utterances, ending
        self._named: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._named[_composed(entry.name.removesuffix(ending))].append(entry)
        audio = {utterance.path for utterance in utterances}
        stems = {path.stem for path in audio}
        self._names_repeat = len(self._named) < len(entries) or len(stems) < len(audio)
        self._folders = EntryFolders(
            where,
            every={entry.folders for entry in entries},
            in_use={entry.folders for entry in entries if entry.name.removesuffix(ending) in stems},
            speakers={utterance.speaker for utterance in utterances},
        )

    def find(self, utterance: s3geom.Utterance) -> Match | s3geom.Missing | None:
        """Try the id, then the recording's id, then the audio file's stem."""
        stem = utterance.path.stem
        if self._ending and _is_recording_beside(utterance, stem + self._ending):
            return None
        for name in filter(None, (utterance.id, utterance.recording, stem)):
            found = self._choose(name, utterance, is_file_name=name == stem)
            if found:
                return found
        return None

    def find_by_shorter_name(self, utterance: s3geom.Utterance) -> Match | s3geom.Missing | None:
        """Try the stem without its last part, such as _mic1, unless a recording has that name.

        A number names a take or a part, which has other times than its namesakes.
        """
        name, last_part = _split_last_part(utterance.path.stem)
        if last_part[1:].isdecimal():
            return None
        found = self._choose(name, utterance, is_file_name=True)
        return None if found and _is_recording_beside(utterance, name) else found

    def _choose(
        self, name: str, utterance: s3geom.Utterance, is_file_name: bool
    ) -> Match | s3geom.Missing | None:
        namesakes = self._called(_composed(name))
        if not namesakes:
            return None
        found = namesakes
        if len(found) > 1 or (is_file_name and self._is_doubtful(found[0], utterance)):
            mirroring = self._folders.mirroring([entry.folders for entry in namesakes], utterance)
            found = [entry for entry in namesakes if entry.folders in mirroring]
        if len(found) == 1:
            return Match(found[0], name == utterance.id)
        if found:
            return Ambiguous(
                f"ambiguous labels: {s3geom.some(found)} all fit utterance '{utterance.id}'. "
                "Keep one, or choose among their folders with the labels' 'path' or 'subfolder'."
            )
        return s3geom.Missing(
            f"ambiguous labels: names repeat, and the folders of {utterance.path} are not "
            f"those of {s3geom.some(namesakes, 2)}. Mirror the audio's folders, or set "
            "'path' to a folder in which each name occurs once."
        )

    def _called(self, name: str) -> list[Entry]:
        if name in self._named or "/" not in name:
            return self._named.get(name, [])
        *folders, last = name.split("/")  # an id may be a path: speaker/file
        namesakes = self._named.get(last, [])
        return [entry for entry in namesakes if list(entry.folders[-len(folders) :]) == folders]

    def _is_doubtful(self, entry: Entry, utterance: s3geom.Utterance) -> bool:
        """Whether the only entry of the audio file's name could be another file's."""
        if self._names_repeat:
            return True
        is_whole_file = not utterance.start and utterance.end is None
        return is_whole_file and self._folders.name_another_speaker(entry.folders, utterance)


def _split_last_part(name: str) -> tuple[str, str]:
    """("p225_001", "_mic1") for p225_001_mic1. A name of one part has an empty last part."""
    start = _LAST_PART.sub("", name)
    return start, name.removeprefix(start)


def _shared_ending(places: Sequence[Place]) -> str:
    """The last part of all the names that have one, if it is one word, as in x.audacity."""
    names = (entry.name for place in places for entry in place.entries)
    endings = {_split_last_part(name)[1] for name in names} - {""}
    ending = endings.pop() if len(endings) == 1 else ""
    return ending if ending[1:].isalpha() else ""


def _is_recording_beside(utterance: s3geom.Utterance, stem: str) -> bool:
    """Whether its folder has a recording of this name, even one that the study leaves out."""
    return utterance.path.with_stem(stem).exists()


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
