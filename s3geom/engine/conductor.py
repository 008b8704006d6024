"""Carries out a plan, upstream by upstream, so that the frames of all need not fit the disk."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from s3geom.base.errors import (
    DiskFullError,
    InputError,
    S3geomError,
    explain,
    is_disk_full,
    readable_size,
)
from s3geom.contract.layer import UnplannedSumsError
from s3geom.engine.frame_space import FrameSpace
from s3geom.engine.runners import Runner
from s3geom.planning.forecast import forecast, require_disk
from s3geom.planning.job import Job
from s3geom.planning.plan import Plan
from s3geom.planning.requests import Request, Requests, Shortfall, find_shortfall, frame_bytes
from s3geom.planning.workload import (
    Workload,
    description_key,
    find_workload,
    known_store,
    wanted_of,
)
from s3geom.storage.housekeeping import free_bytes
from s3geom.storage.store import LostEntryError, Shard, Store

_ATTEMPTS = 3  # at making and reading entries that turn out to be corrupt


class Conductor:
    """The modules that import torch are imported only once there is work for them."""

    def __init__(self, plan: Plan, runner: Runner, device: str) -> None:
        self.plan, self.runner, self.device = plan, runner, device
        self.context, self.cache = plan.context, plan.context.cache
        self.workloads: dict[str, Workload] = {}
        self.timings: dict[str, float] = defaultdict(float)
        self.devices: set[str] = set()
        self._space = FrameSpace(self.cache, plan.recipe.settings.storage.cache_gb * 1e9, runner)
        self._in_use: set[str] = set()  # the upstreams whose models have tasks under way
        self._unplanned = Request()  # the sums that metrics have asked for without declaring them
        self.repeats = [Conductor(repeat, runner, device) for repeat in plan.repeats]
        for repeat in self.repeats:
            repeat.timings, repeat.devices = self.timings, self.devices
            repeat._space, repeat._in_use = self._space, self._in_use

    def run(self) -> None:
        jobs = [self.plan.jobs[name] for name in self.plan.recipe.selected]
        for job in jobs:  # only loading can tell whether these layers exist
            if job.status == "ok" and job.layers and not job.upstream.shape():
                self._describe(job)
        forecasts, names = forecast(self.plan), self.plan.recipe.selected
        require_disk(self.plan, forecasts)
        self._space.set_aside(sum(each.statistics for each in forecasts.values()))
        self.runner.for_each(self._complete_seeds, names)
        self.workloads = {name: self.workloads[name] for name in names if name in self.workloads}

    def _complete_seeds(self, name: str) -> None:
        """Every seed has its turn while the upstream's frames are still on the disk."""
        for each in (self, *self.repeats):
            each._complete(each.plan.jobs[name])
        self._space.release(name, kept={job.key for job in self._compared()})

    def _compared(self) -> list[Job]:
        """The upstreams that metrics compare with."""
        needs = [measure.metric.resolved_needs() for measure in self.plan.measures.values()]
        return [self.plan.jobs[name] for need in needs for name in need.upstreams]

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.timings[stage] += time.perf_counter() - started

    def _wait_for(self, job: Job) -> None:
        """Several upstreams may compare with this one. Only the first should load or encode it."""
        self.runner.wait_until(lambda: job.name not in self._in_use)

    @contextmanager
    def _using(self, job: Job, stage: str) -> Iterator[None]:
        """Time a stage of an upstream, and make ``_wait_for`` wait until it ends."""
        self._in_use.add(job.name)
        try:
            with self._timed(stage):
                yield
        finally:
            self._in_use.remove(job.name)

    def _identify(self, job: Job) -> None:
        """Complete the keys of an upstream that names no weights, by what its model gives."""
        self._wait_for(job)
        if job.status == "ok" and not job.names_weights and not job.identity:
            from s3geom.engine.models import identify

            job.output = ""
            identity = self._ask_model(identify, job, self.plan.dataset.utterances)
            if identity:
                job.set_identity(identity, self.cache)

    def _describe(self, job: Job) -> Store | None:
        """The upstream's store, or None if it has been given up."""
        self._identify(job)
        if job.status == "ok" and known_store(self.plan, job) is None:
            from s3geom.engine.models import describe

            description = self._ask_model(describe, job, self.plan.dataset.utterances[0])
            if description:
                self.cache.put(*description_key(job), description)
        return known_store(self.plan, job) if job.status == "ok" else None

    def _ask_model(self, task: Callable[..., Any], job: Job, argument: Any) -> Any:
        """What a task that loads the model gives. If it fails, the upstream is given up."""
        stage = f"load {job.name}"
        if stage not in self.timings:
            self.context.progress.say(f"{job.name}: loading")
        with self._using(job, stage):
            ((_, outcome),) = self.runner.map(task, {job.name: (job, self.device, argument)})
        if isinstance(outcome, BaseException):
            self.context.progress.say(job.give_up(outcome), "yellow")
            return None
        return outcome

    def _complete(self, job: Job) -> None:
        """Find or compute the upstream's values."""
        for other in self._compared():  # whose keys are part of the values' keys
            self._identify(other)
        store = self._describe(job)
        if not store:
            return
        self.workloads[job.name] = workload = find_workload(self.plan, job, store)
        if not workload.pending:
            return
        self._space.claim(job.name, self._frames_read(job, store, workload))
        try:
            self._encode_and_measure(job, store, workload)
        except InputError:
            raise
        except S3geomError as error:
            self.context.progress.say(job.give_up(error), "yellow")
            workload.fail(list(workload.pending), job.message)

    def _frames_read(self, job: Job, store: Store, workload: Workload) -> dict[str, float]:
        """The bytes of frames that the pending values read, by their upstream's key."""
        sizes = dict.fromkeys((each.key for each in (job, *self._compared())), 0.0)
        reads = [(job, store, wanted_of(self.plan, store, workload.pending, own=True))]
        for name, tasks in self._readers(workload).items():
            other = self.plan.jobs[name]
            theirs = self._describe(other)
            if theirs:
                reads.append((other, theirs, wanted_of(self.plan, theirs, tasks, own=False)))
        for owner, source, wanted in reads:
            sizes[owner.key] = max(sizes[owner.key], frame_bytes(source, self.plan.dataset, wanted))
        return sizes

    def _readers(self, workload: Workload) -> dict[str, list[tuple[int, str]]]:
        """For each upstream that metrics compare with, the pending values that do."""
        readers = defaultdict(list)
        for task in workload.pending:
            for name in self.plan.measures[task[1]].metric.resolved_needs().upstreams:
                readers[name].append(task)
        return readers

    def _encode_and_measure(self, job: Job, store: Store, workload: Workload) -> None:
        """Encode and measure, and do so again whenever a metric finds that an entry is lacking."""
        stores, losses = {job.name: store}, 0
        while workload.pending:
            planned = self._unplanned.crossings
            try:
                self._fill_others(workload, stores)
                self._fill(job, store, wanted_of(self.plan, store, workload.pending, own=True))
                self._measure(job, stores, workload)
            except LostEntryError as error:
                asked = frozenset(error.args if isinstance(error, UnplannedSumsError) else ())
                if not asked <= planned:
                    self._unplanned |= Request(crossings=asked)
                    continue
                losses += 1
                if losses == _ATTEMPTS:
                    raise
                self.context.progress.say(f"{job.name}: a cache entry was corrupt", "yellow")
                for each in stores.values():
                    each.remove_corrupt_entries()

    def _fill_others(self, workload: Workload, stores: dict[str, Store]) -> None:
        """Add the upstreams that metrics compare with. If one cannot be had, only those fail."""
        for name, tasks in self._readers(workload).items():
            other = self.plan.jobs[name]
            store = self._describe(other)
            if store:
                stores[name] = store
                try:
                    self._fill(other, store, wanted_of(self.plan, store, tasks, own=False))
                except LostEntryError:
                    raise
                except S3geomError as error:
                    self.context.progress.say(other.give_up(error), "yellow")
            if other.status != "ok":
                workload.fail(tasks, f"it needs {name}, which is {other.status}: {other.message}")

    def _fill(self, job: Job, store: Store, wanted: Requests) -> None:
        """Put in the cache what it lacks of these requests."""
        self._wait_for(job)
        dataset = self.plan.dataset
        wanted = {k: each | self._unplanned if each.moments else each for k, each in wanted.items()}
        shortfall = find_shortfall(store, dataset, wanted, self.plan.cheap)
        if not (shortfall.to_encode or shortfall.to_sum):
            return
        from s3geom.engine.encoding import encode_shard
        from s3geom.engine.layer_writer import sum_stored_frames

        needed = shortfall.bytes_needed(store, dataset)
        try:
            with self._space.writing(*needed), self._using(job, f"encode {job.name}"):
                if sum(needed) > free_bytes(self.cache):
                    raise self._disk_full(store, shortfall)
                summing, encoding = f"{job.name}: summing the frames of", f"{job.name}: encoding"
                self._run_shards(summing, sum_stored_frames, (), store, shortfall.to_sum)
                self._run_shards(encoding, encode_shard, (job,), store, shortfall.to_encode)
        except OSError as error:
            if is_disk_full(error):
                left = find_shortfall(store, dataset, wanted, self.plan.cheap)
                raise self._disk_full(store, left) from None
            raise

    def _run_shards(
        self,
        title: str,
        task: Callable[..., str],
        first: tuple[Any, ...],
        store: Store,
        shards: dict[Shard, Requests],
    ) -> None:
        """Run a task on each shard. ``first`` holds its arguments before the device."""
        if not shards:
            return
        parts = {shard: self.plan.dataset.part(shard.first, shard.stop) for shard in shards}
        seconds = sum(part.seconds.sum() for part in parts.values())
        self.context.progress.say(f"{title} {seconds / 60:.1f} minutes of audio")
        with self.context.progress.bar(title, seconds) as advance:
            inner = (advance,) if self.runner.in_process else ()
            tasks = {
                shard: (*first, self.device, store, shard, parts[shard], requests, *inner)
                for shard, requests in shards.items()
            }
            with closing(self.runner.map(task, tasks)) as outcomes:
                for shard, outcome in outcomes:
                    if isinstance(outcome, BaseException):
                        can_mend = isinstance(outcome, LostEntryError) or is_disk_full(outcome)
                        raise outcome if can_mend else S3geomError(explain(outcome))
                    self.devices.add(outcome)
                    advance(0 if inner else parts[shard].seconds.sum())

    def _disk_full(self, store: Store, shortfall: Shortfall) -> DiskFullError:
        needed = max(sum(shortfall.bytes_needed(store, self.plan.dataset)), 1e7)
        return DiskFullError(self.cache.root, readable_size(needed))

    def _measure(self, job: Job, stores: dict[str, Store], workload: Workload) -> None:
        from s3geom.engine.measuring import measure_layer

        layers: dict[int, dict[str, Any]] = defaultdict(dict)
        for (layer, name), entry in sorted(workload.pending.items()):
            layers[layer][name] = self.plan.measures[name].metric, entry
        dataset = self.runner.share(self.plan.dataset)
        tasks = {k: (job.name, k, stores, dataset, self.device, m) for k, m in layers.items()}
        title = f"{job.name}: measuring"
        seed = f" with seed {self.plan.recipe.seed}" if self.plan.recipe.settings.seeds else ""
        self.context.progress.say(f"{title} {len(tasks)} layer{'s' * (len(tasks) != 1)}{seed}")
        with (
            self._timed(f"measure {job.name}"),
            self.context.progress.bar(title, len(tasks)) as advance,
            closing(self.runner.map(measure_layer, tasks)) as outcomes,
        ):
            for layer, outcome in outcomes:
                if isinstance(outcome, LostEntryError):
                    raise outcome
                if not isinstance(outcome, BaseException):
                    for name, (result, seconds) in outcome.items():
                        workload.settle(layer, name, result)
                        self.timings[f"metric {name}"] += seconds
                elif is_disk_full(outcome):
                    raise self._disk_full(stores[job.name], Shortfall())
                else:
                    workload.fail([(layer, name) for name in layers[layer]], explain(outcome))
                advance(1)
