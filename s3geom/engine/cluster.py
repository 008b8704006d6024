"""The same tasks on Dask. Frames go from worker to worker through the cache folder only."""

import logging
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from types import ModuleType
from typing import Any

import cloudpickle

from s3geom.base.errors import InputError, S3geomError, explain
from s3geom.contract.context import Context
from s3geom.engine.devices import resolve_device
from s3geom.engine.runners import Key, Runner
from s3geom.engine.slurm import NO_DASHBOARD, slurm_class, slurm_jobs
from s3geom.engine.turns import Turns
from s3geom.engine.worker import Setup, run_task, state_of
from s3geom.planning.keys import host_code
from s3geom.recipe.building import Recipe
from s3geom.storage.code_digests import class_code, own_classes
from s3geom.storage.imports import is_script, source_file
from s3geom.storage.object_digests import Describer

_CONNECT_SECONDS = 15


class ClusterRunner(Runner):
    """Connects when the first task comes, so that a cached run starts no workers."""

    in_process = False

    def __init__(self, connect: Callable[[], tuple[Any, Setup]]) -> None:
        self._connect = connect
        self._connection: tuple[Any, Setup] | None = None
        self._turns = Turns()
        self._why_no_workers = ""

    def give_up(self, reason: str) -> None:
        """From any thread: no worker will come, so fail every task with this reason."""
        self._why_no_workers = reason
        self._turns.wake()

    def for_each(self, work: Callable[[str], None], upstreams: Iterable[str]) -> None:
        self._turns.overlap(work, upstreams, self._worker_count)

    def _worker_count(self) -> int:
        """As many upstreams as that keep every worker busy, even if each has only one task."""
        return max(len(self._connection[0].nthreads()), 1) if self._connection else 1

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        self._turns.wait_until(is_ready)

    def _connected(self) -> tuple[Any, Setup]:
        self._connection = self._connection or self._connect()
        return self._connection

    def share(self, value: Any) -> Any:
        # A task, and not scattered data, so that Dask can make it again if its worker dies.
        return self._connected()[0].submit(bytes, cloudpickle.dumps(value), pure=False)

    def map(
        self, function: Callable[..., Any], tasks: Mapping[Key, tuple[Any, ...]]
    ) -> Generator[tuple[Key, Any]]:
        from distributed import Future

        client, setup = self._connected()
        futures: dict[Any, Key] = {}
        try:
            for key, arguments in tasks.items():
                # As bytes, which only a worker that has the plugins' code will unpickle.
                with _by_value(setup):
                    packed = [a if isinstance(a, Future) else _packed(a) for a in arguments]
                task = cloudpickle.dumps(function), *packed
                # Strictly in order, so that a worker does not go to and fro between two models.
                future = client.submit(run_task, setup, *task, pure=False, fifo_timeout=0)
                future.add_done_callback(lambda _: self._turns.wake())
                futures[future] = key
            while futures:
                self.wait_until(lambda: self._why_no_workers or any(map(Future.done, futures)))
                future = max(futures, key=Future.done)
                outcome = self._outcome(future)
                future.release()
                yield futures.pop(future), outcome
        finally:
            for future in futures:
                future.release()

    def _outcome(self, future: Any) -> Any:
        if not future.done():
            return S3geomError(self._why_no_workers)
        try:
            return future.result()
        except Exception as error:
            return S3geomError(f"Dask lost the task ({explain(error)})")


@contextmanager
def _by_value(setup: Setup) -> Iterator[None]:
    """Pickle what comes from a user's loose modules whole, with the globals that it reads.

    A worker that imported such a module would miss all that a script has since done to it, such
    as training its model.
    """
    modules = {name for code in setup.code for name in code.sources} - {*setup.plugin_files}
    modules -= {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    with ExitStack() as undo:
        for name in filter(is_script, modules & sys.modules.keys()):
            cloudpickle.register_pickle_by_value(sys.modules[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


def _packed(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # whatever an object's own pickling raises
        raise InputError(
            f"a plugin cannot be sent to the workers ({explain(error)}). Put it in a file under "
            "`plugins:`, and open files and models in `load` or `compute`."
        ) from error


@contextmanager
def cluster_runner(
    recipe: Recipe, context: Context, device: str, workers: int | None, scheduler: str | None
) -> Iterator[Runner]:
    """On ``scheduler``, or ``workers`` local processes, or else the recipe's Slurm jobs."""
    with _cluster_extra():
        from distributed import Client

        if not (workers or scheduler):
            slurm_class()

    def connect() -> tuple[Any, Setup]:
        threads = None
        if scheduler:
            target: Any = scheduler
        elif workers:
            count = _local_count(workers, device, context)
            target = stack.enter_context(_local_cluster(count))
            threads = max(context.cores // count, 1)
        else:
            assert recipe.settings.cluster
            jobs = slurm_jobs(recipe.settings.cluster, context.cache.scratch, runner.give_up)
            target = stack.enter_context(jobs)
        try:
            client = Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {scheduler}: cannot connect: {error}") from error
        stack.enter_context(client)
        if not client.nthreads():
            context.progress.say("Waiting for workers")
        return client, _setup(recipe, context, threads)

    runner = ClusterRunner(connect)
    with ExitStack() as stack:
        yield runner


@contextmanager
def _cluster_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"workers need the 'cluster' extra ({error}): pip install '.[cluster]' in the checkout."
        ) from error


def _local_count(workers: int, device: str, context: Context) -> int:
    import torch

    chosen = resolve_device(device)
    gpus = torch.cuda.device_count() if chosen == "cuda" else 1
    if chosen != "cpu" and workers > gpus:
        context.progress.say(f"Starting {gpus} workers and not {workers}: one for each GPU")
        return gpus
    return workers


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    """A cluster of processes on this machine, which is closed even if its start is interrupted."""
    with ThreadPoolExecutor(1) as thread:
        starting = thread.submit(_start_local_cluster, workers)
        try:
            yield starting.result()
        finally:
            if starting.exception() is None:
                starting.result().close()


def _start_local_cluster(workers: int) -> Any:
    """With temporary TLS keys, since anyone who can reach a scheduler can run code through it."""
    from distributed import LocalCluster

    # A terminal sends Ctrl-C to the workers too, but only this process should act on it. They
    # inherit this thread's blocked signals, which starting the resource tracker would unblock.
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=0,
        host="127.0.0.1",
        scheduler_kwargs=NO_DASHBOARD,
        security=True,
        silence_logs=logging.CRITICAL,  # or stopping a busy worker is logged as a fault
    )


def _setup(recipe: Recipe, context: Context, threads: int | None) -> Setup:
    """The recipe's own files and modules, to send, and the code that workers must already have."""
    local = {name: source_file(name) for name in recipe.registry.local_modules}
    files = {name: (str(path), path.read_bytes()) for name, path in local.items() if path}
    code = [host_code()]
    late: dict[str, ModuleType] = {}
    packaged = {}
    for plugin in (*recipe.upstreams.values(), *recipe.metrics.values()):
        # Else a class made in a function is pickled with all that function's variables.
        type(plugin).__pydantic_parent_namespace__ = None
        describer = Describer()
        describer.describe([own_classes(type(plugin)), dict(plugin)])
        code.append(class_code(type(plugin), describer.modules))
        late |= describer.imported_late
        module, name = type(plugin).__module__, type(plugin).__qualname__
        if not is_script(module) and "<locals>" not in name:
            packaged[module, name] = state_of(module, name)
    setup = Setup(context.cache.scratch, files, code, threads, packaged=packaged)
    with _by_value(setup):
        for name in late.keys() - {*files, "__main__"}:
            path = source_file(name)
            setup.loaded[name] = path.read_bytes() if path else b"", _packed(late[name])
    return setup
