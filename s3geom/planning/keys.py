"""The cache keys of upstreams and metrics: their code, their options and the files these name."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s3geom.base.digests import digest
from s3geom.contract.context import Context
from s3geom.contract.metric import Metric
from s3geom.contract.option_trees import Leaf, named_paths, replace_leaves
from s3geom.contract.options import Options
from s3geom.contract.own_members import is_host_option
from s3geom.contract.upstream import Upstream
from s3geom.planning.job import Job
from s3geom.storage.code_digests import Code, class_code, module_code, own_classes
from s3geom.storage.file_digests import content_digest
from s3geom.storage.imports import is_within, package_of
from s3geom.storage.key_inputs import KeyInputs
from s3geom.storage.object_digests import Describer
from s3geom.storage.stamps import FileWatch

_ENCODING = "s3geom.engine.encoding"
# Whatever is not named here is part of every value's key, so a new module cannot be forgotten.
NOT_COMPUTING = [
    f"s3geom.{name}"
    for name in (
        *("__main__", "cli", "study", "merge", "testing", "report", "results", "recipe"),
        *("engine.cluster", "engine.worker", "engine.placement", "engine.provenance"),
        *("engine.slurm", "engine.turns", "engine.frame_space", "planning.memory_and_time"),
        *("engine.drift", "engine.precision_check"),
        *("extraction", "exporting", "engine.retrieval", "engine.npy_files"),
        *("planning.forecast", "planning.economies", "storage.downloads", "storage.housekeeping"),
    )
]


def encoding_code() -> Code:
    """The host's code that frames and statistics depend on."""
    return module_code(_ENCODING, skipped=NOT_COMPUTING)


def host_code() -> Code:
    """The host's code that values depend on. It holds all of ``encoding_code``."""
    root = Path(__file__).parents[1]
    files = [file.relative_to(root).with_suffix("") for file in root.rglob("[!._]*.py")]
    files += [file.relative_to(root).parent for file in root.rglob("__init__.py")]
    modules = [".".join(["s3geom", *file.parts]) for file in files]
    computing = [module for module in modules if not is_within(module, NOT_COMPUTING)]
    return Code(computing, ["s3geom"], NOT_COMPUTING)


@dataclass(frozen=True)
class PluginState:
    """One plugin, as its keys see it."""

    name: str
    options: Any
    """With each path replaced by the digest of what it holds."""
    code: str
    """A digest of its code and the host's, and of the values that its code reads."""
    inputs: KeyInputs

    def keys(self, *more: Any) -> tuple[str, str]:
        """Its definition, by which runs are merged, and its cache key, which adds the code."""
        definition = digest(self.name, self.options, *more)
        return definition, digest(definition, self.code)


class Keys:
    """Reads the state of a run's plugins. The host's code is read once for them all."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._encoding, self._host = encoding_code(), host_code()
        self._codes: dict[tuple[type, frozenset[str]], Code] = {}

    def upstream(self, job: Job) -> PluginState:
        """Each layer has its own entries, and ``Job`` adds the precision, so both are left out."""
        options = {name: value for name, value in job.upstream if name != "layers"}
        if is_host_option(job.upstream, Upstream, "precision"):
            del options["precision"]
        weights = [Path(file) for file in job.weights.files] or dict(job.weights.source)
        classes = own_classes(type(job.upstream))
        live = [cls for cls in classes if _has_no_file_of_its_own(cls)]
        describer = Describer(package_of(cls.__module__) for cls in live)
        # Where no weights are named, the model's output stands for the values that it reads.
        values = describer.describe(classes if job.names_weights else live)
        return self._state(
            job.upstream, [options, weights], values, describer, job.inputs.files, self._encoding
        )

    def metric(self, metric: Metric) -> PluginState:
        """Take this before the metric's ``check`` reads any file."""
        files = FileWatch(named_paths(metric))
        describer = Describer(package_of(cls.__module__) for cls in own_classes(type(metric)))
        values = describer.describe(metric)
        return self._state(metric, dict(metric), values, describer, files, self._host)

    def _state(
        self,
        plugin: Options,
        options: Any,
        values: Any,
        describer: Describer,
        files: FileWatch,
        host: Code,
    ) -> PluginState:
        of_options = Describer()
        described = of_options.describe(replace_leaves(options, self._content))
        cls, used = type(plugin), frozenset(describer.modules | of_options.modules)
        if (cls, used) not in self._codes:
            self._codes[cls, used] = class_code(cls, used)
        own = self._codes[cls, used]
        code = digest(cls.__qualname__, host.digest, own.digest, values)
        return PluginState(cls.__name__, described, code, KeyInputs(files, [host, own]))

    def _content(self, leaf: Leaf) -> Any:
        if isinstance(leaf.value, Path):
            return content_digest(leaf.value, self._context.cache, self._context.progress)
        return leaf.value


def _has_no_file_of_its_own(cls: type) -> bool:
    """Whether it was made in a notebook, a script or a function."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return not file or cls.__module__ == "__main__" or "<locals>" in cls.__qualname__
