"""A whole study, from a recipe to its results."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from s3geom.base.garbage import collecting_seldom
from s3geom.base.progress import Progress
from s3geom.base.tracebacks import debugging
from s3geom.contract.context import Context
from s3geom.engine.conductor import Conductor
from s3geom.engine.drift import measure_drift
from s3geom.engine.placement import open_runner
from s3geom.engine.provenance import collect
from s3geom.planning.plan import make_plan
from s3geom.recipe.building import Source, load_recipe
from s3geom.recipe.document import Overrides
from s3geom.report.results import Results
from s3geom.results.folder import check_out, earlier_run
from s3geom.storage.cache import Cache
from s3geom.storage.housekeeping import lease


def run(
    recipe: Source,
    out: str | Path | None = None,
    *,
    cache: str | Path | None = None,
    set: Overrides = (),
    only: Sequence[str] = (),
    device: str = "auto",
    offline: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    plugins: Iterable[object] = (),
    quiet: bool = False,
    debug: bool = False,
) -> Results:
    """Run a recipe: a YAML file, the name of a shipped one, or a dict.

    The results folder is written only if ``out`` is given. ``set`` holds ``"key.path=value"``
    strings, or is a dict from key path to value. ``plugins`` holds objects with hooks, or plugin
    classes, which recipes then call by their names in snake case. The other arguments are the
    options of ``s3geom run``.

    Raises ``InputError`` for a bad recipe or bad input. A missing upstream or a failed metric
    raises nothing: see ``Results.complete``.

    >>> from s3geom.testing import dummy_utterances
    >>> _ = dummy_utterances("audio")
    >>> recipe = {
    ...     "corpus": {"use": "folder", "root": "audio"},
    ...     "upstreams": {"logmel": {}},
    ...     "metrics": {"isoscore": {}},
    ... }
    >>> run(recipe, quiet=True).table[["upstream", "layer", "metric"]]
      upstream  layer    metric
    0   logmel      0  isoscore
    """
    started = time.perf_counter()
    with collecting_seldom():
        loaded = load_recipe(recipe, set, only, plugins)
    if out is not None:
        check_out(Path(out))
    context = Context(Cache(cache), offline, progress=Progress(quiet))
    with debugging(debug), lease(context.cache):
        with open_runner(loaded, context, device, workers, scheduler) as runner:
            conductor = Conductor(make_plan(loaded, context), runner, device)
            conductor.timings["corpus, labels and weights"] = time.perf_counter() - started
            conductor.run()
            measure_drift(conductor)
        conductor.timings["all but the report"] = time.perf_counter() - started
        results = collect(conductor)
        if out is None:
            return results
        measured_nothing = results.table["value"].isna().all() and not results.complete
        if measured_nothing and earlier_run(Path(out))["files"]:
            context.progress.say(f"Nothing was measured, so the earlier results in {out} are kept.")
        else:
            with collecting_seldom():
                results.save(Path(out), cache=context.cache)
            context.progress.say(f"Report: {Path(out, 'report.html')}")
    return results
