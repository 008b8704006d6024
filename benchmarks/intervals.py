"""How often the 95% intervals hold the true value, on simulated corpora.

Run `python benchmarks/intervals.py [CORPORA]`. It prints the tables of docs/metrics.md.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from metric_layers import layer_of, measure

from s3geom import Replicates
from s3geom_plugins.metrics.probes.accuracy_interval import accuracy_interval

PHONES, WIDTH, FRAMES = 16, 64, 64  # FRAMES for each speaker, which leaves some cells empty
CRVS = {
    "Ph\\Spk": {"of": "phone", "wrt": "speaker"},
    "Spk\\Ph": {"of": "speaker", "wrt": "phone"},
    "Ph\\Ph": {"of": "phone", "wrt": "phone"},
    "Spk\\Spk": {"of": "speaker", "wrt": "speaker"},
    "Ph\\Spk, balanced": {"of": "phone", "wrt": "speaker", "balanced": True},
}


def beta(a, b):
    """The mean of a unit's accuracy, and a function that draws it for some units."""
    return a / (a + b), lambda rng, units: rng.beta(a, b, units)


def with_failures(usual, share, failing):
    """Accuracies drawn from ``usual``, but from ``failing`` for this share of the units."""

    def draw(rng, units):
        fails = rng.random(units) < share
        return np.where(fails, failing[1](rng, units), usual[1](rng, units))

    return (1 - share) * usual[0] + share * failing[0], draw


ACCURACIES = {
    "0.80 ± 0.04": beta(80, 20),
    "0.50 ± 0.22": beta(2, 2),
    "0.95 ± 0.05": beta(19, 1),
    "0.98 ± 0.08": beta(0.05 * 49, 0.05),
}
# More skewed ones, to show where the interval stops holding.
HARDER_ACCURACIES = {
    "0.995 ± 0.03": beta(3.98, 0.02),
    "0.95 ± 0.13": beta(1.9, 0.1),
    "0.90 ± 0.15": beta(2.7, 0.3),
    "0.10 ± 0.12": beta(0.5, 4.5),
    "0.99, but 5% at 0.5": with_failures(beta(99, 1), 0.05, beta(5, 5)),
    "0.80, but 5% at 0.3": with_failures(beta(80, 20), 0.05, beta(3, 7)),
}


def corpus(rng, speakers, voices):
    """Speakers drawn from one population, each with a voice, an accent and a way of speaking."""
    fixed = np.random.default_rng(0)
    decay = np.arange(1, WIDTH + 1) ** -0.6
    phones = fixed.normal(size=(PHONES, WIDTH)) * decay
    axes = np.linalg.qr(np.eye(WIDTH) + 0.2 * fixed.normal(size=(WIDTH, WIDTH)))[0]
    voice = rng.normal(size=(speakers, WIDTH)) * decay
    if voices == "two sexes":
        voice[:, 0] = 0.5 * voice[:, 0] + rng.choice([-1.5, 1.5], speakers)
    if voices == "heavy tails":
        voice /= np.sqrt(rng.chisquare(5, (speakers, 1)) / 5)
    accent = 0.3 * rng.normal(size=(speakers, PHONES, WIDTH)) * decay
    habits = rng.dirichlet(np.full(PHONES, 5), speakers)
    said = np.concatenate([rng.choice(PHONES, FRAMES, p=habit) for habit in habits])
    by = np.repeat(np.arange(speakers), FRAMES)
    x = phones[said] + 0.5 * (voice @ axes)[by] + accent[by, said]
    x += 0.1 * rng.normal(size=x.shape)
    return layer_of(x.astype(np.float32), range(speakers), said.astype(str))


def crv_coverage(speakers, voices, corpora, names=CRVS):
    """By CRV: the share of intervals that hold its mean over the corpora, and their mean width
    as a multiple of the width that its true standard deviation calls for."""
    rng, found = np.random.default_rng(speakers), {name: [] for name in names}
    for _ in range(corpora):
        layer = corpus(rng, speakers, voices)
        for name in names:
            result = measure(layer, "crv", **CRVS[name])
            found[name].append((result.value, result.low, result.high))
    summary = {}
    for name, rows in found.items():
        values, low, high = np.array(rows).T
        covered = (low <= values.mean()) & (values.mean() <= high)
        summary[name] = covered.mean(), (high - low).mean() / (2 * 1.96 * values.std())
    return summary


def accuracy_coverage(units, accuracies, corpora):
    """The share of intervals that hold a fixed classifier's accuracy on the whole population, and
    their mean width."""
    rng, (mean, draw), found = np.random.default_rng(units), accuracies, []
    for _ in range(corpora):
        tested = np.ceil(rng.lognormal(6, 0.6, units)).astype(int)
        correct = rng.binomial(tested, draw(rng, units))
        found.append(accuracy_interval(Replicates.of_counts(range(units), correct, tested)))
    low, high = np.array(found).T
    return np.mean((low <= mean) & (mean <= high)), np.mean(high - low)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_accuracy_table(columns, corpora):
    print()
    print_row("units", *columns)
    print_row(*["---"] * (len(columns) + 1))
    for units in (8, 20, 160, 1350):
        found = (accuracy_coverage(units, column, corpora) for column in columns.values())
        print_row(units, *(f"{share:.0%} ({width:.3f})" for share, width in found))


def main(corpora=400):
    print_row("voices", "speakers", *CRVS)
    print_row(*["---"] * (len(CRVS) + 2))
    for voices, counts in {
        "Gaussian": [8, 40, 200],
        "two sexes": [8, 40],
        "heavy tails": [8, 40],
    }.items():
        for speakers in counts:
            found = crv_coverage(speakers, voices, corpora).values()
            print_row(voices, speakers, *(f"{share:.0%} ({width:.1f})" for share, width in found))
    for columns in (ACCURACIES, HARDER_ACCURACIES):
        print_accuracy_table(columns, 10 * corpora)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
