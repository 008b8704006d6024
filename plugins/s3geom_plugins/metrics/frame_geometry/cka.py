"""How alike two layers are."""

from __future__ import annotations

import numpy as np
from pydantic import NonNegativeInt

import s3geom
from s3geom_plugins.metrics.common.frame_costs import sample_cost
from s3geom_plugins.metrics.common.samples import SampleSize, covariance, sample_frames, varying
from s3geom_plugins.metrics.common.silence import IncludesSilence
from s3geom_plugins.metrics.common.titles import noted


class Cka(IncludesSilence):
    """Linear centred kernel alignment with another layer, or its mean over several: 1 if they are
    the same up to rotation, shift and scale, and near 0 if they are unrelated.
    """

    upstream: str | None = None
    """Another upstream of the recipe to compare with, such as logmel. By default, the same one."""
    layer: NonNegativeInt | None = None
    """The layer to compare with. By default, each of the other measured layers."""
    frames: SampleSize = 10_000
    """The most frames sampled."""

    def resolved_needs(self) -> s3geom.Needs:
        layers = () if self.layer is None else (self.layer,)
        if self.upstream is None:
            return s3geom.Needs(frames=True, siblings=True, layers=layers)
        return s3geom.Needs(frames=True, upstreams=(self.upstream,), layers=layers)

    def title(self) -> str:
        if self.layer is None:
            other = self.upstream or "the other layers"
        else:
            other = f"{self.upstream or ''} layer {self.layer}".lstrip()
        return noted(f"CKA with {other}", self._speech_note())

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale(least=0, most=1)

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        return sample_cost(points, width, 2 * self.frames)

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        indices = layer.indices(self.upstream) if self.layer is None else [self.layer]
        others = [i for i, index in enumerate(indices) if self.upstream or index != layer.index]
        if self.layer is None and not others:
            raise s3geom.UndefinedError(f"{layer.upstream} has no other layer to compare with.")
        rows = sample_frames(layer, self.frames, self.speech_only)
        x = _normalised(layer, rows)
        values = np.ones(len(indices))  # the layer itself keeps its 1
        for i in others:
            other = layer.other(indices[i], self.upstream)
            kept = rows[layer.frames.has_partner(other.frames)[rows]]
            mine = x if len(kept) == len(rows) else _normalised(layer, kept)
            theirs = _normalised(other, layer.frames.paired(other.frames, kept))
            values[i] = min(_size(covariance(mine, theirs)) ** 2, 1)
        value = values[others].mean() if others else 1
        arrays = {"layers": np.array(indices), "cka": values}
        return s3geom.Result(float(value), details={"frames": len(rows)}, arrays=arrays)


def _normalised(layer: s3geom.Layer, rows: np.ndarray) -> np.ndarray:
    """These frames, centred and scaled so that their covariance has a Frobenius norm of 1."""
    x = varying(layer, rows)
    x /= _size(covariance(x, x)) ** 0.5
    return x


def _size(matrix: np.ndarray) -> float:
    return float(np.linalg.norm(matrix.astype(float)))
