"""How often the interval of a regression holds the population's R², on simulated test sides.

python benchmarks/regression_intervals.py [TEST_SIDES]
"""

import sys

import numpy as np

from s3geom_plugins.metrics.probes.ridge import r2_interval, r2_replicates

# The deviation of the targets within a unit, then of a unit's mean error, then of its errors.
# The units' mean targets have a deviation of 1. Two sexes lie about -0.9 and 0.9.
CASES = {
    "varies within units": (3.0, 0.2, 1.5),
    "two sexes, like pitch": (0.6, 0.2, 0.3),
    "errors of whole units": (0.6, 0.5, 0.2),
    "one number a unit, like age": (0.0, 0.7, 0.4),
    "nothing predicted": (1.0, None, None),
}
_UNEVENNESS = 0.25  # the deviation of the logarithm of a unit's size of error


def coverage(case, units, sides):
    """The share of intervals that hold the true R², and their median width."""
    within, bias, noise = CASES[case]
    rng, found = np.random.default_rng(0), []
    for _ in range(sides):
        owners = np.repeat(np.arange(units), np.ceil(rng.lognormal(4, 0.5, units)).astype(int))
        means = rng.normal(size=units)
        if case.startswith("two sexes"):
            means = 0.9 * rng.choice([-1, 1], units) + 0.19**0.5 * means
        y = errors = means[owners] + within * rng.normal(size=len(owners))
        if bias is not None:
            errors = rng.normal(0, bias, units)[owners] + rng.normal(0, noise, len(owners))
            errors *= rng.lognormal(-(_UNEVENNESS**2), _UNEVENNESS, units)[owners]
        replicates = r2_replicates(y, errors, owners, range(units))
        found.append(r2_interval(1 - np.mean(errors**2) / y.var(), replicates))
    true = 0 if bias is None else 1 - (bias**2 + noise**2) / (1 + within**2)
    low, high = np.array(found).T
    return np.mean((low <= true) & (true <= high)), np.median(high - low)


def main(sides=1000):
    print("| units |", " | ".join(CASES), "|\n|" + "---|" * (len(CASES) + 1))
    for units in (8, 20, 160):
        cells = ("{:.0%} ({:.2f})".format(*coverage(case, units, sides)) for case in CASES)
        print(f"| {units} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
