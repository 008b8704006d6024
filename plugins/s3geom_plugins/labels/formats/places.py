"""Where label files are looked for."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

import s3geom
from s3geom_plugins.file_names import recording_stems
from s3geom_plugins.matching import Entry, Place


class Search(NamedTuple):
    """Which files are label files."""

    suffixes: Collection[str]
    """In lower case. A file's may be in any case."""
    subfolder: str | None
    """If given, the name of the folders that hold them."""

    def under(self, path: Path, utterances: Sequence[s3geom.Utterance]) -> Place:
        """One file, or the files at any depth in a folder. Raises ``InputError`` if none.

        If the folder holds the corpus too, labels beside other recordings of their name are those
        recordings', and are passed over. A folder apart may hold the originals of resampled audio.
        """
        if not path.exists():
            raise s3geom.InputError(f"{path} does not exist. Check the labels' 'path'.")
        if path.is_file():
            return Place(path, [Entry.of(path)], utterances)
        entries: dict[tuple[Path, str], Entry] = {}
        audio_folders = {folder.resolve() for folder in {u.path.parent for u in utterances}}
        top = path.resolve()
        holds_corpus = any(folder.is_relative_to(top) for folder in audio_folders)
        for folder, names in s3geom.walk(path):
            real = folder.resolve()  # a folder that is also reached through a link counts once
            taken = recording_stems(names) if holds_corpus and real not in audio_folders else ()
            for entry in self._among(folder, names):
                if entry.name not in taken:
                    entries.setdefault((real, entry.name + entry.suffix), entry)
        if not entries:
            kinds = " or ".join(self.suffixes)
            within = f" in a folder named '{self.subfolder}'" if self.subfolder else ""
            raise s3geom.InputError(
                f"{path} has no {kinds} file{within} for this corpus's recordings. "
                "Check the labels' 'path'."
            )
        return Place(path, list(entries.values()), utterances)

    def near_audio(self, utterances: Sequence[s3geom.Utterance]) -> Iterator[Place]:
        """Each audio folder or, if it has no label file, the folders beside it.

        Beside a speaker's own folder lie other speakers', so those are not searched.
        """
        by_folder = defaultdict(list)
        for utterance in utterances:
            by_folder[utterance.path.parent].append(utterance)
        by_parent: dict[Path, list[s3geom.Utterance]] = defaultdict(list)
        for folder, group in by_folder.items():
            entries = self._among(folder, _files_in(folder))
            if entries or folder.name.casefold() == group[0].speaker.casefold():
                yield Place(folder, entries, group)
            else:
                by_parent[folder.parent] += group
        for parent, group in by_parent.items():
            yield Place(parent, list(self._in_subfolders(parent)), group)

    def _in_subfolders(self, parent: Path) -> Iterator[Entry]:
        """Labels that lie beside other recordings are theirs, and are passed over."""
        for folder in sorted(parent.glob("[!.]*/")):
            names = _files_in(folder)
            if not recording_stems(names):
                yield from self._among(folder, names)

    def _among(self, folder: Path, names: list[str]) -> list[Entry]:
        if self.subfolder and self.subfolder != folder.name:
            return []
        wanted = [name for name in names if PurePath(name).suffix.lower() in self.suffixes]
        return [Entry.of(folder / name) for name in wanted]


def _files_in(folder: Path) -> list[str]:
    """There are none if the folder is absent, as that of an unselected recording may be."""
    return next(s3geom.walk(folder))[1] if folder.is_dir() else []
