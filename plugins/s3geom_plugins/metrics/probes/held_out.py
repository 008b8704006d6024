"""What the metrics that predict a label share: the split, and what is said of it."""

from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from pydantic import field_validator

import s3geom
from s3geom_plugins.metrics.common.jackknife import unit_names
from s3geom_plugins.metrics.common.silence import IncludesSilence
from s3geom_plugins.metrics.probes import splits

SplitName = Literal["across_speaker", "within_speaker", "frames"]


class SplitFile(s3geom.Options):
    """A user's own split."""

    file: Path
    """A table with the columns utterance and side, which is train or test."""


class HeldOut(IncludesSilence):
    """A metric that learns a label on one side of a split, for a test on the other."""

    needs = s3geom.Needs(frames=True, statistics=False)

    label: s3geom.LabelName
    """What to predict."""
    split: SplitName | SplitFile
    """across_speaker, within_speaker, frames (which leaks), or {file: F.csv}."""
    group_by: str | None = None
    """A field of the corpus, such as chapter. Utterances that share it stay on one side."""

    @field_validator("split", mode="before")
    @classmethod
    def _named_or_file(cls, split: Any) -> Any:
        is_file = isinstance(split, SplitFile) or (isinstance(split, dict) and [*split] == ["file"])
        if not is_file and split not in get_args(SplitName):
            valid = [*get_args(SplitName), "{file: F.csv}"]
            raise ValueError(s3geom.unknown_name("split", split, valid))
        return split

    def _notes(self) -> list[str | bool | None]:
        return [
            self.split == "within_speaker" and self.label != "speaker" and "shared speakers",
            self.split == "frames" and "frame split",
            self.group_by and f"by {self.group_by}",
            self._speech_note(),
        ]

    def _split(self, dataset: s3geom.Dataset) -> splits.Split | None:
        """None for the split of frames, which depends on the upstream's frame rate."""
        if self.split in ("across_speaker", "within_speaker"):
            is_across = self.split == "across_speaker"
            make = splits.across_speaker if is_across else splits.within_speaker
            key = make, self.group_by, dataset.seed
            return dataset.remembered(key, lambda: make(dataset, self.group_by))
        if self.group_by:
            raise s3geom.InputError(
                "group_by works only with split: across_speaker or within_speaker. Remove it."
            )
        return None if self.split == "frames" else splits.from_file(dataset, self.split.file)

    def _halves(
        self, layer: s3geom.Layer, split: splits.Split | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the frames to train on and to test on."""
        frames = layer.frames
        if split is None:
            tested = np.zeros(len(frames), bool)
            tested[: len(frames) // 2] = True
            np.random.default_rng(layer.dataset.seed).shuffle(tested)
        else:
            tested = (split.sides == splits.TEST)[frames.utterances]
        used = frames.speech(self.label) if self.speech_only else frames.known(self.label)
        return used & ~tested, used & tested


def split_record(dataset: s3geom.Dataset, split: splits.Split | None) -> dict[str, Any]:
    """What run.json keeps of the split."""
    record = {"utterances": int(dataset.stored.sum())}
    if split is None:
        return record
    return record | split.record | {"units": s3geom.digest(split.units)}


def named_units(
    dataset: s3geom.Dataset, split: splits.Split | None
) -> tuple[np.ndarray, np.ndarray, str]:
    """The number of each utterance's unit, the name of each unit, and what a unit is called."""
    units, noun = (split.units, split.unit) if split else (dataset.wholes, dataset.whole_noun)
    return np.unique(units, return_inverse=True)[1], unit_names(dataset, units, noun), noun
