"""Telling label files of one name apart by their folders, which must mirror the audio's."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path

import s3geom

Folders = tuple[str, ...]
"""The folders above an entry, outermost first."""


class EntryFolders:
    """The folders of ``every`` entry that lies in ``where``. Names compare in any letter case.

    ``in_use`` has those of the entries that are named after one of the audio files.
    """

    def __init__(
        self, where: Path, every: set[Folders], in_use: set[Folders], speakers: set[str]
    ) -> None:
        self._speakers = set(map(_folded, speakers))
        self._shared = self._count_shared(every, where)
        self._names = {folders: set(map(_folded, folders[self._shared :])) for folders in every}
        self._names_in_use = set().union(*(self._names[folders] for folders in in_use))

    def _count_shared(self, every: set[Folders], where: Path) -> int:
        """Folders that hold every entry do not tell whose it is, unless one is a speaker's."""
        levels = map(set, zip(*every, strict=False))
        shared = [level.pop() for level in takewhile(lambda level: len(level) == 1, levels)]
        for level in range(min(len(where.parts), max(len(shared) - 1, 0)), len(shared)):
            if _folded(shared[level]) in self._speakers:
                return level
        return len(shared)

    def name_another_speaker(self, folders: Folders, utterance: s3geom.Utterance) -> bool:
        """Whether one of these is named after a speaker, and the audio has no such folder."""
        return bool((self._names[folders] - _own_names(utterance)) & self._speakers)

    def mirroring(self, choices: Collection[Folders], utterance: s3geom.Utterance) -> set[Folders]:
        """The deepest of the choices whose folders are the audio's, in order, or its speaker's.

        Among those, one whose folders are the audio's last ones comes first. If there is none,
        one folder may differ by naming a kind of file, as lab does beside wav.
        """
        audio = list(map(_folded, utterance.path.parts))
        choices = [each for each in choices if _keeps_order(each[self._shared :], audio)]
        own = _own_names(utterance)
        fitting = [each for each in choices if self._names[each] <= own]
        if not fitting:
            fitting = [each for each in choices if self._differ_in_kind(each, utterance, own)]
        depth = max(map(len, fitting), default=0)
        deepest = {each for each in fitting if len(each) == depth}
        in_order = utterance.path.parent.parts[self._shared - depth :]
        return {each for each in deepest if each[self._shared :] == in_order} or deepest

    def _differ_in_kind(self, folders: Folders, utterance: s3geom.Utterance, own: set[str]) -> bool:
        """Whether the audio lacks just one of these, which is no other speaker or session."""
        others = self._names[folders] - own
        if len(others) > 1 or others & self._speakers:
            return False
        speaker, audio_folder = _folded(utterance.speaker), _folded(utterance.path.parent.name)
        if audio_folder != speaker and audio_folder in self._names_in_use:
            return False  # the entries' folders do mirror this one, and the entry is not in it
        is_speakers = speaker in map(_folded, folders)
        is_beside = audio_folder != speaker and folders[:-1] == utterance.path.parts[:-2]
        if not (is_speakers or is_beside):
            return False
        other = next(folder for folder in folders if _folded(folder) in others)
        return not _has_namesake_in(other, utterance.path)


def closest_recording(folders: Folders, recordings: Collection[Path]) -> Path | None:
    """The one of several recordings that an entry's folders single out, if they do.

    It lies beside the entry. Or it has all the folders in common with the entry that any other
    has, and more: labels/day1/a.lab singles out audio/day1/a.wav from audio/day2/a.wav.
    """
    beside = [path for path in recordings if path.parent.parts == folders]
    if len(beside) == 1:
        return beside[0]
    names = Counter(map(_folded, folders))
    common = {path: names & Counter(map(_folded, path.parent.parts)) for path in recordings}
    best = max(common, key=lambda path: common[path].total())
    is_clear = all(common[path] < common[best] for path in common if path != best)
    return best if is_clear else None


def _keeps_order(folders: Folders, audio: list[str]) -> bool:
    """Whether the folders that the audio's path has too come in its order: 2/1 is not 1/2."""
    rest = iter(audio)  # each search goes on from where the last one ended
    return all(name in rest for name in map(_folded, folders) if name in audio)


def _has_namesake_in(folder: str, audio: Path) -> bool:
    """Whether another recording has the same path, but for ``folder`` in place of one folder."""
    parts = audio.parts
    paths = (Path(*parts[:i], folder, *parts[i + 1 :]) for i in range(1, len(parts) - 1))
    return any(map(os.path.exists, paths))


def _own_names(utterance: s3geom.Utterance) -> set[str]:
    return {_folded(part) for part in (*utterance.path.parts, utterance.speaker)}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
