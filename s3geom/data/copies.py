"""Finding the utterances that are copies of one recording.

Exact copies have one checksum. A lossy, resampled or rescaled copy has nearly the same length and
loudness contour, but so may another take of the sentence. So the contour only picks candidates,
and their waveforms decide. Two lossless files at one rate must agree but for their volume, so
that a second microphone or a version with added noise is not taken for a copy.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from s3geom.contract.corpus import Utterance
from s3geom.data.audio import read_audio
from s3geom.data.loudness import STEP, decibels

_PADDING = 0.25  # seconds that a codec may add
_RHYTHMS = np.linspace(1, 9, 48)  # Hz
_CANDIDATES = 2  # for each utterance
_BATCH = 256
_RATE = 4000  # Hz; every codec keeps the waveform below half of this
_BLOCK = 200  # samples
_LONG = 120  # seconds; of a longer recording, only an excerpt is compared
_EXCERPT = 30  # seconds
_EDGE = 6  # blocks at each end of an excerpt, which a delayed copy's may lack


def find_near_copies(
    utterances: Sequence[Utterance], loudness: Mapping[str, str]
) -> list[tuple[str, str]]:
    """The checksums of pairs of utterances that hold one waveform, though their samples differ."""
    distinct = {utterance.checksum: utterance for utterance in utterances}
    ordered = sorted(distinct.values(), key=lambda u: (u.duration, u.checksum))
    return [
        (one.checksum, other.checksum)
        for one, other in _candidates(ordered, loudness)
        if _same_contour(one, other, loudness) and _same_waveform(one, other, loudness)
    ]


def group_copies(
    utterances: Sequence[Utterance], near: Sequence[Sequence[str]]
) -> list[list[Utterance]]:
    """Each recording that occurs more than once, with the likeliest original first."""
    joined: dict[str, set[str]] = {}
    for one, other in near:
        both = joined.get(one, {one}) | joined.get(other, {other})
        joined |= dict.fromkeys(both, both)
    names = {checksum: min(group) for checksum, group in joined.items()}
    groups = defaultdict(list)
    for utterance in utterances:
        groups[names.get(utterance.checksum, utterance.checksum)].append(utterance)
    return [sorted(group, key=_preference) for group in groups.values() if len(group) > 1]


def _preference(utterance: Utterance) -> tuple[bool, int, str]:
    """Lossless files first, and then short names: a copy's name tends to add to the original's."""
    return _is_lossy(utterance), len(utterance.id), utterance.id


def _is_lossy(utterance: Utterance) -> bool:
    return utterance.path.suffix.lower() in (".mp3", ".ogg", ".oga", ".opus", ".m4a")


def _is_converted(one: Utterance, other: Utterance) -> bool:
    """Whether a codec or resampling could account for a difference between the two."""
    return _is_lossy(one) or _is_lossy(other) or one.sample_rate != other.sample_rate


def _candidates(
    ordered: Sequence[Utterance], loudness: Mapping[str, str]
) -> Iterator[tuple[Utterance, Utterance]]:
    """Each utterance with the few that are most like it in rhythm, of those just longer."""
    durations = np.array([utterance.duration for utterance in ordered])
    times = np.arange(int(min(durations[-1], _LONG) / STEP) + 1) * STEP
    waves = np.exp(2j * np.pi * np.outer(times, _RHYTHMS))
    rhythms = np.empty((len(ordered), len(_RHYTHMS)), np.float32)
    for index, utterance in enumerate(ordered):
        envelope = _envelope(loudness[utterance.id])[: len(times)]
        # The magnitudes of a spectrum are the same after a delay or padding.
        spectrum = np.abs(envelope @ waves[: len(envelope)]) * np.sqrt(_RHYTHMS)
        rhythms[index] = _unit(spectrum - spectrum.mean())
    for first in range(0, len(ordered), _BATCH):
        stops = np.searchsorted(durations, durations[first : first + _BATCH] + _PADDING, "right")
        likeness = rhythms[first : first + _BATCH] @ rhythms[first : stops[-1]].T
        for row, stop in enumerate(stops):
            later = likeness[row, row + 1 : stop - first]
            alike = np.flatnonzero(later > 0.9)
            for step in alike[np.argsort(-later[alike])[:_CANDIDATES]]:
                yield ordered[first + row], ordered[first + row + 1 + step]


def _envelope(packed: str) -> np.ndarray:
    return 10 ** (decibels(packed) / 20)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) + 1e-20)


def _same_contour(one: Utterance, other: Utterance, loudness: Mapping[str, str]) -> bool:
    a, b = (_unit(_envelope(loudness[utterance.id])) for utterance in (one, other))
    size = len(a) + len(b)
    correlations = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size).conj(), size)
    return correlations.max() > (0.97 if _is_converted(one, other) else 0.998)


def _same_waveform(one: Utterance, other: Utterance, loudness: Mapping[str, str]) -> bool:
    """Whether, at the best delay, they agree in every block of 50 ms in which either is loud.

    Stimuli that were edited from one recording differ in some block, and so are not copies.
    """
    compared = slice(None)
    if one.duration > _LONG:
        loudest = decibels(loudness[one.id]).argmax() * STEP
        start = np.clip(round(loudest - _EXCERPT / 2), 0, int(one.duration) - _EXCERPT)
        one, other = _excerpt(one, start), _excerpt(other, start)
        compared = slice(_EDGE, _EXCERPT * _RATE // _BLOCK - _EDGE)
    pair = [_unit(read_audio(utterance, _RATE)) for utterance in (one, other)]
    size = _BLOCK * 2 ** int(np.log2(2 * max(map(len, pair)) / _BLOCK + 1) + 1)
    first, second = (np.fft.rfft(samples, size) for samples in pair)
    # The delay is found to an eighth of a sample.
    delay = np.fft.irfft(first * second.conj(), 8 * size).argmax() / 8
    second = second * np.exp(-2j * np.pi * delay * np.fft.rfftfreq(size))
    a, b = (np.fft.irfft(spectrum).reshape(-1, _BLOCK)[compared] for spectrum in (first, second))
    energy, error = (a**2 + b**2).sum(axis=1), ((a - b) ** 2).sum(axis=1)
    loud = energy > energy.max() / 30
    allowed = 0.05 if _is_converted(one, other) else 1e-6
    return bool(error.sum() < allowed * energy.sum() and (error < 0.25 * energy)[loud].all())


def _excerpt(utterance: Utterance, offset: float) -> Utterance:
    start = utterance.start + offset
    return replace(utterance, start=start, end=start + _EXCERPT, checksum="")
