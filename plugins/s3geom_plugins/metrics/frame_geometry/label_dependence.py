"""How much a sample of speech frames says about a label, with no classifier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import s3geom
from s3geom_plugins.metrics.common.chance import (
    dealing_unit,
    dealt_to,
    mean_of_draws,
    value_of_each,
)
from s3geom_plugins.metrics.common.frame_costs import sample_cost
from s3geom_plugins.metrics.common.samples import SampleSize, centred, covariance, sample
from s3geom_plugins.metrics.common.scatter import whitening
from s3geom_plugins.metrics.common.titles import capital
from s3geom_plugins.metrics.common.variance import stored_noise


@dataclass(frozen=True)
class _Sample:
    """Speech frames, grouped into the tokens, utterances or speakers that classes are dealt to."""

    frames: np.ndarray
    """(frames, width), centred."""
    units: np.ndarray
    """(frames,): each frame's unit, numbered from 0."""
    classes: np.ndarray
    """(units,): each unit's class, numbered from 0."""


class _LabelDependence(s3geom.Metric):
    needs = s3geom.Needs(frames=True)

    label: s3geom.LabelName
    """The label that the frames are compared with."""
    frames: SampleSize = 50_000
    """The most speech frames sampled."""

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale("higher", least=0, most=1)

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        return sample_cost(points, width, self.frames)

    def crossings(self, dataset: s3geom.Dataset) -> list[tuple[str, ...]]:
        return []

    def _sample(self, layer: s3geom.Layer) -> _Sample:
        frames = layer.frames
        rows = sample(np.flatnonzero(frames.speech(self.label)), self.frames, layer.dataset.seed)
        present, classes = np.unique(frames.codes(self.label)[rows], return_inverse=True)
        if len(present) < 2:
            raise s3geom.UndefinedError(f"the sample has fewer than two classes of '{self.label}'.")
        x = centred(frames.array(rows), stored_noise(layer), "the sample")
        units = np.unique(_units(layer, self.label)[rows], return_inverse=True)[1]
        return _Sample(x, units, value_of_each(units, classes))


def _units(layer: s3geom.Layer, label: str) -> np.ndarray:
    """For each stored frame, the number of the unit that the label's classes are dealt to."""
    if dealing_unit(layer.dataset, label) == "token":
        return layer.frames.steps(label)
    return dealt_to(layer.dataset, label)[layer.frames.utterances]


class Cca(_LabelDependence):
    """The mean canonical correlation between frames and their one-hot labels: 1 if every contrast
    between classes is a linear function of the frames. Chance is its value when the classes are
    dealt at random to whole tokens, utterances or speakers.
    """

    def title(self) -> str:
        return f"{capital(self.label)} CCA"

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        found = self._sample(layer)
        x, class_count = found.frames, found.classes.max() + 1
        whitener = _whitener(covariance(x, x).astype(float))
        if len(x) < whitener.shape[1] + class_count:
            raise s3geom.UndefinedError(
                f"{len(x)} frames are too few for {class_count} classes at width {layer.width}."
            )
        unit_sums, unit_counts = _group_sums(x, found.units), np.bincount(found.units)

        def correlations(classes: np.ndarray) -> np.ndarray:
            """The canonical correlations, largest first, if the units have these classes."""
            counts = np.bincount(classes, unit_counts)
            between = _group_sums(unit_sums, classes) @ whitener
            between /= np.sqrt(counts * len(x))[:, None]
            return np.minimum(np.linalg.svd(between, compute_uv=False)[: class_count - 1], 1)

        def dealt(rng: np.random.Generator) -> float:
            return float(correlations(rng.permutation(found.classes)).mean())

        real = correlations(found.classes)
        return s3geom.Result(
            float(real.mean()),
            chance=mean_of_draws(dealt, layer.dataset.seed),
            details={"frames": len(x)},
            arrays={"correlations": real},
        )


def _whitener(covariances: np.ndarray) -> np.ndarray:
    """(width, rank): the map that gives frames with this covariance the identity for theirs."""
    variances = covariances.diagonal()
    return whitening(covariances, np.where(variances > 0, variances, np.inf) ** -0.5)[1]


def _group_sums(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(groups, width): the sum of the rows in each group."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(x), x.dtype), (groups, np.arange(len(x))))) @ x


class KMeansMi(_LabelDependence):
    """The mutual information of k-means clusters of the frames with a label, as a share of the
    label's entropy: 1 if the cluster gives the label away. Chance is its value when the classes
    are dealt at random to whole tokens, utterances or speakers.
    """

    clusters: SampleSize = 100
    """The number of clusters."""

    def title(self) -> str:
        return f"{capital(self.label)} information in {self.clusters} clusters"

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        from sklearn.cluster import MiniBatchKMeans
        from sklearn.metrics import mutual_info_score

        found, seed = self._sample(layer), layer.dataset.seed
        count = len(found.frames)
        if count <= self.clusters:
            raise s3geom.UndefinedError(f"{count} frames are too few for {self.clusters} clusters.")
        means = MiniBatchKMeans(self.clusters, n_init=1, random_state=seed)
        clusters = means.fit_predict(found.frames)

        def information(classes: np.ndarray) -> tuple[float, float]:
            """The information shared with the clusters, and the label's entropy, in nats."""
            y = classes[found.units]
            return mutual_info_score(y, clusters), mutual_info_score(y, y)

        def dealt(rng: np.random.Generator) -> float:
            shared, whole = information(rng.permutation(found.classes))
            return shared / whole

        nats, entropy = information(found.classes)
        return s3geom.Result(
            min(nats / entropy, 1.0),
            chance=mean_of_draws(dealt, seed),
            details={"nats": nats, "label_entropy": entropy, "frames": count},
        )
