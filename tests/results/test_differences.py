"""Paired differences: against scipy, by simulation, and through saving and merging."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from result_examples import record
from scipy import stats

from s3geom import InputError, Replicates, Results
from s3geom.merge import merge
from s3geom.numerics.uncertainty import Error, seed_variance, with_seeds

ROOT = Path(__file__).parents[2]
BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/differences.py"))
NAMES = [f"s{number}" for number in range(10)]
A, B = ("a", 0), ("b", 0)


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("s3geom.report.results.write_report", lambda *arguments: None)


def results_of(scores):
    """From each layer's right answers out of 100, by unit."""
    rows, replicates = [], {}
    for (upstream, layer), right in scores.items():
        right = right if isinstance(right, dict) else dict(zip(NAMES, right, strict=True))
        rows.append([upstream, layer, "phone_acc", np.mean([*right.values()]) / 100])
        counted = Replicates.of_counts([*right], [*right.values()], [100] * len(right))
        replicates[upstream, layer, "phone_acc"] = [counted]
    table = pd.DataFrame(rows, columns=["upstream", "layer", "metric", "value"])
    return Results(table, record(table, []), {}, replicates)


def scores(seed=0):
    rng = np.random.default_rng(seed)
    second = rng.integers(40, 90, len(NAMES))
    return second + rng.integers(-1, 5, len(NAMES)), second


@pytest.mark.parametrize("seed", range(3))
def test_with_equal_units_it_is_the_paired_t_test_whatever_their_order(seed):
    first, second = scores(seed)
    results = results_of({A: first, B: dict(zip(NAMES[::-1], second[::-1], strict=True))})
    found, expected = results.difference("phone_acc", A, B), stats.ttest_rel(first, second)
    assert found.value == pytest.approx(np.mean(first - second) / 100)
    assert found.p == pytest.approx(expected.pvalue) and found.units == 10
    assert [100 * found.low, 100 * found.high] == pytest.approx(expected.confidence_interval())
    reverse = results.difference("phone_acc", B, A)
    assert [reverse.low, reverse.high, reverse.p] == pytest.approx(
        [-found.high, -found.low, found.p]
    )


def test_differences_without_any_spread():
    first, _ = scores()
    results = results_of({A: first, B: first, ("b", 1): first - 1})
    for other in (A, B):
        same = results.difference("phone_acc", A, other)
        assert (same.value, same.low, same.high, same.p) == (0, 0, 0, 1)
    assert results.difference("phone_acc", A, ("b", 1)).p == stats.binomtest(10, 10).pvalue


def test_all_pairs_have_holms_correction():
    first, second = scores()
    pairs = results_of({A: first, B: second, ("b", 1): scores(1)[0]}).differences("phone_acc")
    tested = pairs[pairs["value"] > 0].sort_values("p")
    expected = np.minimum(np.maximum.accumulate(tested["p"] * [3, 2, 1]), 1)
    assert len(pairs) == 9 and tested["p_holm"].tolist() == pytest.approx(expected.tolist())


def test_a_unit_that_one_frame_rate_lacks_changes_little_but_other_units_are_refused():
    first, second = scores()
    first[0], second[0] = first[1:].mean(), second[1:].mean()
    lacking = dict(zip(NAMES[1:], second[1:], strict=True))
    others = {f"t{number}": right for number, right in enumerate(second)}
    results = results_of({A: first, B: lacking, ("b", 1): second, ("c", 0): others})
    found, whole = (results.difference("phone_acc", A, other) for other in (B, ("b", 1)))
    assert found.units == 9 and found.low == pytest.approx(whole.low, abs=0.01)
    with pytest.raises(InputError, match=r"different units \(s0, s1, s2 and 7 more; t0"):
        results.difference("phone_acc", A, ("c", 0))


def test_it_is_the_same_after_saving_and_merging(tmp_path):
    first, second = scores()
    expected = results_of({A: first, B: second}).difference("phone_acc", A, B)
    results_of({A: first}).save(tmp_path / "a")
    merge([Results.load(tmp_path / "a"), results_of({B: second})]).save(tmp_path / "both")
    loaded = Results.load(tmp_path / "both")
    assert loaded.difference("phone_acc", A, B) == expected
    assert loaded.replicates["b", 0, "phone_acc"][0].counts[:, 0].tolist() == second.tolist()
    file = tmp_path / "both/arrays/replicates.npz"
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(InputError, match=r"replicates\.npz is damaged"):
        Results.load(tmp_path / "both")


@pytest.mark.parametrize(
    ("metric", "place", "message"),
    [
        ("phone_ac", A, "Did you mean 'phone_acc'"),
        ("phone_acc", ("c", 0), "unknown upstream 'c'"),
        ("phone_acc", ("a", 7), "a has no layer 7"),
        ("phone_acc", "a", "give an upstream and a layer"),
        ("phone_acc", ("b", 0), "b layer 0 has no replicates"),
        ("phone_acc", ("b", 1), "b layer 1 has no value"),
    ],
)
def test_what_cannot_be_compared_is_named(metric, place, message):
    results = results_of(dict.fromkeys([A, B, ("b", 1)], scores()[0]))
    del results.replicates["b", 0, "phone_acc"]
    results.table.loc[2, "value"] = np.nan
    with pytest.raises(InputError, match=message):
        results.difference(metric, A, place)


@pytest.mark.parametrize("number", [1, 2])
def test_earlier_formats_say_that_they_have_no_replicates(number, tmp_path):
    Results.load(ROOT / f"tests/data/results-format-{number}").save(tmp_path)
    results = Results.load(tmp_path)
    upstream, layer, metric = results.table.iloc[0, :3]
    with pytest.raises(InputError, match=r"no replicates\. Results of formats 1 and 2 have none"):
        results.difference(metric, (upstream, layer), (upstream, layer))


@pytest.mark.parametrize(
    ("units", "values", "message"),
    [
        ("a", [1], "two units"),
        ("ab", [1], "shape"),
        ("aa", [1, 2], "more than once: a"),
        ("ab", [1, np.nan], "without b"),
    ],
)
def test_faulty_replicates_are_refused(units, values, message):
    with pytest.raises(InputError, match=message):
        Replicates(list(units), values)


@pytest.mark.parametrize("case", ["accuracy near 0.8", "R²", "3 seeds"])
def test_coverage_and_false_alarms(case):
    assert 0.9 <= BENCHMARK["coverage"](case, 12, 250) <= 0.99
    assert 0.01 <= BENCHMARK["false_alarms"](case, 12, 250) <= 0.09


@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize("ratio", [0, 1, 10, 100])
def test_false_alarms_are_rare_however_much_of_the_variance_is_the_seeds(seeds, ratio):
    rng, studies = np.random.default_rng(0), 20_000
    gaps = rng.normal(size=studies) + rng.normal(0, (ratio * seeds) ** 0.5, (seeds, studies))
    of_data = Error(rng.chisquare(39, studies) / 39, np.full(studies, 39))
    p = with_seeds(of_data, seed_variance(gaps), seeds).p(gaps.mean(0))
    assert 0.01 < np.mean(p < 0.05) < 0.056


@pytest.mark.parametrize(("seeds", "models"), [(None, 1), (2, 1), (2, 9)])
def test_the_best_of_equal_layers_is_seldom_told_from_another(seeds, models):
    corrected, as_if_chosen_beforehand = BENCHMARK["false_claims"](40, 9, 100, seeds, models)
    assert corrected <= 0.08 and as_if_chosen_beforehand > corrected
