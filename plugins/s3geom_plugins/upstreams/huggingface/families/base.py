"""What has to be said of an architecture, for its layers to be read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import s3geom
from s3geom_plugins.upstreams.common.transformer_cost import TransformerCost
from s3geom_plugins.upstreams.huggingface.library import quiet_transformers

if TYPE_CHECKING:
    from torch import Tensor

    from s3geom_plugins.upstreams.common.batched_encoder import Forward


class Family(ABC):
    """An architecture, with one checkpoint's settings. Its module must not import torch.

    A subclass must give ``model_types``, ``extractor``, ``defaults``, ``hop`` and ``first_centre``.
    The rest suits a model that takes its extractor's output and has blocks in ``encoder.layers``.
    """

    model_types: ClassVar[tuple[str, ...]]
    extractor: ClassVar[str]
    """The class in transformers that turns a waveform into the model's input."""
    defaults: ClassVar[Mapping[str, Any]]
    """transformers' values for the settings that are read here, which a file may leave out."""
    required: ClassVar[Mapping[str, Any]] = {}
    """A checkpoint that gives one of these settings another value is refused."""
    used_weights: ClassVar[str] = "feature_projection|encoder"
    """A pattern for the model's parts that frames depend on."""
    unused_blocks: ClassVar[Mapping[str, str]] = {}
    """Parts that are too large to load for nothing, each with the setting for its depth."""
    depth_key: ClassVar[str] = "num_hidden_layers"
    width_key: ClassVar[str] = "hidden_size"
    note: ClassVar[str] = ""
    """What a reader of the report must know."""
    cost: ClassVar[TransformerCost] = TransformerCost()

    def __init__(
        self, config: Mapping[str, Any], preprocessor: Mapping[str, Any] | None, trained: bool
    ) -> None:
        self.preprocessor, self.trained = preprocessor or {}, trained
        given = {key: x for key, x in {**self.preprocessor, **config}.items() if x is not None}
        self.settings = {"sampling_rate": 16000, **self.defaults, **given}
        self.sample_rate: int = self.settings["sampling_rate"]

    @property
    @abstractmethod
    def hop(self) -> int:
        """Samples from one of the blocks' frames to the next."""

    @property
    @abstractmethod
    def first_centre(self) -> float:
        """The sample at the centre of the blocks' first frame."""

    @property
    def shape(self) -> s3geom.Shape:
        """What its encoder will give."""
        depth, width = self.settings[self.depth_key], self.settings[self.width_key]
        return s3geom.Shape(depth + 1, width, self.sample_rate / self.hop)

    @property
    def normalizes(self) -> bool:
        """Whether a waveform is to be standardised, unless the user chooses."""
        return False

    @property
    def preprocessing_note(self) -> str:
        """What a reader must know if the checkpoint does not say how to prepare a waveform."""
        if self.preprocessor:
            return ""
        return (
            "The checkpoint has no preprocessor_config.json, so the defaults of transformers' "
            f"{self.extractor} were used."
        )

    def blocks(self, model: Any) -> Any:
        """The list of modules that the layers are read off."""
        return model.encoder.layers

    def features(self, waveform: Tensor, **options: Any) -> Tensor:
        """The model's input for one waveform, as a batch of one on the waveform's device."""
        extractor, samples = self._extractor, waveform.cpu().numpy()
        options |= {"sampling_rate": self.sample_rate, "return_tensors": "pt"}
        with s3geom.full_precision():
            inputs = extractor(samples, **options)
        return inputs[extractor.model_input_names[0]].to(waveform.device)

    def run(self, model: Any, waveform: Tensor) -> None:
        """Start the model's own forward pass. It is stopped at the last block that is wanted."""
        model(self.features(waveform))

    def own_pass(self, model: Any, last: int | None, waveform: Tensor) -> list[Tensor]:
        """The blocks' layers. What transformers' ``hidden_states`` ends with varies by release."""
        from s3geom_plugins.upstreams.common.blocks import read_blocks

        return read_blocks(self.blocks(model), last, self.run, model, waveform)

    def fast_pass(self, model: Any, last: int | None) -> Forward | None:
        """A faster way to the layers of ``own_pass``, if there is one for these settings."""
        return None

    def encoder(self, model: Any, last: int | None, forward: Forward) -> s3geom.Encoder:
        """The encoder around a pass over the blocks. Override this to add steps to that pass."""
        from s3geom_plugins.upstreams.common.batched_encoder import batched_encoder

        return batched_encoder(forward, self.hop, self.first_centre, self.sample_rate)

    def extractor_settings(self) -> dict[str, Any]:
        """The arguments of ``extractor``."""
        return dict(self.preprocessor)

    @cached_property
    def _extractor(self) -> Any:
        with quiet_transformers() as transformers:
            return getattr(transformers, self.extractor).from_dict(self.extractor_settings())
