"""Finding plugins: installed packages, a recipe's own files, and objects passed from Python."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import pluggy

from s3geom.base.errors import InputError, explain, unknown_name
from s3geom.contract import hookspecs
from s3geom.contract.corpus import Corpus
from s3geom.contract.labels import LabelSource
from s3geom.contract.metric import Metric
from s3geom.contract.options import Options
from s3geom.contract.upstream import Upstream
from s3geom.recipe import plugin_files

HOOKS: dict[str, tuple[str, type[Options]]] = {
    "corpus": ("s3geom_corpora", Corpus),
    "label source": ("s3geom_label_sources", LabelSource),
    "upstream": ("s3geom_upstreams", Upstream),
    "metric": ("s3geom_metrics", Metric),
}
Offer = tuple[str, str, type[Options]]
"""The kind of a plugin, its name and its class."""


class Claim(NamedTuple):
    """A class that is offered under some name, and who offers it."""

    cls: type[Options]
    package: str


class Registry:
    """The classes on offer, by kind and name. A broken package only adds to ``problems``."""

    def __init__(self) -> None:
        self.claims: dict[str, dict[str, list[Claim]]] = {kind: defaultdict(list) for kind in HOOKS}
        self.problems: list[str] = []
        self.local_modules: list[str] = []
        """The modules that workers cannot be expected to have."""
        self._executed: dict[Path, ModuleType] = {}

    @classmethod
    def discover(cls, files: Iterable[Path] = (), objects: Iterable[object] = ()) -> "Registry":
        """The installed plugins, with those of these files and objects."""
        registry = cls()
        for entry in metadata.entry_points(group="s3geom"):
            package = f"package '{entry.dist.name if entry.dist else entry.name}'"
            try:
                registry.add(entry.load(), package)
            except (Exception, SystemExit) as error:
                registry.problems.append(f"The {package} failed to load: {explain(error)}")
        files = list(dict.fromkeys(files))
        plugin_files.forget_other_folders(files)
        for file in files:
            try:
                registry.add(registry.execute(file), f"file {file}")
            except (Exception, SystemExit) as error:
                raise InputError(f"plugins: {file} failed to load: {explain(error)}") from error
        for plugin in objects:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            registry.add(plugin, f"object {name}")
        registry.problems += [
            _conflict(kind, name, claims)
            for kind, named in registry.claims.items()
            for name, claims in named.items()
            if len(claims) > 1
        ]
        return registry

    def execute(self, file: Path) -> ModuleType:
        """One of the recipe's own files as a module. It runs once, however often it is named."""
        if file not in self._executed:
            self._executed[file], names = plugin_files.execute(file)
            self.local_modules += names
        return self._executed[file]

    def add(self, plugin: object, package: str) -> None:
        """Take in an object with hooks, a module of classes, or one class."""
        for kind, name, cls in _offers(plugin, package):
            claims = self.claims[kind][name]
            if all(claim.cls is not cls for claim in claims):
                claims.append(Claim(cls, package))

    def find(self, kind: str, name: str) -> type[Any]:
        """The one class of this name. Raises ``InputError`` if there is none, or several."""
        claims = self.claims[kind].get(name)
        if not claims:
            known = unknown_name(f"{kind} plugin", name, sorted(self.claims[kind]))
            raise InputError(" ".join([known, *self.problems]))
        if len(claims) > 1:
            raise InputError(_conflict(kind, name, claims))
        return claims[0].cls


def _offers(plugin: object, package: str) -> list[Offer]:
    """A module that has no hook offers the plugin classes that it defines."""
    if inspect.isclass(plugin) and issubclass(plugin, Options):
        return _under_their_own_names([plugin])
    hooked = _call_hooks(plugin, package)
    if hooked:
        return [offer for kind, classes in hooked.items() for offer in _checked(kind, classes)]
    has_unmarked_hook = any(hasattr(plugin, hook) for hook, _ in HOOKS.values())
    offers = [] if has_unmarked_hook else _under_their_own_names(_defined_in(plugin))
    if not offers:
        raise InputError(
            f"the {package} offers nothing. Mark its hook with @s3geom.hookimpl, or have no hook "
            "and define a subclass of s3geom.Metric, Upstream, LabelSource or Corpus."
        )
    return offers


def _call_hooks(plugin: object, package: str) -> dict[str, Any]:
    """What each of its hooks returns, by kind."""
    manager = pluggy.PluginManager("s3geom")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, package)
    try:
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        hooks = ", ".join(hook for hook, _ in HOOKS.values())
        raise InputError(f"{str(error).partition(' in plugin')[0]}. Hooks: {hooks}.") from error
    return {
        kind: classes
        for kind, (hook, _) in HOOKS.items()
        for classes in getattr(manager.hook, hook)()
    }


def _checked(kind: str, classes: Any) -> list[Offer]:
    hook, base = HOOKS[kind]
    if not isinstance(classes, dict) or not all(
        inspect.isclass(cls) and issubclass(cls, base) for cls in classes.values()
    ):
        raise InputError(f"{hook} must return a dict of s3geom.{base.__name__} subclasses")
    return [(kind, name, cls) for name, cls in classes.items()]


def _defined_in(module: object) -> list[type]:
    """Its classes, without imported ones, private ones, and abstract bases of the others."""
    return [
        cls
        for name, cls in inspect.getmembers(module, inspect.isclass)
        if cls.__module__ == getattr(module, "__name__", None)
        and not name.startswith("_")
        and not (inspect.isabstract(cls) and cls.__subclasses__())
    ]


def _under_their_own_names(classes: Iterable[type]) -> list[Offer]:
    """The plugin classes among these, each under its name in snake case."""
    return [
        (kind, re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower(), cls)
        for cls in classes
        for kind, (_, base) in HOOKS.items()
        if issubclass(cls, base)
    ]


def _conflict(kind: str, name: str, claims: list[Claim]) -> str:
    packages = " and the ".join(claim.package for claim in claims)
    return f"The {kind} '{name}' is claimed by the {packages}. Rename or uninstall one."
