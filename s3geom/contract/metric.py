"""What a metric plugin is."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from s3geom.base.errors import InputError
from s3geom.contract.dataset import UTTERANCE, Dataset
from s3geom.contract.label_options import LabelName, named_labels
from s3geom.contract.needs import Needs
from s3geom.contract.options import Options, summary_of
from s3geom.contract.own_members import host_method, host_option
from s3geom.contract.pooling import Pooling

if TYPE_CHECKING:
    import numpy as np

    from s3geom.contract.cost import Cost
    from s3geom.contract.layer import Layer
    from s3geom.contract.replicates import Replicates

Flag = Literal["unconverged", "leaky", "capped", "approximate", "undefined", "failed"]


@dataclass(frozen=True)
class Result:
    """A value with more to say."""

    value: float | None
    low: float | None = None
    """With ``high``, a 95% interval."""
    high: float | None = None
    chance: float | None = None
    status: Sequence[Flag] = ()
    message: str = ""
    """The reason for the status, or anything else that a reader must know."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Small JSON values, kept in run.json."""
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Arrays of numbers or strings, kept in arrays/."""
    finding: str = ""
    """A sentence for the top of the report. Layers that give the same one are listed together."""
    replicates: Replicates | None = None
    """The value without each speaker or utterance, by which it is told from another layer's."""


@dataclass(frozen=True)
class Scale:
    """How a metric's values are read. The report knows nothing else about a metric.

    Raises ``InputError`` for an unknown direction or an empty range.
    """

    better: Literal["higher", "lower"] | None = None
    """Which values are better. With None, the report names no best layer."""
    least: float | None = None
    """The lowest possible value, if there is one."""
    most: float | None = None
    """The highest possible value, if there is one."""
    unit: str = ""
    """Such as ``degrees``. A share or a ratio has none."""
    reading: str = ""
    """How to read a value. By default, the first paragraph of the metric's docstring."""

    def __post_init__(self) -> None:
        if self.better not in ("higher", "lower", None):
            raise InputError(f"in {self}, better must be 'higher', 'lower' or None.")
        if self.least is not None and self.most is not None and self.least >= self.most:
            raise InputError(f"in {self}, least must be below most.")


class Metric(Options):
    """One number for each layer. The first paragraph of the docstring says how to read it."""

    needs: ClassVar[Needs] = Needs()

    pool: LabelName | Literal["utterance"] | None = None
    """Measure the mean of each token of this timed label, or of each utterance, not frames."""
    part: Literal["whole", "middle"] = "whole"
    """With pool: average all of a token's frames, or only their middle third."""

    @abstractmethod
    def compute(self, layer: Layer) -> float | Result:
        """Measure one layer. Raise ``UndefinedError`` where there is no value."""

    def check(self, dataset: Dataset) -> Mapping[str, Any] | None:
        """Raise ``InputError`` if the metric cannot work on this data, before any model loads.

        What this returns, such as a probe's split, is recorded in run.json.
        """
        return None

    def caution(self, dataset: Dataset) -> str | None:
        """What ``s3geom check`` should warn of, such as that the metric will take hours.

        A label that has yet to be aligned is not among ``dataset.labels`` then.
        """
        return None

    def estimated_cost(self, dataset: Dataset, points: int, width: int) -> Cost | None:
        """For ``s3geom check``: the cost of one layer with so many stored frames or pooled points.

        The host adds a typical cost for centroids and covariances. With None, a metric that reads
        frames is taken to hold them all, and its time is left out.
        """
        return None

    def resolved_needs(self) -> Needs:
        """Override this where the needs depend on an option."""
        return self.needs

    def crossings(self, dataset: Dataset) -> Sequence[Sequence[str]]:
        """The combinations of labels that ``compute`` will pass to ``layer.cells``.

        Sums are kept for these while the audio is encoded, each by speaker. ``s3geom.UTTERANCE``
        stands for ``by_utterance``. By default, each label of classes in the options stands alone.
        Any other combination works too, but its sums take another pass over frames or audio.
        """
        labels = [label for option, label in self.label_names().items() if option != "pool"]
        return [[label] for label in labels if not dataset.track(label).numeric]

    def title(self) -> str | None:
        """What figures call the metric. By default, its name in the recipe."""
        return None

    def scale(self) -> Scale:
        """The direction, range and unit of the values. By default, none is declared."""
        return Scale()

    def label_names(self) -> dict[str, str]:
        """The labels that the options name, by dotted option, also in lists and nested options.

        >>> class Pairs(Metric):
        ...     labels: list[LabelName]
        ...     def compute(self, layer): ...
        >>> Pairs(labels=["phone", "speaker"]).label_names()
        {'labels.0': 'phone', 'labels.1': 'speaker'}
        """
        return {key: label.name for key, label in named_labels(self, "label").items()}


def pooling_of(metric: Metric) -> Pooling | None:
    """How the host pools frames for this metric. Raises ``InputError`` for a part with no pool."""
    pool = host_option(metric, Metric, "pool")
    middle = host_option(metric, Metric, "part") == "middle"
    if pool is not None:
        return Pooling(UTTERANCE if pool == "utterance" else pool, middle)
    if middle:
        raise InputError("`part: middle` is a part of each token. Add `pool`, such as pool: phone.")
    return None


def scale_of(metric: Metric) -> Scale:
    """The metric's scale, with its reading filled in. Raises ``InputError`` if it is no scale."""
    scale = host_method(metric, Metric.scale)()
    if not isinstance(scale, Scale):
        raise InputError(
            "scale() must give an s3geom.Scale. If the method is for something else, rename it."
        )
    reading, pooling = scale.reading or summary_of(type(metric)), pooling_of(metric)
    if pooling:
        reading += f" It is measured on {pooling}, in place of frames."
    return replace(scale, reading=reading)
