"""Reading an utterance's samples."""

from collections.abc import Iterator
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import soxr
import xxhash
from cachetools import LRUCache, cached

from s3geom.base.digests import digest
from s3geom.base.errors import InputError
from s3geom.contract.corpus import Utterance
from s3geom.data.audio_files import Sound, open_whole, truncated

_OVERRUN = 0.5  # seconds by which a segment may pass the end of its file, as in Kaldi
_LOUDEST = 100  # full scale is 1
_BLOCK = 120  # seconds
_RECENT_BYTES = 1 << 25  # nearly nine minutes at 16 kHz


class Checksum:
    """``Utterance.checksum``, of float32 samples that come a block at a time.

    Stored runs are merged by it, so it must stay the same in every release.
    """

    def __init__(self) -> None:
        self.samples = 0
        self._content = xxhash.xxh3_128()

    def add(self, block: np.ndarray) -> None:
        self.samples += len(block)
        self._content.update(block.tobytes())

    def at(self, rate: int) -> str:
        return digest(["float32", [self.samples], self._content.hexdigest()], rate)


def decode_blocks(utterance: Utterance) -> Iterator[tuple[np.ndarray, int]]:
    """Mono float32 samples at the file's own rate, and that rate, two minutes at a time.

    Raises ``InputError`` for audio that cannot be used.
    """
    path, is_silent = utterance.path, True
    with open_whole(path) as sound:
        first, last = _span(sound, utterance)
        for start in range(first, last, _BLOCK * sound.rate):
            stop = min(start + _BLOCK * sound.rate, last)
            channels = sound.read(start, stop)
            if len(channels) < stop - start:
                raise truncated(path)
            samples = _mono(channels, utterance)
            is_silent = is_silent and not samples.any()
            yield samples, sound.rate
    if is_silent:
        raise InputError(f"{path} is silent: every sample of '{utterance.id}' is zero.")


def decode(utterance: Utterance) -> tuple[np.ndarray, int]:
    """What ``decode_blocks`` gives, in one array."""
    blocks, rates = zip(*decode_blocks(utterance), strict=True)
    return np.concatenate(blocks), rates[0]


def read_audio(utterance: Utterance, sample_rate: int = 16000) -> np.ndarray:
    """An utterance's samples at ``sample_rate``: mono float32, of shape (samples,).

    Full scale is 1. Only the utterance's segment is read, from its channel or the mean of all.
    Raises ``InputError`` if the file is missing, damaged or silent, or has changed during the run.

    >>> import s3geom, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     read_audio(s3geom.testing.dummy_utterances(folder)[0], 8000).shape
    (10400,)
    """
    samples, rate = decode(utterance)
    checksum = Checksum()
    checksum.add(samples)
    if utterance.checksum and utterance.checksum != checksum.at(rate):
        raise InputError(f"{utterance.path} has changed since the run began. Run it again.")
    return samples if rate == sample_rate else soxr.resample(samples, rate, sample_rate)


@cached(
    LRUCache(_RECENT_BYTES, getsizeof=lambda samples: samples.nbytes),
    key=lambda u, sample_rate: (u.path, u.start, u.end, u.channel, u.checksum, sample_rate),
    lock=Lock(),
)
def recent_audio(utterance: Utterance, sample_rate: int) -> np.ndarray:
    """``read_audio`` of an utterance that has a checksum, as a read-only array.

    The latest are kept, so a small corpus is decoded once for all models and all calls.
    """
    samples = read_audio(utterance, sample_rate)
    samples.flags.writeable = False
    return samples


class AudioInfo(NamedTuple):
    """The length and the number of channels of a whole audio file."""

    seconds: float
    channels: int


def audio_info(path: Path) -> AudioInfo:
    """A file's ``seconds`` and ``channels`` as ``read_audio`` finds them, with little decoding.

    Raises ``InputError`` if the file is missing or is not audio.
    """
    with open_whole(path) as sound:
        return AudioInfo(sound.samples / sound.rate, sound.read(0, 1).shape[1])


def _span(sound: Sound, utterance: Utterance) -> tuple[int, int]:
    """The utterance's first sample, and the one after its last."""
    length = sound.samples / sound.rate
    start, end = utterance.start, length if utterance.end is None else utterance.end
    if not (0 <= start < min(end, length) and end <= length + _OVERRUN):
        raise InputError(
            f"{utterance.path} lasts {length:.3f} s, and the segment from {start:g} to {end:g} s "
            "is outside it or empty. Times are in seconds from the start of the file."
        )
    return round(start * sound.rate), min(round(end * sound.rate), sound.samples)


def _mono(channels: np.ndarray, utterance: Utterance) -> np.ndarray:
    path, channel, count = utterance.path, utterance.channel, channels.shape[1]
    if channel is not None:
        if not 0 <= channel < count:
            raise InputError(f"{path} has no channel {channel}: it has {count}, counted from 0.")
        channels = channels[:, [channel]]
    peak = np.abs(channels).max(initial=0)
    if not np.isfinite(peak):
        raise InputError(f"{path} holds samples that are not finite (NaN or infinity).")
    if peak > _LOUDEST:
        raise InputError(f"{path} holds samples as large as {peak:g}. Scale them to within ±1.")
    return channels.mean(axis=1)
