"""The reader's tasks, in a browser. S3GEOM_TEST_FIREFOX=1 runs them in Firefox, not Chromium.

Playwright must be no newer than that Firefox understands: 1.60 drives Firefox 153, and 1.66 cannot.
"""

import csv
import io
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from result_examples import HOSTILE, compiled_text, example

from s3geom import Replicates
from s3geom.report.figures import library_script
from s3geom.report.page import render_page
from s3geom.report.view import View
from s3geom.report.wording import shown

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
FIREFOX = bool(os.environ.get("S3GEOM_TEST_FIREFOX"))


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture
def saved(downloads):
    """Presses a button, and gives the file that it saves. Firefox sends no event for a download."""

    def saved(page, selector):
        page.click(selector)
        for _ in range(600):
            page.wait_for_timeout(100)
            files = list(downloads.iterdir())
            is_done = len(files) == 1 and files[0].suffix not in (".crdownload", ".part")
            if is_done and files[0].stat().st_size:
                content = files[0].read_bytes()
                files[0].unlink()
                return content
        pytest.fail(f"{selector} saved nothing")

    return saved


@pytest.fixture(scope="module")
def browser(downloads):
    api = pytest.importorskip("playwright.sync_api")
    names = ["firefox-esr", "firefox"] if FIREFOX else ["chromium", "chromium-browser"]
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        pytest.skip(f"needs {names[0]} on PATH")
    with api.sync_playwright() as playwright:
        if FIREFOX:
            preferences = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
            preferences["browser.sessionhistory.max_total_viewers"] = 0  # Back loads the page again
            kind, options = (
                playwright.firefox,
                {"channel": "moz-firefox", "firefox_user_prefs": preferences},
            )
        else:
            kind, options = playwright.chromium, {"args": FLAGS}
        browser = kind.launch(executable_path=program, downloads_path=downloads, **options)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails on any script error or request for another file."""
    page, errors, requests = browser.new_page(), [], []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    file = tmp_path / "report.html"

    def show(results, compare=(), query=""):
        file.write_text(render_page(View(results, compare), library_script()), encoding="utf-8")
        page.goto(file.as_uri() + query)
        return drawn(page)

    yield show
    page.close()
    assert not errors
    assert all(url.startswith((tmp_path.as_uri(), "blob:", "data:")) for url in requests)


def drawn(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def pick(page, name, value):
    page.select_option(f'select[name="{name}"]', value)
    drawn(page)


def hide(page, name):
    page.locator("#legend").get_by_role("button", name=name, exact=True).click()
    drawn(page)


def domain(page, card, side):
    return page.evaluate(f"document.getElementById('{card}').view.scale('{side}').domain()")


def read(page, card, *keys):
    """What the plot says after these arrow keys."""
    page.focus(f"#{card} .plot")
    page.keyboard.press("Escape")
    for key in keys:
        page.keyboard.press(f"Arrow{key}")
    return page.inner_text("#tip")


def column(page, number):
    cells = page.locator("#values table").first.locator(f"tbody tr > :nth-child({number})")
    return cells.all_text_contents()


def test_values_are_read_by_pointer_and_keyboard_and_models_can_be_hidden(show, tmp_path):
    results = example(arrays=False)
    (tmp_path / "other.csv").write_text("upstream,layer,metric,value\nmodel,3,phone_acc,0.4321")
    page = show(results, [tmp_path / "other.csv"])
    value, low, high = results.table.loc[6, ["value", "low", "high"]]
    tip = read(page, "layerwise-1", *["Right"] * 4)
    assert "Layer 3" in tip and f"model: {value:.3f} ({low:.3f} to {high:.3f}; chance 0.100)" in tip
    assert "another run" in tip and "0.432" in tip
    read(page, "layerwise-1", "Right", "Down")
    assert page.inner_text("#tip .own").startswith("model_untrained")
    plot = page.locator("#layerwise-1 svg")
    plot.hover(position={"x": plot.bounding_box()["width"] - 10, "y": 60})
    assert page.inner_text("#tip") == tip

    hide(page, "model")
    hide(page, "logmel")
    left = results.table.query("upstream == 'model_untrained' and metric == 'ph_spk'").value
    assert domain(page, "scatters-1", "x") == pytest.approx([left.min(), left.max()], abs=0.02)
    assert domain(page, "layerwise-1", "x") == pytest.approx([0, 2], abs=0.1)
    assert column(page, 1) == ["model_untrained"] * 3
    hide(page, "model_untrained")
    assert column(page, 1) == []


def test_the_view_survives_back_and_travels_in_the_address(show, tmp_path):
    results = example(metrics=("phone_acc", "ph_spk", "cosines"))
    page = show(results)
    pick(page, "model", "model_untrained")
    pick(page, "layer", "0")
    hide(page, "logmel")
    page.click("#values th:nth-child(3) button")
    page.click("nav >> text=Inside a layer")
    address, order = drawn(page).url, column(page, 3)
    curve = results.arrays["model_untrained", 0, "ph_spk"]

    def check():
        drawn(page)
        assert page.input_value("[name=model]") == "model_untrained"
        assert page.input_value("[name=layer]") == "0"
        subtitles = page.locator("#inside .subtitle").all_text_contents()
        assert subtitles == ["model_untrained, layer 0"] * 5
        area = np.diff(curve["explained"]) @ curve["residual"][1:]
        assert f"{area:.3f}" in page.inner_text("#inside")
        assert column(page, 3) == order == sorted(order) and "logmel" not in column(page, 1)

    (tmp_path / "other.html").write_text("<meta charset=utf-8><link rel=icon href=data:,>another")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    check()
    page.wait_for_function("Math.abs(inside.getBoundingClientRect().top) < 100")
    cosine = results.arrays["model_untrained", 0, "cosines"]["cosines"][1, 1]
    assert read(page, "inside-1", "Right", "Right", "Down") == (
        f"speaker direction 2, phone direction 2\nAbsolute cosine: {cosine:.3f}"
    )
    page.goto(address.split("?")[0] + "?model=gone&layer=99&from=gone&values.sort=gone")
    assert drawn(page).inner_text("#inside-1 .subtitle") == "model, layer 2"
    page.goto(address)
    check()
    page.wait_for_function("Math.abs(inside.getBoundingClientRect().top) < 100")


def test_any_layer_is_shown_as_a_paired_difference_from_a_chosen_one(show, saved):
    results = example(arrays=False)
    rng = np.random.default_rng(0)
    for name, layer, value in results.table.query("metric == 'phone_acc'").values[:, [0, 1, 3]]:
        without_each = value + rng.normal(0, 0.01, 8)
        results.replicates[name, layer, "phone_acc"] = [Replicates("abcdefgh", without_each)]
    pairs = results.differences("phone_acc").query("other_upstream == 'model_untrained'")
    page = show(results, query="?from=model_untrained&from.layer=1")

    def saved_rows():
        text = saved(page, "#values button[value=csv]")
        return pd.read_csv(io.BytesIO(text), index_col=["Model", "Layer"]).query(
            "Model != 'model_untrained'"
        )

    rows, others = saved_rows(), pairs.query("other_layer == 1 and upstream != other_upstream")
    for part in ("value", "low", "high"):
        title = "Phone accuracy" + f": {part}" * (part != "value")
        assert list(rows[title]) == pytest.approx(list(others[part]), abs=1e-6)
    assert list(rows["Phone accuracy: adjusted p"]) == pytest.approx(list(others.p_holm), rel=0.01)
    assert rows["Ph\\Spk"].notna().all() and "Ph\\Spk: low" not in rows
    assert set(rows["Difference from"]) == {"model_untrained, layer 1"}
    assert "from model_untrained, layer 1" in page.inner_text("#layerwise-1 .subtitle")
    assert "no paired intervals" in page.inner_text("#layerwise-2 .subtitle")
    first = results.difference("phone_acc", ("model", 0), ("model_untrained", 1))
    said = f"model: {shown(first.value)} ({shown(first.low)} to {shown(first.high)};"
    assert said in read(page, "layerwise-1", "Right")

    pick(page, "from.layer", "")
    same = pairs.query("upstream == 'model' and layer == other_layer").value
    found = saved_rows().loc["model", "Phone accuracy"]
    assert list(found) == pytest.approx([*same, np.nan], nan_ok=True)


def test_a_short_axis_names_each_layer_once(show):
    page = show(example({"model": 3}, arrays=False))
    labels = page.locator("#layerwise-1 .role-axis-label").first.locator("text").all_text_contents()
    assert list(filter(None, labels)) == ["0", "1", "2"]


def test_a_matrix_has_legible_names_a_colour_bar_and_gaps(show):
    results = example({"model": 1}, arrays=False)
    errors = np.full((40, 40), np.nan)
    errors[0, 1] = 0.25
    classes = np.array(["constructor", *map(str, range(38)), "if"])
    results.arrays["model", 0, "phone_acc"] = {"pair_errors": errors, "classes": classes}
    page = show(results)
    assert read(page, "inside-1", "Right").endswith("not tested")
    assert read(page, "inside-1", "Right", "Right") == (
        "true constructor, mistaken for 0\nError rate: 0.250"
    )
    assert page.locator("#inside-1 text", has_text="constructor").last.bounding_box()["height"] > 10
    assert "Error rate" in page.text_content("#inside-1 .role-legend")


def test_the_table_sorts_filters_and_keeps_every_column_in_sight(show):
    metrics = ["phone_acc", *(f"m{number}" for number in range(11))]
    results = example({"model": 12, "logmel": 1}, metrics, arrays=False)
    results.table.loc[0, ["value", "status"]] = np.nan, "failed"
    page = show(results)
    for block in page.locator("#values .scroll").all():
        assert block.locator("thead th").all_text_contents()[:2] == ["Model", "Layer"]
        assert block.evaluate("node => node.scrollWidth <= node.clientWidth")
    assert page.locator("#values thead th").last.inner_text() == "m10"

    page.fill("[name='values.rows']", "Model")
    accuracy = results.table.query("metric == 'phone_acc' and upstream == 'model'")
    for ascending in (True, False):
        page.locator("#values th:nth-child(3) button").first.click()
        expected = accuracy.sort_values("value", ascending=ascending).layer
        assert list(map(int, column(page, 2))) == list(expected)
    page.fill("[name='values.rows']", "model 1, logmel")
    page.fill("[name='values.columns']", "m3, accuracy")
    assert sorted(zip(column(page, 1), column(page, 2), strict=True)) == [
        *[("logmel", "0"), ("model", "1")]
    ]
    assert page.locator("#values thead th").all_text_contents()[2:] == ["Phone accuracy", "m3"]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_printing_from_a_dark_page_gives_everything_in_dark_ink(show, tmp_path):
    results = example({"model": 24}, [f"m{number}" for number in range(12)], arrays=False)
    results.run["upstreams"]["model"]["source"] = {"sha256": "0123456789abcdef" * 4 + "END"}
    page = show(results)
    page.click("#theme")
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "page.pdf", "-"], text=True)
    table = text[text.index("All values") :]
    assert all(f"{value:.3f}" in table for value in results.table.value)
    with_rows = [sheet for sheet in table.split("\f") if re.search(r"^model \d", sheet, re.M)]
    assert len(with_rows) > 1 and all("Model Layer m" in sheet for sheet in with_rows)
    assert "0123456789abcdef" * 4 + "END" in "".join(text.split()) and "min_frames" in text
    assert page.locator("details[open]").count() == 0
    command = ["pdftoppm", "-gray", "-r", "50", "-l", "1", tmp_path / "page.pdf"]
    shades = np.frombuffer(subprocess.check_output(command)[20:], np.uint8)
    assert np.median(shades) == 255 and (shades < 100).sum() > 100


def test_plots_and_tables_come_out_as_they_are_shown(show, saved, tmp_path):
    names = [HOSTILE[0], HOSTILE[1], "hidden"]
    results = example(dict.fromkeys(names, 2), ("phone_acc", HOSTILE[1]), arrays=False)
    page = show(results, query="?hide=hidden&values.sort=phone_acc")
    page.locator("#layerwise-1 svg").hover()
    before = domain(page, "layerwise-1", "y")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -2000)
    page.keyboard.up("Control")
    page.wait_for_function(f"window['layerwise-1'].view.scale('y').domain()[0] > {before[0]}")
    svg = ElementTree.fromstring(saved(page, "#layerwise-1 button >> text=SVG"))
    texts = set(svg.itertext())
    assert {"Phone accuracy", "chance", HOSTILE[1]} <= texts and "hidden" not in texts
    for label in page.locator("#layerwise-1 .role-axis-label text").all():
        place = label.evaluate("node => [node.textContent, node.getAttribute('transform')]")
        assert place in [[node.text or "", node.get("transform")] for node in svg.iter()]
    assert saved(page, "#scatters-1 button >> text=PNG").startswith(b"\x89PNG")

    text = saved(page, "#values button[value=csv]").decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    expected = results.table.query("metric == 'phone_acc' and upstream != 'hidden'")
    expected = expected.sort_values("value")
    assert [float(row["Phone accuracy"]) for row in rows] == list(expected.value)
    assert [float(row["Phone accuracy: low"]) for row in rows] == list(expected.low)
    assert {row["Model"] for row in rows} == {HOSTILE[0], f"'{HOSTILE[1]}"}
    assert f"'{HOSTILE[1]}" in rows[0]

    page.evaluate(
        "addEventListener('copy', (e) => window.copied = e.clipboardData.getData('text'))"
    )
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#values table'))")
    page.keyboard.press("Control+c")
    assert list(csv.DictReader(io.StringIO(page.evaluate("copied")), delimiter="\t")) == rows

    table = saved(page, "#values button[value=tex]").decode()
    assert r"$\backslash" not in table and r"\$\textbackslash{}bad\{" in table
    if shutil.which("pdflatex"):
        printed = compiled_text(table, tmp_path)
        assert "chance 0.100" in printed and f"{expected.value.iloc[0]:.3f}" in printed
        page.click("text=Every correlation")
        table = saved(page, "#correlations button[value=tex]").decode()
        assert "p (Holm)" in compiled_text(table, tmp_path)


def test_names_stay_text_and_fit_a_phone_in_light_and_dark(show):
    names = [*HOSTILE, "__proto__", "<!--<script>", '"+(window.hacked=1)+"\\']
    results = example(dict.fromkeys(names, 1), ("phone_acc", HOSTILE[0]), names)
    results.run["title"] = results.run["data"]["note"] = HOSTILE[0]
    results.run["metrics"]["phone_acc"]["scale"]["unit"] = names[-1]
    results.run["metrics"][HOSTILE[0]]["title"] = "toString"
    results.run["upstreams"][HOSTILE[1]]["sweep"] = {"name": HOSTILE[0], "step": 1}
    page = show(results)
    page.set_viewport_size({"width": 360, "height": 700})
    for plot in page.locator("figure svg").all():
        plot.hover()
    assert page.locator("[name=model] option").all_text_contents() == names
    assert page.inner_text("h1") == HOSTILE[0] and page.locator("#sweep-1 figure").count() == 2
    assert page.locator("img").count() == 0 and page.evaluate("window.hacked") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("#theme")
    assert page.evaluate(background) != light


def test_axes_give_the_unit_the_range_relative_depth_and_the_largest_numbers(show):
    results = example({"model": 2, "deep": 5}, arrays=False)
    results.run["metrics"]["phone_acc"]["scale"] |= {"better": "lower", "unit": "<i>ms"}
    results.table.loc[[0, 2], ["value", "low", "high"]] = [[0, -0.4, 0.1], [1, 0.9, 1.4]]
    results.table.loc[[1, 3], "value"] = 1e308, -1e308
    page = show(results)
    assert domain(page, "layerwise-1", "y") == pytest.approx([0, 1], abs=0.05)
    assert "<i>ms; lower is better" in page.text_content("#layerwise-1 svg")
    assert "Phone accuracy (<i>ms)" in page.text_content("#scatters svg")
    assert page.locator("td.best").first.inner_text().startswith("0.000")
    assert "1e+300" in page.text_content("#layerwise-2 svg")
    assert "model: 1.00e+308" in read(page, "layerwise-2", "Right")
    assert "NaN" not in page.inner_html("main")
    pick(page, "axis", "relative")
    tip = read(page, "layerwise-1", "Right", "Right")
    assert "Relative depth 1.00" in tip and "model, layer 1" in tip and "deep, layer 4" in tip
