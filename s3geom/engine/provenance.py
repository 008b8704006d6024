"""From a finished plan to its results: the table, the arrays and run.json."""

import platform
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from s3geom.base.digests import digest
from s3geom.base.version import VERSION
from s3geom.contract.metric import Metric, Result, scale_of
from s3geom.contract.option_trees import leaves
from s3geom.contract.track import Track
from s3geom.engine.conductor import Conductor
from s3geom.planning.job import Job
from s3geom.planning.plan import Measure, Plan
from s3geom.planning.workload import Workload
from s3geom.report.results import Results
from s3geom.results.replicate_file import Key
from s3geom.results.seeds import mean_result
from s3geom.results.value_files import KEY, NUMBERS

_LIBRARIES = "torch torchaudio transformers s3prl numpy scipy scikit-learn pocketsphinx soundfile"


def collect(conductor: Conductor) -> Results:
    plan = conductor.plan
    settings = plan.recipe.settings
    rows, seed_rows, details, arrays, replicates = [], [], [], {}, {}
    scales = {name: scale_of(measure.metric) for name, measure in plan.measures.items()}
    for key in _keys(conductor):
        place, metric = dict(zip(KEY, key, strict=True)), key[2]
        by_seed = _by_seed(conductor, *key)
        result = mean_result(by_seed, scales[metric])
        if metric in plan.recipe.metrics:
            rows.append(place | _cells(result))
            seed_rows += [place | _cells(each) | {"seed": seed} for seed, each in by_seed.items()]
        said = {"message": result.message, "finding": result.finding, "details": result.details}
        if any(said.values()):
            details.append(place | said)
        if result.arrays:
            arrays[key] = dict(result.arrays)
        found = [each.replicates for each in by_seed.values() if each.replicates]
        if len(found) == len(by_seed):
            replicates[key] = found
    run = {
        "s3geom": VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "title": settings.title or plan.recipe.name,
        "recipe": plan.recipe.resolved(),
        "seed": settings.seed,
        "versions": _versions(),
        "device": ", ".join(sorted(conductor.devices)) or "none: all frames came from the cache",
        "timings": {stage: round(seconds, 3) for stage, seconds in conductor.timings.items()},
        "notes": plan.context.notes,
        "data": _data(plan),
        "upstreams": {
            name: _upstream(plan, name, conductor.workloads.get(name, Workload()))
            for name in plan.recipe.selected
        },
        "metrics": {name: _metric(plan, name) for name in plan.recipe.metrics},
        "correlations": settings.correlations,
        "details": details,
    }
    seeds = pd.DataFrame(seed_rows) if settings.seeds else None
    return Results(pd.DataFrame(rows), run, arrays, replicates, seeds)


def _keys(conductor: Conductor) -> Iterator[Key]:
    """Of all results, in the order of the table."""
    order = {name: place for place, name in enumerate(conductor.plan.measures)}
    for upstream, workload in conductor.workloads.items():
        for layer, metric in sorted(workload.results, key=lambda key: (key[0], order[key[1]])):
            yield upstream, layer, metric


def _by_seed(conductor: Conductor, upstream: str, layer: int, metric: str) -> dict[int, Result]:
    """A seed whose model could not be loaded has failed."""
    results = {}
    for each in (conductor, *conductor.repeats):
        if metric in each.plan.measures:
            found = each.workloads.get(upstream, Workload()).results.get((layer, metric))
            failure = Result(None, status=["failed"], message=each.plan.jobs[upstream].message)
            results[each.plan.recipe.seed] = found or failure
    return results


def _cells(result: Result) -> dict[str, Any]:
    return {name: getattr(result, name) for name in NUMBERS} | {"status": " ".join(result.status)}


def _joint_key(keys: Iterable[str]) -> str | None:
    """The key that all seeds share, or else a digest of theirs."""
    distinct = list(dict.fromkeys(keys))
    if not all(distinct):
        return None
    return distinct[0] if len(distinct) == 1 else digest(distinct)


def _joint_source(jobs: Iterable[Job], key: str) -> str:
    """Each different entry that the seeds' weights have under this key."""
    return "; ".join(dict.fromkeys(str(job.weights.source.get(key, "")) for job in jobs))


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def _data(plan: Plan) -> dict[str, Any]:
    dataset = plan.dataset
    return {
        "digest": dataset.digest,
        "corpus": plan.recipe.settings.corpus["use"],
        "note": plan.recipe.corpus.note,
        "utterances": len(dataset.utterances),
        "speakers": dataset.speakers.max() + 1,
        "hours": dataset.seconds.sum() / 3600,
        "left_out": plan.selection.left_out,
        "stored_utterances": dataset.stored.sum(),
        "mask": dataset.mask,
        "labels": {
            name: {
                "timed": dataset.track(name).timed,
                "numeric": dataset.track(name).numeric,
                "classes": dataset.track(name).classes,
                "digest": _classes_digest(dataset.track(name)),
                "tokens_digest": dataset.label_digests[name],
            }
            for name in dataset.labels
        },
    }


def _classes_digest(track: Track) -> str:
    """A digest of the class at every time, wherever one token ends and an equal one begins.

    Stored runs are merged by it, so what goes into it must stay the same in every release.
    """
    if track.numeric:
        return digest(track)
    utterances, _ = track.steps()
    changes = np.ones(len(track.codes), bool)
    changes[1:] = (np.diff(track.codes) != 0) | (np.diff(utterances) != 0)
    kinds = {"classes": track.classes, "timed": track.timed, "silence": track.silence}
    return digest(kinds | {"starts": track.starts[changes], "codes": track.codes[changes]})


def _upstream(plan: Plan, name: str, workload: Workload) -> dict[str, Any]:
    jobs = [each.jobs[name] for each in (plan, *plan.repeats)]
    job = min(jobs, key=lambda each: each.status == "ok")
    counts = (
        result.details["frames"]["all"]
        for (_, metric), result in workload.results.items()
        if metric not in plan.recipe.metrics and result.details
    )
    return {
        "use": plan.recipe.entry("upstreams", name)["use"],
        "kind": job.upstream.resolved_kind(),
        "precision": job.precision,
        "status": job.status,
        "message": job.message,
        "note": job.weights.note,
        "source": {key: _joint_source(jobs, key) for key in job.weights.source},
        "key": _joint_key(each.definition for each in jobs),
        "cache_key": _joint_key(each.key for each in jobs),
        "layers": sorted({layer for layer, _ in workload.results}),
        "layer_count": job.layer_count,
        "frames": next(counts, None),
        "sweep": plan.recipe.sweeps.get(name),
    }


def _metric(plan: Plan, name: str) -> dict[str, Any]:
    measure, options = plan.measures[name], plan.recipe.entry("metrics", name)
    later = {repeat.recipe.seed: repeat.measures[name] for repeat in plan.repeats}
    measures = [measure, *later.values()]
    reads_frames = measure.metric.resolved_needs().frames
    return {
        "use": options.pop("use"),
        "title": _title(name, measure),
        "scale": asdict(scale_of(measure.metric)),
        "options": options,
        "at_default": _options_at_default(measure.metric),
        "key": _joint_key(each.definition for each in measures),
        "cache_key": _joint_key(each.key for each in measures),
        "frames_digest": digest(plan.dataset.stored) if reads_frames else None,
        "checked": measure.checked,
        "checked_later": {seed: each.checked for seed, each in later.items()},
    }


def _options_at_default(metric: Metric) -> list[str] | None:
    """The options that have their default values, by which a merge knows a newly added one.

    A merge then compares the other options as run.json gives them. That says nothing of what a
    file or an object holds, so a metric with such an option gets None.
    """
    if not all(isinstance(leaf.value, str | int | float | None) for leaf in leaves(metric)):
        return None
    return [
        field.alias or name
        for name, field in type(metric).model_fields.items()
        if getattr(metric, name) == field.get_default(call_default_factory=True)
    ]


def _title(name: str, measure: Measure) -> str:
    title = measure.metric.title() or name
    return f"{title}, on {measure.pooling}" if measure.pooling else title
