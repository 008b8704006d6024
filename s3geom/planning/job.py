"""One upstream of a study, as the plan and the workers know it."""

import uuid
from dataclasses import dataclass, field
from typing import Any

from s3geom.base.digests import digest
from s3geom.base.errors import UnavailableError, errors_about, explain, if_room
from s3geom.contract.context import Context
from s3geom.contract.layer_choice import chosen_layers, counts_from_end
from s3geom.contract.upstream import Precision, Upstream, Weights, in_float32, precision_of
from s3geom.storage.cache import Cache
from s3geom.storage.key_inputs import KeyInputs

CPU_BATCH_SECONDS, GPU_BATCH_SECONDS = 40.0, 400.0  # of audio that a model is given at a time
_LAST_OUTPUTS = "outputs"


@dataclass
class Job:
    """An upstream with its weights, its keys and how it has fared in this run."""

    name: str
    upstream: Upstream
    weights: Weights = field(default_factory=Weights)
    declared: tuple[str, str] = ("", "")
    """The definition and the key, as far as they can be known without loading the model."""
    output: str = ""
    """If it names no weights: a digest of what the model gives, which stands for them."""
    identity: dict[str, Any] | None = None
    """What ``models.identify`` found in this run. Until then, ``output`` is only a guess."""
    inputs: KeyInputs = field(default_factory=KeyInputs)
    status: str = "ok"
    """Or ``missing``, if its weights cannot be had, or ``failed``."""
    message: str = ""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    """New in every run, so that no process goes on using a model from an earlier one."""
    layers: list[int] | None = field(init=False)
    """As the recipe chooses them. A negative one counts from the end."""
    layer_count: int | None = None
    """How many layers the whole model has, if its ``shape`` says."""
    precision: Precision = "float32"
    """The host applies it. ``upstream`` is not told, so that one model serves both precisions."""

    def __post_init__(self) -> None:
        if precision_of(self.upstream) != "float32":
            self.precision, self.upstream = precision_of(self.upstream), in_float32(self.upstream)
        self.layers = self.upstream.layers
        if counts_from_end(self.layers):
            self.upstream = self.upstream.model_copy(update={"layers": None})

    def chosen(self, count: int) -> list[int]:
        """The layers to measure, if the model gives ``count``. Refuses one that it lacks.

        A model that has been told its layers may stop early, and give fewer than it has.
        """
        return chosen_layers(self.name, self.upstream.layers or self.layers, count)

    def fetch(self, context: Context) -> None:
        """Have the upstream find its weights, and tell it the layers as soon as they are known."""
        self._settle_layers()
        with errors_about(f"upstreams.{self.name}"):
            self.weights = self.upstream.fetch(context)
        self._settle_layers()

    def _settle_layers(self) -> None:
        with errors_about(f"upstreams.{self.name}"):
            shape = self.upstream.shape()
        if shape:
            self.layer_count = shape.layers
            chosen = chosen_layers(self.name, self.layers, shape.layers)
            if counts_from_end(self.layers):
                self.upstream = self.upstream.model_copy(update={"layers": chosen})

    @property
    def names_weights(self) -> bool:
        """Whether its key can be made without loading the model."""
        return bool(self.weights.files or self.weights.source)

    @property
    def definition(self) -> str:
        """A digest of the options and the weights, by which runs are merged."""
        return self._completed(self.declared[0])

    @property
    def key(self) -> str:
        """The cache key: a digest of the definition and the code."""
        return self._completed(self.declared[1])

    def _completed(self, declared: str) -> str:
        key = digest(declared, self.output) if self.output else declared
        return key if self.precision == "float32" else digest(key, self.precision)

    @property
    def _last_output(self) -> tuple[str, str]:
        return _LAST_OUTPUTS, digest(self.declared[1], self.upstream.layers)

    def guess_output(self, cache: Cache) -> None:
        """For forecasts, take the model to be the one that was loaded last."""
        self.output = cache.get(*self._last_output) or ""

    def set_identity(self, identity: dict[str, Any], cache: Cache) -> None:
        """Complete the keys with what the loaded model gave."""
        self.identity, self.output = identity, identity["output"]
        if cache.get(*self._last_output) != self.output:
            cache.remove(cache.folder.joinpath(*self._last_output))
            with if_room():
                cache.put(*self._last_output, self.output)

    def give_up(self, error: BaseException) -> str:
        """Mark it as missing or failed. Gives a sentence that says so."""
        self.status = "missing" if isinstance(error, UnavailableError) else "failed"
        self.message = explain(error)
        return f"{self.name} is {self.status}: {self.message}"
