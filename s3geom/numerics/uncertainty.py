"""The error of a mean over seeds, which comes both from the data and from the seeds."""

from typing import NamedTuple

import numpy as np


class Error(NamedTuple):
    """The uncertainty of some estimates. Both arrays have an entry for each."""

    variance: np.ndarray
    freedom: np.ndarray
    """The degrees of freedom of Student's t."""

    def margin(self) -> np.ndarray:
        """Half the width of a 95% interval."""
        from scipy.special import stdtrit

        distinct, places = np.unique(self.freedom, return_inverse=True)  # since stdtrit is slow
        return stdtrit(distinct, 0.975)[places].reshape(self.freedom.shape) * self.variance**0.5

    def p(self, estimates: np.ndarray) -> np.ndarray:
        """The two-sided p-value of each estimate, against a true value of 0."""
        from scipy.special import stdtr

        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(estimates == 0, 0, np.abs(estimates) / self.variance**0.5)
        return 2 * stdtr(self.freedom, -t)


def seed_variance(values: np.ndarray) -> np.ndarray:
    """What the spread between seeds adds to the variance of the mean of ``values`` (seeds, ...)."""
    count = len(values)
    return (values - values[0]).var(0) / max(count - 1, 1)


def with_seeds(of_data: Error, of_seeds: np.ndarray, count: int, is_pooled: bool = False) -> Error:
    """The error of a mean over ``count`` seeds, whose values each have the error ``of_data``.

    All seeds share the data, so more of them do not lessen that part. The degrees of freedom are
    Satterthwaite's, and no more than the data's. A few seeds often agree by luck, and would then
    give far too many. So there the seeds' part is weighted by how much their t exceeds the normal
    quantile, squared, unless it ``is_pooled`` over many estimates.
    """
    from scipy.special import ndtri, stdtrit

    if count == 1:
        return of_data
    weight = 1 if is_pooled else (stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2
    weighted = of_data.variance + weight * of_seeds
    share = weight * of_seeds / np.where(weighted > 0, weighted, 1)
    with np.errstate(divide="ignore"):
        freedom = 1 / ((1 - share) ** 2 / of_data.freedom + share**2 / (count - 1))
    return Error(of_data.variance + of_seeds, np.minimum(freedom, of_data.freedom))
