"""Each fault is really caused, and must cost no finished work and give no wrong number."""

import errno
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import toy
import tripwire
from toy import command, encodings, run

import s3geom
from s3geom.base.errors import DiskFullError
from s3geom.storage import housekeeping


def saved(root):
    return s3geom.Results.load(root / "out").table


@pytest.mark.parametrize(
    ("trip", "status"),
    [
        (f"encoding 12 {signal.SIGKILL}", -signal.SIGKILL),
        (f"encoding 12 {signal.SIGINT}", 130),
        (f"measuring 2 {signal.SIGKILL}", -signal.SIGKILL),
        (f"measuring 2 {signal.SIGINT}", 130),
    ],
)
def test_a_killed_run_resumes(toy_root, monkeypatch, trip, status):
    recipe = tripwire.recipe(toy_root)
    (toy_root / "trip").write_text(trip)
    monkeypatch.setenv("TRIP", str(toy_root / "trip"))
    killed = command(toy_root, recipe)
    assert killed.returncode == status and "Traceback" not in killed.stderr
    before = encodings(toy_root)
    resumed = run(toy_root, recipe)
    assert before + encodings(toy_root) <= 2 + 16 + 5  # a shard has five utterances at most
    pd.testing.assert_frame_equal(resumed.table, run(toy_root, recipe, cache=toy_root / "c").table)
    assert [path.name for path in toy_root.glob("cache/*/runs/*")] in ([], ["guard"])


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x40
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [truncate, flip, lambda path: path.unlink()])
@pytest.mark.parametrize("files", ["frames/*/*.i16", "statistics/*/*.npz", "*/*/*.json"])
def test_a_corrupt_entry_is_computed_again(toy_root, damage, files):
    expected = run(toy_root).table
    if "json" not in files:
        shutil.rmtree(toy_root / "cache/s3geom-v1/values")
    damaged = sorted(toy_root.glob(f"cache/s3geom-v1/{files}"))[::3]
    assert damaged
    for path in damaged:
        damage(path)
    pd.testing.assert_frame_equal(run(toy_root).table, expected)


def test_a_stray_folder_in_an_entry_changes_nothing(toy_root):
    expected = run(toy_root).table
    strays = [entry / "@eaDir" for entry in toy_root.glob("cache/s3geom-v1/*/*/")]
    for stray in strays:
        stray.mkdir()
    pd.testing.assert_frame_equal(run(toy_root).table, expected)
    assert strays and all(stray.exists() for stray in strays)


class Greedy(s3geom.Metric):
    def compute(self, layer):
        return torch.empty(2**50).sum()


def test_running_out_of_memory_is_said_in_words(toy_root):
    results = run(toy_root, toy.recipe(toy_root, metrics={"greedy": {}}), plugins=[Greedy])
    assert results.run["details"][0]["message"].startswith("there is not enough memory")


def test_the_cache_holds_no_pickles(toy_root):
    run(toy_root)
    files = [path for path in toy_root.glob("cache/s3geom-v1/*/*/*") if path.suffix != ".json"]
    assert {path.suffix for path in files} == {".npz", ".npy", ".i16"}
    for path in files:
        if path.suffix != ".i16":
            loaded = np.load(path, allow_pickle=False)
            arrays = loaded.values() if path.suffix == ".npz" else [loaded]
            assert not any(array.dtype.hasobject for array in arrays)


def test_a_full_disk_is_predicted_before_encoding(toy_root, monkeypatch):
    usage = shutil.disk_usage(toy_root)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=10_000))
    upstream = run(toy_root).run["upstreams"]["toy"]  # its size is known only once it is loaded
    assert upstream["status"] == "failed" and "MB must be free" in upstream["message"]
    assert encodings(toy_root) == 2
    with pytest.raises(DiskFullError):
        run(toy_root)
    assert encodings(toy_root) == 0


def test_writes_that_fail_lose_nothing_finished(toy_root):
    run(toy_root, out=toy_root / "out")
    earlier = saved(toy_root)
    recipe = toy.recipe(toy_root)
    recipe["upstreams"]["wide"] = {"use": "toy", "width": 200}
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))  # noqa: E731
    full = command(toy_root, recipe, preexec_fn=limit)
    assert full.returncode == 2 and "must be free" in full.stderr and "Traceback" not in full.stderr
    pd.testing.assert_frame_equal(saved(toy_root), earlier)
    encodings(toy_root)
    assert run(toy_root, recipe).complete and encodings(toy_root) == 0


def test_a_full_cache_does_not_stop_results_from_being_saved(toy_root, monkeypatch):
    run(toy_root)
    for kind in ("values", "checks", "stamps", "outputs"):
        shutil.rmtree(toy_root / "cache/s3geom-v1" / kind, ignore_errors=True)

    def mkdir(path, *arguments, real=Path.mkdir, **options):
        if toy_root / "cache" in path.parents and not path.exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, *arguments, **options)

    monkeypatch.setattr(Path, "mkdir", mkdir)
    results = run(toy_root, out=toy_root / "out")
    assert results.complete and list(toy_root.glob("out/figures/*.png"))
    pd.testing.assert_frame_equal(saved(toy_root), results.table)


def test_two_runs_share_a_cache_while_pruning_it(toy_root):
    recipe = toy.recipe(toy_root, storage={"shard_seconds": 2, "cache_gb": 0})
    folders = [toy_root / "a", toy_root / "b"]
    for folder in folders:
        folder.mkdir()
        (folder / "cache").symlink_to(toy_root / "common")
    (toy_root / "common").mkdir()
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda folder: command(folder, recipe), folders))
    assert [process.returncode for process in done] == [0, 0], done
    for folder in folders:
        pd.testing.assert_frame_equal(saved(folder), run(toy_root, recipe).table)


class Pruned(s3geom.Metric):
    """Has another process prune the cache, and then reads its frames."""

    needs = s3geom.Needs(frames=True)
    cache: str

    def compute(self, layer):
        prune = [sys.executable, "-m", "s3geom", "cache", "prune", "--cache", self.cache]
        assert subprocess.run(prune).returncode == 0
        assert subprocess.run([*prune, "--all"]).returncode == 2
        return len(layer.frames.array())


def test_pruning_spares_a_live_run(toy_root):
    cache = s3geom.Cache(toy_root / "cache")
    recipe = toy.recipe(toy_root, metrics={"pruned": {"cache": str(cache.root)}})
    results = run(toy_root, recipe, plugins=[Pruned], set=["upstreams.toy.layers=[0]"])
    assert results.complete and encodings(toy_root) == 2 + 16
    assert housekeeping.prune_frames(cache, 0) > 0 == housekeeping.reclaimable_bytes(cache)


class Broken(toy.Toy):
    fault: str

    def fetch(self, context):
        if self.fault == "absent":
            raise s3geom.UnavailableError("get it from its authors")
        return s3geom.Weights()

    def load(self, device):
        if self.fault == "load":
            raise RuntimeError("no such operator")
        return super().load(device)

    def layers_of(self, waveform):
        layers = super().layers_of(waveform)
        return {
            "nan": [layer * torch.nan if len(layer) > 105 else layer for layer in layers],
            "cut": [layer[:95] for layer in layers],
            "deeper": [*layers[:2], *layers[1:]] if len(waveform) > 17000 else layers,
            "narrower": [x[:, :1] if len(waveform) > 17000 else x for x in layers],
            "batched": [layer[None] for layer in layers],
            "dropout": [torch.dropout(layer, 0.1, True) for layer in layers],
        }[self.fault]


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("absent", "missing", "get it from its authors"),
        ("load", "failed", "no such operator"),
        ("nan", "failed", "NaN"),
        ("cut", "failed", "gave 95 frames"),
        ("deeper", "failed", "other layers or widths"),
        ("narrower", "failed", "other layers or widths"),
        ("batched", "failed", "(frames, width)"),
        ("dropout", "failed", "eval()"),
    ],
)
def test_a_broken_upstream_leaves_the_others(toy_root, fault, status, words):
    recipe = toy.recipe(toy_root, upstreams={"broken": {"fault": fault}, "toy": {}})
    results = run(toy_root, recipe, plugins=[Broken])
    broken = results.run["upstreams"]["broken"]
    assert broken["status"] == status and words in broken["message"] and not results.complete
    values = results.table.dropna(subset="value")
    assert set(values.upstream) == {"toy"} and len(values) == 9


class Faulty(s3geom.Metric):
    fault: str

    def compute(self, layer):
        layer.centroids("phone")[:] = 0
        layer.covariance()[:] = 0
        return {
            "raises": lambda: 1 / 0,
            "nan": lambda: np.nan,
            "text": lambda: "high",
            "undeclared": lambda: len(layer.frames),
        }[self.fault]()


def test_a_broken_metric_leaves_the_others(toy_root):
    statuses = {"raises": "failed", "nan": "undefined", "text": "failed", "undeclared": "failed"}
    faults = {f"metrics.a_{fault}": {"use": "faulty", "fault": fault} for fault in statuses}
    results = run(toy_root, set=faults, plugins=[Faulty])
    faulty = results.table.metric.str.startswith("a_")
    assert not results.complete and results.table.value[faulty].isna().all()
    assert results.table.status[faulty].tolist() == list(statuses.values()) * 3
    expected = run(toy_root, cache=toy_root / "fresh").table.value
    assert results.table.value[~faulty].tolist() == expected.tolist()


def test_bad_audio_is_left_out_up_to_a_limit(toy_root):
    (toy_root / "audio/s0/s0-1.wav").write_bytes(b"RIFF")
    with pytest.raises(s3geom.InputError, match=r"(?s)1 of 16.*max_left_out.*s0-1"):
        run(toy_root)
    assert encodings(toy_root) == 0
    data = run(toy_root, set=["corpus.max_left_out=0.1"]).run["data"]
    assert data["utterances"] == 15 and list(data["left_out"]) == ["s0-1"]


def test_a_run_that_measures_nothing_keeps_the_earlier_results(toy_root):
    earlier = run(toy_root, out=toy_root / "out").table
    recipe = toy.recipe(toy_root, upstreams={"broken": {"fault": "absent"}})
    assert not run(toy_root, recipe, plugins=[Broken], out=toy_root / "out").complete
    pd.testing.assert_frame_equal(saved(toy_root), earlier)


def test_pruning_takes_no_one_else_s_files(tmp_path):
    for name in ("v1/exp/final.mdl", "frames/a.npy", "downloads/b"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("mine")
    housekeeping.prune_all(s3geom.Cache(tmp_path))
    assert sum(path.read_text() == "mine" for path in tmp_path.rglob("*") if path.is_file()) == 3


@pytest.mark.parametrize("fault", ["absent", "nan"])
def test_a_first_run_that_measures_nothing_still_reports_why(toy_root, fault):
    recipe = toy.recipe(toy_root, upstreams={"broken": {"fault": fault}})
    run(toy_root, recipe, plugins=[Broken], out=toy_root / "out")
    assert not s3geom.Results.load(toy_root / "out").complete
    assert "broken" in (toy_root / "out/report.html").read_text("utf-8")
