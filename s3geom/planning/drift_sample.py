"""The two small studies by which drift is measured: a sample of the data, in each precision."""

from copy import copy
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from s3geom.base.errors import explain
from s3geom.contract.dataset import Dataset
from s3geom.contract.layer import Layer
from s3geom.contract.metric import Metric, Result
from s3geom.contract.needs import Needs
from s3geom.planning.job import Job
from s3geom.planning.keys import Keys
from s3geom.planning.plan import Measure, Plan, checked_measure, shards_of

SAMPLE_SECONDS = 300
FRAME_RECORD = "drift:frames"
_SPEAKERS, _FEWEST_UTTERANCES = 20, 40
_RECORDED_FRAMES = 512


class FrameRecord(Metric):
    """The number of frames, with some of the speech frames themselves."""

    needs = Needs(frames=True, statistics=False)

    def compute(self, layer: Layer) -> Result:
        speech = np.flatnonzero(layer.frames.speech())
        rows = speech[:: len(speech) // _RECORDED_FRAMES + 1]
        return Result(len(layer.frames), arrays={"frames": layer.frames.array(rows)})


def reduced_reads(plan: Plan, upstream: str, metric: Metric) -> list[str]:
    """The upstreams in 16 bits that this metric reads, when it measures this upstream."""
    names = dict.fromkeys([upstream, *metric.resolved_needs().upstreams])
    return [name for name in names if plan.jobs[name].precision != "float32"]


def sample_plans(plan: Plan, upstreams: list[str]) -> tuple[Plan, Plan]:
    """These upstreams on the sample, with every seed: as the recipe has them, and in float32."""
    plans, sample = [plan, *plan.repeats], _sample_of(plan.dataset)
    keys = Keys(plan.context)
    on_sample = [_on_sample(each, sample, upstreams, keys) for each in plans]

    def with_jobs(make_float32: bool) -> Plan:
        # Copies, so that a failure on the sample gives up no upstream of the study.
        copies = {job.id: _copy(job, make_float32) for each in plans for job in each.jobs.values()}
        first, *repeats = (
            replace(each, jobs={name: copies[job.id] for name, job in each.jobs.items()})
            for each in on_sample
        )
        return replace(first, repeats=repeats)

    return with_jobs(False), with_jobs(True)


def _copy(job: Job, make_float32: bool) -> Job:
    """For float32 the model is loaded again, since a pass in 16 bits may leave a trace in it."""
    job = copy(job)
    if make_float32:
        job.precision, job.id = "float32", f"{job.id}-float32"
    return job


def _sample_of(dataset: Dataset) -> Dataset:
    """Twenty speakers give an utterance each in turn, and others only if these run out."""
    order = np.random.default_rng(0).permutation(len(dataset.utterances))
    speakers = pd.Series(pd.factorize(dataset.speakers[order])[0])
    turns = speakers.groupby(speakers).cumcount()
    order = order[np.lexsort((speakers, turns, speakers // _SPEAKERS))]
    count = np.searchsorted(np.cumsum(dataset.seconds[order]), SAMPLE_SECONDS) + 1
    kept = np.zeros(len(order), bool)
    kept[order[: max(int(count), _FEWEST_UTTERANCES)]] = True
    if kept.all():
        return dataset
    utterances = list(compress(dataset.utterances, kept))
    tracks = {label: dataset.track(label).of_utterances(kept) for label in dataset.labels}
    return Dataset(utterances, tracks, kept[kept], dataset.mask, dataset.min_frames)


def _on_sample(plan: Plan, sample: Dataset, upstreams: list[str], keys: Keys) -> Plan:
    recipe = replace(plan.recipe, selected=upstreams)
    measures = {name: plan.measures[name] for name in recipe.metrics}
    if len(sample.utterances) == len(plan.dataset.utterances):
        return replace(plan, recipe=recipe, measures=measures, repeats=[])
    sample = replace(sample, seed=plan.dataset.seed, used=set())
    measures = {name: _checked_on(sample, each) for name, each in measures.items()}
    record = checked_measure(FRAME_RECORD, FrameRecord(), sample, plan.selection, keys)
    return replace(
        plan,
        recipe=recipe,
        dataset=sample,
        shards=shards_of(sample, list(sample.utterances), None),
        measures=measures | {FRAME_RECORD: record},
        repeats=[],
    )


def _checked_on(sample: Dataset, measure: Measure) -> Measure:
    """A metric that refuses the sample has no value on it. The study goes on."""
    measure = replace(measure, metric=measure.metric.model_copy())
    try:
        measure.metric.check(sample)
    except Exception as error:
        measure.error = explain(error)
    return measure
