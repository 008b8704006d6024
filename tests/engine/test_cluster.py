"""A real scheduler on loopback, with workers in processes of their own."""

import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import editing
import pandas as pd
import psutil
import pytest
import toy
import tripwire
import yaml
from toy import run

import s3geom
from s3geom.engine.worker import Setup, run_task, state_of
from s3geom.planning.keys import host_code
from s3geom.recipe.settings import Cluster

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    trip = tmp_path_factory.mktemp("cluster") / "trip"
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        memory_limit=0,
        env={"TRIP": str(trip)},
    ) as started:
        yield started, trip


def assert_same(results, expected):
    assert results.complete, results.run["upstreams"]
    pd.testing.assert_frame_equal(results.table, expected.table, atol=1e-6)


def test_workers_give_one_process_s_results_and_load_a_model_once(toy_root, cluster):
    recipe = toy.recipe(toy_root, storage={"shard_seconds": 2})
    results = run(toy_root, recipe, scheduler=cluster[0].scheduler_address)
    assert (toy_root / "log").read_text().count("load") <= 2
    assert_same(results, run(toy_root, recipe, cache=toy_root / "alone"))


class Meeting(s3geom.Metric):
    """The most upstreams that were being measured at once, while it waited for another one."""

    needs = s3geom.Needs(frames=True)
    folder: str
    patience: float

    def compute(self, layer):
        mine = Path(self.folder, layer.upstream)
        mine.touch()
        deadline = time.monotonic() + self.patience
        while len([*mine.parent.iterdir()]) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        met = len([*mine.parent.iterdir()])
        if met < 2:
            mine.unlink()
        return met


@pytest.mark.parametrize(("cache_gb", "patience", "met"), [(0.001, 30, 2), (0.0005, 1, 1)])
def test_upstreams_overlap_if_their_frames_fit_the_budget(
    toy_root, cluster, cache_gb, patience, met
):
    (toy_root / "present").mkdir()
    recipe = toy.recipe(
        toy_root,  # 1,800 frames of 100 values, so 0.36 MB for each upstream
        upstreams={n: {"use": "toy", "seed": ord(n), "width": 100, "layers": [1]} for n in "ab"},
        metrics={"meeting": {"folder": str(toy_root / "present"), "patience": patience}},
        storage={"cache_gb": cache_gb},
    )
    results = run(toy_root, recipe, scheduler=cluster[0].scheduler_address, plugins=[Meeting])
    assert results.table.value.tolist() == [met, met]
    assert len(list(toy_root.glob("cache/*/frames/*"))) == met


def test_overlapping_upstreams_share_one_encoding_of_what_they_compare_with(toy_root, cluster):
    upstreams = {name: {"use": "toy", "seed": ord(name), "layers": [1]} for name in "cba"}
    upstreams["a"]["log"] = str(toy_root / "log")
    metrics = {"cka": {"upstream": "a", "layer": 1}, "isoscore": {}}
    recipe = toy.recipe(toy_root, upstreams=upstreams, metrics=metrics, seeds=[0, 1])
    results = run(toy_root, recipe, scheduler=cluster[0].scheduler_address)
    on_workers = toy.encodings(toy_root)
    assert_same(results, run(toy_root, recipe, cache=toy_root / "alone"))
    assert on_workers == toy.encodings(toy_root)


@pytest.mark.parametrize("stage", ["encoding 8", "measuring 2"])
def test_a_killed_worker_changes_nothing(toy_root, cluster, stage):
    started, trip = cluster
    trip.write_text(f"{stage} {signal.SIGKILL}")
    recipe = tripwire.recipe(toy_root)
    results = run(toy_root, recipe, scheduler=started.scheduler_address)
    assert trip.read_text() == ""
    assert_same(results, run(toy_root, recipe, cache=toy_root / "alone"))


def test_local_files_and_their_edits_reach_the_workers(toy_root, cluster):
    (toy_root / "mine.py").write_text(
        "import s3geom\n"
        "class Answer(s3geom.Metric):\n"
        "    def compute(self, layer):\n"
        "        from mine_helper import ANSWER\n"
        "        return ANSWER\n"
        "@s3geom.hookimpl\n"
        "def s3geom_metrics(): return {'answer': Answer}\n"
    )

    class Notebook(s3geom.Metric):
        def compute(self, layer):
            return layer.width

    recipe = toy.recipe(toy_root, metrics={"answer": {}, "notebook": {}})
    recipe["plugins"].append(str(toy_root / "mine.py"))
    for answer in (1, 2):
        (toy_root / "mine_helper.py").write_text(f"ANSWER = {answer}")
        results = run(toy_root, recipe, scheduler=cluster[0].scheduler_address, plugins=[Notebook])
        assert results.table.value.tolist() == [answer, 16, answer, 12, answer, 12]


@pytest.mark.parametrize(
    "name",
    ["s3geom.engine.encoding", "s3geom.engine.accumulator", "s3geom.numerics.geometry", "torch"],
)
def test_a_worker_with_other_code_or_libraries_refuses(tmp_path, name):
    code = pickle.loads(pickle.dumps(host_code()))
    held = code.sources if name in code.sources else code.libraries
    assert name in held
    held[name] = "older"
    assert f"other code than this process in {name}." in str(
        run_task(Setup(tmp_path, {}, [code], 1))
    )


def test_a_worker_that_cannot_see_the_cache_refuses(tmp_path):
    assert "cannot see the cache" in str(run_task(Setup(tmp_path / "v1/runs/a", {}, [], 1)))


@pytest.mark.parametrize("edited", ["number", "edited_helper.py"])
def test_a_worker_stores_nothing_after_an_edit(toy_root, cluster, edited):
    recipe = editing.recipe(toy_root, edited)
    address = cluster[0].scheduler_address
    during = run(toy_root, recipe, scheduler=address).table
    (toy_root / "edit").unlink()
    # A worker runs the plugin's files as they were sent, so an edit to those changes nothing.
    assert during.value.dropna().tolist() == ([] if edited == "number" else [2])
    assert run(toy_root, recipe).table.value.tolist() == [2]


def test_workers_use_a_module_as_the_script_has_left_it(toy_root, cluster, monkeypatch):
    module = editing.imported_plugins(toy_root, monkeypatch)
    monkeypatch.setattr(sys.modules["held_settings"], "EARLY", 7)
    monkeypatch.setattr(sys.modules["held_settings"], "LATE", 9)
    recipe = toy.recipe(toy_root, upstreams={"held": {}}, metrics={"scaled": {}, "isoscore": {}})
    options = {"plugins": [module.Held, module.Scaled]}
    for _ in range(2):
        module.train(0, 1.0)
        module.SCALE += 1
        results = run(toy_root, recipe, scheduler=cluster[0].scheduler_address, **options)
        assert_same(results, run(toy_root, recipe, cache=toy_root / "alone", **options))


IN_A_THREAD = """
import sys
from concurrent.futures import ThreadPoolExecutor
import s3geom
import subprocess
import sys
from s3geom.engine.worker import state_of

if __name__ == "__main__":
    sys.modules["dask_jobqueue"] = None  # as if it were not installed
    with ThreadPoolExecutor() as pool:
        pool.submit(s3geom.run, "recipe.yaml", "out", cache="other", workers=2).result()
"""


def python(folder, script):
    (folder / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


def test_local_workers_start_from_a_thread_and_without_dask_jobqueue(toy_root):
    (toy_root / "recipe.yaml").write_text(yaml.safe_dump(toy.recipe(toy_root), sort_keys=False))
    toy.lend_library(toy_root / "other")
    python(toy_root, IN_A_THREAD)
    assert_same(s3geom.Results.load(toy_root / "out"), run(toy_root))


SLEEPER = """
import pathlib, time, s3geom
class Sleeper(s3geom.Metric):
    def compute(self, layer):
        pathlib.Path("asleep").touch()
        time.sleep(600)
@s3geom.hookimpl
def s3geom_metrics(): return {"sleeper": Sleeper}
"""


@pytest.mark.parametrize("moment", ["starting", "working"])
def test_ctrl_c_stops_local_workers_quietly(toy_root, moment):
    (toy_root / "sleeper.py").write_text(SLEEPER)
    recipe = toy.recipe(toy_root, metrics={"sleeper": {}})
    recipe["plugins"].append("sleeper.py")
    (toy_root / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    process = psutil.Popen(
        [sys.executable, "-m", "s3geom", "run", "recipe.yaml", "--out", "out", "--workers", "2"],
        cwd=toy_root,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        while len(process.children()) < 3 or (
            moment == "working" and not (toy_root / "asleep").exists()
        ):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)  # a terminal signals the workers too
        said = process.communicate(timeout=60)[1]  # which ends once no worker holds the pipe
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 130, said
    assert "Traceback" not in said and "distributed" not in said, said
    assert not (toy_root / "out").exists()


SLURM = """
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from s3geom.engine.slurm import slurm_cluster
from s3geom.recipe.settings import Cluster

def start():
    slurm = dict(cores=1, memory="1GB", scheduler_options=dict(host="127.0.0.1"))
    slurm_cluster(Cluster(slurm=slurm), Path.cwd()).close()

signal.signal(signal.SIGINT, signal.default_int_handler)
{call}
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""


@pytest.mark.parametrize("call", ["start()", "ThreadPoolExecutor().submit(start).result()"])
def test_slurm_leaves_ctrl_c_alone(tmp_path, call):
    python(tmp_path, SLURM.format(call=call))


def test_the_slurm_script(tmp_path):
    from s3geom.engine.slurm import slurm_cluster

    slurm = {"queue": "gpu", "cores": 8, "memory": "16GiB", "walltime": "04:00:00"}
    slurm |= {"job_extra_directives": ["--requeue"], "scheduler_options": {"host": "127.0.0.1"}}
    with slurm_cluster(Cluster(slurm=slurm, gpu=True), tmp_path) as started:
        script = started.job_script()
    for line in ["-p gpu", "--cpus-per-task=8", "--mem=16G", "-t 04:00:00", "--gres=gpu:1"]:
        assert f"#SBATCH {line}\n" in script
    assert "#SBATCH --requeue\n" in script and "tls://127.0.0.1:" in script
    assert "--nthreads 1" in script and "--nworkers" not in script
    assert script.rpartition("--memory-limit ")[2].startswith("0 ")


@pytest.fixture
def slurm_recipe(toy_root, monkeypatch):
    """A recipe for Slurm, whose commands are the shell scripts that a test names."""

    def install(**scripts):
        (toy_root / "bin").mkdir()
        for name, script in scripts.items():
            (toy_root / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (toy_root / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(toy_root / "bin"))
        slurm = {"cores": 1, "memory": "1GB", "scheduler_options": {"host": "127.0.0.1"}}
        return toy.recipe(toy_root, cluster={"slurm": slurm})

    return install


@pytest.mark.parametrize(
    ("scripts", "said"),
    [({}, "cannot run sbatch"), ({"sbatch": "echo no such queue >&2; exit 1"}, "no such queue")],
)
def test_a_job_that_cannot_be_submitted_stops_the_run(toy_root, slurm_recipe, scripts, said):
    with pytest.raises(s3geom.InputError, match=said):
        run(toy_root, slurm_recipe(**scripts))


def test_a_run_ends_when_all_its_jobs_have(toy_root, slurm_recipe, monkeypatch):
    monkeypatch.setattr("s3geom.engine.slurm._POLL_SECONDS", 0.1)
    results = run(toy_root, slurm_recipe(sbatch="echo 7", squeue="", scancel=""))
    assert "Slurm jobs have ended" in results.run["upstreams"]["toy"]["message"]


def test_workers_refuse_a_packaged_plugin_whose_global_was_changed(toy_root, monkeypatch):
    monkeypatch.setattr("s3geom_plugins.metrics.centroid_geometry.orthogonality._SKEW", 5)
    results = toy.run(toy_root, workers=1)
    assert "Crv reads has been changed" in results.run["upstreams"]["toy"]["message"]
    assert not list(toy_root.glob("cache/*/values/*"))


def test_every_built_in_has_the_same_state_in_a_new_process():
    from s3geom_plugins.metrics import s3geom_metrics
    from s3geom_plugins.upstreams import s3geom_upstreams

    classes = [*s3geom_metrics().values(), *s3geom_upstreams().values()]
    names = [(cls.__module__, cls.__qualname__) for cls in classes]
    script = f"from s3geom.engine.worker import *\nfor each in {names}: print(state_of(*each))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert dict(zip(names, printed.split(), strict=True)) == {n: state_of(*n) for n in names}
