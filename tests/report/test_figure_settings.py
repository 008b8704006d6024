"""A recipe's key ``figures``, and what the figures show without it."""

import re

import pytest
import toy
from result_examples import example

import s3geom
from s3geom.merge import merge
from s3geom.report import difference_data
from s3geom.report.figure_plan import figure_1_layers, plan_figures
from s3geom.report.highlights import highlights
from s3geom.report.latex import render_table
from s3geom.report.view import View


def rows_in(spec):
    """The rows of data of every chart in a figure."""
    parts = [part for key in ("concat", "vconcat", "hconcat") for part in spec.get(key, [])]
    return spec.get("data", {}).get("values", []) + [row for part in parts for row in rows_in(part)]


def viewed(results, **figures):
    results.run["recipe"]["figures"] = figures
    return View(results, [])


def test_a_model_has_one_colour_in_every_figure():
    results = example({"logmel": 1, "cpc_untrained": 3, "mine": 3, "yours": 2})
    plan = plan_figures(viewed(results, colours={"yours": "#0072B2"}, order=["yours"]))
    assert {"figure1", "figure2", "figure2-trained", "figure3"} <= set(plan)
    colours = {}
    for row in (row for figure in plan.values() for row in rows_in(figure.spec)):
        if "colour" in row and "name" in row:
            colours.setdefault(row["name"].split(",")[0], set()).add(row["colour"])
    own = [colours[name] for name in results.run["upstreams"]]
    assert [len(each) for each in own] == [1] * 4 and len(set.union(*own)) == 4
    assert colours["yours"] == {"#0072b2"}


def test_figure_1_has_every_model_that_the_paper_lacks_unless_the_recipe_chooses():
    results = example({"cpc_big": 5, "hubert": 3, "mine": 3, "yours": 5, "logmel": 1})
    assert figure_1_layers(viewed(results)) == (
        {"cpc_big": 2, "mine": 1, "yours": 2, "logmel": 0},
        [],
    )
    layers, (sentence,) = figure_1_layers(viewed(results, layers={"hubert": 0, "mine": 7}))
    assert layers == {"hubert": 0, "mine": 1} and "asks for mine layer 7" in sentence


def test_the_recipe_sets_order_names_panels_and_axis():
    names = {"model": "Ours", "ph_spk": "Orthogonality"}
    view = viewed(example(), order=["logmel"], names=names, panels=["ph_spk"], axis="relative")
    plan = plan_figures(view)
    legend, grid = plan["figure2"].spec["vconcat"]
    (panel,) = grid["concat"]
    assert [row["name"] for row in rows_in(legend)][:3] == ["logmel", "Ours", "model_untrained"]
    assert panel["title"]["text"] == ["(a) Orthogonality "] and "layers-2" in plan
    field = panel["encoding"]["x"]["field"]
    assert [row[field] for row in rows_in(panel)] == [0, 0, 1 / 3, 2 / 3, 1, 0, 0.5, 1]
    assert "Ours & " in render_table(view)
    said = " ".join(highlights(view))
    assert "Ours" in said and not re.search(r"\bmodel\b", said)


def test_relative_depth_counts_layers_that_were_not_measured(toy_root):
    recipe = toy.recipe(toy_root, metrics={"isoscore": {}}, correlations=[])
    recipe["upstreams"] = {"cpc_untrained": {"layers": [1]}}
    view = View(s3geom.run(recipe | {"figures": {"axis": "relative"}}, quiet=True), [])
    assert [
        row["depth"] for row in rows_in(plan_figures(view)["figure2"].spec) if "depth" in row
    ] == [0.25]
    assert view.settings.axis == "relative"


def test_merged_runs_keep_the_names_of_each():
    runs = [example({name: 2}, arrays=False) for name in "ab"]
    for results, name in zip(runs, "ab", strict=True):
        results.run["recipe"]["figures"] = {"names": {name: name.upper()}}
    assert View(merge(runs), []).labels == {"a": "A", "b": "B"}


@pytest.mark.parametrize(
    ("figures", "message"),
    [
        ({"order": ["tyo"]}, "figures.order: .*toy"),
        ({"panels": ["toy"]}, "figures.panels: "),
        ({"colours": {"toy": None}}, "in quotes"),
        ({"names": {"toy": "A", "other": "B"}}, "figures.names: "),
        ({"names": {"toy": "logmel"}}, "2 upstreams would be called 'logmel'"),
        ({"axis": "depth"}, "relative"),
    ],
)
def test_a_wrong_setting_is_refused_before_the_run(toy_root, figures, message):
    with pytest.raises(s3geom.InputError, match=message):
        s3geom.run(
            toy.recipe(toy_root, upstreams={"toy": {}, "logmel": {}}, figures=figures), quiet=True
        )


def test_a_long_sweep_is_compared_with_its_first_and_last_checkpoints(monkeypatch):
    results = example({f"run@{step}": 2 for step in range(3)}, arrays=False)
    for step in range(3):
        results.run["upstreams"][f"run@{step}"]["sweep"] = {"name": "run", "step": step}
        for layer in range(2):
            replicates = s3geom.Replicates("abc", [0, step, 3 * layer])
            results.replicates[f"run@{step}", layer, "phone_acc"] = [replicates]
    monkeypatch.setattr(difference_data, "MOST_PAIRS", 10)
    packed = difference_data.packed_differences(View(results, []))
    assert packed["references"] == 4 and packed["layers"][4:] == [("run@1", 0), ("run@1", 1)]
    expected = results.difference("phone_acc", ("run@1", 1), ("run@2", 0))
    margin = dict(packed["metrics"])["phone_acc"]["margins"][2][-1]
    assert margin == pytest.approx(expected.high - expected.value, rel=1e-5)
