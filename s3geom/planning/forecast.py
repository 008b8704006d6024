"""The encoding and the disk that a plan still needs, worked out without loading a model."""

from dataclasses import dataclass, replace

from s3geom.base.errors import DiskFullError, readable_size
from s3geom.planning.job import Job
from s3geom.planning.plan import Plan
from s3geom.planning.requests import Shortfall, find_shortfall
from s3geom.planning.workload import expected_store, find_workload, known_store, wanted_of
from s3geom.storage.housekeeping import free_bytes, reclaimable_bytes
from s3geom.storage.store import Store


@dataclass(frozen=True)
class Work:
    """What is left to do for one upstream and one seed."""

    plan: Plan
    job: Job
    store: Store
    shortfall: Shortfall
    pending: list[tuple[int, str]]
    """The layer and the metric of each value."""


@dataclass(frozen=True)
class Forecast:
    """For one upstream. Sizes are in bytes."""

    layers: list[int]
    values: int
    """The results still to compute."""
    seconds: float
    """The audio still to encode."""
    statistics: float
    frames: float
    works: list[Work]


def forecast(plan: Plan) -> dict[str, Forecast]:
    """For each upstream that has been loaded before or that declares its shape."""
    found = {name: forecast_of(plan, name) for name in plan.recipe.selected}
    return {name: each for name, each in found.items() if each}


def forecast_of(plan: Plan, name: str, layers: list[int] | None = None) -> Forecast | None:
    """For one upstream, or None while its size is unknown. ``layers`` stands for the recipe's."""
    plans = [plan, *plan.repeats]
    jobs = [each.jobs[name] for each in plans]
    is_shared = all(job is jobs[0] for job in jobs)
    if layers:
        change = {"layers": layers}
        jobs = [replace(job, upstream=job.upstream.model_copy(update=change)) for job in jobs]
    by_seed = list(filter(None, map(_forecast, plans, jobs)))
    return _over_seeds(by_seed, is_shared) if by_seed else None


def _over_seeds(by_seed: list[Forecast], is_shared: bool) -> Forecast:
    """Every seed has values to compute, but a model that they share is encoded once."""
    encodings = [max(by_seed, key=lambda each: each.seconds)] if is_shared else by_seed
    works = [
        work if any(each is other for other in encodings) else replace(work, shortfall=Shortfall())
        for each in by_seed
        for work in each.works
    ]
    return Forecast(
        by_seed[0].layers,
        sum(each.values for each in by_seed),
        sum(each.seconds for each in encodings),
        sum(each.statistics for each in encodings),
        max(each.frames for each in by_seed),
        works,
    )


def _forecast(plan: Plan, job: Job) -> Forecast | None:
    if job.status != "ok" and not plan.context.dry:
        return None
    store = known_store(plan, job)
    if store is None:
        shape = job.upstream.shape()
        if shape is None:
            return None
        store = expected_store(plan, job, shape)
    workload = find_workload(plan, job, store)
    dataset, wanted = plan.dataset, wanted_of(plan, store, workload.pending, own=True)
    shortfall = find_shortfall(store, dataset, wanted, plan.cheap)
    shards = shortfall.to_encode
    seconds = sum(dataset.seconds[shard.first : shard.stop].sum() for shard in shards)
    return Forecast(
        list(store.widths),
        sum(name in plan.recipe.metrics for _, name in workload.pending),
        seconds,
        *shortfall.bytes_needed(store, dataset),
        [Work(plan, job, store, shortfall, list(workload.pending))],
    )


def disk_needed(forecasts: dict[str, Forecast]) -> float:
    """Every upstream's statistics, and the largest one's frames."""
    statistics = sum(each.statistics for each in forecasts.values())
    return statistics + max((each.frames for each in forecasts.values()), default=0)


def require_disk(plan: Plan, forecasts: dict[str, Forecast]) -> None:
    needed, cache = disk_needed(forecasts), plan.context.cache
    if needed > free_bytes(cache) and needed > free_bytes(cache) + reclaimable_bytes(cache):
        raise DiskFullError(cache.root, readable_size(needed))
