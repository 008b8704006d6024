"""The task that encodes one shard."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import torch

from s3geom.base.errors import MemoryFullError, is_out_of_memory
from s3geom.contract.corpus import Utterance
from s3geom.contract.dataset import Dataset
from s3geom.data.audio import recent_audio
from s3geom.engine import models
from s3geom.engine.devices import release_memory
from s3geom.engine.forward import EncodingError
from s3geom.engine.layer_writer import LayerWriter, writing_layer
from s3geom.planning.job import Job
from s3geom.planning.requests import Requests
from s3geom.storage.store import Shard, Store


def encode_shard(
    job: Job,
    device: str,
    store: Store,
    shard: Shard,
    part: Dataset,
    requests: Requests,
    advance: Callable[[float], None] = lambda seconds: None,
    *,
    save: Callable[[Sequence[Utterance], list[list[torch.Tensor]]], None] | None = None,
) -> str:
    """Run the model on a shard, and store what each layer's request names. Gives the device.

    ``save`` is also given each batch's utterances and their layers.
    Running out of memory halves the batch, for this shard and the model's later ones.
    """
    model = models.load(job, device)
    model.require_as_described(store.signature["sample"])
    while True:
        release_memory()
        batch = range(0)
        try:
            with ExitStack() as stack:
                layers = store.widths if save else [layer for layer, _ in requests]
                writers: dict[int, list[LayerWriter]] = {layer: [] for layer in layers}
                for target, request in requests.items():
                    writing = writing_layer(store, shard, part, target, request, model.device)
                    writers[target[0]].append(stack.enter_context(writing))
                batches = stack.enter_context(closing(_batches(model, part.utterances)))
                for batch, waveforms in batches:
                    utterances = part.utterances[batch.start : batch.stop]
                    outputs = model.encode(utterances, waveforms, store.signature["widths"])
                    _add(outputs, writers, store, part, batch)
                    if save:
                        save(utterances, outputs)
                    del outputs  # or two batches would be in memory together
                    advance(part.seconds[batch].sum())
                model.require_unchanged()
            return model.device
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            if len(batch) < 2:
                utterance = part.utterances[batch.start]
                raise MemoryFullError(
                    f"{utterance.id} ({utterance.duration:.0f} s) on {model.device}",
                    "Lower corpus.max_seconds, or measure fewer layers.",
                ) from None
            model.batch_seconds = part.seconds[batch].sum() / 2
            advance(-part.seconds[: batch.start].sum())


def _add(
    outputs: list[list[torch.Tensor]],
    writers: dict[int, list[LayerWriter]],
    store: Store,
    part: Dataset,
    batch: range,
) -> None:
    """Hand each layer of a batch to its writers, unless it holds a value that is not finite."""
    for layer in writers:
        counts = np.array([len(output[layer]) for output in outputs])
        utterances, seconds = store.framings[layer].times(counts)
        frames = torch.cat([output[layer] for output in outputs])
        if not torch.linalg.vector_norm(frames).isfinite():
            worst = batch[utterances[int(frames.abs().amax(1).argmax())]]
            raise EncodingError(
                f"layer {layer} of {part.utterances[worst].id} holds NaN or infinite values"
            )
        for writer in writers[layer]:
            writer.add_frames(frames, utterances + batch.start, seconds)


def _batches(
    model: models.Model, utterances: Sequence[Utterance]
) -> Generator[tuple[range, list[np.ndarray]]]:
    """Runs of utterances in corpus order, with their audio. Threads read one batch ahead."""
    ends = np.cumsum([0, *(utterance.duration for utterance in utterances)])

    def stop_of(start: int, seconds: float) -> int:
        return max(int(np.searchsorted(ends, ends[start] + seconds, "right")) - 1, start + 1)

    with ThreadPoolExecutor(1 if model.device == "cpu" else 4) as readers:
        audio, start, rate = {}, 0, model.encoder.sample_rate
        while start < len(utterances):
            for i in range(start, stop_of(start, 2 * model.batch_seconds)):
                if i not in audio:
                    audio[i] = readers.submit(recent_audio, utterances[i], rate)
            batch = range(start, stop_of(start, model.batch_seconds))
            start = batch.stop
            yield batch, [audio.pop(i).result() for i in batch]
