"""The spectra of a label's centroids, each computed once for all its metrics."""

import numpy as np

import s3geom
from s3geom_plugins.metrics.centroid_geometry.class_means import ClassMeans


def check_centroids(dataset: s3geom.Dataset, label: str, balanced: bool) -> None:
    """Refuse to balance a label that has nothing to be balanced over."""
    if balanced and not dataset.track(label).timed:
        dataset.require_mask(
            f"balanced centroids of '{label}' weigh every phone alike, but the recipe has no timed "
            "label. Add one, or set balanced: false."
        )


def centroid_crossing(dataset: s3geom.Dataset, label: str, balanced: bool) -> tuple[str, ...]:
    """The labels whose cells make these centroids. An untimed one is balanced over the mask."""
    if balanced and dataset.mask and not dataset.track(label).timed:
        return label, dataset.mask
    return (label,)


class CentroidSpectra:
    """The spectrum of one label's centroids in one layer, with all speakers or without some."""

    def __init__(self, layer: s3geom.Layer, label: str, balanced: bool) -> None:
        dataset = layer.dataset
        # The second column is what is balanced over: the mask's classes, or else the speakers.
        cells = layer.cells(*centroid_crossing(dataset, label, balanced), by_speaker=True)
        means = ClassMeans(cells, dataset.min_frames)
        self._means = means.balanced if balanced else means.plain
        self._label, self._noise, self._of_cells = label, layer.centroid_noise(), cells.codes[:, -1]
        self._replicates: dict[bytes, list[s3geom.Spectrum]] = {}
        self.speakers = np.unique(self._of_cells)
        self.count = len(np.unique(cells.codes[:, 0]))
        self.spectrum = self._without(np.zeros(len(cells.counts), bool))

    def without_each(self, groups: np.ndarray) -> list[s3geom.Spectrum]:
        """The spectrum without each group in turn. ``groups`` numbers every speaker's group."""
        key, of_cells = groups.tobytes(), groups[self._of_cells]
        if key not in self._replicates:
            self._replicates[key] = [self._without(of_cells == g) for g in range(groups.max() + 1)]
        return self._replicates[key]

    def _without(self, left_out: np.ndarray) -> s3geom.Spectrum:
        try:
            return s3geom.Spectrum.of_points(self._means(left_out), self._noise)
        except s3geom.UndefinedError as error:
            raise s3geom.UndefinedError(f"the centroids of '{self._label}': {error}") from None


def centroids(layer: s3geom.Layer, label: str, balanced: bool = False) -> CentroidSpectra:
    """Raises ``UndefinedError`` unless the label has two centroids or more that differ."""
    return layer.shared(
        (CentroidSpectra, label, balanced), lambda: CentroidSpectra(layer, label, balanced)
    )
