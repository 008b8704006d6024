"""Telling audio files from others by their names."""

from collections.abc import Iterable

AUDIO = {"wav", "flac", "sph", "mp3", "ogg", "oga", "opus", "aif", "aiff", "au", "caf", "w64"}
"""What is read with no extra library."""
OTHER_AUDIO = {"m4a", "mp4", "aac", "wma", "webm", "amr"}


def split_name(name: str) -> tuple[str, str]:
    """A file name's stem, and its extension in lower case."""
    stem, dot, extension = name.rpartition(".")
    return (stem, extension.lower()) if dot else (name, "")


def recording_stems(names: Iterable[str]) -> set[str]:
    """The stems of those of these files that are audio, in any format."""
    return {stem for stem, kind in map(split_name, names) if kind in AUDIO or kind in OTHER_AUDIO}
