"""Metrics of how evenly frames or centroids fill their space."""

from __future__ import annotations

import numpy as np

import s3geom
from s3geom_plugins.metrics.centroid_geometry.spectra import (
    centroid_crossing,
    centroids,
    check_centroids,
)
from s3geom_plugins.metrics.common.silence import IncludesSilence
from s3geom_plugins.metrics.common.titles import noted

_MOST_RATIO = 2  # between the IsoScores with and without silence; a larger one is a finding


class _Spread(IncludesSilence):
    label: s3geom.LabelName | None = None
    """Measure this label's centroids. By default, the frames themselves."""
    balanced: bool = False
    """Weigh all speakers alike in a phone's centroid, and all phones alike in a speaker's."""

    def check(self, dataset: s3geom.Dataset) -> None:
        super().check(dataset)
        if self.label is not None:
            check_centroids(dataset, self.label, self.balanced)
        elif self.balanced:
            raise s3geom.InputError("only centroids can be balanced: give a label, or drop it.")

    def crossings(self, dataset: s3geom.Dataset) -> list[tuple[str, ...]]:
        return [centroid_crossing(dataset, self.label, self.balanced)] if self.label else []

    def _spectrum(self, layer: s3geom.Layer) -> s3geom.Spectrum:
        if self.label is None:
            return layer.spectrum(self.speech_only)
        return centroids(layer, self.label, self.balanced).spectrum

    def _title(self, name: str) -> str:
        if self.label is None:
            return noted(name, self._speech_note())
        return noted(name, f"{self.label} centroids", self.balanced and "balanced")


class IsoScore(_Spread):
    """How evenly the variance fills the layer's width: 0 if it lies along one direction, 1 if it
    is equal along all. Centroids score low when there are fewer of them than dimensions.
    """

    def title(self) -> str:
        return self._title("IsoScore")

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale(least=0, most=1)

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        value = self._spectrum(layer).isoscore()
        if self.label is not None or layer.dataset.mask is None:
            return s3geom.Result(value)
        try:
            whole = layer.spectrum(speech_only=False).isoscore()
            speech = layer.spectrum(speech_only=True).isoscore()
        except s3geom.UndefinedError as error:
            other = "all frames" if self.speech_only else "speech alone"
            return s3geom.Result(value, message=f"There is no IsoScore of {other}: {error}")
        details = {"all_frames": whole, "speech_only": speech}
        if self.speech_only or max(whole, speech) <= _MOST_RATIO * min(whole, speech):
            return s3geom.Result(value, details=details)
        return s3geom.Result(
            value,
            message=f"IsoScore is {whole:.3g} over all frames, and {speech:.3g} over speech alone.",
            details=details,
            finding="IsoScore over all frames and over speech alone differ more than twofold, so "
            "silence decides much of the first. The option speech_only gives the second.",
        )


class EffectiveDim(_Spread):
    """The number of equal directions that would spread the variance as widely: from 1 to the
    layer's width, or for centroids to one less than their number.
    """

    def title(self) -> str:
        return self._title("Effective dimensionality")

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale(least=1, unit="dimensions")

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        spectrum = self._spectrum(layer)
        return s3geom.Result(spectrum.effective_dim(), arrays={"shares": spectrum.shares})


class RankMe(IncludesSilence):
    """A smooth rank of the frames, uncentred: from 1 to the layer's width. Low values mean
    that the layer has collapsed into a few directions.
    """

    def title(self) -> str:
        return noted("RankMe", self._speech_note())

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale(least=1, unit="dimensions")

    def compute(self, layer: s3geom.Layer) -> float:
        layer.spectrum(self.speech_only)  # constant frames have no value
        mean = layer.mean(speech_only=self.speech_only)
        return rankme(mean, layer.covariance(speech_only=self.speech_only))


def rankme(mean: np.ndarray, covariance: np.ndarray) -> float:
    """The exponential of the entropy of the singular values of frames with these moments."""
    squares = np.linalg.eigvalsh(covariance + np.outer(mean, mean))
    # The square root would turn the covariance's float32 rounding into many small directions.
    rounding = 4 * np.finfo(np.float32).eps * np.linalg.norm(covariance) / len(mean) ** 0.5
    values = np.sqrt(squares[squares > max(rounding, 1e-14 * squares[-1])])
    shares = values / values.sum()
    return float(np.exp(-shares @ np.log(shares)))
