"""The layouts of CMU ARCTIC and L2-ARCTIC."""

import re
from dataclasses import replace
from pathlib import Path

import s3geom
from s3geom_plugins.corpora.folder import list_utterances

_SUITCASE = "suitcase_corpus"
_L2_SPEAKER = re.compile(r"^\| *(\w+) *\| *([FM]) *\| *([^|]+?) *\|", re.MULTILINE)
# CMU ARCTIC comes with no table. Its makers describe these seven speakers.
_CMU_SPEAKERS = {
    "cmu_us_awb_arctic": {"gender": "M", "accent": "Scottish"},
    "cmu_us_bdl_arctic": {"gender": "M", "accent": "US"},
    "cmu_us_clb_arctic": {"gender": "F", "accent": "US"},
    "cmu_us_jmk_arctic": {"gender": "M", "accent": "Canadian"},
    "cmu_us_ksp_arctic": {"gender": "M", "accent": "Indian"},
    "cmu_us_rms_arctic": {"gender": "M", "accent": "US"},
    "cmu_us_slt_arctic": {"gender": "F", "accent": "US"},
}


class CmuArctic(s3geom.Corpus):
    """CMU ARCTIC, with its transcripts and the fields sentence, gender and accent."""

    root: Path
    """The folder that holds cmu_us_bdl_arctic and the other speakers' folders."""

    def utterances(self, context: s3geom.Context) -> list[s3geom.Utterance]:
        return [
            replace(
                u,
                speaker=u.speaker.removeprefix("cmu_us_").removesuffix("_arctic"),
                metadata={"sentence": u.path.stem, **_CMU_SPEAKERS.get(u.speaker, {})},
            )
            for u in _in_wav_folders(self.root, context.notes)
        ]


class L2Arctic(s3geom.Corpus):
    """L2-ARCTIC, with its transcripts and the fields sentence, gender, native_language, subset
    and annotated.
    """

    root: Path
    """The folder that holds README.md and the speakers' folders."""

    def utterances(self, context: s3geom.Context) -> list[s3geom.Utterance]:
        readme = self.root / "README.md"
        rows = _L2_SPEAKER.findall(s3geom.read_text(readme)) if readme.exists() else []
        speakers = {name: {"gender": sex, "native_language": l1} for name, sex, l1 in rows}
        found = _in_wav_folders(self.root, context.notes)
        return [_described(utterance, speakers) for utterance in found]


def _in_wav_folders(root: Path, notes: list[str]) -> list[s3geom.Utterance]:
    """The speaker is the folder that holds wav, however deep the archives were unpacked."""
    found = list_utterances(root, _is_in_wav, notes)
    return [replace(utterance, speaker=utterance.path.parents[1].name) for utterance in found]


def _is_in_wav(path: Path) -> bool:
    """Other folders hold the same speech again, as with a laryngograph's signal."""
    return path.parent.name == "wav"


def _described(
    utterance: s3geom.Utterance, speakers: dict[str, dict[str, str]]
) -> s3geom.Utterance:
    """The suitcase story's folder is no speaker: its files are named after theirs."""
    stem = utterance.path.stem
    if utterance.speaker == _SUITCASE:
        speaker, own = stem.upper(), {"subset": "suitcase", "sentence": "suitcase"}
    else:
        speaker, own = utterance.speaker, {"subset": "read", "sentence": stem}
    annotation = utterance.path.parents[1] / "annotation" / f"{stem}.TextGrid"
    own["annotated"] = "yes" if annotation.exists() else "no"
    return replace(utterance, speaker=speaker, metadata=own | speakers.get(speaker, {}))
