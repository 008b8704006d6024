"""The chance level of CRV: its mean with respect to centroids that carry no information."""

from collections.abc import Callable

import numpy as np

import s3geom
from s3geom_plugins.metrics.centroid_geometry.class_means import ClassMeans
from s3geom_plugins.metrics.centroid_geometry.spectra import centroid_crossing, centroids
from s3geom_plugins.metrics.common.chance import (
    dealing_unit,
    dealt_to,
    is_speaker,
    mean_of_draws,
    value_of_each,
)

RandomCentroids = Callable[[np.random.Generator], np.ndarray]
_POINTS_AT_ONCE = 320


def crv_chance(layer: s3geom.Layer, y: s3geom.Spectrum, wrt: str, balanced: bool) -> float | None:
    """The mean CRV of ``y`` with respect to random centroids that stand in for those of ``wrt``."""
    noise = layer.centroid_noise()
    if _is_dealt(layer.dataset, wrt):
        deal = _dealt_centroids(layer, wrt, balanced)
        return mean_of_draws(
            lambda rng: y.crv(s3geom.Spectrum.of_points(deal(rng), noise)), layer.dataset.seed
        )
    random_sets = _gaussian_centroids(layer, wrt, centroids(layer, wrt, balanced).count)
    return mean_of_draws(lambda rng: y.crv_wrt_each(random_sets(rng), noise), layer.dataset.seed)


def chance_crossings(dataset: s3geom.Dataset, wrt: str, balanced: bool) -> list[tuple[str, ...]]:
    """The cells that ``crv_chance`` reads, beyond those of the real centroids."""
    if _is_dealt(dataset, wrt) and dealing_unit(dataset, wrt) == "utterance":
        return [(*centroid_crossing(dataset, wrt, balanced), s3geom.UTTERANCE)]
    return []


def _is_dealt(dataset: s3geom.Dataset, label: str) -> bool:
    return dealing_unit(dataset, label) != "token" and not is_speaker(dataset, label)


def _gaussian_centroids(layer: s3geom.Layer, label: str, count: int) -> RandomCentroids:
    """Draws sets of ``count`` Gaussian points, spread as centroids of classes dealt to tokens are.

    The speaker has no tokens, and dealing it to speakers only renames them. Its points are spread
    as the layer's speech frames are.
    """

    def cholesky_factor() -> np.ndarray:
        if dealing_unit(layer.dataset, label) == "token":
            covariance = layer.token_covariance(label)
        else:
            covariance = layer.covariance(speech_only=True)
        variances = covariance.diagonal().copy()
        # A slight ridge lets a singular covariance, rounded to float32, have a Cholesky factor.
        np.fill_diagonal(covariance, 1.001 * variances + 1e-12 * variances.mean())
        return np.linalg.cholesky(covariance).astype(np.float32)

    factor = layer.shared((_gaussian_centroids, label), cholesky_factor)
    sets = int(np.clip(_POINTS_AT_ONCE // count, 1, 32))

    def draw(rng: np.random.Generator) -> np.ndarray:
        points = rng.standard_normal((sets * count, layer.width), np.float32) @ factor.T
        return points.reshape(sets, count, layer.width)

    return draw


def _dealt_centroids(layer: s3geom.Layer, label: str, balanced: bool) -> RandomCentroids:
    """Draws the label's centroids after its classes are shuffled among speakers or utterances."""
    dataset = layer.dataset
    labels = centroid_crossing(dataset, label, balanced)
    if dealing_unit(dataset, label) == "speaker":
        cells = layer.cells(*labels, by_speaker=True)
        speakers = units = cells.codes[:, -1]
    else:
        cells = layer.cells(*labels, by_utterance=True)
        speakers = dataset.speakers[cells.codes[:, -1]]
        units = dealt_to(dataset, label)[cells.codes[:, -1]]
    balanced_over = cells.codes[:, 1] if len(labels) > 1 else speakers
    units = np.unique(units, return_inverse=True)[1]
    classes = value_of_each(units, cells.codes[:, 0])
    none_left_out = np.zeros(len(units), bool)

    def deal(rng: np.random.Generator) -> np.ndarray:
        codes = np.column_stack([rng.permutation(classes)[units], balanced_over])
        means = ClassMeans(s3geom.Cells(codes, cells.counts, cells.sums), dataset.min_frames)
        return means.balanced(none_left_out) if balanced else means.plain(none_left_out)

    return deal
