"""From a model and the names of its submodules to an encoder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import torch
from torch import Tensor, nn

import s3geom
from s3geom_plugins.upstreams.module.grids import Grids, as_frames
from s3geom_plugins.upstreams.module.options import ModuleOptions
from s3geom_plugins.upstreams.module.tracing import Tap, Tracer

_ROUNDING = 1e-3  # the most that two passes may differ, relative to a layer's size


@dataclass(frozen=True)
class _Layer:
    """A submodule's output, and when its frames are."""

    tap: Tap
    axis: int
    hop: float
    first_centre: float
    is_padded: bool
    """The model pads all audio to one length, so the frames past the audio's end are dropped."""

    def frames(self, tensor: Tensor, samples: int) -> Tensor:
        frames = as_frames(tensor, self.axis)
        covered = math.ceil((samples - self.first_centre) / self.hop)
        return frames[: max(covered, 1)] if self.is_padded else frames


def encoder(model: nn.Module, options: ModuleOptions) -> s3geom.Encoder:
    """Raises ``InputError`` for what experiments cannot settle, with the option that would."""
    tracer = Tracer(model)
    grids = Grids(tracer, options.sample_rate)
    taps = _output_taps(model, options.outputs, tracer, grids)
    count = min(max(options.layers or [len(taps)]) + 1, len(taps))
    wanted = [index for index in range(count) if not options.layers or index in options.layers]
    layers = {index: _settle(index, taps[index], grids, options) for index in wanted or [count - 1]}
    read = [layer.tap for layer in layers.values()]
    _require_repeatable(tracer, grids.noise[: grids.shortest], read)

    def encode(waveform: Tensor) -> list[Tensor]:
        if options.normalize:
            waveform = nn.functional.layer_norm(waveform, waveform.shape, eps=1e-7)
        tensors = tracer.run(waveform, read)
        frames = {i: each.frames(tensors[each.tap], len(waveform)) for i, each in layers.items()}
        return [frames.get(index, torch.empty(0, 0)) for index in range(count)]

    # A layer that is not asked for only holds its place, and any times will do for it.
    timed = [layers.get(index, layers[max(layers)]) for index in range(count)]
    return s3geom.Encoder(
        encode,
        hop=[layer.hop for layer in timed],
        first_centre=[layer.first_centre for layer in timed],
        sample_rate=options.sample_rate,
    )


def submodules(model: nn.Module, pattern: str) -> set[nn.Module]:
    """Those that a name or a glob stands for. A ``*`` does not reach across a dot."""
    named = dict(model.named_modules(remove_duplicate=False))
    found = {module for name, module in named.items() if _fits(name, pattern)}
    if not found:
        by_depth = sorted(filter(None, named), key=lambda name: name.count("."))
        raise s3geom.InputError(f"outputs: {s3geom.unknown_name('submodule', pattern, by_depth)}")
    return found


def _fits(name: str, pattern: str) -> bool:
    parts, wanted = name.split("."), pattern.split(".")
    is_as_deep = len(parts) == len(wanted) and bool(name) == bool(pattern)
    return is_as_deep and all(map(fnmatchcase, parts, wanted))


def _output_taps(
    model: nn.Module, patterns: Sequence[str], tracer: Tracer, grids: Grids
) -> list[Tap]:
    """One for each time that one of these submodules runs, in that order."""
    outputs = [tap for tap in grids.shapes if tap.side == "output"]
    chosen = set()
    for pattern in patterns:
        modules = submodules(model, pattern)
        taps = {tap for tap in outputs if tracer.modules[tap.module] in modules}
        if not taps:
            raise s3geom.InputError(
                f"outputs: '{pattern}' gives no tensor when the model is called. If it is a list "
                f"of blocks, write '{pattern}.*'. Parts in TorchScript cannot be read."
            )
        chosen |= taps
    return [tap for tap in outputs if tap in chosen]


def _settle(index: int, tap: Tap, grids: Grids, options: ModuleOptions) -> _Layer:
    """The options decide, and experiments find what they leave open."""
    about = f"layer {index} ('{tap.module}')"
    hop, centre = _given(options, "hop", index), _given(options, "first_centre", index)
    axes = grids.growing_axes(tap)
    few, many = grids.shapes[tap]
    if len(axes) > 1:
        raise s3geom.InputError(
            f"{about} has no one time axis: it is {few} for short audio and {many} for longer. "
            "Name other submodules in `outputs`."
        )
    if not axes:
        axis = options.time_axis
        if axis is None or hop is None or centre is None or not -len(few) <= axis < len(few):
            raise s3geom.InputError(
                f"{about} has the shape {few} however long the audio is. If it pools over time, "
                "leave it out of `outputs` or `layers`. If the model pads its input to a fixed "
                "length, give `time_axis`, `hop` and `first_centre`."
            )
        return _Layer(tap, axis, hop, centre, is_padded=True)
    hop = hop or grids.hop(tap)
    if hop is None:
        raise s3geom.InputError(
            f"{about} does not gain one frame at even steps of the audio, so its frame times "
            f"cannot be measured. Give `hop` and `first_centre`, in samples at "
            f"{options.sample_rate} Hz."
        )
    if centre is None:
        centre = grids.first_centre(tap, hop)
    if centre is None:
        raise s3geom.InputError(
            f"{about} has a hop of {hop:g}, but a burst of noise does not show where its frames "
            f"are centred. Give `first_centre`, in samples at {options.sample_rate} Hz."
        )
    return _Layer(tap, axes[0], hop, centre, is_padded=False)


def _given(options: ModuleOptions, name: str, index: int) -> float | None:
    values = getattr(options, name)
    if not np.ndim(values):
        return values
    if index >= len(values):
        raise s3geom.InputError(f"{name}: the list has no value for layer {index}.")
    return values[index]


def _require_repeatable(tracer: Tracer, waveform: Tensor, taps: Sequence[Tap]) -> None:
    """Every pass has the same seed, so the host would not notice a model that draws at random."""
    first, second = (tracer.run(waveform, taps, seed=seed) for seed in (0, 1))
    for tap in taps:
        a, b = first[tap].float(), second[tap].float()
        if (a - b).norm() > _ROUNDING * a.norm():
            raise s3geom.InputError(
                f"'{tap.module}' gives random frames even in evaluation mode. Make its dropout, "
                "masking or noise depend on `self.training`."
            )
