"""Reading M4A files, which libsndfile cannot, with PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from s3geom.base.errors import InputError

_LEAD = 0.5  # seconds decoded before a stretch, since each frame overlaps the one before it
_SLACK = 0.25  # seconds; a stated length may count the encoder's delay and padding


class M4a:
    """The first sound track of an open MP4 container, with the samples that FFmpeg gives."""

    def __init__(self, container: Any) -> None:
        self._container, self._stream = container, container.streams.audio[0]
        self.rate: int = self._stream.codec_context.sample_rate
        self._per_tick = self._stream.time_base * self.rate
        self._origin = max(self._stream.start_time or 0, 0)
        stated = round((self._stream.duration or 0) * self._per_tick)
        ends = (position + len(block) for position, block in self._blocks(stated))
        self.samples = max(ends, default=0)
        self.is_truncated = self.samples < stated - _SLACK * self.rate

    def read(self, first: int, stop: int) -> np.ndarray:
        """(samples, channels), float32."""
        samples = np.zeros((stop - first, self._stream.codec_context.channels), np.float32)
        for position, block in self._blocks(first):
            if position >= stop:
                break
            wanted = block[max(first - position, 0) : stop - position]
            samples[max(position - first, 0) :][: len(wanted)] = wanted
        return samples

    def _blocks(self, first: int) -> Iterator[tuple[int, np.ndarray]]:
        """Each decoded frame's first sample and its samples, from a little before ``first`` on."""
        import av

        tick = self._origin + int((first - _LEAD * self.rate) / self._per_tick)
        self._container.seek(tick, stream=self._stream)
        as_floats = av.AudioResampler(format="fltp")
        position = None
        for frame in self._container.decode(self._stream):
            if position is None:
                position = round((frame.pts - self._origin) * self._per_tick)
            for converted in as_floats.resample(frame):
                yield position, converted.to_ndarray().T
                position += converted.samples


@contextmanager
def open_m4a(path: Path) -> Iterator[M4a]:
    """The open file. Raises ``InputError`` if PyAV is not installed, or cannot decode it."""
    try:
        import av
    except ImportError:
        raise InputError(
            f"{path} is an M4A file, and reading one needs PyAV, which is not installed with "
            "s3geom. Install it with: pip install av"
        ) from None
    try:
        with (
            path.open("rb") as stream,
            av.open(stream, "r", format="mp4") as container,
        ):
            if not container.streams.audio:
                raise InputError(f"{path} has no sound track.")
            if container.streams.audio[0].codec_context is None:
                raise InputError(f"{path} has sound in an unknown encoding. Convert it to FLAC.")
            sound = M4a(container)
            if sound.is_truncated:
                raise InputError(f"{path} is truncated: it ends too early. Copy it again.")
            yield sound
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is corrupt or truncated ({error.strerror}). Copy it again."
        ) from error
