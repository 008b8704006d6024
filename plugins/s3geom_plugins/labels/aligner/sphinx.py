"""Forced alignment of one utterance with pocketsphinx.

This file's bytes are part of every alignment's cache key.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

import s3geom

Word = tuple[str, tuple[str, ...]]
"""A spelling and its pronunciations. With none, those of pocketsphinx's dictionary are used.

If one of them is made of ``NOISE``, the word is unknown and all its phones are given as SPN.
"""

NOISE = "+SPN+"
FRAME_RATE = 100
_STRETCH = 100  # frames over which the fit is averaged
_LAG = 1  # frames by which pocketsphinx's boundaries run early
BEAMS = [(1e-48, 7e-29), (1e-100, 1e-80), (1e-300, 1e-300)]  # for states and for words


def align(utterance: s3geom.Utterance, words: Sequence[Word]) -> str:
    """One line of JSON: ``null`` if the words cannot be aligned, else the tiers and the worst fit.

    A tier is its labels and their boundaries in frames, which are one more.
    """
    audio, decoder = audio_of(utterance), shared_decoder()
    names = [enter(decoder, word) for word in words]
    for beam, word_beam in BEAMS:
        set_beams(decoder, beam, word_beam)
        try:
            decoder.set_align_text(" ".join(names))
            _decode(decoder, audio)
            if decoder.hyp() is None:
                continue
            decoder.set_alignment()
            _decode(decoder, audio)
        except RuntimeError:
            shared_decoder.cache_clear()  # a failed pass may leave it in mid-utterance
            decoder = shared_decoder()
            names = [enter(decoder, word) for word in words]
            continue
        tiers = _tiers(decoder.get_alignment(), names, words)
        if tiers:
            return json.dumps(tiers, separators=(",", ":"))
    return "null"


def audio_of(utterance: s3geom.Utterance) -> bytes:
    """Its samples as the decoder takes them."""
    samples = s3geom.read_audio(utterance, 16000)
    samples = samples * (32767 / max(1.0, float(np.abs(samples).max(initial=0))))
    return np.rint(samples).astype(np.int16).tobytes()


def set_beams(decoder: Any, beam: float, word_beam: float) -> None:
    """How far behind the best path others are still followed, from the next text on."""
    for option, value in [("beam", beam), ("pbeam", beam), ("wbeam", word_beam)]:
        decoder.config[option] = value


@cache
def shared_decoder() -> Any:
    """This process's decoder."""
    from pocketsphinx import Decoder

    return Decoder(lm=None, bestpath=False, loglevel="FATAL")


def enter(decoder: Any, word: Word) -> str:
    """The word's name in the decoder. Ours are named by their sound, so none is ever redefined."""
    spelling, pronunciations = word
    if not pronunciations:
        return spelling
    name = f"_{s3geom.digest(pronunciations)}"
    if decoder.lookup_word(name) is None:
        for number, phones in enumerate(pronunciations, 1):
            decoder.add_word(name if number == 1 else f"{name}({number})", phones, False)
    return name


def _decode(decoder: Any, audio: bytes) -> None:
    decoder.reinit_feat()  # or the noise estimate of one utterance reaches the next
    decoder.start_utt()
    decoder.process_raw(audio, full_utt=True)
    decoder.end_utt()


def _tiers(alignment: Any, names: list[str], words: Sequence[Word]) -> dict[str, Any] | None:
    """None if the search ended before the last word, which it does without an error."""
    spoken, end = 0, 0
    rows: dict[str, list[tuple[int, str]]] = {"phones": [], "words": []}
    scores: list[float] = []
    for entry in alignment or ():
        is_word = spoken < len(names) and entry.name.partition("(")[0] == names[spoken]
        is_unknown = is_word and any(NOISE in phones for phones in words[spoken][1])
        filler = "SIL" if entry.name.startswith("<") else "SPN"
        rows["words"].append((entry.start, words[spoken][0] if is_word else filler))
        for phone in entry:
            label = "SPN" if is_unknown or "+" in phone.name else phone.name
            rows["phones"].append((phone.start, label))
            scores += [np.nan if is_unknown else phone.score / phone.duration] * phone.duration
        spoken += is_word
        end = entry.start + entry.duration
    if spoken < len(names) or not end:
        return None
    tiers: dict[str, Any] = {"worst": _worst_stretch(np.array(scores))}
    for tier, row in rows.items():
        starts, labels = zip(*row, strict=True)
        tiers[tier] = labels, [0, *(frame + _LAG for frame in (*starts[1:], end))]
    return tiers


def _worst_stretch(scores: np.ndarray) -> tuple[float, int]:
    """The lowest mean score of any stretch of frames, and the frame in its middle.

    A frame's score is how far its state falls short of the best one, so 0 is a perfect fit. An
    unknown word has NaN, and counts as perfect: it says nothing against the transcript.
    """
    length = min(_STRETCH, len(scores))
    means = np.convolve(np.nan_to_num(scores), np.ones(length) / length, "valid")
    return round(float(means.min()), 1), int(means.argmin()) + length // 2
