"""The label source ``acoustic``."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

import s3geom
from s3geom_plugins.labels.acoustic import praat
from s3geom_plugins.labels.acoustic.cached import analyse
from s3geom_plugins.labels.acoustic.praat import STEP, Analysis

_REFERENCE = 100  # Hz, which is 0 semitones


class Acoustic(s3geom.LabelSource):
    """F0, intensity or a formant every 10 ms, as Praat measures it."""

    measures_audio = True

    measure: Literal["f0", "intensity", "f1", "f2"]
    """f0 is in semitones above 100 Hz, intensity in dB, and f1 and f2 in Hz."""
    within: s3geom.LabelName | None = None
    """Give values only in this label's tokens: phones for speech, or their height for vowels."""
    pitch_floor: float = Field(75, ge=40)
    """The lowest F0, in Hz. With the ceiling, it also decides what is voiced for f1 and f2."""
    pitch_ceiling: float = 600
    """The highest F0, in Hz."""
    formant_ceiling: float = Field(5500, ge=2500)
    """Five formants are sought below this, in Hz. 5000 suits men, and 8000 children."""
    numeric: Literal[True] = True
    """These labels are always numbers."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.pitch_ceiling <= self.pitch_floor:
            raise ValueError("'pitch_ceiling' must be above 'pitch_floor'.")
        return self

    def read(
        self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context
    ) -> dict[str, s3geom.Contour]:
        contours = {}
        for index, (first, values) in enumerate(self._measured(utterances, context)):
            if self.within is not None:
                track = context.tracks[self.within].part(index, index + 1)
                codes = track.at(np.zeros(len(values), int), _times(first, values))
                values = np.where(track.is_speech(codes), values, np.nan)
            contours[utterances[index].id] = s3geom.Contour(values, STEP, first)
        return contours

    def _measured(
        self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context
    ) -> list[tuple[float, np.ndarray]]:
        """For each utterance, the time of its first value, and its values."""
        if self.measure == "intensity":
            levels = analyse(praat.intensity, [], utterances, context)
            return [(first, decibels[:, 0]) for first, decibels in levels]
        limits = [float(self.pitch_floor), float(self.pitch_ceiling)]
        pitches = analyse(praat.pitch, limits, utterances, context)
        if self.measure == "f0":
            return [(first, 12 * np.log2(hertz[:, 0] / _REFERENCE)) for first, hertz in pitches]
        formants = analyse(praat.formants, [float(self.formant_ceiling)], utterances, context)
        column = ["f1", "f2"].index(self.measure)
        return [
            (first, np.where(_is_voiced(pitch, _times(first, hertz)), hertz[:, column], np.nan))
            for (first, hertz), pitch in zip(formants, pitches, strict=True)
        ]


def _times(first: float, values: np.ndarray) -> np.ndarray:
    return first + STEP * np.arange(len(values))


def _is_voiced(pitch: Analysis, seconds: np.ndarray) -> np.ndarray:
    """Whether the nearest F0 is defined. At a tie, both must be."""
    first, hertz = pitch
    return np.interp(seconds, _times(first, hertz), ~np.isnan(hertz[:, 0]), 0, 0) > 0.501
