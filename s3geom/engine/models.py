"""The one model that a process holds, and the checks that it is the one its cache key names."""

import gc
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from s3geom.base.digests import digest
from s3geom.contract.corpus import Utterance
from s3geom.contract.upstream import Encoder
from s3geom.data.audio import recent_audio
from s3geom.engine.devices import require_precision, resolve_device
from s3geom.engine.forward import (
    EncodingError,
    forward,
    in_precision,
    load_encoder,
    relative_difference,
    require_widths,
)
from s3geom.numerics.torch_state import seeded
from s3geom.planning.job import CPU_BATCH_SECONDS, GPU_BATCH_SECONDS, Job

_ROUNDING = 1e-3
"""The most that float32 frames may differ between two passes, relative to their size."""
_HALF_ROUNDING = 0.02
"""The same for a model that may compute in 16 bits, on two kinds of device."""
_TRIAL_SECONDS = 5
"""So much of an utterance is encoded to learn about a model."""


@dataclass
class Model:
    """An upstream's encoder, loaded on a device."""

    job: Job
    encoder: Encoder
    """In float32, in which the model is checked and known on every device."""
    device: str
    batch_seconds: float

    @cached_property
    def reduced(self) -> Encoder:
        """In the recipe's precision. Raises ``InputError`` if the device lacks it."""
        require_precision(self.job.name, self.job.precision, self.device)
        return in_precision(self.encoder, self.job.precision, self.device)

    def encode(
        self, utterances: Sequence[Utterance], waveforms: Sequence[np.ndarray], widths: list[int]
    ) -> list[list[torch.Tensor]]:
        """Each utterance's layers, which must have these widths."""
        outputs = forward(self.reduced, utterances, waveforms, self.device)
        looked_up = (self.job.identity or {}).get("looked_up")
        for utterance, layers in zip(utterances, outputs, strict=True):
            require_widths(utterance, layers, widths)
            if looked_up and looked_up[utterance.id] != _digest_of(layers):
                raise _another_model()
        return outputs

    @cached_property
    def sample(self) -> list[float]:
        """Part of its frames for the fixed waveform."""
        return [] if self.encoder.lookup else _sample_of(self.fixed_frames())

    def fixed_frames(self) -> list[torch.Tensor]:
        """Its layers for two seconds of noise and a rising buzz, which swell and fade."""
        seconds = np.arange(2 * self.encoder.sample_rate) / self.encoder.sample_rate
        buzz = (100 * seconds + 50 * seconds**2) % 1 - 0.5
        noise = np.random.default_rng(0).normal(0, 0.1, len(seconds))
        waveform = buzz * np.sin(5 * seconds) ** 2 + noise * np.cos(5 * seconds) ** 2
        utterance = Utterance("a fixed test waveform", Path(), "")
        return forward(self.encoder, [utterance], [waveform.astype(np.float32)], self.device)[0]

    def identity(self) -> dict[str, Any]:
        """A digest of every bit of ``fixed_frames``, a sample of them, and where they were made."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # since rounding depends on how the work is divided
        try:
            layers = self.fixed_frames()
        finally:
            torch.set_num_threads(threads)
        return {
            "output": digest(_digest_of(layers), _frame_times(self.encoder)),
            "sample": _sample_of(layers),
            "place": [platform.node(), self.device],
        }

    def require_as_described(self, sample: list[float]) -> None:
        """Shards of different models must never be added up."""
        if _differ(self.sample, sample, _HALF_ROUNDING):
            raise _another_model()

    def require_unchanged(self) -> None:
        """Call this after using the model, and before storing what it gave."""
        self.job.inputs.require_unchanged()
        then = self.job.identity
        if then and not self.encoder.lookup:
            now = self.identity()
            # A pass in 16 bits may leave a rounded table of positions in the model.
            is_repeatable = then["repeatable"] and self.job.precision == "float32"
            must_be_equal = is_repeatable and now["place"] == then["place"]
            if must_be_equal and now["output"] != then["output"]:
                raise _another_model()
            if _differ(now["sample"], then["sample"], _ROUNDING):
                raise _another_model()


def _digest_of(layers: Sequence[torch.Tensor]) -> str:
    return digest([layer.cpu().numpy() for layer in layers])


def _frame_times(encoder: Encoder) -> dict[str, Any]:
    """Stored runs are merged by a digest of this, so it must stay the same in every release."""
    names = "hop", "first_centre", "sample_rate"
    return {name: getattr(encoder, name) for name in names}


def _sample_of(layers: Sequence[torch.Tensor]) -> list[float]:
    last = layers[-1]
    return last[len(last) // 2, :256].nan_to_num().tolist()


def _differ(a: list[float], b: list[float], tolerance: float) -> bool:
    return len(a) != len(b) or relative_difference([torch.tensor(a)], [torch.tensor(b)]) > tolerance


def _another_model() -> EncodingError:
    return EncodingError(
        "the model is not the one that was loaded before under the same options and files. "
        "Seed its weights, leave them alone during a run, and name every file that it reads in a "
        "Path option or in Weights.files. `s3geom cache prune --all` forgets the earlier model."
    )


_loaded: dict[tuple[str, str], Model] = {}


def load(job: Job, device: str) -> Model:
    """Loaded once for all the tasks of an upstream that this process gets."""
    key = job.id, device
    if key not in _loaded:
        unload()
        device = resolve_device(device)
        gc.freeze()  # so that `unload` searches only what is made from now on
        with seeded(0, device):
            encoder = load_encoder(job.upstream, device)
        seconds = CPU_BATCH_SECONDS if device == "cpu" else GPU_BATCH_SECONDS
        _loaded[key] = Model(job, encoder, device, seconds)
    model = _loaded[key]
    model.job = job  # a worker's earlier copy may lack the identity
    return model


def unload() -> None:
    """Free the model's memory."""
    if _loaded:
        _loaded.clear()
        gc.collect()
        torch.cuda.empty_cache()
    gc.unfreeze()


def identify(job: Job, device: str, utterances: Sequence[Utterance]) -> dict[str, Any]:
    """The task that finds what stands for the weights of an upstream that names none.

    Frames that are looked up depend on no waveform, so all of them are read.
    """
    model = load(job, device)
    identity: dict[str, Any]
    if model.encoder.lookup:
        looked_up = {each.id: _digest_of(_alone(model, each)) for each in utterances}
        identity = {
            "output": digest(looked_up, _frame_times(model.encoder)),
            "looked_up": looked_up,
        }
    else:
        identity = model.identity()
        identity["repeatable"] = identity == model.identity()
    model.require_unchanged()
    return identity


def describe(job: Job, device: str, utterance: Utterance) -> dict[str, Any]:
    """The task that finds a model's framings and widths. It must encode this alike twice."""
    require_precision(job.name, job.precision, device)
    model = load(job, device)
    first, again = _alone(model, utterance), _alone(model, utterance)
    widths = [layer.shape[1] for layer in first]
    require_widths(utterance, again, widths)
    if relative_difference(first, again) > _ROUNDING:
        raise EncodingError(
            "the same audio gave different frames twice. Call .eval() on the model, "
            "and let it keep no state between utterances."
        )
    signature = {"widths": widths, "sample": model.sample}
    model.require_unchanged()
    return {
        "framings": [asdict(model.encoder.framing_of(layer)) for layer in range(len(widths))],
        "signature": signature,
        "lookup": bool(model.encoder.lookup),
    }


def _alone(model: Model, utterance: Utterance) -> list[torch.Tensor]:
    rate = model.encoder.sample_rate
    waveform = recent_audio(utterance, rate)
    if not model.encoder.lookup:
        waveform = waveform[: int(_TRIAL_SECONDS * rate)]
    return forward(model.encoder, [utterance], [waveform], model.device)[0]
