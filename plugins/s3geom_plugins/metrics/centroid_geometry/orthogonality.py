"""Metrics of how the subspaces of two labels lie to each other."""

from __future__ import annotations

import numpy as np
from pydantic import PositiveInt

import s3geom
from s3geom_plugins.metrics.centroid_geometry.crv_chance import chance_crossings, crv_chance
from s3geom_plugins.metrics.centroid_geometry.spectra import (
    CentroidSpectra,
    centroid_crossing,
    centroids,
    check_centroids,
)
from s3geom_plugins.metrics.common.jackknife import FEWEST_UNITS, group_names, speaker_ids
from s3geom_plugins.metrics.common.titles import noted, short

_GROUPS, _GROUPS_IF_LARGE = 50, 10  # the most groups of speakers that the jackknife leaves out
_LARGE = 128  # classes; beyond this, each spectrum is slow enough to matter
# A corpus that happens to lack unusual speakers has both a high self-CRV of speakers and a small
# jackknife error, so that interval reaches further down. benchmarks/intervals.py measures this.
_SKEW = 2


class _Pair(s3geom.Metric):
    of: s3geom.LabelName
    """The label whose centroids are measured."""
    wrt: s3geom.LabelName
    """The label whose principal directions they are measured against."""
    balanced: bool = False
    """Weigh all speakers alike in a phone's centroid, and all phones alike in a speaker's."""

    def check(self, dataset: s3geom.Dataset) -> None:
        for label in (self.of, self.wrt):
            check_centroids(dataset, label, self.balanced)

    def crossings(self, dataset: s3geom.Dataset) -> list[tuple[str, ...]]:
        return [centroid_crossing(dataset, label, self.balanced) for label in (self.of, self.wrt)]

    def _centroids(self, layer: s3geom.Layer) -> tuple[CentroidSpectra, CentroidSpectra]:
        return centroids(layer, self.of, self.balanced), centroids(layer, self.wrt, self.balanced)

    def _title(self, joint: str, ending: str = "") -> str:
        title = f"{short(self.of)}{joint}{short(self.wrt)}{ending}"
        return noted(title, self.balanced and "balanced")


class Crv(_Pair):
    """Cumulative residual variance: the share of one label's centroid variance that is left as
    another's principal directions are removed. Between two labels, near 1 means orthogonal, and
    chance is the level to beat; for a label against itself, near 0.5 means evenly spread.

    The interval covers the mean value over corpora of as many speakers, drawn like these.
    """

    interval: bool = True
    """Give a 95% interval, by a jackknife over speakers."""

    def title(self) -> str:
        return self._title("\\")

    def scale(self) -> s3geom.Scale:
        if self.of == self.wrt:
            reading = (
                f"How evenly the {self.of} centroids spread over directions: 0 if they lie along "
                "one, and near 0.5 if they spread evenly over many."
            )
            return s3geom.Scale(least=0, most=0.5, reading=reading)
        reading = (
            f"The share of the {self.of} centroids' variance that is left as the main {self.wrt} "
            f"directions are removed. Near 1, {self.of} varies in directions that {self.wrt} does "
            "not. In a wide layer chance is high too, so read the value against it."
        )
        return s3geom.Scale(least=0, most=1, reading=reading)

    def resolved_needs(self) -> s3geom.Needs:
        return s3geom.Needs(tokens=[] if self.of == self.wrt else [self.wrt])

    def crossings(self, dataset: s3geom.Dataset) -> list[tuple[str, ...]]:
        if self.of == self.wrt:
            return super().crossings(dataset)
        return super().crossings(dataset) + chance_crossings(dataset, self.wrt, self.balanced)

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        y, x = self._centroids(layer)
        value = y.spectrum.crv(x.spectrum)
        low, high, chance, replicates, message = None, None, None, None, ""
        if self.interval:
            try:
                replicates = _replicates(y, x, layer.dataset, self._most_groups(layer.dataset))
                margin = replicates.margin()
                is_skewed = y is x and not layer.dataset.track(self.of).timed
                low = max(value - margin * (_SKEW if is_skewed else 1), 0.0)
                high = min(value + margin, 0.5 if y is x else 1.0)
            except s3geom.UndefinedError as error:
                message = f"No interval: {error}"
        if y is not x:
            chance = crv_chance(layer, y.spectrum, self.wrt, self.balanced)
        return s3geom.Result(
            value,
            low,
            high,
            chance,
            message=message,
            details={"of_classes": y.count, "wrt_classes": x.count},
            arrays=crv_curves(y.spectrum, x.spectrum),
            replicates=replicates,
        )

    def _most_groups(self, dataset: s3geom.Dataset) -> int:
        """It depends on the labels alone, so that all layers of all models can be paired."""
        classes = max(len(dataset.track(label).classes) for label in (self.of, self.wrt))
        return _GROUPS_IF_LARGE if classes > _LARGE else _GROUPS


def crv_curves(y: s3geom.Spectrum, x: s3geom.Spectrum) -> dict[str, np.ndarray]:
    """The arrays from which the report draws a residual-variance curve."""
    return {"explained": x.explained(), "residual": y.residual(x)}


def _replicates(
    y: CentroidSpectra, x: CentroidSpectra, dataset: s3geom.Dataset, most: int
) -> s3geom.Replicates:
    """The CRV without each group of speakers in turn."""
    speakers = np.union1d(y.speakers, x.speakers)
    if len(speakers) < FEWEST_UNITS:
        raise s3geom.UndefinedError(f"it takes {FEWEST_UNITS} speakers, not {len(speakers)}.")
    groups = np.zeros(speakers[-1] + 1, int)
    groups[speakers] = np.random.default_rng(dataset.seed).permutation(len(speakers)) % most
    try:
        pairs = zip(y.without_each(groups), x.without_each(groups), strict=True)
    except s3geom.UndefinedError as error:
        raise s3geom.UndefinedError(f"without some of the speakers, {error}") from None
    members = [speakers[groups[speakers] == group] for group in range(groups.max() + 1)]
    values = np.array([of.crv(wrt) for of, wrt in pairs])
    return s3geom.Replicates(group_names(speaker_ids(dataset), members), values)


class Cosines(_Pair):
    """The absolute cosine between a principal direction of one label and the nearest of another,
    averaged by variance: 0 if the two are orthogonal, 1 if they share their directions.
    """

    def title(self) -> str:
        return self._title("–", " cosine")

    def scale(self) -> s3geom.Scale:
        reading = (
            f"The absolute cosine between a {self.of} direction and the nearest {self.wrt} "
            "direction, averaged by variance: 0 if the two labels are orthogonal, and 1 if they "
            "share their directions."
        )
        return s3geom.Scale(least=0, most=1, reading=reading)

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        y, x = (found.spectrum for found in self._centroids(layer))
        cosines = y.cosines(x)
        value = min(float(y.shares @ cosines.max(1)), 1.0)
        return s3geom.Result(value, arrays={"cosines": cosines})


class PrincipalAngles(_Pair):
    """The mean principal angle, in degrees, between the leading directions of two labels'
    centroids: 90 if the subspaces are orthogonal, 0 if one holds the other.
    """

    directions: PositiveInt = 10
    """How many leading directions of each label span its subspace, if it has that many."""

    def title(self) -> str:
        return self._title("–", " angle")

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale(least=0, most=90, unit="degrees")

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        y, x = (found.spectrum.directions[: self.directions] for found in self._centroids(layer))
        cosines = np.linalg.svd(y @ x.T, compute_uv=False)
        angles = np.degrees(np.arccos(np.minimum(cosines, 1)))
        forced = len(y) + len(x) - layer.width
        return s3geom.Result(
            float(angles.mean()),
            message=f"The layer is so narrow that {forced} angles must be 0." if forced > 0 else "",
            details={
                "smallest": float(angles[0]),
                "of_directions": len(y),
                "wrt_directions": len(x),
            },
            arrays={"angles": angles},
        )
