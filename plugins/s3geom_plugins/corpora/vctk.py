"""VCTK's layout."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import s3geom
from s3geom_plugins.corpora.folder import list_utterances

_FIELDS = ("age", "gender", "accent", "region")


class Vctk(s3geom.Corpus):
    """VCTK 0.80 or 0.92, with its transcripts and the fields age, gender, accent and region."""

    root: Path
    """The folder that holds speaker-info.txt, txt and the audio's folder."""
    microphone: Literal["mic1", "mic2"] = "mic1"
    """Which of the two recordings of each utterance to read, in version 0.92."""

    def utterances(self, context: s3geom.Context) -> list[s3geom.Utterance]:
        speakers = _speakers(self.root / "speaker-info.txt")
        found = list_utterances(self.root, self._is_wanted, context.notes)
        return [replace(u, metadata={**u.metadata, **speakers.get(u.speaker, {})}) for u in found]

    def _is_wanted(self, path: Path) -> bool:
        return not fnmatchcase(path.stem, "*_mic?") or path.stem.endswith(self.microphone)


def _speakers(path: Path) -> dict[str, dict[str, str]]:
    """Spaces separate the columns, and the words of a region too. A comment is in brackets."""
    speakers = {}
    for _, line in s3geom.read_lines(path):
        name, *cells = line.split("(")[0].split() or [""]
        if name.isdecimal():  # as version 0.80 lists p225
            name = f"p{name}"
        values = [*cells[:3], " ".join(cells[3:])]
        speakers[name] = {key: value for key, value in zip(_FIELDS, values, strict=False) if value}
    return speakers
