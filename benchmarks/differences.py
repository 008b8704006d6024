"""How often paired differences hold the truth, and how often the findings claim a false one.

Run `python benchmarks/differences.py [STUDIES]`. It prints the tables of docs/differences.md.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import expit

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))
sys.path.append(str(Path(__file__).resolve().parent))

from intervals import corpus, print_row
from metric_layers import measure

from s3geom import Replicates
from s3geom.results.differences import Measured, compare
from s3geom_plugins.metrics.probes.ridge import r2_replicates

POPULATION = 50_000  # units


def accuracies(rng, units, skills, unevenness=0.3):
    """The replicates of classifiers with these log odds. A unit is hard or easy for them all."""
    tested = np.ceil(rng.lognormal(6, 0.6, units)).astype(int)
    ease = rng.normal(0, unevenness, units)
    found = []
    for skill in skills:
        correct = rng.binomial(tested, expit(skill + ease + rng.normal(0, unevenness / 3, units)))
        replicates = Replicates.of_counts(range(units), correct, tested)
        found.append(Measured([correct.sum() / tested.sum()], [replicates]))
    return found


def steady(rng, units, gap):
    return accuracies(rng, units, [1.4 + 0.2 * gap, 1.4])


def near_ceiling(rng, units, gap):
    return accuracies(rng, units, [5 + gap, 5], unevenness=1.5)


def r_squared(rng, units, gap):
    owners = np.repeat(np.arange(units), np.ceil(rng.lognormal(1.5, 0.5, units)).astype(int))
    y = rng.normal(size=units)[owners] + 0.6 * rng.normal(size=len(owners))
    shared, found = rng.normal(0, 0.4, units), []
    for size in (1 - 0.3 * gap, 1):
        biases = shared + rng.normal(0, 0.15, units)
        errors = size * (biases[owners] + rng.normal(0, 0.3, len(owners)))
        replicates = r2_replicates(y, errors, owners, range(units))
        found.append(Measured([1 - np.mean(errors**2) / y.var()], [replicates]))
    return found


def crvs(rng, units, gap):
    """Two layers that see one corpus, each with its own error for a speaker and for a frame."""
    layer = corpus(rng, units, "Gaussian")
    store, found = layer._store, []
    x = store.layers[0]
    for size in (0.05 + 0.1 * gap, 0.05):
        voices = np.repeat(rng.normal(0, size, (units, x.shape[1])), len(x) // units, axis=0)
        store.layers[0] = (x + voices + rng.normal(0, 0.1, x.shape)).astype(np.float32)
        layer._shared.clear()
        result = measure(layer, "crv", of="phone", wrt="speaker")
        found.append(Measured([result.value], [result.replicates]))
    return found


def seeded(count, spread):
    """Steady accuracies, where each seed adds this deviation to a classifier's log odds."""

    def draw(rng, units, gap):
        skills = np.array([[1.4 + 0.2 * gap], [1.4]]) + rng.normal(0, spread, (2, count))
        values, replicates = zip(*accuracies(rng, units, skills.ravel()), strict=True)
        halves = slice(count), slice(count, None)
        return [Measured(np.ravel(values[h]), [each for (each,) in replicates[h]]) for h in halves]

    return draw


CASES = {
    "accuracy near 0.8": steady,
    "accuracy near 0.99": near_ceiling,
    "R²": r_squared,
    "Ph\\Spk": crvs,
    "2 seeds": seeded(2, 0.1),
    "3 seeds": seeded(3, 0.1),
    "5 seeds": seeded(5, 0.1),
}


def differences(case, units, gap, studies):
    """The value, low, high and p of one difference in each study."""
    rng, rows = np.random.default_rng([units, gap]), []
    for _ in range(studies):
        first, second = CASES[case](rng, units, gap)
        pair = compare({("a", 0): first, ("b", 0): second}).iloc[1]
        rows.append([pair["value"], pair["low"], pair["high"], pair["p"]])
    return np.array(rows).T


def coverage(case, units, studies):
    """The share of intervals that hold the true difference.

    That is the population's or, for CRV and for seeds, the mean over such studies.
    """
    values, low, high, _ = differences(case, units, 1, studies)
    if CASES[case] in (steady, near_ceiling, r_squared):
        values = differences(case, POPULATION, 1, 1)[0]
    return np.mean((low <= values.mean()) & (values.mean() <= high))


def false_alarms(case, units, studies):
    """The share of studies in which two equally good layers have p under 0.05."""
    return np.mean(differences(case, units, 0, studies)[3] < 0.05)


def false_claims(units, layers, studies):
    """The share of studies that tell the best of equal layers from another: with the correction,
    and with one for only the comparisons with that layer."""
    rng, claims = np.random.default_rng([units, layers]), []
    for _ in range(studies):
        found = accuracies(rng, units, [1.4] * layers)
        pairs = compare({("a", layer): each for layer, each in enumerate(found)})
        with_best = pairs[pairs["layer"] == np.argmax([each.values for each in found])]
        claims.append([with_best["p_holm"].min(), with_best["p"].min() * (layers - 1)])
    return np.mean(np.array(claims) <= 0.05, axis=0)


def main(studies=1000):
    print_row("units", *CASES)
    print_row(*["---"] * (len(CASES) + 1))
    for units in (8, 20, 40):
        cells = []
        for case in CASES:
            count = studies // 4 if CASES[case] is crvs else studies
            shares = coverage(case, units, count), false_alarms(case, units, count)
            cells.append("{:.0%} ({:.0%})".format(*shares))
        print_row(units, *cells)
    print()
    print_row("units", "13 layers", "89 layers")
    print_row(*["---"] * 3)
    for units in (8, 20, 40):
        shares = (false_claims(units, layers, studies // 2) for layers in (13, 89))
        print_row(units, *("{:.0%} ({:.0%})".format(*each) for each in shares))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
