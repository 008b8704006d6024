"""Refusing a precision that this machine lacks, before anything is downloaded or encoded."""

from dataclasses import replace

from s3geom.base.errors import InputError, UnavailableError
from s3geom.base.progress import Progress
from s3geom.contract.context import Context
from s3geom.contract.upstream import precision_of
from s3geom.engine.devices import require_precision
from s3geom.planning.fetching import fetching
from s3geom.planning.forecast import forecast_of
from s3geom.planning.keys import Keys
from s3geom.planning.plan import make_plan, set_keys
from s3geom.planning.workload import description_key
from s3geom.recipe.building import Recipe


def require_precisions(recipe: Recipe, context: Context, device: str) -> None:
    """Raises ``InputError``, unless the cache already holds what such an upstream would encode."""
    refusals = {}
    for name, upstream in recipe.upstreams.items():
        try:
            require_precision(name, precision_of(upstream), device)
        except InputError as error:
            refusals[name] = error
    if refusals:
        dry = replace(context, dry=True, notes=[], progress=Progress(quiet=True))
        names = list(refusals)
        for name in _never_loaded(recipe, dry, names) or _with_audio_left(recipe, dry, names):
            raise refusals[name]


def _never_loaded(recipe: Recipe, dry: Context, names: list[str]) -> list[str]:
    """This settles most cases, and does not read the corpus."""
    with fetching(recipe, dry) as jobs:
        keys = Keys(dry)
    for name in names:
        set_keys(jobs[name], keys, dry)
    return [name for name in names if dry.cache.get(*description_key(jobs[name])) is None]


def _with_audio_left(recipe: Recipe, dry: Context, names: list[str]) -> list[str]:
    try:
        plan = make_plan(recipe, dry)
    except UnavailableError:
        return names
    forecasts = {name: forecast_of(plan, name) for name in names if name in recipe.selected}
    return [name for name, left in forecasts.items() if left is None or left.seconds]
