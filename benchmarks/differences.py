"""How often paired differences hold the truth, and how often the findings claim a false one.

Run `python benchmarks/differences.py [STUDIES]`. It prints the tables of docs/differences.md.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import expit

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))
sys.path.append(str(Path(__file__).resolve().parent))

from abx_corpora import Tokens
from intervals import corpus, print_row
from metric_layers import measure

from s3geom import Layer, Replicates
from s3geom.results.differences import Measured, compare
from s3geom_plugins.metrics.probes.ridge import r2_replicates

UNITS = (8, 20, 40)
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


def computed(make_layer, metric, **options):
    """A built-in metric on two layers that see one corpus, each with its own error for a speaker
    and for a frame."""

    def draw(rng, units, gap):
        layer, found = make_layer(rng, units), []
        x = layer._store.layers[0]
        speakers = np.repeat(layer.dataset.speakers, layer._store.lengths)
        for size in (1 + gap, 1):
            voices = rng.normal(0, 0.1 * size, (speakers.max() + 1, x.shape[1]))
            errors = voices[speakers] + rng.normal(0, 0.2 * size, x.shape)
            layer._store.layers[0] = (x + errors).astype(np.float32)
            own = Layer("toy", 0, {"toy": layer._store}, layer.dataset, "cpu")
            result = measure(own, metric, **options)
            found.append(Measured([result.value], [result.replicates]))
        return found

    return draw


def gaussian_voices(rng, speakers):
    return corpus(rng, speakers, "Gaussian")


def twice_the_voices(rng, test_speakers):
    return gaussian_voices(rng, 2 * test_speakers)


def ten_times_the_voices(rng, test_utterances):
    return gaussian_voices(rng, 10 * test_utterances)


def tokens(rng, speakers):
    return Tokens(rng.integers(2**31), speakers, 60, width=8, noise=1.5, spread=0.4).layer(0)


def over_seeds(rng, units, skills, seeds):
    """Steady accuracies. A seed moves a classifier's log odds by a deviation of 0.1."""
    moved = np.array(skills)[:, None] + rng.normal(0, 0.1, (len(skills), seeds))
    values, replicates, *_ = zip(*accuracies(rng, units, moved.ravel()), strict=True)
    parts = [slice(start, start + seeds) for start in range(0, len(values), seeds)]
    return [Measured(np.ravel(values[p]), [each for (each,) in replicates[p]]) for p in parts]


def seeded(count):
    return lambda rng, units, gap: over_seeds(rng, units, [1.4 + 0.2 * gap, 1.4], count)


SLOW_CASES = {
    "probe": computed(twice_the_voices, "probe", label="phone", split="across_speaker"),
    "PWCCA": computed(ten_times_the_voices, "pwcca", label="phone"),
    "Ph\\Spk": computed(gaussian_voices, "crv", of="phone", wrt="speaker"),
    "Spk\\Spk": computed(gaussian_voices, "crv", of="speaker", wrt="speaker"),
    "ABX": computed(tokens, "abx", label="phone", span="phone", speaker="across"),
}
CASES = {
    "accuracy near 0.8": steady,
    "accuracy near 0.99": near_ceiling,
    "R²": r_squared,
    **SLOW_CASES,
    "2 seeds": seeded(2),
    "3 seeds": seeded(3),
    "5 seeds": seeded(5),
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

    That is the population's or, for the other cases, the mean over such studies.
    """
    values, low, high, _ = differences(case, units, 1, studies)
    if CASES[case] in (steady, near_ceiling, r_squared):
        values = differences(case, POPULATION, 1, 1)[0]
    return np.mean((low <= values.mean()) & (values.mean() <= high))


def false_alarms(case, units, studies):
    """The share of studies in which two equally good layers have p under 0.05."""
    return np.mean(differences(case, units, 0, studies)[3] < 0.05)


def false_claims(units, layers, studies, seeds=None, models=1):
    """The share of studies that tell the best of equal layers from another: with the correction,
    and with one for only the comparisons with that layer. The layers are dealt to ``models``."""
    rng, claims = np.random.default_rng([units, layers]), []
    for _ in range(studies):
        skills = [1.4] * layers
        found = over_seeds(rng, units, skills, seeds) if seeds else accuracies(rng, units, skills)
        pairs = compare({(str(layer % models), layer): each for layer, each in enumerate(found)})
        with_best = pairs[pairs["layer"] == np.argmax([np.mean(each.values) for each in found])]
        claims.append([with_best["p_holm"].min(), with_best["p"].min() * (layers - 1)])
    return np.mean(np.array(claims) <= 0.05, axis=0)


def cell(case, units, studies):
    return f"{coverage(case, units, studies):.0%} ({false_alarms(case, units, studies):.0%})"


def main(studies=1000):
    print_row("case", *(f"{units} units" for units in UNITS))
    print_row(*["---"] * (len(UNITS) + 1))
    for case in CASES:
        if case not in SLOW_CASES:
            print_row(case, *(cell(case, units, studies) for units in UNITS))
    print()
    print_row(
        "units", "13 layers", "89 layers", "13 layers, 3 seeds", "9 one-layer models, 2 seeds"
    )
    print_row(*["---"] * 5)
    for units in UNITS:
        shares = [false_claims(units, layers, studies // 2) for layers in (13, 89)]
        shares.append(false_claims(units, 13, studies // 2, seeds=3))
        shares.append(false_claims(units, 9, studies // 2, seeds=2, models=9))
        print_row(units, *("{:.0%} ({:.0%})".format(*each) for each in shares))
    print()
    print_row("metric", "10 units")
    print_row("---", "---")
    for case in SLOW_CASES:
        print_row(case, cell(case, 10, studies // 4))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
