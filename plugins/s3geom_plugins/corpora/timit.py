"""TIMIT's layout."""

import re
from collections.abc import Iterator
from pathlib import Path

import s3geom
from s3geom_plugins.file_names import AUDIO, split_name

_SPEAKER = re.compile(r"[FM][A-Z]{3}\d")
_SENTENCE = re.compile(r"S[AIX]\d+")
_SAMPLE_RANGE = re.compile(r"^\s*\d+\s+\d+\s")


class Timit(s3geom.Corpus):
    """TIMIT, with its transcripts and the fields sex, dialect, subset, sentence, sentence_type."""

    root: Path
    """The folder that holds TRAIN and TEST, or any folder above or below it."""

    def utterances(self, context: s3geom.Context) -> list[s3geom.Utterance]:
        found = [u for folder, names in s3geom.walk(self.root) for u in _in(folder, names)]
        if not found:
            raise s3geom.InputError(
                f"corpus.root: {self.root} holds no audio laid out like TRAIN/DR1/FCJF0/SA1.WAV. "
                "Check the path."
            )
        return found


def _in(folder: Path, names: list[str]) -> Iterator[s3geom.Utterance]:
    speaker, dialect = folder.name, folder.parent.name.upper()
    if not _SPEAKER.fullmatch(speaker.upper()):
        return
    own = {"sex": speaker[0].upper()}
    if re.fullmatch(r"DR\d", dialect):
        own |= {"dialect": dialect, "subset": folder.parent.parent.name.lower()}
    audio: dict[str, str] = {}
    for name in names:  # some copies have a converted SA1.WAV.wav, which sorts after SA1.WAV
        stem = name.partition(".")[0]
        if split_name(name)[1] in AUDIO and _SENTENCE.fullmatch(stem.upper()):
            audio.setdefault(stem, name)
    beside = {name.upper(): name for name in names}
    for stem, name in audio.items():
        sentence, text = stem.upper(), None
        transcript = beside.get(f"{sentence}.TXT")
        if transcript:
            text = _SAMPLE_RANGE.sub("", s3geom.read_text(folder / transcript)).strip()
        metadata = {**own, "sentence": sentence, "sentence_type": sentence[:2]}
        yield s3geom.Utterance(f"{speaker}_{stem}", folder / name, speaker, text, metadata=metadata)
