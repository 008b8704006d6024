"""A folder of audio, with one subfolder for each speaker."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import s3geom
from s3geom_plugins.corpora.transcripts import Listing, with_transcripts
from s3geom_plugins.file_names import AUDIO, OTHER_AUDIO, split_name

_AUDIO_FOLDER = re.compile(r"(wavs?|flac|mp3|aac|audio)([\d_].*)?", re.IGNORECASE)


class Folder(s3geom.Corpus):
    """Audio laid out as ROOT/speaker/.../file, with optional transcripts under ROOT.

    An utterance's id is its file name without the extension or, if any two files share a name,
    its path from ROOT without the extension.
    """

    root: Path
    """The folder that holds one subfolder for each speaker."""
    pattern: str = "*"
    """Read only the audio files whose names match, such as ``*_mic1.flac``."""
    speaker_from: Literal["folder", "file"] = "folder"
    """With ``file``, each recording is another speaker's, who is named after it."""

    def utterances(self, context: s3geom.Context) -> list[s3geom.Utterance]:
        def is_wanted(path: Path) -> bool:
            return fnmatchcase(path.name, self.pattern)

        return list_utterances(self.root, is_wanted, context.notes, self.speaker_from == "file")


def list_utterances(
    root: Path, is_wanted: Callable[[Path], bool], notes: list[str], by_file: bool = False
) -> list[s3geom.Utterance]:
    """The wanted audio files under ``root``, with their speakers and transcripts.

    Files that cannot be read are named in ``notes``. Raises ``InputError`` if there is no audio,
    or if some lies in no speaker's folder, unless ``by_file`` makes each file a speaker.
    """
    listing = list(s3geom.walk(root))
    files = _audio_files(root, listing, is_wanted, notes)
    folders = [file.parts[len(root.parts) : -1] for file in files]
    if not (by_file or all(folders)):
        raise s3geom.InputError(
            f"corpus.root: {files[folders.index(())]} is in no speaker's folder. Lay the files out "
            "as ROOT/speaker/file, or list them with their speakers ('use: manifest'). If each "
            "file is another speaker's, or its labels have a tier for each speaker, set "
            "'speaker_from: file'."
        )
    level = 0 if by_file else _speakers_level(folders)
    names_repeat = len({file.stem for file in files}) < len(files)
    found = []
    for file, parts in zip(files, folders, strict=True):
        folder = "/".join(parts)
        name = "/".join([*parts, file.stem]) if names_repeat else file.stem
        speaker = name if by_file else parts[level]
        found.append(s3geom.Utterance(name, file, speaker, metadata={"folder": folder}))
    return with_transcripts(found, listing, root, notes)


def _audio_files(
    root: Path, listing: Listing, is_wanted: Callable[[Path], bool], notes: list[str]
) -> list[Path]:
    files, others = [], []
    for folder, names in listing:
        for name in names:
            extension = split_name(name)[1]
            if extension in AUDIO and is_wanted(folder / name):
                files.append(folder / name)
            elif extension in OTHER_AUDIO and is_wanted(folder / name):
                others.append(folder / name)
    converted = {file.with_suffix("") for file in files} if others else set()
    others = [file for file in others if file.with_suffix("") not in converted]
    files += [file for file in others if file.suffix.lower() == ".m4a"]
    skipped = [file.relative_to(root) for file in others if file.suffix.lower() != ".m4a"]
    problem = f"Convert these to FLAC, or they are not read: {s3geom.some(skipped)}."
    if not files:
        raise s3geom.InputError(
            f"corpus.root: {root} holds no WAV, FLAC, MP3, M4A or other audio of those asked for. "
            + (problem if skipped else "Check the path, and the corpus's other options.")
        )
    if skipped:
        notes.append(problem)
    return files


def _speakers_level(folders: list[tuple[str, ...]]) -> int:
    """0, or 1 if one folder with a name such as wav48 holds all the audio, in subfolders."""
    top = folders[0][0]
    holds_all = all(len(parts) > 1 and parts[0] == top for parts in folders)
    return 1 if holds_all and _AUDIO_FOLDER.fullmatch(top) else 0
