"""Which label file, transcript or entry of a file belongs to which utterance.

An entry belongs to the utterance that it is named after. Where a name does not settle that, the
entry's folders must be the audio's too, or a missing file would be replaced by another speaker's.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from typing import NamedTuple

import s3geom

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


def match(*places: Place) -> dict[str, Match | s3geom.Missing]:
    """By utterance id, its entry among those of its place, or why it has none.

    One rule for names holds in all places, or ann_2.wav would get ann.lab for want of ann_2.lab.
    """
    indexes = [_Index(place) for place in places]
    found = [list(map(index.find, index.utterances)) for index in indexes]
    if not any(map(any, found)):
        found = [list(map(index.find_by_shorter_name, index.utterances)) for index in indexes]
    if not any(map(any, found)) and _have_one_last_word(places):
        indexes = [_Index(place, _without_last_part) for place in places]
        found = [list(map(index.find, index.utterances)) for index in indexes]
    matches: dict[str, Match | s3geom.Missing] = {}
    for place, own in zip(places, found, strict=True):
        matches |= _settled(place, own)
    return matches


def _settled(place: Place, found: _Found) -> dict[str, Match | s3geom.Missing]:
    """With a reason for each utterance that has no entry, or shares it with another recording."""
    where, entries, utterances = place
    hint = f"; it has names such as '{next(iter(entries))}'" if entries else ""
    matches: dict[str, Match | s3geom.Missing] = {}
    owners: dict[Entry, s3geom.Utterance] = {}
    for utterance, own in zip(utterances, found, strict=True):
        matches[utterance.id] = own or s3geom.Missing(
            f"no label: nothing in {where} is named after '{utterance.id}'{hint}"
        )
        if isinstance(own, Match):
            other = owners.setdefault(own.entry, utterance)
            is_shared = own.entry.name == other.recording == utterance.recording
            if other.path != utterance.path and not is_shared:
                matches[other.id] = matches[utterance.id] = _fits_both(own.entry, other, utterance)
    return matches


def _without_last_part(name: str) -> str:
    return _LAST_PART.sub("", name)


def _have_one_last_word(places: Sequence[Place]) -> bool:
    """Whether names end alike, as x.audacity and y.audacity do. A number would name a part."""
    names = (entry.name for place in places for entry in place.entries)
    ends = {name.removeprefix(_without_last_part(name)) for name in names} - {""}
    return len(ends) == 1 and ends.pop()[1:].isalpha()


def _fits_both(entry: Entry, one: s3geom.Utterance, other: s3geom.Utterance) -> Ambiguous:
    return Ambiguous(
        f"ambiguous labels: '{entry}' fits both {one.path} and {other.path}. If those are two "
        "recordings of one utterance, keep one kind, as with the corpus's 'pattern'. Otherwise "
        f"name labels by utterance id, such as '{other.id}', or mirror the audio's folders."
    )


class _Index:
    """Entries by name, and what is needed to tell namesakes apart by their folders."""

    def __init__(self, place: Place, shorten: Callable[[str], str] = str) -> None:
        where, entries, utterances = place
        self.utterances = utterances
        self.named: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self.named[_composed(shorten(entry.name))].append(entry)
        audio = {utterance.path for utterance in utterances}
        stems = {path.stem for path in audio}
        self.names_repeat = len(self.named) < len(entries) or len(stems) < len(audio)
        self.speakers = {_folded(utterance.speaker) for utterance in utterances}
        places = {entry.folders for entry in entries}
        self.skip = self._count_common_folders(places, where)
        self.folders = {place: set(map(_folded, place[self.skip :])) for place in places}
        in_use = {entry.folders for entry in entries if shorten(entry.name) in stems}
        self.folders_in_use = set().union(*(self.folders[place] for place in in_use))

    def _count_common_folders(self, places: set[tuple[str, ...]], where: Path) -> int:
        """Folders that hold every entry do not tell whose it is, unless one is a speaker's."""
        levels = map(set, zip(*places, strict=False))
        common = [level.pop() for level in takewhile(lambda level: len(level) == 1, levels)]
        for level in range(min(len(where.parts), max(len(common) - 1, 0)), len(common)):
            if _folded(common[level]) in self.speakers:
                return level
        return len(common)

    def find(self, utterance: s3geom.Utterance) -> Match | s3geom.Missing | None:
        """Try the id, then the recording's id, then the audio file's stem."""
        stem = utterance.path.stem
        for name in filter(None, (utterance.id, utterance.recording, stem)):
            found = self._choose(name, utterance, is_file_name=name == stem)
            if found:
                return found
        return None

    def find_by_shorter_name(self, utterance: s3geom.Utterance) -> Match | s3geom.Missing | None:
        """Try the stem without its last part, such as _mic1, unless a recording has that name.

        A number names a take or a part, which has other times than its namesakes.
        """
        name = _without_last_part(utterance.path.stem)
        if utterance.path.stem[len(name) + 1 :].isdecimal():
            return None
        found = self._choose(name, utterance, is_file_name=True)
        return None if found and utterance.path.with_stem(name).exists() else found

    def _choose(
        self, name: str, utterance: s3geom.Utterance, is_file_name: bool
    ) -> Match | s3geom.Missing | None:
        namesakes = self._called(_composed(name))
        if not namesakes:
            return None
        found = namesakes
        if len(found) > 1 or (is_file_name and self._is_doubtful(found[0], utterance)):
            found = self._mirroring(namesakes, utterance)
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
        if name in self.named or "/" not in name:
            return self.named.get(name, [])
        *folders, last = name.split("/")  # an id may be a path: speaker/file
        return [e for e in self.named.get(last, []) if list(e.folders[-len(folders) :]) == folders]

    def _is_doubtful(self, entry: Entry, utterance: s3geom.Utterance) -> bool:
        """Whether the only entry of the audio file's name could be another file's."""
        if self.names_repeat:
            return True
        is_whole_file = not utterance.start and utterance.end is None
        owners = self.folders[entry.folders] & self.speakers
        return is_whole_file and bool(owners) and not owners <= _own_folders(utterance)

    def _mirroring(self, entries: list[Entry], utterance: s3geom.Utterance) -> list[Entry]:
        """The deepest of the entries whose folders are all the audio's or its speaker's.

        Among those, one whose folders are the audio's last ones, in order, comes first. If there
        is none, one folder may differ by naming a kind of file, as lab does beside wav.
        """
        own = _own_folders(utterance)
        fitting = [e for e in entries if self.folders[e.folders] <= own]
        fitting = fitting or [e for e in entries if self._differs_in_kind(e, utterance, own)]
        depth = max((len(entry.folders) for entry in fitting), default=0)
        deepest = [entry for entry in fitting if len(entry.folders) == depth]
        in_order = utterance.path.parent.parts[self.skip - depth :]
        return [entry for entry in deepest if entry.folders[self.skip :] == in_order] or deepest

    def _differs_in_kind(self, entry: Entry, utterance: s3geom.Utterance, own: set[str]) -> bool:
        """Whether the entry has one folder that the audio lacks, and that stands for no other
        speaker or session.
        """
        others = self.folders[entry.folders] - own
        if len(others) > 1 or others & self.speakers:
            return False
        speaker, audio_folder = _folded(utterance.speaker), _folded(utterance.path.parent.name)
        if audio_folder != speaker and audio_folder in self.folders_in_use:
            return False  # the entries' folders do mirror this one, and the entry is not in it
        is_speakers = speaker in map(_folded, entry.folders)
        is_beside = audio_folder != speaker and entry.folders[:-1] == utterance.path.parts[:-2]
        if not (is_speakers or is_beside):
            return False
        other = next(folder for folder in entry.folders if _folded(folder) in others)
        return not _has_namesake_in(other, utterance.path)


def _has_namesake_in(folder: str, audio: Path) -> bool:
    """Whether another recording has the same path, but for ``folder`` in place of one folder."""
    parts = audio.parts
    paths = (Path(*parts[:i], folder, *parts[i + 1 :]) for i in range(1, len(parts) - 1))
    return any(map(os.path.exists, paths))


def _own_folders(utterance: s3geom.Utterance) -> set[str]:
    return {_folded(part) for part in (*utterance.path.parts, utterance.speaker)}


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _folded(name: str) -> str:
    return _composed(name).casefold()
