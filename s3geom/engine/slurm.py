"""Dask workers as Slurm jobs."""

import shlex
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from s3geom.base.errors import InputError
from s3geom.recipe.settings import Cluster

NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
# With a memory limit, Dask pauses a worker at 80% of it, and one that holds a model never resumes.
_WORKER_OPTIONS = ["--memory-limit", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# dask-jobqueue would delete these at exit, with a traceback since their folder is gone by then.
_KEY_FILES = {"_job_ca_file", "_job_cert", "_job_key"}
_POLL_SECONDS = 30


def slurm_class() -> Any:
    """Importing dask-jobqueue would make Ctrl-C exit with status 0, and fail in a thread."""
    with mock.patch("signal.signal"):
        from dask_jobqueue import SLURMCluster
    return SLURMCluster


def slurm_cluster(settings: Cluster, shared: Path) -> Any:
    """Each job is one worker that runs one task at a time, on all the job's cores."""
    options: dict[str, Any] = {"security": True, "shared_temp_directory": str(shared)}
    options |= {"job_name": f"s3geom-{shared.name[:8]}", **settings.slurm}
    if "cores" not in options or "memory" not in options:
        raise InputError(
            "cluster.slurm: give `cores` and `memory`, as in {cores: 8, memory: 16GB}."
        )
    options |= {
        "job_cpu": options["cores"],
        "cores": 1,
        "processes": 1,
        "job_extra_directives": [
            *["--gres=gpu:1"] * settings.gpu,
            *options.get("job_extra_directives", ()),
        ],
        "worker_extra_args": [*_WORKER_OPTIONS, *options.get("worker_extra_args", ())],
        "scheduler_options": {**NO_DASHBOARD, **options.get("scheduler_options", {})},
    }
    try:
        return slurm_class()(**options)
    except (TypeError, ValueError) as error:
        raise InputError(f"cluster.slurm: {str(error).splitlines()[0]}") from error


@contextmanager
def slurm_jobs(settings: Cluster, shared: Path, on_end: Callable[[str], None]) -> Iterator[Any]:
    """The cluster, with its jobs submitted. If they all end, ``on_end`` is told so in words."""
    stop = threading.Event()
    with slurm_cluster(settings, shared) as cluster, ExitStack() as stack:
        for name in vars(cluster).keys() & _KEY_FILES:
            stack.enter_context(getattr(cluster, name))
        stack.callback(stop.set)
        _require_accepted(cluster)
        cluster.scale(jobs=settings.jobs)
        threading.Thread(target=_watch, args=(cluster, stop, on_end), daemon=True).start()
        yield cluster


def _require_accepted(cluster: Any) -> None:
    """Dask only logs it when Slurm refuses a job, and the run would then wait for ever."""
    command = [*shlex.split(cluster.job_cls.submit_command), "--test-only"]
    try:
        done = subprocess.run(command, input=cluster.job_script(), capture_output=True, text=True)
    except OSError as error:
        raise InputError(
            f"cluster.slurm: cannot run {command[0]} ({error.strerror}). Start s3geom on a machine "
            "that can submit jobs, or pass --workers."
        ) from error
    if done.returncode:
        raise InputError(f"cluster.slurm: Slurm refuses the job: {' '.join(done.stderr.split())}")


def _watch(cluster: Any, stop: threading.Event, on_end: Callable[[str], None]) -> None:
    """While no worker is connected, ask Slurm whether any is still to come."""
    command = ["squeue", "--noheader", "--all", "--name", cluster.job_name]
    while not stop.wait(_POLL_SECONDS):
        if cluster.scheduler_info["workers"]:
            continue
        queue = subprocess.run(command, capture_output=True, text=True)
        if queue.returncode == 0 and not queue.stdout.strip():
            on_end(
                "all of its Slurm jobs have ended, at their time limit or for a reason that their "
                "logs give (by default slurm-JOB.out). Run again to resume."
            )
            return
