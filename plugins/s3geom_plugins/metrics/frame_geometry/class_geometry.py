"""The few-shot geometry of classes, as Sorscher, Ganguli and Sompolinsky (2022) define it."""

from dataclasses import dataclass

import numpy as np

_STEP = 1 << 14  # entries of each covariance that are widened to float64 at a time


@dataclass(frozen=True)
class ClassGeometry:
    """What few-shot learning depends on. Matrices are (classes, classes): a by row, b by column."""

    distances: np.ndarray
    """|x|^2, for the difference x between the centroids of a and b."""
    radii: np.ndarray
    """(classes,): tr Ca."""
    along: np.ndarray
    """x' Ca x."""
    products: np.ndarray
    """tr(Ca Cb)."""

    @classmethod
    def of(cls, centroids: np.ndarray, covariances: np.ndarray) -> "ClassGeometry":
        """From (classes, width) and (classes, width, width)."""
        distances, along, products = np.zeros((3, len(centroids), len(centroids)))
        for a, covariance in enumerate(covariances):
            x = centroids - centroids[a]
            distances[a], along[a] = (x * x).sum(1), (x @ covariance * x).sum(1)
        flat = covariances.reshape(len(centroids), -1)
        for start in range(0, flat.shape[1], _STEP):
            part = flat[:, start : start + _STEP].astype(float)
            products += part @ part.T
        return cls(distances, covariances.trace(0, 1, 2, float), along, products)

    def dimension(self) -> np.ndarray:
        """(classes,): the participation ratio of each class."""
        return self.radii**2 / self.products.diagonal()

    def few_shot(self, shots: int) -> dict[str, np.ndarray]:
        """For telling a from b by the nearer mean of ``shots`` examples. Diagonals are NaN."""
        from scipy.special import ndtr

        radii = np.where(np.eye(len(self.radii)), np.nan, self.radii[:, None])
        signal = self.distances / radii
        bias = self.radii / radii - 1
        overlap = self.along / radii**2
        shrinking = 1 / self.dimension()[:, None] + (self.along.T + self.products) / radii**2
        snr = (signal + bias / shots) / (2 * np.sqrt(overlap + shrinking / shots))
        return {"signal": signal, "bias": bias, "overlap": overlap, "snr": snr, "error": ndtr(-snr)}
