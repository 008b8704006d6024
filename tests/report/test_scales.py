"""The report shows a metric by its scale, status and findings, whatever it is called."""

import re
from dataclasses import asdict
from xml.etree import ElementTree

import pytest
import toy
import vl_convert
import yaml
from result_examples import example
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app
from s3geom.report import charts, findings, tables
from s3geom.report.figure_plan import plan_figures
from s3geom.report.highlights import highlights, stated
from s3geom.report.latex import render_table
from s3geom.report.page import render_page
from s3geom.report.panels import layer_panels
from s3geom.report.view import View

PLUGIN = '''import s3geom


class Delay(s3geom.Metric):
    """How late a boundary is found.

    This paragraph is not for the report.
    """

    better: str = "lower"

    def scale(self):
        return s3geom.Scale(self.better, least=0, most=100, unit="ms")

    def compute(self, layer):
        value = [99.0, 0.5, 3.0][layer.index]
        return s3geom.Result(
            value,
            value - 2,
            value + 2,
            chance=50,
            status=["capped"] if layer.index == 1 else [],
            message="No trills in training." if layer.index == 1 else "",
            details={"median_delay": value / 2, "count": 7},
            finding="Stops are found early." if layer.index else "",
        )


@s3geom.hookimpl
def s3geom_metrics():
    return {"delay": Delay}
'''


def texts(spec):
    return set(ElementTree.fromstring(vl_convert.vegalite_to_svg(spec)).itertext())


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A command that runs a stranger's lower-is-better metric, and its folder."""
    root = tmp_path_factory.mktemp("delay")
    toy.write_corpus(root)
    (root / "delay.py").write_text(PLUGIN)
    recipe = toy.recipe(
        root,
        plugins=[toy.__file__, str(root / "delay.py")],
        metrics={"isoscore": {}, "lag": {"use": "delay"}},
        correlations=[["isoscore", "lag"]],
    )
    (root / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    line = ["run", f"{root}/recipe.yaml", "--cache", f"{root}/cache", "--out", f"{root}/out"]
    return lambda *more: CliRunner().invoke(app, [*line, *more]), root / "out"


@pytest.fixture(scope="module")
def view(study):
    run, out = study
    assert run().exit_code == 0
    return View(s3geom.Results.load(out), [])


def test_the_scale_is_recorded_with_the_docstring_as_its_reading(view):
    expected = s3geom.Scale("lower", 0, 100, "ms", "How late a boundary is found.")
    assert view.run["metrics"]["lag"]["scale"] == asdict(expected)


def test_the_findings_rank_by_the_direction_and_list_a_sentence_once(view):
    sentences = list(highlights(view))
    assert sentences[0] == (
        "lag is lowest at toy layer 1: 0.500 ms (95% interval -1.500 to 2.500; chance 50.0; "
        "capped). It has no replicates to test that by. The metric gives none, or had too few "
        "speakers or utterances for an interval. The value is better than chance at toy layers "
        "1–2, and worse than chance at toy layer 0, by its whole interval."
    )
    assert [text for text in sentences if "Stops" in text or "is highest" in text] == [
        "lag (toy layers 1–2): Stops are found early."
    ]
    assert list(findings.problems(view)) == [
        "lag is capped by test classes that training never saw, for toy layer 1. "
        "Reason: No trills in training."
    ]


def test_the_tables_mark_the_lowest_value_with_its_unit_and_status(view):
    page, table = tables.values_table(view), render_table(view)
    (cell,) = [row["cells"][-1] for row in page.rows if row["cells"][-1]["best"]]
    assert (cell["value"], cell["status"]) == (0.5, "capped")
    assert cell["further"] == [("median delay", 0.25)] and page.columns[-1]["title"] == "lag (ms)"
    assert "the layer with the lowest lag" in table and r"lag (ms) $\downarrow$" in table
    assert r"toy & 1 & ${0.500}^{\ast}$" in table and r"$\ast$: capped." in table


def test_the_figures_give_the_unit_and_stay_in_the_range(view):
    plan = plan_figures(view)
    layerwise, scatter = (texts(plan[name].spec) for name in ("figure2", "figure3"))
    assert {"ms; lower is better", "capped", "0", "100"} <= layerwise and "lag (ms)" in scatter


def test_the_command_prints_the_status_and_the_finding(study):
    output = study[0]().output
    assert "lag is capped on 1 of the layers. No trills in training." in output
    assert output.count("lag (toy layers 1–2): Stops are found early.") == 1


def test_a_misspelt_direction_is_refused(study):
    done = study[0]("--set", "metrics.lag.better=low")
    assert done.exit_code == 2 and "better must be 'higher', 'lower' or None" in done.output


def test_a_value_outside_the_declared_range_is_still_drawn():
    results = example(arrays=False)
    results.table.loc[0, "value"] = 1.5
    assert "1.4" in texts(charts.lines(layer_panels(View(results, []))[0], "layer"))


@pytest.mark.parametrize(("better", "choose"), [("higher", max), ("lower", min)])
def test_the_latex_table_bolds_the_best_model(better, choose):
    results = example(metrics=("mine",), arrays=False)
    results.run["metrics"]["mine"]["scale"]["better"] = better
    bold = re.findall(r"mathbf\{(.*?)\}", render_table(View(results, [])))
    assert bold == [f"{choose(results.table.value):.3f}"]


def test_names_and_plugins_do_not_change_the_report():
    names = ("spk_spk", "ph_ph", "phone_acc", "ph_spk")
    known, renamed = example(metrics=names), example(metrics=names)
    new = {name: f"m{index}" for index, name in enumerate(names)}
    renamed.table["metric"] = renamed.table["metric"].map(new)
    renamed.arrays = {(*key[:2], new.get(key[2], key[2])): a for key, a in known.arrays.items()}
    renamed.run["metrics"] = {new[k]: v | {"use": "x"} for k, v in known.run["metrics"].items()}
    renamed.run["correlations"] = [[new[x], new[y]] for x, y in known.run["correlations"]]

    def shown(results):
        view = View(results, [])
        return render_table(view), list(highlights(view)), plan_figures(view)

    assert shown(renamed) == shown(known)


def test_many_different_findings_are_cut_short_but_all_in_the_page():
    results = example({"model": 12}, arrays=False)
    for layer in range(12):
        place = {"upstream": "model", "layer": layer, "metric": "ph_spk"}
        said = {"message": "", "finding": f"<b>{layer} units are dead.", "details": {}}
        results.run["details"].append(place | said)
    view = View(results, [])
    (line,) = stated(view)
    assert "0 units are dead. Other layers' findings (11)" in line
    assert "&lt;b&gt;11 units are dead." in render_page(view)
