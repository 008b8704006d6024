"""Slow work on each utterance, in worker processes that end with their parent."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import as_completed
from contextlib import closing
from typing import Any, TypeVar

import s3geom

Value = TypeVar("Value")
Jobs = Mapping[str, tuple[Any, ...]]
"""By cache key, the arguments of one call. The first is an utterance."""


def run_jobs(
    function: Callable[..., Value],
    jobs: Jobs,
    save: Callable[[str, Value], None],
    title: str,
    context: s3geom.Context,
    fewest_seconds: float = 0,
) -> dict[str, Value]:
    """Each job's result, which is passed to ``save`` as it comes, under a progress bar.

    Workers are started only for at least ``fewest_seconds`` of audio.
    """
    seconds = sum(utterance.duration for utterance, *_ in jobs.values())
    cores = context.cores if seconds >= fewest_seconds else 1
    results = {}
    with (
        context.progress.bar(title, seconds) as advance,
        closing(_in_parallel(function, jobs, cores)) as finished,
    ):
        for key, result in finished:
            save(key, result)
            results[key] = result
            advance(jobs[key][0].duration)
    return results


def _in_parallel(
    function: Callable[..., Value], jobs: Jobs, cores: int
) -> Generator[tuple[str, Value], None, None]:
    """Each job's key and ``function(*arguments)``, as they finish. Closing this ends the work."""
    workers = min(cores, len(jobs))
    if workers <= 1:
        yield from ((key, function(*arguments)) for key, arguments in jobs.items())
        return
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_end_with_parent, initargs=(os.getpid(),))
    try:
        keys = {pool.submit(function, *arguments): key for key, arguments in jobs.items()}
        for future in as_completed(keys):
            yield keys.pop(future), future.result()
    finally:
        pool.shutdown(kill_workers=True)


def _end_with_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed before it can end this process."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
