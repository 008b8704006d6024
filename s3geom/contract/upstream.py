"""What an upstream plugin is."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from s3geom.base.errors import InputError
from s3geom.contract.layer_choice import spelt_out
from s3geom.contract.options import Options
from s3geom.contract.own_members import host_option
from s3geom.numerics.framing import Framing

if TYPE_CHECKING:
    import torch

    from s3geom.contract.context import Context
    from s3geom.contract.corpus import Utterance
    from s3geom.contract.cost import Cost

Kind = Literal["trained", "untrained", "baseline"]
"""What an upstream is, which decides its line style and the pools of correlations it is in."""

# The note makes this type differ from that of any plugin's own option called `precision`.
Precision = Annotated[Literal["float32", "bfloat16", "float16"], "applied by the host"]


@dataclass(frozen=True)
class Encoder:
    """A loaded model. The host calls it without gradients, on float32 waveforms on its device.

    Give ``encode``, or ``lookup`` for frames that were computed elsewhere. Each returns one
    (frames, width) tensor per layer, from layer 0 on, and may stop after the last layer that the
    upstream's ``layers`` option asks for. Every utterance must give the same layers and widths.
    A layer that is not asked for may be given with a width of 0, to hold its place.

    Where layers differ in frame rate, ``hop`` and ``first_centre`` hold a value for each layer.

    >>> def encode(x):
    ...     return [x.unfold(0, 400, 320), x.unfold(0, 800, 640)]
    >>> encoder = Encoder(encode, hop=[320, 640], first_centre=[199.5, 399.5])
    >>> encoder.framing_of(1).rate
    25.0
    """

    encode: Callable[[torch.Tensor], Sequence[torch.Tensor]] | None = None
    """One waveform (samples,) to its layers."""
    hop: float | Sequence[float] = field(kw_only=True)
    """Samples from one frame to the next, in all layers or in each."""
    first_centre: float | Sequence[float] = field(kw_only=True)
    """The sample at the centre of the first frame, counted from 0, in all layers or in each."""
    sample_rate: int = field(default=16000, kw_only=True)
    batch: Callable[[Sequence[torch.Tensor]], Sequence[Sequence[torch.Tensor]]] | None = None
    """Optional and faster: several waveforms to the layers of each, exactly as if alone."""
    lookup: Callable[[Utterance], Sequence[torch.Tensor]] | None = None
    """An utterance to its layers."""

    @property
    def framing(self) -> Framing:
        """When the frames of layer 0 are, and of every layer if they share one frame rate."""
        return self.framing_of(0)

    def framing_of(self, layer: int) -> Framing:
        """When this layer's frames are. Raises ``InputError`` if a sequence stops short of it."""
        hop = _of_layer(self.hop, layer, "hop")
        first_centre = _of_layer(self.first_centre, layer, "first_centre")
        return Framing(float(hop), float(first_centre), self.sample_rate)


def _of_layer(values: Any, layer: int, name: str) -> Any:
    """From one value for all layers, or from a sequence with one for each."""
    if np.ndim(values) == 0:
        return values
    if layer >= len(values):
        raise InputError(
            f"`{name}` has {len(values)} values, and so none for layer {layer}. "
            "Give one value for all layers, or one for each layer from layer 0 on."
        )
    return values[layer]


@dataclass(frozen=True)
class Weights:
    """What an upstream fetched, which tells the cache whether its model has changed.

    >>> Weights(source={"weights": "none: the options settle the frames"}).files
    ()
    """

    files: Sequence[Path] = ()
    """Files or folders that the frames depend on. Their content is part of the cache key."""
    source: Mapping[str, str] = field(default_factory=dict)
    """The checkpoint's name, revision and the like. The cache key has these if it has no files.

    So without files, this must settle the weights. With neither, every run loads the model, and
    the key has what it gives on a fixed waveform.
    """
    note: str = ""
    """What a reader of the report must know, such as that the model is fine-tuned."""


@dataclass(frozen=True)
class Shape:
    """What is known of a model without loading it.

    >>> Shape(layers=3, width=[512, 512, 256], frame_rate=[25, 25, 12.5]).rate_of(2)
    12.5
    """

    layers: int
    """How many there are, counting layer 0."""
    width: int | Sequence[int]
    """That of each layer, or only that of the widest."""
    frame_rate: float | Sequence[float]
    """Frames per second, in all layers or in each."""
    download_bytes: int = 0
    """Roughly, if its weights are not here yet."""

    def width_of(self, layer: int) -> int:
        """The most that this layer is wide. Raises ``InputError`` if a sequence stops short."""
        return _of_layer(self.width, layer, "width")

    def rate_of(self, layer: int) -> float:
        """This layer's frames per second. Raises ``InputError`` if a sequence stops short."""
        return _of_layer(self.frame_rate, layer, "frame_rate")


class Upstream(Options):
    """A model that turns a waveform into frames, layer by layer.

    When the host calls ``fetch`` and ``load``, ``layers`` holds no negative number. The host has
    counted those from the end of ``shape()``, or has set ``layers`` to None if there is no shape.

    >>> class Windows(Upstream):
    ...     def load(self, device):
    ...         return Encoder(lambda x: [x.unfold(0, 400, 320)], hop=320, first_centre=199.5)
    >>> Windows(layers=[0]).resolved_kind()
    'trained'
    """

    kind: ClassVar[Kind] = "trained"

    layers: list[int] | None = Field(None, min_length=1)
    """The layers to measure, such as [0, 6], "0-4" or -1 for the last. All by default."""
    precision: Precision = "float32"
    """Or bfloat16 or, on a GPU, float16: faster, and values that may drift are `approximate`."""

    @field_validator("layers", mode="before")
    @classmethod
    def _spell_out_layers(cls, value: Any) -> Any:
        return spelt_out(value)

    @abstractmethod
    def load(self, device: torch.device) -> Encoder:
        """Load the model onto ``device``."""

    def fetch(self, context: Context) -> Weights:
        """Find or download the weights, or raise ``UnavailableError`` with the remedy.

        Called before any work starts, also on a fully cached run, so it should not import torch.
        Keep what ``load`` needs in private attributes: they travel to the workers.
        By default no weights are named, and the model is known by its output.
        """
        return Weights()

    def shape(self) -> Shape | None:
        """Lets a wrong layer be refused, and ``check`` predict disk use, before loading.

        Called both before and after ``fetch``. Return None for as long as it is not known.
        """
        return None

    def estimated_cost(self, durations: np.ndarray) -> Cost | None:
        """For ``s3geom check``: the cost of encoding utterances of these seconds (utterances,).

        Its memory is that of the weights, since the host adds the frames. With None, the memory is
        guessed from the files of weights, and the time is left out.
        """
        return None

    def resolved_kind(self) -> Kind:
        """Whether it is trained, untrained or a baseline. Override this if an option decides."""
        return self.kind


def precision_of(upstream: Upstream) -> Precision:
    """What the host computes its products in. A plugin's own ``precision`` is left to it."""
    return host_option(upstream, Upstream, "precision")


def in_float32(upstream: Upstream) -> Upstream:
    """The upstream, or a copy of it without the 16 bits that it asks the host for."""
    if precision_of(upstream) == "float32":
        return upstream
    return upstream.model_copy(update={"precision": "float32"})
