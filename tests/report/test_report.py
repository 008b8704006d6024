import html
import json
import pickle
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from result_examples import (
    CRVS,
    HOSTILE,
    PAPER_UPSTREAMS,
    compiled_text,
    example,
    published,
    upstream,
)

from s3geom import Cache, InputError
from s3geom.report import findings, rendering
from s3geom.report.figure_plan import figure_1_layers, plan_figures
from s3geom.report.highlights import highlights
from s3geom.report.latex import render_table, text
from s3geom.report.layer_plots import plot_layer
from s3geom.report.maps import LETTER, map_centroids
from s3geom.report.page import render_page
from s3geom.report.panels import layer_panels, sweep_plots
from s3geom.report.view import View


def note(results, layer, metric, message="", finding="", **details):
    entry = {"upstream": "model", "layer": layer, "metric": metric}
    results.run["details"].append(
        entry | {"message": message, "finding": finding, "details": details}
    )


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    upstreams = dict.fromkeys([*HOSTILE, "late", "early"], 2) | {"logmel": 1}
    results = example(upstreams, ("phone_acc", "ph_spk", "cosines", HOSTILE[1]), HOSTILE)
    for name, step in (("late", 5000), ("early", 100)):
        results.run["upstreams"][name]["sweep"] = {"name": HOSTILE[2], "step": step}
    results.run["upstreams"]["cpc_big"] = upstream("cpc_big", [], status="missing")
    results.run["data"]["note"] = "The speech is synthetic."
    results.run["metrics"]["ph_spk"]["title"] = "if"
    folder = tmp_path_factory.mktemp("hostile") / "out"
    results.save(folder, cache=Cache(tmp_path_factory.getbasetemp() / "figure-cache"))
    return results, folder


def test_every_figure_is_a_pdf_and_a_png_inside_the_folder(hostile):
    _, folder = hostile
    assert list(folder.parent.iterdir()) == [folder]
    pdfs = sorted(folder.glob("figures/*.pdf"))
    names = ["centroids", "figure1", "figure2-trained", "figure2", "figure3"]
    assert [file.stem for file in pdfs[:-1]] == names and pdfs[-1].stem.startswith("sweep-")
    for file in pdfs:
        assert file.read_bytes().startswith(b"%PDF") and b"/Type3" not in file.read_bytes()
        assert file.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_figures_print_names_as_given_and_say_what_is_missing(hostile):
    def words(name):
        command = ["pdftotext", "-raw", hostile[1] / "figures" / f"{name}.pdf", "-"]
        return " ".join(subprocess.check_output(command, encoding="utf-8").split())

    assert HOSTILE[1] in words("figure2") and "_007" in words("figure2")
    assert "The speech is synthetic. Missing from this run: cpc_big." in words("figure3")
    assert "The paper shows cpc_big layer 2, which this run lacks" in words("figure1")


def test_a_sweep_runs_in_order_of_step_with_a_line_for_each_layer(hostile):
    view = View(hostile[0], [])
    line = sweep_plots(view)[0].panels[0].lines[1]
    early, late = (view.values(name, "phone_acc")[1] for name in ("early", "late"))
    assert (line.name, [p[:2] for p in line.points]) == ("layer 1", [(100, early), (5000, late)])


def test_unchanged_figures_are_reused_without_loading_the_charting_library(hostile, tmp_path):
    results, folder = hostile
    shutil.copytree(tmp_path.parent / "figure-cache", tmp_path / "cache")
    shutil.copytree(folder, tmp_path / "same")
    (tmp_path / "results").write_bytes(pickle.dumps(results))
    script = """import pickle, sys, s3geom
results = pickle.load(open("results", "rb"))
results.run["created"] = "later"
results.save("same", cache=s3geom.Cache("cache"))
results.save("new", cache=s3geom.Cache("cache"))
print([name for name in ("vl_convert", "scipy.stats", "torch") if name in sys.modules])"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"[]"
    for file in (folder / "figures").iterdir():
        assert (tmp_path / "new" / "figures" / file.name).read_bytes() == file.read_bytes()


def test_figures_are_redrawn_when_what_they_show_changes(tmp_path, monkeypatch):
    drawn = []

    def draw(plan, folder):
        drawn.append((folder / "figure2.png").write_text("figure"))

    monkeypatch.setattr("s3geom.report.figures.draw_figures", draw)
    runs = [example() for _ in range(4)]
    runs[1].table.loc[0, "high"] += 1e-9
    runs[2].arrays["model", 2, "ph_spk"]["residual"][1] = 0.5
    runs[3].run["metrics"]["ph_spk"]["title"] = "Other"
    for results in runs * 2:
        results.save(tmp_path / "out", cache=Cache(tmp_path / "cache"))
    assert len(drawn) == 4
    (tmp_path / "out/figures/figure2.png").write_text("damaged")
    runs[3].save(tmp_path / "out", cache=Cache(tmp_path / "cache"))
    assert (tmp_path / "out/figures/figure2.png").read_text() == "figure" and len(drawn) == 4


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("import os; os.kill(os.getpid(), 9)", "ulimit"),
        ("raise ValueError('Bad chart.\\n    at parser')", "Bad chart."),
    ],
)
def test_values_and_page_are_saved_if_the_figures_fail(tmp_path, monkeypatch, capsys, script, said):
    (tmp_path / "failing.py").write_text(script)
    monkeypatch.setattr("s3geom.report.rendering.__file__", str(tmp_path / "failing.py"))
    example(arrays=False).save(tmp_path / "out")
    assert said in capsys.readouterr().err
    assert (tmp_path / "out/report.html").exists() and (tmp_path / "out/results.csv").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on addresses")
def test_figures_are_drawn_under_a_soft_limit_on_addresses(tmp_path):
    figures = json.dumps([[str(tmp_path / "figure"), {"mark": "point"}, 1]])
    line = ["sh", "-c", 'ulimit -Sv 16000000; "$0" -P "$1"', sys.executable, rendering.__file__]
    subprocess.run(line, input=figures, text=True, check=True)
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_findings_name_the_best_layer_and_every_problem():
    results = example()
    results.table.loc[4, ["value", "low", "high"]] = 0.99, 0.98, 0.995
    results.table.loc[[0, 2, 6], "status"] = "unconverged"
    results.run["upstreams"]["gone"] = upstream("gone", [], status="missing", message="Fetch it.")
    note(results, 0, "phone_acc", "Stopped early.")
    note(results, 0, "centroids:phone", dropped={"ZH": 3})
    note(results, 1, "ph_spk", "No interval.")
    view = View(results, [])
    assert list(findings.problems(view)) == [
        "gone is missing: Fetch it.",
        "Phone accuracy did not converge for model layers 0–1, 3. First reason: Stopped early.",
    ]
    assert next(highlights(view)).startswith(
        "Phone accuracy is highest at model layer 2: 0.990 (95% interval 0.980 to 0.995; "
        "chance 0.100). It has no replicates"
    )
    remarks = " ".join(findings.remarks(view))
    assert "ZH (3)" in remarks
    assert "Ph\\Spk (model layer 1): No interval." in remarks and "Stopped" not in remarks


def test_the_papers_layers_get_the_papers_figures(shared):
    view = View(published(shared), [shared / "published" / "results.csv"])
    plan = plan_figures(view)
    assert figure_1_layers(view) == ({"cpc_big": 2, "cpc_untrained": 2, "logmel": 0}, [])
    assert [family.name for family in view.families] == PAPER_UPSTREAMS
    assert {panel.metric for panel in layer_panels(view)[:6]} == {
        *CRVS,
        "phone_acc",
        "speaker_acc_frame_split",
    }
    curves = plan["figure1"].spec["vconcat"][-1]["hconcat"]
    assert {each["vconcat"][0]["title"]["text"][0][4:].strip() for each in curves} == {
        "Ph\\Spk",
        "Ph\\Ph",
    }
    for curve in plot_layer(view, "cpc_big", 2).curves:
        assert curve.area == pytest.approx(view.values("cpc_big", curve.metric)[2], abs=1e-6)
    assert "Ph\\Spk 0.000" in next(findings.comparisons(view))


def test_a_comparison_is_matched_by_name_however_it_was_saved(tmp_path):
    rows = "Upstream;Layer;Metric;Value", "model;1.0;ph_spk;0,5", "model;2;ph_spk;", "x;0;y;1", ""
    (tmp_path / "other.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    view = View(example(), [tmp_path / "other.csv"])
    others = [line for panel in layer_panels(view) for line in panel.lines if not line.upstream]
    assert [(line.toggles[0], line.points[0][:2]) for line in others] == [("model", (1, 0.5))]
    (sentence,) = findings.comparisons(view)
    assert (
        "another run's values" in sentence
        and "logmel, phone_acc. This run has no x, y." in sentence
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,0,m,83%", "line 2: value is '83%'"),
        ("a,0,m,inf", "line 2: the value 'inf'"),
        ("a,1.5,m,1", "line 2: the layer '1.5'"),
        ("a,0,m,1\na,0,m,2", "line 3: .* Keep one"),
        ("", "no values"),
    ],
)
def test_a_bad_comparison_is_refused_before_anything_is_written(tmp_path, rows, message):
    (tmp_path / "other.csv").write_text("upstream,layer,metric,value\n" + rows)
    with pytest.raises(InputError, match=message):
        example().save(tmp_path / "out", compare=[tmp_path / "other.csv"])
    assert not (tmp_path / "out").exists()


def test_odd_arrays_and_values_do_not_stop_the_report():
    results = example(metrics=("phone_acc", "ph_spk", "mine"))
    results.table.loc[0, "value"] = np.inf
    odd = {"cosines": np.ones(3), "explained": np.ones(2), "confusion": np.ones((2, 3))}
    results.arrays["model", 0, "mine"] = odd | {"residual": np.array(["a", "b"])}
    results.arrays["model", 0, "centroids:phone"]["points"][:] = 1
    view = View(results, [])
    plots = plot_layer(view, "model", 0)
    assert (len(plots.curves), len(plots.cosines), len(plots.confusions)) == (1, 0, 1)
    data = re.search(r'id="data">(.*?)</script>', render_page(view))[1]
    assert not re.search("Infinity|NaN", data) and "How to read mine." in data


def test_large_arrays_are_cut_down_for_the_page():
    results = example({"model": 1})
    shares = np.r_[0, np.cumsum(0.01 * 0.99 ** np.arange(768))]
    results.arrays["model", 0, "ph_spk"] = {"explained": shares, "residual": 1 - shares**2}
    counts = np.diag(np.arange(1, 501))
    results.arrays["model", 0, "phone_acc"] = {"confusion": counts, "classes": np.arange(500)}
    plots = plot_layer(View(results, []), "model", 0)
    (curve,), (matrix,) = plots.curves, plots.confusions
    assert len(curve.residual) <= 202
    assert np.diff(curve.explained) @ curve.residual[1:] == pytest.approx(curve.area, abs=0.01)
    assert matrix.classes[-1] == "499" and matrix.note == "the 64 commonest of 500 classes"


@pytest.mark.parametrize("width", [3, 60])
def test_the_map_is_a_pca_whose_names_do_not_overlap(width):
    points = np.random.default_rng(width).normal(size=(40, width))
    named = {"points": points, "classes": np.arange(100, 140), "counts": np.ones(40)}
    plot = map_centroids("speaker", named)
    u, s, _ = np.linalg.svd(points - points.mean(0), full_matrices=False)
    assert plot.shares == pytest.approx(s[:2] ** 2 / (s**2).sum())
    assert [abs(np.corrcoef(plot.points[:, k], u[:, k])[0, 1]) for k in (0, 1)] == pytest.approx(
        [1, 1]
    )
    anchors = plot.anchors[np.isfinite(plot.anchors[:, 0])]
    touching = (np.abs(anchors[:, None] - anchors) < LETTER * (3, 1) - 1e-9).all(2)
    assert touching.sum() == len(anchors) > 30


def test_the_latex_table_gives_the_best_layer_with_its_flags():
    results = example()
    results.table.loc[4, ["value", "status"]] = 0.99, "unconverged"
    table = render_table(View(results, []))
    assert (
        r"model & 2 & ${\mathbf{0.990}}^{\dagger}$ & " in table
        and r"$\dagger$: unconverged." in table
    )
    assert r"Ph\textbackslash{}Spk" in table
    assert text("[a_b]%\n\\x{") == r"{[}a\_b{]}\% \textbackslash{}x\{"


def test_a_notebook_gets_the_report_in_a_frame(hostile):
    frame = re.fullmatch(r'<iframe [^>]*srcdoc="([^"<>]*)"></iframe>', hostile[0]._repr_html_())
    assert html.unescape(frame[1]).replace('<base href="about:srcdoc">', "") == (
        hostile[1] / "report.html"
    ).read_text("utf-8")


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and pdftotext"
)
def test_the_latex_table_compiles_and_prints_commands_as_text(tmp_path):
    results = example({r"\input{a}": 1, "[b]*": 1, "&%#$~^_<|\"'": 1}, ("phone_acc", *"abcdef"))
    results.table.loc[0, ["value", "status"]] = 3e-9, "unconverged leaky capped"
    printed = compiled_text(render_table(View(results, [])), tmp_path)
    assert "chance 0.100" in printed
    assert r"\input{a}" in printed and "[b]*" in printed and "&%#$" in printed
