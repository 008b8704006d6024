"""Getting an upstream's frames themselves, and not measures of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from s3geom.base.errors import InputError, UnavailableError
from s3geom.contract.context import Context
from s3geom.contract.layer import Layer
from s3geom.contract.metric import Metric
from s3geom.contract.upstream import in_float32
from s3geom.engine.conductor import Conductor
from s3geom.engine.placement import open_runner
from s3geom.planning.job import Job
from s3geom.planning.plan import Measure, make_plan
from s3geom.planning.requests import Request, Requests, find_shortfall
from s3geom.recipe.building import Recipe, Source, build_recipe
from s3geom.recipe.document import Overrides, read_document
from s3geom.storage.housekeeping import lease
from s3geom.storage.store import LostEntryError, Store

Value = TypeVar("Value")


class Reading(Metric):
    """Says what will be read of the layers, so that it is checked and planned as a metric is."""

    def compute(self, layer: Layer) -> float:
        raise TypeError("a reading has no value")


def recipe_for(
    reading: type[Reading],
    options: Mapping[str, Any],
    source: Source,
    overrides: Overrides,
    only: Sequence[str],
    plugins: Iterable[object] = (),
) -> Recipe:
    """The recipe with one reading in place of its metrics and all that names them, and one seed.

    Its upstreams are in float32, since frames could not carry the status ``approximate``.
    """
    document = read_document(source, overrides)
    document.data["metrics"] = {reading.__name__.lower(): options}
    document.data |= dict.fromkeys(("correlations", "figures", "seeds"))
    recipe = build_recipe(document, only, [*plugins, reading])
    recipe.upstreams = {name: in_float32(each) for name, each in recipe.upstreams.items()}
    return recipe


class Retriever(Conductor):
    """A conductor that hands frames over. Its methods raise where a run would carry on."""

    @property
    def measure(self) -> Measure:
        """That of the recipe's reading."""
        return next(iter(self.plan.measures.values()))

    def store_of(self, job: Job) -> Store:
        """Raises ``UnavailableError`` if the upstream is missing, and else ``InputError``."""
        store = self._describe(job)
        if store is None:
            error = UnavailableError if job.status == "missing" else InputError
            raise error(f"{job.name} is {job.status}: {job.message}")
        return store

    def read(self, job: Job, index: int, read: Callable[[Layer], Value]) -> Value:
        """``read`` of one layer, once the cache holds all that the reading needs of it."""
        store, measure = self.store_of(job), self.measure

        def attempt() -> Value:
            self._fill(job, store, self._wanted([index]))
            place = job.name, index, {job.name: store}, self.plan.dataset
            layer = Layer(*place, "cpu", measure.pooling)
            layer.needs = measure.metric.resolved_needs()
            return read(layer)

        self._space.claim(job.name, {job.key: 0})
        try:
            return attempt()
        except LostEntryError:
            store.remove_corrupt_entries()
            return attempt()

    def close(self) -> None:
        """Stop protecting the frames that were read, and drop those beyond the cache's budget."""
        for name in self.plan.jobs:
            self._space.release(name)

    def write_files(self, job: Job, folder: Path) -> None:
        """Encode all the audio into .npy files. The same pass sums what the reading needs."""
        from s3geom.engine.npy_files import export_shard

        store = self.store_of(job)
        lacking = find_shortfall(store, self.plan.dataset, self._wanted(store.widths), Request())
        shards = {shard: lacking.to_encode.get(shard, {}) for shard in store.shards}
        self._run_shards(f"{job.name}: exporting", export_shard, (folder, job), store, shards)

    def _wanted(self, layers: Iterable[int]) -> Requests:
        return {(layer, self.measure.pooling): self.measure.request for layer in layers}


@contextmanager
def retrieving(
    recipe: Recipe, context: Context, device: str, workers: int | None, scheduler: str | None
) -> Iterator[Retriever]:
    """For a recipe from ``recipe_for``. Nothing is summed that the reading does not ask for."""
    with lease(context.cache), open_runner(recipe, context, device, workers, scheduler) as runner:
        plan = replace(make_plan(recipe, context), cheap=Request())
        with closing(Retriever(plan, runner, device)) as retriever:
            yield retriever
