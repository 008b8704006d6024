"""Any torch module: one that a function builds, or one that is being trained."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

import s3geom
from s3geom_plugins.upstreams.module.options import ModuleOptions
from s3geom_plugins.upstreams.module.weights import load_weights

if TYPE_CHECKING:
    import torch


class Module(ModuleOptions):
    """Any torch module that takes (1, samples). Its frame times are found by experiment."""

    model: s3geom.PythonObject
    """A function that builds the model, as in my_model.py:build. From Python, also the model."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the function."""
    checkpoint: Path | None = None
    """A state dict for the model that the function builds, alone or beside a trainer's state."""
    checkpoint_key: str | None = None
    """Where the state dict is, such as ema or state_dict.student, if the file holds several."""
    untrained: bool = False
    """Count the model as untrained, and keep the weights that the function draws from the seed."""

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if not callable(self.model):
            raise ValueError("model: give a torch module, or a function that builds one.")
        if self._is_live():
            from s3geom_plugins.upstreams.module.encoding import submodules

            if self.checkpoint or self.arguments:
                raise ValueError(
                    "a live model is measured as it is. With `checkpoint` or `arguments`, give a "
                    "function that builds the model."
                )
            self.model = _unwrapped(self.model)
            for pattern in self.outputs:
                submodules(self.model, pattern)
        return self

    def _is_live(self) -> bool:
        return hasattr(type(self.model), "named_modules")

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        if self._is_live():  # the host keys an option by all that it holds, so by its weights too
            return s3geom.Weights(source={"weights": f"a live {type(self.model).__name__}"})
        # The function may read any file, so the model's output joins the options in the key.
        if self.checkpoint or self.untrained:
            return s3geom.Weights()
        return s3geom.Weights(note="With no checkpoint, its function alone sets its weights.")

    def load(self, device: torch.device) -> s3geom.Encoder:
        from s3geom_plugins.upstreams.module.encoding import encoder

        model = self.model if self._is_live() else self._built().to(device)
        return encoder(model, self)

    def _built(self) -> torch.nn.Module:
        import torch

        with s3geom.seeded(self.seed):
            model = self.model(**self.arguments)
        if not isinstance(model, torch.nn.Module):
            raise s3geom.InputError(
                f"model: the function must return a torch module, not {type(model).__name__}."
            )
        model = _unwrapped(model)
        if self.checkpoint and not self.untrained:
            load_weights(model, self.checkpoint, self.checkpoint_key)
        model.eval()
        return model


def _unwrapped(model: Any) -> Any:
    """The model inside any wrapper that compiles it or spreads it over devices."""
    from torch.nn.parallel import DataParallel, DistributedDataParallel

    if isinstance(model, DataParallel | DistributedDataParallel):
        return _unwrapped(model.module)
    return _unwrapped(model._orig_mod) if "_orig_mod" in model._modules else model
