"""The memory and the time that a plan still needs on a CPU, worked out without loading a model.

Plugins estimate their own work, and this adds the host's. docs/cache.md says how well that does.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from s3geom.base.errors import InputError, errors_about
from s3geom.contract.cost import Cost
from s3geom.contract.metric import Metric, pooling_of
from s3geom.contract.own_members import host_method
from s3geom.contract.upstream import Upstream
from s3geom.planning.forecast import Forecast, Work
from s3geom.planning.job import CPU_BATCH_SECONDS
from s3geom.planning.plan import Measure
from s3geom.planning.requests import Request, Requests, stored_rows
from s3geom.storage.housekeeping import size_of
from s3geom.storage.store import Shard

_LEAST_MEMORY = 0.45e9  # Python with torch and scikit-learn, or with the drawing of the report
_WORKING_LAYERS = 12  # what a model holds besides the layers that it gives, in layers
_UNKNOWN_BYTES_A_SECOND = 2e7  # of one utterance: wav2vec 2.0's convolutions, in transformers
_BYTES_A_FRAME = 40  # its time, its labels, and the masks that choose it
# What stays in memory: at most this of a model, for its libraries, and this of a metric of frames.
_LEFT_BY_MODEL, _LEFT_BY_METRIC = 3e8, 2e7
_EFFICIENCY = 0.8  # the share of the best rate of products that real work reaches
# Work other than products, as the operations that would take as long:
_PER_SECOND_READ, _PER_VALUE_KEPT = 4e7, 200


@dataclass(frozen=True)
class Stage:
    """One upstream's encoding, or one metric on all its layers."""

    title: str
    cost: Cost
    guessed: str = ""
    """The upstream or metric, if it gives no estimate of its own."""


def stages(forecasts: Iterable[Forecast]) -> Iterator[Stage]:
    """All that is left to do. A stage's memory is that of the whole process."""
    for work in (work for each in forecasts for work in each.works):
        names = dict.fromkeys(name for _, name in work.pending)
        readers = sum(work.plan.measures[name].request.frames for name in names)
        held = _LEAST_MEMORY + _LEFT_BY_METRIC * readers
        if work.shortfall.to_encode:
            model = _model(work)
            yield _encoding(work, model)
            held += min(model.cost.memory, _LEFT_BY_MODEL)
        for name in names:
            yield _measuring(work, name, held)


def _durations(work: Work) -> np.ndarray:
    """The seconds of each utterance that is still to be encoded."""
    seconds = work.plan.dataset.seconds
    return np.concatenate([seconds[each.first : each.stop] for each in work.shortfall.to_encode])


def _model(work: Work) -> Stage:
    """The upstream's own share of encoding."""
    job, durations = work.job, _durations(work)
    with errors_about(f"upstreams.{job.name}"):
        declared = host_method(job.upstream, Upstream.estimated_cost)(durations)
    title = f"encoding with {job.name}"
    if declared:
        return Stage(title, declared)
    weights = sum(size_of(Path(file)) for file in job.weights.files)
    working = _UNKNOWN_BYTES_A_SECOND * durations.max() if weights else 0
    return Stage(title, Cost(2 * weights + working, 0), guessed=job.name)


def _encoding(work: Work, model: Stage) -> Stage:
    store, shards, durations = work.store, work.shortfall.to_encode, _durations(work)
    values = [width * store.framings[layer].rate for layer, width in store.widths.items()]
    batch = max(min(CPU_BATCH_SECONDS, durations.sum()), durations.max())
    frames = 4 * batch * max(values) * (max(store.widths) + 1 + _WORKING_LAYERS)
    sums = max(_sums_memory(work, *each) for each in shards.items())
    covariances = np.dot(values, list(store.widths.values()))
    each_second = _PER_SECOND_READ + _PER_VALUE_KEPT * sum(values) + covariances
    cost = Cost(
        _LEAST_MEMORY + model.cost.memory + frames + sums,
        model.cost.operations + each_second * durations.sum(),
    )
    return replace(model, cost=cost)


def _sums_memory(work: Work, shard: Shard, requests: Requests) -> float:
    """The float64 covariances and sums that are built up for all the layers of one shard."""
    total = 0.0
    for (layer, _), request in requests.items():
        width = work.store.widths[layer]
        covariances = 2 * request.moments + len(request.tokens)
        total += 8 * width * (covariances * width + _cells(work, [shard], request))
    return total


def _cells(work: Work, shards: Iterable[Shard], request: Request) -> int:
    parts = [work.plan.dataset.part(shard.first, shard.stop) for shard in shards]
    return sum(part.grouping(crossing).size for part in parts for crossing in request.crossings)


def _measuring(work: Work, name: str, held: float) -> Stage:
    """``held`` is the memory that is in use when the metric starts."""
    measure, widths = work.plan.measures[name], work.store.widths
    layers = [layer for layer, metric in work.pending if metric == name]
    has_points = measure.metric.resolved_needs().frames
    sizes = Counter((_points(work, measure, layer) * has_points, widths[layer]) for layer in layers)
    cells = _cells(work, work.store.shards, measure.request)
    memory = operations = 0.0
    declared = None
    for (points, width), count in sizes.items():
        estimate = host_method(measure.metric, Metric.estimated_cost)
        # Without a key, it has a label that is yet to be aligned, which it may ask for in vain.
        with errors_about(f"metrics.{name}") if measure.key else suppress(InputError):
            declared = estimate(work.plan.dataset, points, width)
        own = declared or Cost(4 * points * width, 0)
        statistics = _statistics_cost(cells, width) if measure.request.moments else Cost(0, 0)
        memory = max(memory, own.memory + statistics.memory + _BYTES_A_FRAME * points)
        operations += count * (own.operations + statistics.operations)
    guessed = name if has_points and not declared else ""
    return Stage(f"{name} on {work.job.name}", Cost(held + memory, operations), guessed)


def _points(work: Work, measure: Measure, layer: int) -> int:
    if pooling_of(measure.metric) != measure.pooling:  # its tokens are yet to be aligned
        return 0
    return int(stored_rows(work.store, work.plan.dataset, (layer, measure.pooling)))


def _statistics_cost(cells: int, width: int) -> Cost:
    """Of a typical metric of centroids or covariances, which works on float64 copies of them."""
    return Cost(8 * width * (4 * cells + 8 * width), 4 * width**2 * (cells + 4 * width))


def seconds_for(operations: float) -> float:
    """How long these would take here and now, by a tenth of a second of matrix products."""
    x = np.ones((1024, 1024), np.float32)
    started = time.perf_counter()
    times: list[float] = []
    while len(times) < 2 or time.perf_counter() < started + 0.1:
        before = time.perf_counter()
        x @ x.copy()
        times.append(time.perf_counter() - before)
    return operations / (_EFFICIENCY * 2 * len(x) ** 3 / min(times))
