"""All that is settled before a model loads: weights, data, splits, shards and cache keys."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from s3geom.base.digests import digest, plain
from s3geom.base.errors import InputError, errors_about, explain, some
from s3geom.base.garbage import collecting_seldom
from s3geom.contract.context import Context
from s3geom.contract.corpus import Utterance
from s3geom.contract.dataset import MASK, UTTERANCE, Dataset
from s3geom.contract.metric import Metric, Result, pooling_of, scale_of
from s3geom.contract.own_members import host_method
from s3geom.contract.pooling import Pooling
from s3geom.data.loading import read_corpus, read_dataset
from s3geom.data.selection import Selection
from s3geom.planning.centroid_record import CentroidRecord, small_labels
from s3geom.planning.fetching import fetching
from s3geom.planning.job import Job
from s3geom.planning.keys import Keys
from s3geom.planning.requests import Request
from s3geom.recipe.building import Recipe
from s3geom.storage.key_inputs import KeyInputs
from s3geom.storage.store import Shard


@dataclass
class Measure:
    """One metric of the study."""

    metric: Metric
    definition: str = ""
    key: str = ""
    checked: Any = None
    request: Request = field(default_factory=Request)
    """What it reads of a layer."""
    inputs: KeyInputs = field(default_factory=KeyInputs)
    pooling: Pooling | None = None
    error: str = ""
    """Why it cannot run, if its ``check`` broke."""


@dataclass
class Plan:
    recipe: Recipe
    context: Context
    selection: Selection
    dataset: Dataset
    shards: list[Shard]
    jobs: dict[str, Job]
    measures: dict[str, Measure]
    """The recipe's metrics, then the host's record of each label's centroids."""
    cheap: Request
    """What is kept of every layer that is encoded, whether or not a metric asks for it."""
    repeats: list["Plan"] = field(default_factory=list)
    """A plan for each of the recipe's later ``seeds``, on the same data and trained models."""
    cached: dict[str, Result] = field(default_factory=dict)
    """The values that have been read from the cache, by the key of their ``ValueEntry``."""


@collecting_seldom()
def make_plan(recipe: Recipe, context: Context) -> Plan:
    for problem in recipe.registry.problems:
        context.progress.say(problem, "yellow")
    with fetching(recipe, context) as jobs:
        selection = read_corpus(recipe.corpus, context, recipe.labels.values())
    keys = Keys(context)
    for job in jobs.values():
        set_keys(job, keys, context)
    settings = recipe.settings
    dataset = read_dataset(
        recipe.labels,
        selection,
        context,
        mask=settings.centroids.mask,
        min_frames=settings.centroids.min_frames,
        max_hours=settings.storage.max_hours,
        seed=settings.seed,
    )
    dataset.seed = recipe.seed  # only now, since all seeds must share the stored frames
    if selection.left_out:
        count = len(selection.left_out)
        context.progress.say(f"Left out {count} utterances: {selection.summary()}", "yellow")
    measures = {
        name: checked_measure(name, metric, dataset, selection, keys)
        for name, metric in recipe.metrics.items()
    }
    small = small_labels(dataset)
    if any(metric.resolved_needs().statistics for metric in recipe.metrics.values()):
        unpooled = [each.request for each in measures.values() if each.pooling is None]
        summed = {label for each in unpooled for crossing in each.crossings for label in crossing}
        for label in dataset.labels:
            if label in summed or label in small:
                name, record = f"centroids:{label}", CentroidRecord(label=label)
                measures[name] = checked_measure(name, record, dataset, selection, keys)
    crossings = frozenset((label,) for label in small)
    cheap = Request(moments=True, crossings=crossings, tokens=frozenset(dataset.with_mask([])))
    shards = shards_of(dataset, selection.with_audio, settings.storage.shard_seconds)
    plan = Plan(recipe, context, selection, dataset, shards, jobs, measures, cheap)
    plan.repeats = [_repeated(plan, repeat, keys) for repeat in recipe.repeats]
    if plan.repeats:
        context.notes.append(
            f"Values are means over the seeds {some(settings.seeds or (), 20)}, and intervals "
            f"include their spread. Curves, matrices and maps are those of seed {recipe.seed}."
        )
    return plan


def _repeated(plan: Plan, recipe: Recipe, keys: Keys) -> Plan:
    """The plan for a later seed. Only the upstreams that the seed changes get new jobs."""
    changed = {n: u for n, u in recipe.upstreams.items() if u is not plan.recipe.upstreams[n]}
    with fetching(replace(recipe, upstreams=changed), plan.context) as jobs:
        dataset = replace(plan.dataset, seed=recipe.seed, used=set())
    for job in jobs.values():
        set_keys(job, keys, plan.context)
    with errors_about(f"seed {recipe.seed}"):
        measures = {
            name: checked_measure(name, metric, dataset, plan.selection, keys)
            for name, metric in recipe.metrics.items()
        }
    return replace(plan, recipe=recipe, dataset=dataset, jobs=plan.jobs | jobs, measures=measures)


def set_keys(job: Job, keys: Keys, context: Context) -> None:
    if job.status != "ok":
        return
    state = keys.upstream(job)
    job.declared, job.inputs = state.keys(), state.inputs
    if not job.names_weights:
        job.guess_output(context.cache)
    note = f"{job.name} names no weights, so a run loads it, and starts again if it has changed."
    if context.dry and job.output and note not in context.notes:
        context.notes.append(note)


def checked_measure(
    name: str, metric: Metric, dataset: Dataset, selection: Selection, keys: Keys
) -> Measure:
    state = keys.metric(metric)
    with errors_about(f"metrics.{name}"):
        scale_of(metric)  # so that a wrong one is refused now, and not after all the work
    dataset.used.clear()
    try:
        with errors_about(f"metrics.{name}"):
            pooling = _pooling(metric, dataset)
            checked = plain(metric.check(dataset))
            request = _request(metric, dataset)
    except Exception as error:
        if selection.pending and dataset.used & {*selection.pending, MASK}:  # a dry run lacks it
            return Measure(metric)
        if isinstance(error, InputError):
            raise
        return Measure(metric, error=explain(error))
    definition, key = state.keys(checked, dataset.seed)
    return Measure(metric, definition, key, checked, request, state.inputs, pooling)


def _pooling(metric: Metric, dataset: Dataset) -> Pooling | None:
    pooling = pooling_of(metric)
    if pooling and pooling.label != UTTERANCE and not dataset.track(pooling.label).timed:
        raise InputError(
            f"pool: '{pooling.label}' has no times, and so no tokens. Name a timed label, or write "
            "`pool: utterance`."
        )
    return pooling


def _request(metric: Metric, dataset: Dataset) -> Request:
    needs = metric.resolved_needs()
    if not needs.statistics:
        return Request(needs.frames)
    tokens = frozenset(label for label in needs.tokens if dataset.track(label).timed)
    declared = [*host_method(metric, Metric.crossings)(dataset), *([label] for label in tokens)]
    crossings = frozenset(tuple(sorted(set(labels))) for labels in declared)
    for label in set().union(*crossings) - {UTTERANCE}:
        dataset.track(label, numeric=False)  # which refuses any other label
    # A cell's classes count only if they have enough frames, so each label is also read alone.
    alone = {(label,) for crossing in crossings for label in crossing if label != UTTERANCE}
    return Request(needs.frames, True, crossings | alone, tokens)


def shards_of(dataset: Dataset, with_audio: list[Utterance], seconds: float | None) -> list[Shard]:
    """Each shard stores a covariance for each layer, so a large corpus gets longer ones.

    Borders are placed among all the utterances that have audio. One that a label leaves out then
    changes its own shard, and not all the later ones.
    """
    durations = np.array([utterance.duration for utterance in with_audio])
    seconds = seconds or float(np.clip(durations.sum() / 256, 900, 3600))
    starts = dict(zip((u.id for u in with_audio), np.cumsum(durations) - durations, strict=True))
    numbers = np.array([starts[utterance.id] for utterance in dataset.utterances]) // seconds
    firsts = np.unique(numbers, return_index=True)[1].tolist()
    shards = []
    for first, stop in zip(firsts, [*firsts[1:], len(numbers)], strict=True):
        part = dataset.part(first, stop)
        shards.append(Shard(first, stop, part.audio_digest, digest(part.audio_digest, part.stored)))
    return shards
