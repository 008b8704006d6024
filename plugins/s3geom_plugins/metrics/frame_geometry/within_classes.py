"""Metrics of the frames within the classes of a label."""

from __future__ import annotations

from typing import Literal

import numpy as np
from pydantic import PositiveInt

import s3geom
from s3geom_plugins.metrics.common.frame_costs import sample_cost
from s3geom_plugins.metrics.common.samples import SampleSize, centred, covariance, sample
from s3geom_plugins.metrics.common.titles import capital, noted
from s3geom_plugins.metrics.common.variance import stored_noise
from s3geom_plugins.metrics.frame_geometry.class_geometry import ClassGeometry

_FEW_SHOT_SCALES = {
    "snr": s3geom.Scale(
        "higher",
        reading="The signal-to-noise ratio for telling two classes apart from a few frames of "
        "each, averaged over pairs of classes. Higher means fewer errors, and 0 is guessing.",
    ),
    "error": s3geom.Scale(
        "lower",
        least=0,
        most=1,
        reading="The predicted share of errors in telling two classes apart from a few frames of "
        "each, averaged over pairs of classes. 0.5 is guessing.",
    ),
    "signal": s3geom.Scale(
        "higher",
        least=0,
        reading="The squared distance between the centroids of two classes, divided by the "
        "variance within one, and averaged over pairs. Higher means fewer errors.",
    ),
    "dimension": s3geom.Scale(
        least=1,
        unit="dimensions",
        reading="The number of directions over which the frames of a class spread, averaged over "
        "classes. At equal signal, more directions mean fewer errors.",
    ),
    "overlap": s3geom.Scale(
        least=0,
        reading="How much a class varies along the line to another's centroid, averaged over "
        "pairs. At equal signal, less overlap means fewer errors.",
    ),
}


class _Classes(s3geom.Metric):
    needs = s3geom.Needs(frames=True)

    label: s3geom.LabelName
    """The label whose classes are measured."""
    frames: SampleSize = 2000
    """The most frames sampled from each class."""
    classes: SampleSize = 64
    """The most classes measured. The commonest are taken."""

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        return sample_cost(points, width, self.frames * self.classes)

    def _geometry(self, layer: s3geom.Layer) -> tuple[ClassGeometry, dict[str, np.ndarray]]:
        """The classes' geometry, and arrays of their names and their numbers of frames."""
        key = ClassGeometry, self.label, self.frames, self.classes
        return layer.shared(key, lambda: self._measure(layer))

    def _measure(self, layer: s3geom.Layer) -> tuple[ClassGeometry, dict[str, np.ndarray]]:
        dataset, frames, noise = layer.dataset, layer.frames, stored_noise(layer)
        names = np.array(dataset.track(self.label).classes)
        codes = np.where(frames.speech(self.label), frames.codes(self.label), len(names))
        counts = np.bincount(codes, minlength=len(names))[: len(names)]
        kept = np.sort(np.argsort(-counts, kind="stable")[: self.classes])
        kept = kept[counts[kept] >= max(dataset.min_frames, 2)]
        if len(kept) < 2:
            raise s3geom.UndefinedError(
                f"fewer than two classes of '{self.label}' have the frames."
            )
        chosen = [sample(np.flatnonzero(codes == code), self.frames, dataset.seed) for code in kept]
        rows = np.sort(np.concatenate(chosen))
        x = frames.array(rows)
        covariances = np.empty((len(kept), layer.width, layer.width), np.float32)
        for i, code in enumerate(kept):
            own = centred(x[codes[rows] == code], noise, f"'{names[code]}'")
            covariances[i] = covariance(own, own)
        # Centroids come from all the frames: those of the sample would inflate the signal.
        centroids = layer.centroids(self.label)[np.isin(layer.classes(self.label), names[kept])]
        arrays = {"classes": names[kept], "frames": np.minimum(counts[kept], self.frames)}
        return ClassGeometry.of(centroids, covariances), arrays


class FewShot(_Classes):
    """How well two classes can be told apart from a few frames of each, as their geometry predicts,
    averaged over pairs. A higher SNR, signal or dimension and a lower overlap mean fewer errors.
    """

    shots: PositiveInt = 5
    """The number of examples of each class."""
    measure: Literal["snr", "error", "signal", "dimension", "overlap"] = "snr"
    """Which mean is the value. The others are kept too, at no cost."""

    def title(self) -> str:
        name = "SNR" if self.measure == "snr" else self.measure
        return f"{capital(self.label)} {self.shots}-shot {name}"

    def scale(self) -> s3geom.Scale:
        return _FEW_SHOT_SCALES[self.measure]

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        geometry, arrays = self._geometry(layer)
        found = geometry.few_shot(self.shots) | {"dimension": geometry.dimension()}
        means = {name: float(np.nanmean(values)) for name, values in found.items()}
        return s3geom.Result(means[self.measure], details=means, arrays=arrays | found)


class ClassIsoScore(_Classes):
    """The IsoScore of each class's own frames, averaged over the classes: 0 if each varies along
    one direction, 1 if equally along all.
    """

    def title(self) -> str:
        return noted("IsoScore", f"within each {self.label}")

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale(least=0, most=1)

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        if layer.width < 2:
            raise s3geom.UndefinedError("the layer has only one dimension.")
        geometry, arrays = self._geometry(layer)
        scores = np.clip((geometry.dimension() - 1) / (layer.width - 1), 0, 1)
        return s3geom.Result(float(scores.mean()), arrays=arrays | {"per_class": scores})
