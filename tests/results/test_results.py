import csv
import json
import multiprocessing
import os
import shutil
import signal

import numpy as np
import pandas as pd
import pytest
from result_examples import HOSTILE, example, upstream

from s3geom import InputError, Results
from s3geom.results.folder import check_out, slug
from s3geom.results.spreadsheet import escape, unescape

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def quick_figures(monkeypatch):
    def draw(plan, folder):
        (folder / "figure2.png").write_text(repr(plan))

    monkeypatch.setattr("s3geom.report.figures.draw_figures", draw)


def content(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.table, expected.table, check_exact=True)
    assert found.run == expected.run
    np.testing.assert_equal(found.arrays, expected.arrays)


def test_everything_survives_a_round_trip(tmp_path):
    names = [*HOSTILE, "007", "NA", "nan", "1e3", "A", "a", "'=x", " @a ", "a\nb", "-1", "x" * 300]
    results = example(dict.fromkeys(names, 1), metrics=("phone_acc", "+m/1", "None"))
    results.table.loc[:2, "value"] = [0.1 + 0.2, -5e-324, np.nan]
    results.table.loc[2, "status"] = "undefined leaky"
    results.arrays["NA", 0, "+m/1"] = {"file": np.array(["é"]), "a/%2F": np.float32(2)[None]}
    results.save(tmp_path)
    assert_same(Results.load(tmp_path), results)
    assert len(list((tmp_path / "arrays").iterdir())) == len(names)


def test_the_tables_have_the_documented_columns_and_no_formulas(tmp_path):
    example({"=1+1": 3, "@x": 3}, metrics=("-a", "+b")).save(tmp_path)
    tables = [(tmp_path / f"{name}.csv").read_text() for name in ("results", "correlations")]
    assert tables[0].startswith("upstream,layer,metric,value,low,high,chance,status\n")
    assert tables[1].startswith("group,x,y,n,rho,p,members,")
    for row in csv.DictReader(tables[0].splitlines()):
        assert row["upstream"][0] == row["metric"][0] == "'"
    for row in csv.DictReader(tables[1].splitlines()):
        assert all(row[name][0] not in "=+-@" for name in ("group", "x", "y", "members"))


def test_escaping_is_undone_and_file_names_differ():
    rng = np.random.default_rng(0)
    names = {"".join(rng.choice(list("'= -\taA./"), rng.integers(5))) for _ in range(2000)}
    assert all(unescape(escape(name)) == name for name in names)
    assert len({slug(name).lower() for name in names}) == len(names)


def test_complete_sees_missing_upstreams_and_failed_rows():
    assert example().complete
    missing, failed = example(), example()
    missing.run["upstreams"]["gone"] = upstream("gone", [], status="missing")
    failed.table.loc[0, "status"] = "leaky failed"
    assert not missing.complete and not failed.complete


def test_a_run_without_any_values_is_still_reported(tmp_path):
    run = example().run | {"upstreams": {"a": upstream("a", [], status="missing", message="Why.")}}
    Results(pd.DataFrame(), run, {}).save(tmp_path)
    assert Results.load(tmp_path).table.empty
    assert "a is missing: Why." in (tmp_path / "report.html").read_text("utf-8")


def test_stale_files_go_and_the_users_stay(tmp_path):
    example({"old": 1, "edited": 1}).save(tmp_path)
    theirs = ["notes.txt", "figures/mine.png", "arrays/mine.npz", "arrays/upstream-edited.npz"]
    for name in theirs:
        (tmp_path / name).write_text("mine")
    example({"new": 1}).save(tmp_path)
    assert not (tmp_path / "arrays/upstream-old.npz").exists()
    assert [(tmp_path / name).read_text() for name in theirs] == ["mine"] * 4


@pytest.mark.parametrize("name", ["results.csv", "run.json", "figures/figure1.pdf", "figures"])
def test_a_foreign_file_in_the_way_is_refused(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    for action in (check_out, example().save):
        with pytest.raises(InputError, match="another --out") as error:
            action(tmp_path)
        assert name in str(error.value)
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["{}"]


def test_an_unwritable_folder_is_refused_and_a_new_one_is_not_made(tmp_path, monkeypatch):
    check_out(tmp_path / "a" / "b")
    assert not (tmp_path / "a").exists()
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(InputError, match="not writable"):
        check_out(tmp_path / "a" / "b")


def test_a_record_cannot_claim_files_that_s3geom_never_writes(tmp_path):
    out = tmp_path / "out"
    example().save(out)
    run = json.loads((out / "run.json").read_bytes())
    for name in ("../thesis.csv", "notes.csv"):
        shutil.copy(out / "results.csv", out / name)
        run["files"][name] = run["files"]["results.csv"]
    (out / "run.json").write_text(json.dumps(run))
    example().save(out)
    assert (tmp_path / "thesis.csv").exists() and (out / "notes.csv").exists()


def test_a_failed_save_leaves_the_earlier_results(tmp_path, monkeypatch):
    example().save(tmp_path)
    before = content(tmp_path)
    monkeypatch.setattr("s3geom.report.writing.render_table", lambda view: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        example({"other": 2}).save(tmp_path)
    assert content(tmp_path) == before


def save_until_killed(results, folder, steps):
    """Really die at one of the save's renames or removals."""

    def counted(function):
        def step(*args, **kwargs):
            if next(remaining, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args, **kwargs)

        return step

    remaining = iter(range(steps))
    os.rename, os.unlink = counted(os.rename), counted(os.unlink)
    results.save(folder)


@pytest.mark.skipif(os.name != "posix", reason="needs fork and SIGKILL")
@pytest.mark.parametrize("first", [True, False])
def test_a_save_killed_at_any_step_leaves_whole_results_and_can_be_repeated(tmp_path, first):
    old, new = example({"old": 1, "both": 1}), example({"both": 2, "new": 1})
    new.save(tmp_path / "unbroken")
    for steps in range(30):
        out = tmp_path / str(steps)
        if not first:
            old.save(out)
        fork = multiprocessing.get_context("fork")
        process = fork.Process(target=save_until_killed, args=(new, out, steps))
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        if not (out / ".s3geom-draft").exists():
            assert_same(Results.load(out), new)
        elif not first:
            assert_same(Results.load(out), old)
        new.save(out)
        assert content(out) == content(tmp_path / "unbroken")
    assert 8 < steps < 29


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("run.json", lambda b: b.replace(b'"format": 4', b'"format": 5'), "format 5.*Upgrade"),
        ("run.json", lambda b: b[:50], "run.json cannot be read"),
        ("run.json", lambda b: b.replace(b'"metrics"', b'"x"'), "run.json.* lacks metrics"),
        ("results.csv", lambda b: b.replace(b"0.", b"o.", 1), "results.csv is damaged"),
        ("results.csv", lambda b: b.replace(b"logmel", b"mel"), "no upstream mel"),
        ("results.csv", lambda b: b + b.splitlines(True)[1], "twice"),
        ("results.csv", lambda b: b[:-20], "results.csv is damaged"),
        ("arrays/upstream-model.npz", lambda b: b[:900], "upstream-model.npz is damaged"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(tmp_path, name, change, message):
    example().save(tmp_path)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        Results.load(tmp_path)


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a results folder"):
        Results.load(tmp_path)
