"""A validated recipe: every name resolved to a plugin, and every option checked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from s3geom.base.errors import InputError, errors_about, unknown_name
from s3geom.contract.corpus import Corpus
from s3geom.contract.labels import LabelSource
from s3geom.contract.metric import Metric
from s3geom.contract.option_trees import replace_leaves
from s3geom.contract.options import Options, Origin
from s3geom.contract.upstream import Upstream
from s3geom.recipe import checks, sweeps
from s3geom.recipe.document import Document, Overrides, read_document
from s3geom.recipe.registry import Registry
from s3geom.recipe.settings import Settings
from s3geom.recipe.unquoted import as_flag, as_value

Model = TypeVar("Model", bound=Options)
Source = str | Path | Mapping[str, Any]
_NAMED = ("labels", "upstreams", "metrics")  # the sections whose entries have names


@dataclass
class Recipe:
    """The settings of a study and an instance of each plugin that it names."""

    name: str
    settings: Settings
    registry: Registry
    corpus: Corpus
    labels: dict[str, LabelSource]
    metrics: dict[str, Metric]
    upstreams: dict[str, Upstream] = field(default_factory=dict)
    """Those to measure, and those that a metric compares them with."""
    selected: list[str] = field(default_factory=list)
    """The upstreams to measure."""
    sweeps: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each member of a sweep, the sweep's ``name`` and the member's ``step``."""
    seed: int = 0
    """That of its metrics and untrained models: the first of ``seeds``, or else ``seed``."""
    repeats: list["Recipe"] = field(default_factory=list)
    """The recipe with each of the later ``seeds``. They share all that a seed does not change."""

    def entry(self, section: str, name: str) -> dict[str, Any]:
        """A plugin's name and all its options, as JSON."""
        written = self.sweeps.get(name, {}).get("name", name) if section == "upstreams" else name
        use = getattr(self.settings, section)[written].get("use", written)
        options = _dumped(getattr(self, section)[name])
        for repeat in self.repeats:
            if _dumped(getattr(repeat, section)[name]).get("seed") != options.get("seed"):
                options.pop("seed", None)  # it comes from `seeds`
        return {"use": use, **options}

    def resolved(self) -> dict[str, Any]:
        """The recipe with every default filled in, as JSON."""
        return {
            **_dumped(self.settings),
            "corpus": {"use": self.settings.corpus["use"], **_dumped(self.corpus)},
            **{
                section: {name: self.entry(section, name) for name in getattr(self, section)}
                for section in _NAMED
            },
        }


def _dumped(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", by_alias=True, warnings=False, fallback=repr)


def load_recipe(
    source: Source,
    overrides: Overrides = (),
    only: Sequence[str] = (),
    plugins: Iterable[object] = (),
) -> Recipe:
    """Raises ``InputError`` for whatever can be found wrong without reading any data."""
    return build_recipe(read_document(source, overrides), only, plugins)


def build_recipe(
    document: Document,
    only: Sequence[str] = (),
    plugins: Iterable[object] = (),
    measuring: bool = True,
) -> Recipe:
    """Without ``measuring``, only the corpus and the labels are built."""
    with errors_about(document.name):
        given = {key: value for key, value in document.data.items() if value is not None}
        settings = _validate(Settings, given, document.origin("plugins"))
        cluster = replace_leaves(settings.cluster, as_flag, "cluster")
        settings = settings.model_copy(update={"cluster": cluster})
        if not measuring:
            settings = Settings(
                plugins=settings.plugins,
                corpus=settings.corpus,
                labels=settings.labels,
                seed=settings.seed,
            )
        elif not (settings.upstreams and settings.metrics):
            raise InputError("a recipe needs at least one entry under `upstreams` and `metrics`.")
        registry = Registry.discover(settings.plugins, plugins)
        builder = _Builder(document, settings, registry, settings.seed)
        if "use" not in settings.corpus:
            known = ", ".join(sorted(registry.claims["corpus"]))
            raise InputError(f"corpus: add `use`, one of {known}.")
        recipe = Recipe(
            Path(document.name).stem,
            settings,
            registry,
            builder.build("corpus", settings.corpus, "corpus"),
            {n: builder.build("label source", e, "labels", n) for n, e in settings.labels.items()},
            builder.metrics(),
            seed=settings.seed,
        )
        only = [only] if isinstance(only, str) else only
        _add_upstreams(recipe, builder, only)
        if settings.seeds:
            builders = [replace(builder, seed=seed) for seed in settings.seeds]
            recipe, *repeats = (_reseeded(recipe, each, only) for each in builders)
            recipe.repeats = repeats
        checks.check_labels(recipe.labels, recipe.metrics, settings.centroids.mask)
        checks.check_names(settings)
        checks.check_paths({section: getattr(recipe, section) for section in ("corpus", *_NAMED)})
        checks.check_layers(recipe.upstreams, recipe.selected, recipe.metrics)
    return recipe


@dataclass
class _Builder:
    """Turns the entries of one document into plugin instances."""

    document: Document
    settings: Settings
    registry: Registry
    seed: int

    def metrics(self) -> dict[str, Metric]:
        entries = self.settings.metrics.items()
        return {name: self.build("metric", entry, "metrics", name) for name, entry in entries}

    def split(self, kind: str, entry: Mapping[str, Any], name: str) -> tuple[Any, dict[str, Any]]:
        """An entry's plugin class, and its options."""
        options = dict(entry)
        return self.registry.find(kind, str(options.pop("use", name))), options

    def build(self, kind: str, entry: Mapping[str, Any], *keys: str) -> Any:
        with errors_about(".".join(keys)):
            cls, options = self.split(kind, entry, keys[-1])
            if cls.__abstractmethods__:
                lacking = ", ".join(sorted(cls.__abstractmethods__))
                raise InputError(f"the plugin class {cls.__name__} must define {lacking}.")
            if "seed" in cls.model_fields:
                options.setdefault("seed", self.seed)
            origin = replace(self.document.origin(*keys), execute=self.registry.execute)
            return replace_leaves(_validate(cls, options, origin), as_value)


def _validate(cls: type[Model], data: Mapping[str, Any], origin: Origin) -> Model:
    try:
        return cls.model_validate(data, context=origin)
    except ValidationError as error:
        raise InputError("\n  ".join(dict.fromkeys(map(_describe, error.errors())))) from None


def _describe(error: Any) -> str:
    # The members of a union appear in the location under their type's name.
    key = ".".join(str(part) for part in error["loc"] if not re.search(r"[\[(]", str(part)))
    if error["type"] == "missing":
        return f"'{key}' is required."
    if error["type"] == "literal_error":
        choices = re.split(", | or ", error["ctx"]["expected"].replace("'", ""))
        message = unknown_name("value", error["input"], choices)
    elif error["type"] == "value_error":
        message = str(error["ctx"]["error"])
    else:
        message = f"{error['msg']} (got {error['input']!r})."
    return f"{key}: {message}" if key else message


def _add_upstreams(recipe: Recipe, builder: _Builder, only: Sequence[str]) -> None:
    built: dict[str, Upstream] = {}
    for name, entry in recipe.settings.upstreams.items():
        with errors_about(f"upstreams.{name}"):
            if name in ("trained", "all"):
                raise InputError("this name is taken by a pool of correlations. Choose another.")
            origin = builder.document.origin("upstreams", name)
            members = sweeps.expand(*builder.split("upstream", entry, name), origin)
        if not members:
            built[name] = builder.build("upstream", entry, "upstreams", name)
        for step, options in members:
            member = f"{name}@{step}"
            if member in recipe.settings.upstreams:
                raise InputError(f"upstreams.{member}: the sweep '{name}' has this name too.")
            built[member] = builder.build("upstream", {**entry, **options}, "upstreams", name)
            recipe.sweeps[member] = {"name": name, "step": step}
    for name in only:
        if name not in built and name not in recipe.settings.upstreams:
            raise InputError(f"--only: {unknown_name('upstream', name, built)}")
    recipe.selected = [
        name
        for name in built
        if not only or name in only or recipe.sweeps.get(name, {}).get("name") in only
    ]
    wanted = set(recipe.selected)
    for name, metric in recipe.metrics.items():
        for other in metric.resolved_needs().upstreams:
            if other not in built:
                raise InputError(f"metrics.{name}: {unknown_name('upstream', other, built)}")
            wanted.add(other)
    recipe.upstreams = {name: upstream for name, upstream in built.items() if name in wanted}


def _reseeded(recipe: Recipe, builder: _Builder, only: Sequence[str]) -> Recipe:
    """The recipe with its metrics, and the upstreams that are drawn at random, built again."""
    repeat = replace(recipe, metrics=builder.metrics(), seed=builder.seed)
    _add_upstreams(repeat, builder, only)
    for name, upstream in recipe.upstreams.items():
        is_unchanged = vars(upstream).get("seed") == vars(repeat.upstreams[name]).get("seed")
        if is_unchanged or upstream.resolved_kind() == "trained":
            repeat.upstreams[name] = upstream
    return repeat
