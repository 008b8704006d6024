"""A labelled map of one label's centroids."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

MOST_POINTS = 150
LETTER = np.array([0.027, 0.044])  # a letter's width and height, where the map is 1 by 1
_GAP = 0.012
_SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])


@dataclass(frozen=True)
class Map:
    label: str
    classes: list[str]
    points: np.ndarray
    """On the first two principal directions, each stretched to the range 0 to 1."""
    names: list[str]
    """The classes, shortened."""
    anchors: np.ndarray
    """The centre of each name, or NaN where there is no room for it."""
    shares: np.ndarray
    """Of the centroids' variance, on each of the two axes."""
    note: str
    """What is not shown."""


def map_centroids(label: str, named: Mapping[str, np.ndarray]) -> Map:
    centred = named["points"] - named["points"].mean(0)
    wide = centred.shape[0] <= centred.shape[1]
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    points, shares = np.full((len(centred), 2), 0.5), np.zeros(2)
    for axis, (variance, vector) in enumerate(
        zip(variances[:-3:-1], vectors.T[::-1], strict=False)
    ):
        if variance > 1e-9 * variances[-1]:  # stretching less would show only rounding
            along = vector if wide else centred @ vector
            along = along * np.sign(along[np.abs(along).argmax()])
            points[:, axis] = (along - along.min()) / np.ptp(along)
            shares[axis] = variance / variances.sum()
    kept, note = commonest(named["counts"], MOST_POINTS)
    classes = named["classes"][kept].astype(str).tolist()
    names = [name if len(name) <= 12 else f"{name[:6]}…{name[-5:]}" for name in classes]
    anchors = _anchors(points[kept], names)
    unnamed = np.isnan(anchors[:, 0]).sum()
    if unnamed:
        note = f"{note}; " * bool(note) + f"no room for {unnamed} of {len(names)} names"
    return Map(label, classes, points[kept], names, anchors, shares, note)


def commonest(counts: np.ndarray, most: int) -> tuple[np.ndarray, str]:
    """Which classes to draw, and what to tell the reader if those are not all."""
    kept = np.sort(np.argsort(-counts.astype(float), kind="stable")[:most])
    return kept, f"the {most} commonest of {len(counts)} classes" if len(counts) > most else ""


def _anchors(points: np.ndarray, names: list[str]) -> np.ndarray:
    """Give each name the first side of its point with no point nearer and no name in the way."""
    half = np.array([(len(name), 1) for name in names])[:, None] * LETTER / 2
    centres = points[:, None] + _SIDES * (half + _GAP)
    x, y = centres[..., 0], centres[..., 1]
    across, up = half[..., 0], LETTER[1] / 2
    covered = (np.abs(x[..., None] - points[:, 0]) < across[..., None] + 0.99 * _GAP) & (
        np.abs(y[..., None] - points[:, 1]) < up + 0.99 * _GAP
    )
    free = ~covered.any(2) & (np.abs(x - 0.5) + across < 0.6)
    anchors = np.full_like(points, np.nan)
    for index, sides in enumerate(free):
        if sides.any():
            anchors[index] = a, b = centres[index, sides.argmax()]
            free &= (np.abs(x - a) >= across + across[index]) | (np.abs(y - b) >= 2 * up)
    return anchors
