"""`seeds` repeats a study without encoding a trained model again, and reports the mean."""

import numpy as np
import pandas as pd
import pytest
import toy
from scipy import stats

import s3geom
from s3geom import Result, Scale
from s3geom.merge import merge
from s3geom.recipe.building import load_recipe
from s3geom.results.seeds import mean_result

KEY = ["upstream", "layer", "metric"]


class Random(toy.Toy):
    kind = "untrained"


class Unlucky(Random):
    def load(self, device):
        if self.seed == 2:
            raise RuntimeError("no weights")
        return super().load(device)


def run(root, only=(), **changes):
    upstreams = {
        "toy": {"layers": [0, 2], "log": str(root / "log")},
        "random": {"layers": [2], "hop": 2 * toy.HOP},
    }
    given = toy.recipe(root, **{"upstreams": upstreams, **changes})
    given["metrics"]["phone_acc"]["split"] = "within_speaker"
    return toy.run(root, given, only=only, plugins=[Random, Unlucky])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """With no room to keep frames, and with frames stored for only some of the utterances."""
    root = tmp_path_factory.mktemp("seeds")
    toy.write_corpus(root, utterances=6)
    storage = {"cache_gb": 0, "max_hours": 0.006}
    return root, storage, run(root, seeds=[0, 1, 2], storage=storage), toy.encodings(root)


def test_a_trained_model_is_encoded_once_and_an_untrained_one_for_each_seed(study):
    *_, results, encodings = study
    assert encodings == 24 + 2  # of which two identify a model that names no weights
    assert results.complete
    distinct = results.seeds.groupby(["metric", "upstream"])["value"].nunique()
    assert distinct["isoscore"].to_dict() == {"random": 3, "toy": 2}
    assert distinct["phone_acc", "toy"] > 2
    assert "seed" not in results.run["recipe"]["upstreams"]["random"]


def test_the_table_has_the_mean_and_an_interval_that_holds_every_seed(study):
    results = study[2]
    table, values = results.table.set_index(KEY), results.seeds.groupby(KEY, sort=False)["value"]
    assert table["value"].tolist() == pytest.approx(values.mean().tolist())
    assert not ((table["low"] > values.min()) | (table["high"] < values.max())).any()
    assert table["low"].xs("isoscore", level="metric").isna().tolist() == [True, True, False]


def test_each_seed_gives_what_it_gives_alone(toy_root):
    upstreams = {"random": {"layers": [2]}}
    seeds = run(toy_root, seeds=[3, 1], upstreams=upstreams).seeds
    alone = run(toy_root, seed=1, upstreams=upstreams)
    pd.testing.assert_frame_equal(
        seeds[seeds["seed"] == 1].iloc[:, 1:].reset_index(drop=True), alone.table
    )
    assert alone.seeds.empty


def test_differences_count_the_spread_and_survive_saving_and_merging(study, monkeypatch):
    monkeypatch.setattr("s3geom.report.results.write_report", lambda *arguments: None)
    root, storage, results, _ = study
    places = ("toy", 2), ("random", 2)
    found = results.difference("phone_acc", *places)
    rows = results.seeds.query("metric == 'phone_acc' and layer == 2")
    gaps = rows.pivot(index="seed", columns="upstream", values="value").eval("toy - random")
    assert found.value == pytest.approx(gaps.mean())
    assert found.high - found.value > 1.96 * gaps.sem()
    parts = [run(root, [name], seeds=[0, 1, 2], storage=storage) for name in ("toy", "random")]
    merge(parts).save(root / "out")
    loaded = s3geom.Results.load(root / "out")
    pd.testing.assert_frame_equal(loaded.seeds, results.seeds)
    assert loaded.difference("phone_acc", *places) == found
    with pytest.raises(s3geom.InputError, match=r"seeds or .* differ"):
        merge([parts[0], run(root, ["random"], seeds=[0, 1], storage=storage)])


def test_a_seed_that_fails_leaves_no_mean(toy_root):
    results = run(toy_root, seeds=[1, 2], upstreams={"unlucky": {"layers": [2]}})
    assert not results.complete and results.table["value"].isna().all()
    assert "no weights" in results.run["upstreams"]["unlucky"]["message"]
    assert results.seeds.dropna(subset="value")["seed"].tolist() == [1, 1, 1]
    assert "Seed 2: " in results.run["details"][0]["message"]


def test_without_intervals_it_is_students_interval_of_the_seeds():
    values = [0.4, 0.5, 0.47]
    found = mean_result({seed: Result(value) for seed, value in enumerate(values)}, Scale())
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert [found.low, found.high] == pytest.approx(expected)
    assert "only the spread" in found.message


def test_seeds_that_agree_keep_their_interval_and_others_widen_it_within_the_scale():
    same = mean_result(dict.fromkeys(range(3), Result(0.9, 0.8, 0.95, 0.1)), Scale())
    assert [same.value, same.low, same.high, same.chance] == pytest.approx([0.9, 0.8, 0.95, 0.1])
    apart = {k: Result(v, v - 0.1, v + 0.05) for k, v in enumerate(np.array([0.85, 0.9, 0.95]))}
    wider = mean_result(apart, Scale(most=0.98))
    assert wider.low < 0.79 and wider.high == 0.98


@pytest.mark.parametrize(
    ("seeds", "message"),
    [([0, 0], "twice"), ([], "at least 1"), (3, "valid list"), ([-1], "greater than")],
)
def test_bad_seeds_are_refused(seeds, message):
    with pytest.raises(s3geom.InputError, match=f"seeds.*{message}"):
        load_recipe("demo", {"seeds": seeds})
