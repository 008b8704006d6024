import runpy
from pathlib import Path

import numpy as np
import pytest
from metric_layers import Speech, layer_of, measure
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import s3geom
from s3geom_plugins.metrics.common.folds import deal_folds
from s3geom_plugins.metrics.probes.regression import Regression
from s3geom_plugins.metrics.probes.ridge import RIDGES

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/regression_intervals.py"))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("s3geom.contract.frames._BLOCK_VALUES", 5000)


def regress(layer, y, split="across_speaker", **options):
    """``y`` has a number for each frame, or for each utterance."""
    tracks = layer.dataset._tracks
    steps = tracks["speaker" if len(y) == len(layer.dataset.utterances) else "phone"]
    tracks["y"] = steps.with_values(y)
    return measure(layer, "regression", label="y", split=split, **options)


def numbers(data, noise=2.0):
    rng = np.random.default_rng(1)
    y = data.x @ rng.normal(size=data.x.shape[1]) + noise * rng.normal(size=len(data.x))
    return np.where(rng.random(len(y)) < 0.2, np.nan, y + 100)


@pytest.mark.parametrize(("width", "noise"), [(12, 2), (40, 60)])
@pytest.mark.parametrize("split", ["across_speaker", "within_speaker"])
def test_the_ridge_and_the_value_are_scikit_learns(split, width, noise):
    data = Speech(speakers=16, length=30, width=width)
    layer, y = data.layer(), numbers(data, noise)
    result = regress(layer, y, split)

    record = Regression(label="y", split=split).check(layer.dataset)
    unit = "speaker" if split == "across_speaker" else "utterance"
    units, x = getattr(data, unit), data.x.astype(float)
    known, tested = np.isfinite(y) & (data.phone != "SPN"), np.isin(units, record[f"test_{unit}s"])
    train, test = np.flatnonzero(known & ~tested), np.flatnonzero(known & tested)
    folds = deal_folds(units[train], 3, 0)
    assert len({*zip(units[train], folds, strict=True)}) == len({*units[train]})

    def predict(ridge, fitted, rows):
        model = make_pipeline(StandardScaler(), Ridge(ridge * len(fitted)))
        return model.fit(x[fitted], y[fitted]).predict(x[rows])

    def error(ridge):
        parts = [(train[folds != fold], train[folds == fold]) for fold in range(3)]
        return sum(np.sum((predict(ridge, *part) - y[part[1]]) ** 2) for part in parts)

    chosen = result.details["ridge"]
    assert error(chosen) == pytest.approx(min(map(error, RIDGES)), rel=1e-6)
    assert result.value == pytest.approx(r2_score(y[test], predict(chosen, train, test)), abs=1e-6)
    assert result.chance == pytest.approx(r2_score(y[test], 0 * test + y[train].mean()))
    assert result.low < result.value < result.high
    assert result.details["interval_over"] == unit
    rest = test[units[test] != result.replicates.units[1]]
    without = r2_score(y[rest], predict(chosen, train, rest))
    assert result.replicates.values[1] == pytest.approx(without, abs=1e-6)


def test_the_test_side_does_not_choose_the_ridge():
    data = Speech()
    layer, y = data.layer(), numbers(data)
    first = regress(layer, y)
    record = Regression(label="y", split="across_speaker").check(layer.dataset)
    y[np.isin(data.speaker, record["test_speakers"])] *= -1
    second = regress(layer, y)
    assert second.details["ridge"] == first.details["ridge"] < 1
    assert second.value < 0


def test_offsets_units_and_constant_columns_change_nothing():
    data = Speech()
    y = numbers(data)
    scales = np.geomspace(1e-6, 1e6, 12, dtype="f4")
    constants = np.full((len(y), 3), [0, 0.1, 1e6], "f4")
    x = np.hstack([(data.x + 3000) * scales, constants])
    expected = regress(data.layer(), y).value
    assert regress(data.layer(x), 1e9 + 1e-3 * y).value == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("frames", [5, 20, 80], ids=["token", "utterance", "speaker"])
def test_random_numbers_score_chance_although_frames_tell_their_units_apart(frames):
    rng, gaps = np.random.default_rng(0), []
    for seed in range(12):
        x = sum(np.repeat(rng.normal(size=(3200 // n, 30)), n, 0) for n in (1, 5, 20, 80))
        layer = layer_of(x.astype("f4"), np.arange(160) // 4, ["a"] * 3200, seed=seed)
        result = regress(layer, np.repeat(rng.normal(size=3200 // frames), frames))
        gaps.append(result.value - result.chance)
    assert abs(np.median(gaps)) < 0.005
    assert abs(np.mean(gaps)) < 0.05


@pytest.mark.parametrize("repeats", [4, 240], ids=["untimed", "timed"])
def test_a_number_of_each_speaker_needs_other_speakers_to_test_on(repeats):
    layer, age = Speech().layer(), np.repeat(np.arange(20.0, 30), repeats)
    assert regress(layer, age).value < 0.5
    with pytest.raises(s3geom.InputError, match="constant for each speaker"):
        regress(layer, age, "within_speaker")
    with pytest.raises(s3geom.InputError, match="does not vary on the training side"):
        regress(layer, 0 * age)


def test_the_split_of_frames_is_leaky_and_few_units_have_no_interval():
    data = Speech(speakers=2)
    assert regress(data.layer(), numbers(data), "frames").status == ["leaky"]
    result = regress(data.layer(), numbers(data))
    assert result.value > 0.5
    assert result.low is None and "8 test speakers, not 1" in result.message


@pytest.mark.parametrize("case", list(BENCHMARK["CASES"])[:4])
def test_intervals_hold_the_populations_r2(case):
    assert 0.9 < BENCHMARK["coverage"](case, 20, 400)[0] < 0.99
