"""The orthogonality of the frames of two classes."""

from __future__ import annotations

import numpy as np

import s3geom
from s3geom_plugins.metrics.centroid_geometry.orthogonality import crv_curves
from s3geom_plugins.metrics.common.frame_costs import sample_cost
from s3geom_plugins.metrics.common.samples import SampleSize, centred, sample
from s3geom_plugins.metrics.common.variance import stored_noise


class FrameCrv(s3geom.Metric):
    """The cumulative residual variance of one class's frames with respect to another's, such as
    two speakers: under about 0.5 if they vary in the same directions, near 1 if in orthogonal ones.
    """

    needs = s3geom.Needs(frames=True)

    label: s3geom.LabelName
    """The label that the two classes belong to."""
    of: str
    """The class whose frames are measured."""
    wrt: str
    """The class whose principal directions they are measured against."""
    frames: SampleSize = 20_000
    """The most frames sampled from each class."""

    def title(self) -> str:
        return f"{self.of}\\{self.wrt} (frames)"

    def scale(self) -> s3geom.Scale:
        reading = (
            f"The share of the variance of {self.of}'s frames that is left as the main directions "
            f"of {self.wrt}'s are removed: under about 0.5 if the two vary in the same directions, "
            "and near 1 if in orthogonal ones."
        )
        return s3geom.Scale(least=0, most=1, reading=reading)

    def check(self, dataset: s3geom.Dataset) -> None:
        classes = dataset.track(self.label).classes
        for name in (self.of, self.wrt):
            if name not in classes:
                raise s3geom.InputError(s3geom.unknown_name(self.label, name, classes))

    def crossings(self, dataset: s3geom.Dataset) -> list[tuple[str, ...]]:
        return []

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        return sample_cost(points, width, 2 * self.frames)

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        (y, of_frames), (x, wrt_frames) = (self._spectrum(layer, c) for c in (self.of, self.wrt))
        details = {"of_frames": of_frames, "wrt_frames": wrt_frames}
        return s3geom.Result(y.crv(x), details=details, arrays=crv_curves(y, x))

    def _spectrum(self, layer: s3geom.Layer, name: str) -> tuple[s3geom.Spectrum, int]:
        frames, track = layer.frames, layer.dataset.track(self.label)
        code = track.classes.index(name)
        usable = frames.known(self.label) if code == track.silence else frames.speech(self.label)
        rows = np.flatnonzero(usable & (frames.codes(self.label) == code))
        rows = sample(rows, self.frames, layer.dataset.seed)
        points = centred(frames.array(rows), stored_noise(layer), f"'{name}'")
        return s3geom.Spectrum.of_points(points), len(rows)
