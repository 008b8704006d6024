"""The 95% interval of an accuracy, from its counts in each test speaker or utterance."""

import s3geom

# A small test side may lack the rare units on which a classifier fails, and then looks steadier
# than it is. So a lower bound also counts this fraction of the variance that one wholly wrong unit
# would add. benchmarks/intervals.py measures the coverage and the width that result.
_UNSEEN_UNIT = 0.015


def accuracy_interval(replicates: s3geom.Replicates) -> tuple[float, float]:
    """A 95% interval for the share of frames that are right, from the counts in each unit."""
    assert replicates.counts is not None
    correct, tested = replicates.counts.sum(0)
    low = _lower_bound(correct, tested, replicates)
    return low, 1 - _lower_bound(tested - correct, tested, replicates)


def _lower_bound(count: float, total: float, replicates: s3geom.Replicates) -> float:
    """Clopper and Pearson's bound on a share, for the independent trials that would vary as much.

    As the share nears 1, each unit comes to count as one trial.
    """
    from scipy.special import betaincinv, ndtri, stdtrit

    if not count:
        return 0.0
    units, share = len(replicates.units), count / total
    students_factor = (stdtrit(units - 1, 0.975) / ndtri(0.975)) ** 2
    unseen = _UNSEEN_UNIT * share**2 / units
    variance = students_factor * replicates.variance() + unseen / units
    variance_of_one_trial = share * (1 - share) + unseen
    trials = min(variance_of_one_trial / variance, total / students_factor)
    return float(betaincinv(share * trials, (1 - share) * trials + 1, 0.025))
