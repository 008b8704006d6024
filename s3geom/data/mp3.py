"""Reading a stretch of an MP3 file in a time that does not grow with the file.

An MP3 file is a chain of frames with no table of where they are. libsndfile walks that chain at
every seek, and its decoder then prints errors about the bytes that it skipped. So the frames are
found once for each file, and the decoder is given those of one stretch, as a file of their own.
"""

import io
import mmap
import re
from array import array
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from s3geom.base.errors import InputError
from s3geom.storage.stamps import Stamp, stamp

# A frame's bits may be stored in the frames before it, so decoding starts this many earlier. The
# decoder's rounding has a cycle that divides it, which makes a stretch equal to that of the whole.
_LEAD = 32
_REACH = 511  # bytes by which a frame may refer back
_LONGEST_FRAME = 2881  # bytes
_HEADER = re.compile(rb"\xff[\xe2-\xfd].", re.DOTALL)
_LENGTH_TAG = re.compile(b"Xing|Info")
_ZEROS = re.compile(b"\0+")
# By the header's version: MPEG 1, 2 and 2.5. Then kilobits a second, by its layer: III and II.
_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_MPEG1_KILOBITS = {
    1: (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    2: (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
}
_MPEG2_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)


class _Frame(NamedTuple):
    size: int = 0
    """In bytes. It is 0 for what is not a frame."""
    samples: int = 0
    rate: int = 0


def open_mp3(path: Path) -> "Mp3 | None":
    """None if the file does not start, after any tags, with frames of MPEG layer II or III."""
    edges = _frame_edges(path, stamp(path))
    return Mp3(path, edges) if len(edges) > 1 else None


class Mp3:
    """An MP3 file, and the byte at which each of its frames starts."""

    def __init__(self, path: Path, edges: "array[int]") -> None:
        self._path, self._edges = path, edges
        first_frame = self._bytes(0, 1)
        _, self._frame_samples, self.rate = _frame(first_frame[:3])
        self.samples = (len(edges) - 1) * self._frame_samples
        # A first frame may state the length, and the encoder's delay, in place of holding sound.
        self._opening = first_frame if _LENGTH_TAG.search(first_frame) else b""
        if self._opening:
            with self._as_file(self._bytes(1, _LEAD)) as file:
                self.samples = file.frames

    def read(self, first: int, stop: int) -> np.ndarray:
        """(samples, channels), float32. There are fewer than asked for if the file ends early."""
        skipped = max(first // self._frame_samples // _LEAD - 1, 0) * _LEAD
        origin = skipped * self._frame_samples
        count = (stop - origin) // self._frame_samples + _LEAD
        begin = skipped + bool(self._opening)
        content = self._bytes(begin, begin + count)
        if skipped:
            content = _with_silent_start(content)
        if not self._opening:  # libsndfile stops at a length that it guesses from the bytes
            content = content.ljust(count * _LONGEST_FRAME, b"\0")
        with self._as_file(content) as file:
            return file.read(stop - origin, dtype="float32", always_2d=True)[first - origin :]

    def _as_file(self, content: bytes) -> soundfile.SoundFile:
        opening = self._opening
        if opening:
            opening = _restated(opening, len(self._edges) - 2, len(opening) + len(content))
        return soundfile.SoundFile(io.BytesIO(opening + content))

    def _bytes(self, first: int, stop: int) -> bytes:
        """These frames, as far as the file has them, without any tags that lie between them."""
        edges = self._edges[min(first, len(self._edges) - 1) : stop + 1]
        with self._path.open("rb") as stream:
            stream.seek(edges[0])
            content = stream.read(edges[-1] - edges[0])
        starts = (edge - edges[0] for edge in edges[:-1])
        return b"".join(content[at : at + _frame(content[at : at + 3]).size] for at in starts)


@lru_cache(maxsize=16)
def _frame_edges(path: Path, _version: Stamp | None) -> "array[int]":
    """The byte at which each frame starts, and then the one after the last frame."""
    edges, rates, end = array("q"), set(), 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at = _after_tags(content, 0)
        if not _starts_chain(content, at):
            return edges
        while at < len(content):
            size, _, rate = _frame(content[at : at + 3])
            if size and at + size <= len(content):
                edges.append(at)
                rates.add(rate)
                at = end = at + size
            else:
                at = _next_frame(content, at + bool(size))
    if len(rates) > 1:
        raise InputError(f"{path} joins parts of several sample rates. Convert each to FLAC.")
    edges.append(end)
    return edges


def _after_tags(content: mmap.mmap, at: int) -> int:
    """The first byte from here on that is not in an ID3 tag, or in the zeros that pad one."""
    while content[at : at + 3] == b"ID3":
        at += 10 + sum(byte << 7 * i for i, byte in enumerate(content[at + 6 : at + 10][::-1]))
    padding = _ZEROS.match(content, at)
    return padding.end() if padding else at


def _starts_chain(content: mmap.mmap, at: int) -> bool:
    """Whether three frames follow each other from here, as other bytes rarely seem to."""
    for _ in range(3):
        size = _frame(content[at : at + 3]).size
        at += size
    return size > 0


def _next_frame(content: mmap.mmap, at: int) -> int:
    """The first frame from here on, past tags and damage."""
    starts = (header.start() for header in _HEADER.finditer(content, _after_tags(content, at)))
    return next((start for start in starts if _starts_chain(content, start)), len(content))


@lru_cache(maxsize=1024)
def _frame(header: bytes) -> _Frame:
    """The frame that starts with these three bytes."""
    if not _HEADER.fullmatch(header):
        return _Frame()
    version, layer = header[1] >> 3 & 3, header[1] >> 1 & 3
    bit_rate, which, padding = header[2] >> 4, header[2] >> 2 & 3, header[2] >> 1 & 1
    if version not in _RATES or layer not in _MPEG1_KILOBITS or which == 3 or bit_rate in (0, 15):
        return _Frame()
    kilobits = (_MPEG1_KILOBITS[layer] if version == 3 else _MPEG2_KILOBITS)[bit_rate - 1]
    samples = 576 if version != 3 and layer == 1 else 1152
    rate = _RATES[version][which]
    return _Frame(samples * kilobits * 125 // rate + padding, samples, rate)


def _with_silent_start(content: bytes) -> bytes:
    """These frames, with those made silent whose bits may lie before the first of them.

    After its header, a frame of layer III says how many bytes back its bits start, and then how
    many there are. A silent one has none, and passes on the bytes that later frames refer back to.
    """
    frames, at, passed_on = bytearray(content), 0, 0
    while passed_on < _REACH and frames[at + 1 : at + 2] and frames[at + 1] >> 1 & 3 == 1:
        size, samples, _ = _frame(bytes(frames[at : at + 3]))
        if not size:
            break
        is_mono, has_checksum = frames[at + 3] >> 6 == 3, not frames[at + 1] & 1
        bits, length = (9, 17 if is_mono else 32) if samples == 1152 else (8, 9 if is_mono else 17)
        first = at + 4 + 2 * has_checksum
        back = min(passed_on, 2**bits - 1)
        frames[first : first + length] = (back << 8 * length - bits).to_bytes(length, "big")
        at += size
        passed_on += at - first - length
    return bytes(frames)


def _restated(opening: bytes, frames: int, size: int) -> bytes:
    """The first frame, stating at least so many frames, and this many bytes for the file.

    The decoder stops after the stated frames, which are too few if files have been joined. It
    prints a warning if the bytes are wrong.
    """
    tag = next(_LENGTH_TAG.finditer(opening)).end()
    flags, at = opening[tag + 3], tag + 4
    restated = bytearray(opening)
    if flags & 1:
        stated = int.from_bytes(opening[at : at + 4])
        restated[at : at + 4] = max(stated, frames).to_bytes(4)
        at += 4
    if flags & 2:
        restated[at : at + 4] = size.to_bytes(4)
    return bytes(restated)
