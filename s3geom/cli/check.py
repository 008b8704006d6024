"""``s3geom check``: the data, and what a run would download, compute and store.

It downloads nothing, aligns nothing and loads no model.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from s3geom.base.errors import (
    UnavailableError,
    readable_size,
    some,
)
from s3geom.base.garbage import collecting_seldom
from s3geom.cli.common import (
    CacheFolder,
    Debug,
    Device,
    Offline,
    Only,
    Out,
    RecipeName,
    Scheduler,
    Set,
    Workers,
    print_line,
    print_lines,
)

if TYPE_CHECKING:
    from s3geom.contract.dataset import Dataset
    from s3geom.planning.forecast import Forecast
    from s3geom.planning.job import Job
    from s3geom.planning.plan import Plan


@collecting_seldom()
def check(
    recipe: RecipeName,
    out: Out = None,
    cache: CacheFolder = None,
    overrides: Set = None,
    only: Only = None,
    device: Device = "auto",
    offline: Offline = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    debug: Debug = False,
) -> None:
    """Validate a recipe and its data, and say what a run would need."""
    from s3geom.contract.context import Context
    from s3geom.engine.placement import open_runner
    from s3geom.planning.fetching import fetching
    from s3geom.planning.plan import make_plan
    from s3geom.recipe.building import load_recipe
    from s3geom.results.folder import check_out
    from s3geom.storage.cache import Cache
    from s3geom.storage.housekeeping import lease

    loaded = load_recipe(recipe, overrides or (), only or ())
    if out is not None:
        check_out(out)
    context = Context(Cache(cache), offline, dry=True)
    with lease(context.cache), open_runner(loaded, context, device, workers, scheduler):
        try:
            plan = make_plan(loaded, context)
        except UnavailableError as error:
            if offline:
                raise
            print_line(f"The recipe is valid, but its corpus cannot be checked yet: {error}")
            with fetching(loaded, context) as jobs:
                print_line("Disk, memory and time can be worked out once the corpus is here.")
            print_line(_downloads(jobs.values()))
        else:
            print_lines(_lines(plan))


def _lines(plan: Plan) -> Iterator[str]:
    from s3geom.planning.forecast import disk_needed, forecast, require_disk
    from s3geom.storage.housekeeping import free_bytes

    dataset, selection, cache = plan.dataset, plan.selection, plan.context.cache
    yield (
        f"Corpus: {len(dataset.utterances):,} utterances, {dataset.speakers.max() + 1:,} speakers, "
        f"{dataset.seconds.sum() / 3600:.2f} hours, {len(selection.left_out):,} left out"
    )
    yield "Labels:"
    for name in plan.recipe.labels:
        yield f"  {name}: {selection.pending.get(name) or _coverage(dataset, name)}"
    yield "Upstreams:"
    forecasts = forecast(plan)
    for name in plan.recipe.selected:
        job = plan.jobs[name]
        yield f"  {name}: {_work(job, forecasts.get(name))}"
        if job.status == "missing":
            yield f"    not here yet: {job.message}"
    yield _downloads(plan.jobs.values())
    yield (
        f"Disk: {readable_size(disk_needed(forecasts))} needed in {cache.root}, "
        f"where {readable_size(free_bytes(cache))} are free"
    )
    yield from _economies(plan, forecasts)
    yield from _memory_and_time(plan, forecasts)
    for name, metric in plan.recipe.metrics.items():
        caution = None if plan.measures[name].error else metric.caution(dataset)
        if caution:
            yield f"Caution, metrics.{name}: {caution}"
    yield from plan.context.notes
    require_disk(plan, forecasts)


def _memory_and_time(plan: Plan, forecasts: dict[str, Forecast]) -> Iterator[str]:
    from s3geom.planning.memory_and_time import seconds_for, stages

    left = list(stages(forecasts.values()))
    unsized = [name for name in plan.recipe.selected if name not in forecasts]
    if not left:
        yield f"Memory and time: {'not known' if unsized else 'little, with nothing to compute'}"
        return
    largest = max(left, key=lambda stage: stage.cost.memory)
    seconds = seconds_for(sum(stage.cost.operations for stage in left))
    yield f"Memory: about {readable_size(largest.cost.memory)} at most, for {largest.title}"
    yield f"Time: {_rough_time(seconds)} on this machine's CPU, as busy as it is now"
    guessed = list(dict.fromkeys(stage.guessed for stage in left if stage.guessed))
    if guessed:
        yield f"  no estimate from {some(guessed)}: the time is left out, and the memory guessed"
    if unsized:
        yield f"  both leave out {some(unsized)}"
    if plan.selection.pending:
        yield f"  both leave out making these labels: {some(list(plan.selection.pending))}"
    yield "  both are for one process in float32, without a GPU or downloads"


def _rough_time(seconds: float) -> str:
    if seconds < 90:
        return "a minute or so"
    if seconds < 5400:
        return f"roughly {float(f'{seconds / 60:.2g}'):.0f} minutes"
    return f"roughly {float(f'{seconds / 3600:.2g}'):,g} hours"


def _economies(plan: Plan, forecasts: dict[str, Forecast]) -> Iterator[str]:
    """How to make do with this disk, and with a laptop's."""
    from s3geom.planning.economies import LAPTOP_DISK, ways_to_fit
    from s3geom.planning.forecast import disk_needed
    from s3geom.storage.housekeeping import free_bytes, reclaimable_bytes

    cache = plan.context.cache
    room = min(LAPTOP_DISK, free_bytes(cache) + reclaimable_bytes(cache))
    if disk_needed(forecasts) > room:
        for way in ways_to_fit(plan, forecasts, room):
            yield f"  to fit in {readable_size(room)}, add {way}"


def _downloads(jobs: Iterable[Job]) -> str:
    listed = []
    for job in jobs:
        if job.status == "missing":
            shape = job.upstream.shape()
            size = shape.download_bytes if shape else 0
            listed.append(f"{job.name} ({readable_size(size) if size else 'size unknown'})")
    return f"Models to download: {', '.join(listed) or 'none'}"


def _coverage(dataset: Dataset, label: str) -> str:
    import numpy as np

    track = dataset.track(label)
    speech = track.is_speech(track.codes)
    names = [name for code, name in enumerate(track.classes) if code != track.silence]
    text = f"{len(names):,} classes ({some(names, 8)})"
    if track.numeric:
        text = f"numbers from {np.nanmin(track.values):.4g} to {np.nanmax(track.values):.4g}"
    if not track.timed:
        return text if speech.all() else f"{text}; {1 - speech.mean():.1%} of utterances unknown"
    shares = track.lengths(dataset.seconds) / dataset.seconds.sum()
    known, silence = shares[speech].sum(), shares[track.codes == track.silence].sum()
    unknown = max(1 - known - silence, 0)
    if track.numeric:
        return f"{text}; {unknown:.1%} of the time unknown"
    return f"{text}; {known:.1%} speech, {silence:.1%} silence, {unknown:.1%} unknown"


def _work(job: Job, expected: Forecast | None) -> str:
    if job.status == "failed":
        return f"failed: {job.message}"
    if expected is None:
        return "its size is not known until it has been loaded, so the totals leave it out"
    layers = f"{len(expected.layers)} layer{'s' * (len(expected.layers) != 1)}"
    if not expected.values and not expected.seconds:
        return f"{layers}, all cached"
    if not expected.seconds:
        return f"{layers}, {expected.values} values to compute, no encoding"
    return (
        f"{layers}, {expected.values} values to compute, {expected.seconds / 60:,.1f} minutes of "
        f"audio to encode, {readable_size(expected.statistics + expected.frames)} of disk"
    )
