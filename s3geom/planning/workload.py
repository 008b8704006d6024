"""What the cache already holds of a plan, and so what is left to do for each upstream."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from s3geom.base.digests import digest
from s3geom.contract.metric import Result
from s3geom.contract.upstream import Shape
from s3geom.numerics.framing import Framing
from s3geom.planning.cached_values import ValueEntry
from s3geom.planning.job import Job
from s3geom.planning.plan import Plan
from s3geom.planning.requests import Request, Requests
from s3geom.storage.store import Store


def description_key(job: Job) -> tuple[str, str]:
    return "descriptions", digest(job.key, job.upstream.layers)


def known_store(plan: Plan, job: Job) -> Store | None:
    """The upstream's store, if it has ever been loaded."""
    description = plan.context.cache.get(*description_key(job)) if job.key else None
    if description is None:
        return None
    widths = description["signature"]["widths"]
    chosen = {layer: widths[layer] for layer in job.chosen(len(widths))}
    framings = [Framing(**each) for each in description["framings"]]
    # Frames that are looked up depend on the utterances' fields, as well as on their audio.
    key = f"{job.key}-{plan.dataset.fields_digest}" if description["lookup"] else job.key
    return Store(plan.context.cache, key, plan.shards, framings, chosen, description["signature"])


def expected_store(plan: Plan, job: Job, shape: Shape) -> Store:
    """A stand-in for estimates, from what the upstream declares."""
    widths = {layer: shape.width_of(layer) for layer in job.chosen(shape.layers)}
    framings = [Framing(16000 / shape.rate_of(layer), 0, 16000) for layer in range(shape.layers)]
    return Store(plan.context.cache, job.key, plan.shards, framings, widths)


@dataclass
class Workload:
    """One upstream's results, by layer and metric, and the entries of those still to compute."""

    results: dict[tuple[int, str], Result] = field(default_factory=dict)
    pending: dict[tuple[int, str], ValueEntry] = field(default_factory=dict)

    def settle(self, layer: int, metric: str, result: Result) -> None:
        self.results[layer, metric] = result
        self.pending.pop((layer, metric), None)

    def fail(self, tasks: list[tuple[int, str]], message: str) -> None:
        for layer, metric in tasks:
            self.settle(layer, metric, Result(None, status=["failed"], message=message))


def find_workload(plan: Plan, job: Job, store: Store) -> Workload:
    dataset, workload = plan.dataset, Workload()
    for name, measure in plan.measures.items():
        needs = measure.metric.resolved_needs()
        others = [plan.jobs[other] for other in needs.upstreams]
        key = digest(
            measure.key,
            job.key,
            [dataset.digest, dataset.fields_digest, dataset.mask, dataset.min_frames, dataset.seed],
            dataset.stored if needs.frames else None,
            list(store.widths) if needs.siblings else None,
            [(other.key, other.layers) for other in others],
        )
        named = dataset.with_mask(list(measure.metric.label_names().values()))
        labels = frozenset(named & {*dataset.labels})
        for layer in store.widths:
            if measure.error:
                workload.fail([(layer, name)], measure.error)
                continue
            entry = ValueEntry(digest(key, layer), labels, measure.inputs)
            result = plan.cached.get(entry.key) or entry.read(plan.context.cache, dataset)
            if result:
                plan.cached[entry.key] = result
                workload.settle(layer, name, result)
            else:
                workload.pending[layer, name] = entry
    return workload


def wanted_of(plan: Plan, store: Store, tasks: Iterable[tuple[int, str]], own: bool) -> Requests:
    """What these tasks read of a store: their ``own`` upstream's, or one that they compare with."""
    wanted: Requests = defaultdict(Request)
    for layer, name in tasks:
        measure = plan.measures[name]
        needs = measure.metric.resolved_needs()
        for index in [layer] if own and not needs.siblings else store.widths:
            wanted[index, measure.pooling] |= measure.request
    return wanted
