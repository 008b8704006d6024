"""Opening an audio file so that it is read whole or not at all.

libsndfile takes a file to be as long as its header states or as its bytes allow, whichever is
less. So it would read a truncated file, or one whose header was never finished, as a shorter one.
"""

import mmap
import os
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
import soundfile

from s3geom.base.errors import InputError
from s3geom.base.text import has_stray_bytes
from s3geom.data.m4a import open_m4a
from s3geom.data.mp3 import open_mp3

_UNKNOWN_FRAMES = 2**63 - 1
_PIPED_BYTES = 0x7F000000  # a program that writes to a pipe states about this many, or more
_SLACK = 64  # bytes by which a writer may miscount
_TRAILER = 1024  # bytes after a WAV file's samples that may be anything
_VORBIS_PAGE = 2**20  # the most samples that one Ogg page can hold
# By a file's first bytes: a marker, and the layout from there to the stated size of the samples.
_SIZE_FIELDS = {
    b"RIFF": (b"data", "<4xI"),  # WAV
    b"RIFX": (b"data", ">4xI"),
    b"RF64": (b"ds64", "<16xQ"),
    b"riff": (b"data", "<16xQ"),  # W64
    b"FORM": (b"SSND", ">4xI"),  # AIFF
    b"caff": (b"data", ">4xQ"),
    b".snd": (b".snd", ">8xI"),  # AU
    b"dns.": (b"dns.", "<8xI"),
}
_WAV = (b"RIFF", b"RIFX", b"RF64")
_CHUNK = re.compile(rb"\0?[\w ]{4}(?P<size>....)", re.DOTALL)
_TAG_OR_PADDING = re.compile(rb"\0?(ID3[\2-\4]\0|APETAGEX)|\0*+(TAG.{125})?\Z", re.DOTALL)


class Sound(Protocol):
    """An open audio file."""

    rate: int
    samples: int

    def read(self, first: int, stop: int) -> np.ndarray:
        """(samples, channels), float32. There are fewer than asked for if the file ends early."""


class _Seekable:
    """A file in which libsndfile finds a sample by itself."""

    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file, self._position = file, 0
        self.rate, self.samples = file.samplerate, file.frames

    def read(self, first: int, stop: int) -> np.ndarray:
        origin = first
        # libsndfile's seek into the last page of Vorbis lands on the wrong sample.
        if self._file.subtype == "VORBIS":
            origin = max(min(first, self.samples - _VORBIS_PAGE), 0)
        if origin != self._position:
            origin = self._file.seek(origin)
        self._position = stop
        return self._file.read(stop - origin, dtype="float32", always_2d=True)[first - origin :]


@contextmanager
def open_whole(path: Path) -> Iterator[Sound]:
    """The open file. Raises ``InputError`` if it cannot be read whole."""
    start = _head(path)
    try:
        with open_m4a(path) if start[4:8] == b"ftyp" else _open(path, start) as sound:
            if sound.samples == 0:
                raise InputError(f"{path} is empty: it holds no samples.")
            if sound.samples == _UNKNOWN_FRAMES:
                raise InputError(
                    f"{path} does not state its length, so it cannot be read whole. Convert it to "
                    "a WAV or FLAC file, not through a pipe."
                )
            yield sound
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} {_cause(start, error)}") from error


@contextmanager
def _open(path: Path, start: bytes) -> Iterator[Sound]:
    mp3 = open_mp3(path) if start.startswith((b"ID3", b"\xff", b"\0")) else None
    if mp3:
        yield mp3
        return
    with ExitStack() as opened:
        name = os.fsencode(path) if has_stray_bytes(str(path)) else path
        file = opened.enter_context(soundfile.SoundFile(name))
        stream = opened.enter_context(path.open("rb"))
        if file.format == "OGG" and _ends_within_a_page(stream, path.stat().st_size):
            raise truncated(path)
        count = re.search(rb"sample_count -i (\d+)", start)
        if file.format == "NIST" and count and int(count[1]) > file.frames:
            raise truncated(path)
        if start[:4] in _SIZE_FIELDS:
            content = opened.enter_context(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
            if _mend_size(content, stream, path):
                file = opened.enter_context(soundfile.SoundFile(content))
        yield _Seekable(file)


def _mend_size(content: mmap.mmap, stream: BinaryIO, path: Path) -> bool:
    """If a WAV header states too few bytes, correct it in memory. Refuses a truncated file."""
    with soundfile.SoundFile(stream):  # this leaves the stream at the first sample
        header_size = stream.tell()
    marker, layout = _SIZE_FIELDS[content[:4]]
    at = content.rfind(marker, 0, header_size)
    if at < 0:
        return False
    (stated,) = struct.unpack_from(layout, content, at)
    if len(content) - at + _SLACK < stated < _PIPED_BYTES:
        raise truncated(path)
    if content[:4] not in _WAV or not _samples_go_on(content, header_size + stated, layout[0]):
        return False
    size = len(content) - header_size
    field = layout[0] + layout[-1]
    if size >= 256 ** struct.calcsize(field):
        raise InputError(
            f"{path} is over the 4 GB that a WAV header can state. Convert it to FLAC."
        )
    field_at = at + struct.calcsize(layout) - struct.calcsize(field)
    struct.pack_into(field, content, field_at, size - size % 2)
    return True


def _samples_go_on(content: mmap.mmap, end: int, byte_order: str) -> bool:
    """Whether what follows the stated end is not a chunk that fits the file, a tag or padding."""
    if len(content) - end < _TRAILER or _TAG_OR_PADDING.match(content, end):
        return False
    chunk = _CHUNK.match(content[end : end + 9])
    if not chunk:
        return True
    (size,) = struct.unpack(f"{byte_order}I", chunk["size"])
    return size > len(content) - end + _SLACK


def _ends_within_a_page(stream: BinaryIO, size: int) -> bool:
    """An Ogg page has 27 bytes, the last of which counts the sizes of its segments that follow."""
    stream.seek(max(0, size - 2**16))  # no page is longer
    tail = stream.read()
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except FileNotFoundError:
        raise InputError(f"{path} is missing: there is no such file.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _cause(start: bytes, error: soundfile.LibsndfileError) -> str:
    if not start:
        return "is empty: it holds no samples."
    if start.startswith(b"NIST") and b"shorten" in start:
        return "is shorten-compressed SPHERE. Convert it with 'sph2pipe -f wav'."
    return (
        f"is corrupt, truncated or in an unknown format ({error.error_string.rstrip('.')}). "
        "Copy it again, or convert it to WAV or FLAC."
    )


def truncated(path: Path) -> InputError:
    """The error for a file that ends too early."""
    return InputError(
        f"{path} is truncated: it ends earlier than it should. Copy it again. If the original is "
        "the same, convert it to FLAC to use the audio that it has."
    )
