import os
import subprocess
import sys

import pytest
import toy
import yaml
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app


@pytest.fixture
def cli(toy_root, monkeypatch):
    monkeypatch.chdir(toy_root)
    (toy_root / "toy.yaml").write_text(yaml.safe_dump(toy.recipe(toy_root), sort_keys=False))

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def imported_by(*arguments, cwd=None):
    line = [sys.executable, "-X", "importtime", "-m", "s3geom", *arguments]
    report = subprocess.run(line, capture_output=True, text=True, check=True, cwd=cwd).stderr
    return {row.rpartition("|")[2].strip() for row in report.splitlines()}


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"numpy", "pydantic", "torch", "pandas"}


@pytest.mark.parametrize("command", ["plugins", "init"])
def test_a_reader_that_leaves_early_is_no_error(tmp_path, command):
    reading, writing = os.pipe()
    os.close(reading)
    line = [sys.executable, "-m", "s3geom", command]
    ended = subprocess.run(line, stdout=writing, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_cached_run_imports_no_model_or_plotting_library(toy_root):
    arguments = "run", "recipe.yaml", "--cache", "cache", "--out", "again"
    recipe = toy.recipe(toy_root, upstreams={"logmel": {}})  # which declares its weights
    assert toy.command(toy_root, recipe).returncode == 0
    assert not imported_by(*arguments, cwd=toy_root) & {"torch", "vl_convert", "sklearn"}
    for name in ("results.csv", "correlations.csv"):
        assert (toy_root / "again" / name).read_bytes() == (toy_root / "out" / name).read_bytes()


def test_check_says_what_is_left_to_do(cli, toy_root):
    first = cli("check", "toy.yaml", "--set", "upstreams={logmel: {}}")
    assert "16 utterances, 4 speakers" in first and "phone: 5 classes" in first
    assert "0.3 minutes of audio to encode" in first and "% unknown" in first
    toy.run(toy_root, cache=None)
    assert "toy: 3 layers, all cached" in cli("check", "toy.yaml")
    more = "--set", "metrics.extra={use: probe, label: speaker, split: within_speaker}"
    assert "3 values to compute, no encoding" in cli("check", "toy.yaml", *more)
    assert "frames: 0.0 MB" in cli("cache", "prune")
    assert "audio to encode" in cli("check", "toy.yaml", *more)


def test_a_missing_upstream_gives_status_1_and_a_report_that_says_so(cli, toy_root):
    arguments = "run", "toy.yaml", "--offline", "--set", "upstreams.cpc_big={}"
    assert "Incomplete: cpc_big (missing)" in cli(*arguments, status=1)
    assert "cpc_big" in (toy_root / "results/toy/report.html").read_text()
    assert set(s3geom.Results.load("results/toy").table.upstream) == {"toy"}
    cli(*arguments, "--only", "toy", "--out", "only")
    cli("report", "only", "results/toy", status=2)
    cli("report", "only", "results/toy", "--out", "merged")
    assert len(s3geom.Results.load("merged").table) == 9


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "tyo.yaml"], "Did you mean 'toy.yaml'"),
        (["run", "toy.yaml", "--device", "gpu"], "--device gpu"),
        (["run", "toy.yaml", "--cache", "phones.ctm"], "as the cache"),
        (["run", "toy.yaml", "--set", "metrics.phone_acc.label=speaker"], "within_speaker"),
        (["check", "toy.yaml", "--device", "mps"], "--device mps"),
        (["check", "toy.yaml", "--device", "cuda:99"], "--device cuda:99"),
        (["check", "toy.yaml", "--workers", "2", "--scheduler", "x"], "not both"),
        (["check", "demo", "--set", "metrics.speaker_acc.split=across_speaker"], "within_speaker"),
        (["report", "audio"], "audio"),
        (["plugins", "crvv"], "Did you mean 'crv'"),
    ],
)
def test_bad_input_gives_status_2(cli, arguments, words):
    assert words in cli(*arguments, status=2)


def test_plugins_lists_options(cli):
    listed = cli("plugins", "--file", toy.__file__)
    assert "split (required)" in listed and "A log spectrum" in listed


@pytest.mark.parametrize("out", ["grids", "phones.ctm.gz"])
def test_exported_alignments_read_back(cli, toy_root, out):
    few = "--set", "corpus.max_per_speaker=2"
    cli("align", "demo", "--out", out, *few)
    assert "overwrite" in cli("align", "demo", "--out", out, *few, status=2)
    source = "{use: textgrid, tier: phones, " if out == "grids" else "{use: ctm, "
    exported = cli("check", "demo", *few, "--set", f"labels.phone={source}path: {out}}}")
    assert exported.splitlines()[3] == cli("check", "demo", *few).splitlines()[3]


def test_check_needs_neither_the_alignment_nor_the_cluster_s_gpu(cli):
    assert "Disk:" in cli("check", "demo", "--device", "cuda:99", "--scheduler", "127.0.0.1:1")


@pytest.mark.parametrize(
    "metric",
    ["{use: isoscore, speech_only: true}", "{use: crv, of: speaker, wrt: speaker, balanced: true}"],
)
def test_check_waits_for_the_alignment_that_tells_speech_from_silence(cli, metric):
    assert "Disk:" in cli("check", "demo", "--only", "logmel", "--set", f"metrics.more={metric}")
