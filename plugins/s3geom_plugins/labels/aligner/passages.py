"""Forced alignment of a long recording, a passage at a time.

Aligning phones takes memory that grows with the square of the length. So a first pass follows the
transcript through a window of the audio, and ends a passage at a pause between two of its words.
This file's bytes are part of such an alignment's cache key.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import s3geom
from s3geom_plugins.labels.aligner import sphinx
from s3geom_plugins.labels.aligner.sphinx import FRAME_RATE, Word

POOR_FIT = -50
"""For the worst second; right transcripts score -10 to -45, also in noise."""
_WINDOW = 30 * FRAME_RATE
_UNSETTLED = 3 * FRAME_RATE  # at the end of a window, where later speech may yet change the path
_WORDS = 250  # more than anyone says in a window
_MOST_POOR = 0.2  # of the time


def align(utterance: s3geom.Utterance, words: Sequence[Word]) -> str:
    """What ``sphinx.align`` gives. A passage that fits poorly is unknown, if there are few."""
    tiers: dict[str, Any] = {"phones": ([], [0]), "words": ([], [0])}
    poor = []
    for first, stop, spoken in _passages(utterance, words):
        found = _aligned(_stretch(utterance, first, stop), spoken)
        if found is None:
            poor.append((first, stop))
        for name, (labels, frames) in tiers.items():
            own_labels, own_frames = found[name] if found else (["SPN"], [0, stop - first])
            labels += own_labels
            frames += [*(first + frame for frame in own_frames[1:-1]), stop]
    lost = sum(stop - first for first, stop in poor) / FRAME_RATE
    is_refused = lost > _MOST_POOR * utterance.duration
    worst = (2 * POOR_FIT, poor[0][0]) if is_refused else (0, 0)
    return json.dumps(tiers | {"worst": worst, "lost": lost}, separators=(",", ":"))


def _aligned(passage: s3geom.Utterance, words: Sequence[Word]) -> dict[str, Any] | None:
    if not words:
        return {"phones": (["SIL"], [0, 0]), "words": (["SIL"], [0, 0])}
    found = json.loads(sphinx.align(passage, words))
    return found if found and found["worst"][0] >= POOR_FIT else None


def _passages(
    utterance: s3geom.Utterance, words: Sequence[Word]
) -> Iterator[tuple[int, int, Sequence[Word]]]:
    """The first frame of each passage, the one after its last, and its words."""
    first, end = 0, int(utterance.duration * FRAME_RATE)
    while words and end - first > _WINDOW:
        times = _word_times(_stretch(utterance, first, first + _WINDOW), words[:_WORDS])
        # The gap before each word, and the one after the last.
        opens = np.array([0, *(stop for _, stop in times)])
        closes = np.array([*(start for start, _ in times), _WINDOW])
        settled = _WINDOW - _UNSETTLED
        lengths = closes.clip(_WINDOW // 3, settled) - opens.clip(_WINDOW // 3, settled)
        middles = (opens.clip(min=_WINDOW // 3) + closes.clip(max=settled)) // 2
        is_usable = (closes >= _WINDOW // 3) & (opens <= settled)
        count = int(np.where(is_usable, lengths, -1).argmax())
        stop = first + int(middles[count] if is_usable.any() else settled)
        yield first, stop, words[:count]
        first, words = stop, words[count:]
    yield first, end, words


def _stretch(utterance: s3geom.Utterance, first: int, stop: int) -> s3geom.Utterance:
    start, end = (utterance.start + frame / FRAME_RATE for frame in (first, stop))
    return replace(utterance, start=start, end=end, checksum="")


def _word_times(window: s3geom.Utterance, words: Sequence[Word]) -> list[tuple[int, int]]:
    """The first frame and the one after the last, for as many of the words as are heard."""
    decoder = sphinx.shared_decoder()
    names = [sphinx.enter(decoder, word) for word in words]
    sphinx.set_beams(decoder, *sphinx.BEAMS[1])
    decoder.set_align_text(" ".join(names))
    decoder.reinit_feat()
    decoder.start_utt()
    decoder.process_raw(sphinx.audio_of(window), full_utt=True)
    times: list[tuple[int, int]] = []
    for segment in decoder.seg() or ():  # before the end, the best path need not finish the text
        if segment.word.partition("(")[0] in names[len(times) : len(times) + 1]:
            times.append((segment.start_frame, segment.end_frame + 1))
    decoder.end_utt()
    return times
