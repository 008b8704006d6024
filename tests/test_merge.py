from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toy
from pydantic import create_model
from result_examples import example, upstream

from s3geom import InputError, Metric, Needs
from s3geom.merge import merge
from s3geom.report.page import render_page
from s3geom.report.view import View


def test_merged_parts_equal_one_run():
    whole = example({"a": 4, "b": 3})
    merged = merge([example({"a": 4}), example({"a": 2, "b": 3})])
    pd.testing.assert_frame_equal(merged.table, whole.table)
    pd.testing.assert_frame_equal(merged.correlations, whole.correlations)
    np.testing.assert_equal(merged.arrays, whole.arrays)
    assert merged.run["upstreams"] == whole.run["upstreams"]
    assert "Run 3 of 3" in render_page(View(merge([merged, whole]), []))


@pytest.mark.parametrize("order", [1, -1])
def test_finished_work_replaces_missing_and_failed_work(order):
    broken, good = example({"a": 2}), example({"a": 2, "b": 2})
    broken.run["upstreams"]["b"] = upstream("b", [], status="failed", key="a bad checkpoint")
    broken.table.loc[0, ["value", "status"]] = np.nan, "failed"
    entry = {"upstream": "a", "layer": 0, "metric": "phone_acc", "message": "Oh."}
    broken.run["details"] = [entry | {"finding": "", "details": {}}]
    merged = merge([broken, good][::order])
    assert merged.complete and merged.run["details"] == []
    assert sorted(merged.table["value"]) == sorted(good.table["value"])


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("data.digest", "different data"),
        ("recipe.centroids.min_frames", "different centroid settings"),
        ("data.mask", "different centroid settings"),
        ("data.labels.phone.digest", "label 'phone'"),
        ("data.labels.phone.tokens_digest", "label 'phone'"),
        ("upstreams.model.key", "upstream 'model'"),
        ("metrics.ph_spk.key", "metric 'ph_spk'"),
        ("metrics.phone_acc.checked", "metric 'phone_acc'"),
    ],
)
def test_other_data_or_definitions_are_refused(path, message):
    runs = [example(), example()]
    for value, results in zip("xy", runs, strict=True):
        *parents, leaf = path.split(".")
        section = results.run
        for name in parents:
            section = section.setdefault(name, {})
        section[leaf] = value
    with pytest.raises(InputError, match=message):
        merge(runs)


def test_no_runs_are_refused():
    with pytest.raises(InputError, match="no runs"):
        merge([])


def test_values_may_differ_by_rounding_and_no_more():
    other = example()
    other.table["value"] += 1e-10
    assert len(merge([example(), other]).table) == len(other.table)
    other.table.loc[3, "value"] += 0.001
    with pytest.raises(InputError, match="1 and 2 disagree on 'ph_spk' of 'model' layer 1"):
        merge([example(), other])


def run_trace(root, seed=0, fields=(), **options):
    """A run of a metric whose plugin has the option ``power``, and these ``fields`` too."""

    class Trace(Metric):
        power: int = 1

        def compute(self, layer):
            return layer.covariance().trace() ** self.power

    plugin = create_model("Trace", __base__=Trace, **dict(fields))
    recipe = toy.recipe(root, metrics={"trace": options}, seed=seed)
    recipe["upstreams"] = {"toy": {"seed": 0, "layers": [len(fields)]}}
    return toy.run(root, recipe, plugins=[plugin])


def test_a_plugin_may_gain_an_option_that_keeps_its_default(toy_root):
    gained = {"centred": (bool, True)}
    old, new = run_trace(toy_root), run_trace(toy_root, fields=gained)
    assert len(merge([old, new]).table) == len(merge([new, old]).table) == 2
    for changed in ({"centred": False}, {"power": 2}, {"seed": 1}):
        with pytest.raises(InputError, match="metric 'trace'"):
            merge([old, run_trace(toy_root, fields=gained, **changed)])


def test_a_file_may_have_changed_while_a_plugin_gained_an_option(toy_root):
    file, fields = toy_root / "weights.txt", {"file": (Path, ...)}
    file.write_text("1")
    old = run_trace(toy_root, fields=fields, file=str(file))
    file.write_text("2")
    new = run_trace(toy_root, fields=fields | {"centred": (bool, True)}, file=str(file))
    with pytest.raises(InputError, match="metric 'trace'"):
        merge([old, new])


def test_a_metric_that_reads_frames_must_have_read_the_same_audio(toy_root):
    class Count(Metric):
        needs = Needs(frames=True)

        def compute(self, layer):
            return len(layer.frames)

    def run(metric, layer, hours):
        recipe = toy.recipe(toy_root, metrics={metric: {}}, storage={"max_hours": hours})
        recipe["upstreams"] = {"toy": {"layers": [layer]}}
        return toy.run(toy_root, recipe, plugins=[Count])

    assert len(merge([run("isoscore", 0, None), run("isoscore", 1, 0.002)]).table) == 2
    assert len(merge([run("count", 0, None), run("count", 1, 100)]).table) == 2
    with pytest.raises(InputError, match=r"metric 'count'.*max_hours"):
        merge([run("count", 0, None), run("count", 1, 0.002)])
