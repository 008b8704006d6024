"""Encoding with real weights: transformers at batch size 1 beside s3geom's fast path.

python benchmarks/encoding.py FOLDER_OF_FLAC [--model NAME ...] [--utterances N] [--device D]
                              [--precision P]
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import torch
from torch.utils.flop_counter import FlopCounterMode

import s3geom
from s3geom.engine.devices import require_precision
from s3geom.engine.forward import in_precision
from s3geom.numerics.torch_state import full_precision
from s3geom_plugins.upstreams.huggingface.upstreams import HuggingFace

RATE = 16000
WAV2VEC2 = "facebook/wav2vec2-base-960h"


def compare(
    waveforms: Sequence[np.ndarray | torch.Tensor],
    device: str = "cpu",
    name: str = WAV2VEC2,
    clock: Callable[[], float] = time.perf_counter,
    precision: Any = "float32",
) -> dict[str, Any]:
    """Time both on these 16 kHz waveforms, in turns, so that a busy machine slows them alike.

    The baseline runs with torch's default settings. Its frames are computed again without TF32,
    untimed, for the difference: the largest in any layer, over that layer's largest value. A
    quantised layer has instead the share of its frames that differ. With a ``precision`` of 16
    bits, the fast path is timed in float32 too. ``products_seconds`` is the time that the
    baseline's linear layers and convolutions would take at the best float32 rate.
    """
    require_precision(name, precision, device)
    target = torch.device(device)
    upstream = HuggingFace(model=name)
    folder = upstream.fetch(s3geom.Context()).files[0].parent
    exact = upstream.load(target)
    encoder = in_precision(exact, precision, device)

    import transformers

    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32).to(target).eval()
    model.requires_grad_(False)  # or the counter of operations fails on a weight norm
    prepare = transformers.AutoFeatureExtractor.from_pretrained(folder)
    rate = encoder.sample_rate

    def usual(batch: Sequence[torch.Tensor]) -> list[list[torch.Tensor]]:
        inputs = [prepare(x.numpy(), sampling_rate=rate, return_tensors="pt") for x in batch]
        return [_usual_layers(model, each.to(target)) for each in inputs]

    @full_precision()
    def through(chosen: Any, batch: Sequence[torch.Tensor]) -> Sequence[Sequence[torch.Tensor]]:
        return chosen.batch([x.to(target) for x in batch])

    fast, in_float32 = partial(through, encoder), partial(through, exact)

    tensors = [torch.tensor(soxr.resample(np.float32(x), RATE, rate)) for x in waveforms]
    timed = partial(_timed, device=target, clock=clock)
    baseline = ours = ours_in_float32 = products = 0.0
    differences, other_codes = [], []
    with torch.inference_mode():
        for warm_up in (usual, fast, in_float32):
            warm_up([tensors[0][:rate]])
        for batch in _batches(tensors, rate * (40 if target.type == "cpu" else 400)):
            usual_seconds = timed(usual, batch)[1]
            found, fast_seconds = timed(fast, batch)
            baseline, ours = baseline + usual_seconds, ours + fast_seconds
            ours_in_float32 += fast_seconds if encoder is exact else timed(in_float32, batch)[1]
            with full_precision(), FlopCounterMode(display=False) as counter:
                expected = usual(batch)
            products += counter.get_total_flops() / _best_rate(timed, target)
            for layers in zip(found, expected, strict=True):
                pairs = zip(*layers, strict=True)
                by_frame = [(x - y[: len(x)]).abs().amax(1) / y.abs().max() for x, y in pairs]
                if model.config.model_type == "mimi":
                    other_codes += (by_frame.pop() > 1e-3).tolist()
                differences.append(float(torch.cat(by_frame).max()))
    return {
        "model": name,
        "audio_seconds": sum(map(len, tensors)) / rate,
        "baseline_seconds": baseline,
        "seconds": ours,
        "ratio": baseline / ours,
        "products_seconds": products,
        "precision": precision,
        "ratio_to_float32": ours_in_float32 / ours,
        "largest_relative_difference": float(np.max(differences)),
    } | ({"share_with_other_codes": float(np.mean(other_codes))} if other_codes else {})


@full_precision()
def _best_rate(timed: Callable[..., tuple[Any, float]], device: torch.device) -> float:
    """Float32 operations per second, in the fastest of several large products."""
    x, weight = torch.ones(2, 2048, 2048, device=device)
    seconds = min(timed(partial(s3geom.linear, weight=weight), x)[1] for _ in range(4))
    return 2 * len(x) ** 3 / seconds


def _usual_layers(model: Any, inputs: Any) -> list[torch.Tensor]:
    """One pass of transformers, with no decoder. The padding's frames are still there."""
    if model.config.model_type == "mimi":
        output = model.encoder(inputs.input_values, output_hidden_states=True)
        codes = model.quantizer.encode(output.latents).transpose(0, 1)
        return [layer[0] for layer in (*output.hidden_states, model.quantizer.decode(codes).mT)]
    part = model.encoder if model.config.model_type == "whisper" else model
    return [layer[0] for layer in part(**inputs, output_hidden_states=True).hidden_states]


def _batches(tensors: Sequence[torch.Tensor], samples: int) -> Iterator[list[torch.Tensor]]:
    batch: list[torch.Tensor] = []
    for x in tensors:
        if batch and sum(map(len, batch)) + len(x) > samples:
            yield batch
            batch = []
        batch.append(x)
    yield batch


def _timed(
    function: Callable[[Any], Any], batch: Any, device: torch.device, clock: Callable[[], float]
) -> tuple[Any, float]:
    start = clock()
    result = function(batch)
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return result, clock() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", nargs="+", default=[WAV2VEC2], help="names on Hugging Face")
    parser.add_argument("--utterances", type=int, default=40)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="float32", help="or bfloat16 or float16")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    files = sorted(options.folder.rglob("*.flac"))
    files = [file for file in files if soundfile.info(file).duration <= 30]  # Whisper's limit
    if not files:
        parser.error(f"{options.folder} holds no .flac file of up to 30 s")
    chosen = files[:: max(len(files) // options.utterances, 1)][: options.utterances]
    audio = [soundfile.read(file, dtype="float32")[0] for file in chosen]
    timer = time.process_time if options.cpu_time else time.perf_counter
    for model_name in options.model:
        figures = compare(audio, options.device, model_name, timer, options.precision)
        print(json.dumps(figures, indent=2), flush=True)
