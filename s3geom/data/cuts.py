"""Where to cut a long recording. Every cut is on the grid of its loudness contour.

That grid's 20 ms are also most models' frame shift, so a piece's frames fall where the whole
recording's would. Times here are in steps of the grid, unless they are called seconds.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from s3geom.data.inspection import MIN_SECONDS
from s3geom.data.loudness import STEP

Spans = np.ndarray
"""(2, spans): the starts and the ends, in seconds."""

LONGEST_PAUSE = 2.0
"""Seconds. A longer stretch without labelled speech may be speech that nobody has labelled."""
SLACK = 0.0101
"""Seconds by which a cut may miss a boundary, which need not be on the grid."""
_MARGIN = round(0.5 / STEP)  # what is kept of a longer stretch, next to the speech
_CLEAR = 3  # a cut this far from any token is in a pause, and not in a stop's closure
_SMOOTHING = 15  # a stretch must be quiet for about this long
_SHORTEST = round(MIN_SECONDS / STEP) + 1
_FAR = 2**40


def covered(spans: Spans, size: int) -> np.ndarray:
    """(size,): which steps lie in one of the spans, each taken to the nearest steps."""
    firsts, stops = np.rint(spans / STEP).astype(int)
    return _depths(firsts, stops, size) > 0


def usable(speech: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which steps to keep, given those that hold a speaker's speech and other speakers' sounds.

    Silence between two speakers goes to the nearer one, so no step is kept for both.
    """
    steps = np.arange(len(speech))
    before, after = _neighbours(speech)
    pause = np.minimum(after, len(speech)) - np.maximum(before, -1) - 1
    distance = np.minimum(steps - before, after - steps)
    is_near = (pause <= LONGEST_PAUSE / STEP) | (distance <= _MARGIN)
    return is_near & (distance < _distances(others))


def choose_pieces(
    levels: np.ndarray, kept: np.ndarray, sounds: np.ndarray, tokens: Sequence[Spans], most: float
) -> Iterator[tuple[int, int]]:
    """The first step of each piece and the one after its last. None is over ``most`` seconds.

    ``levels`` is the loudness of each step, ``kept`` says which steps to use, and ``sounds`` which
    are not silence. ``tokens`` are those of each timed label.
    """
    size = len(levels)
    longest = max(int(most / STEP + 1e-6), 2 * _SHORTEST + 1)
    shortest = max(longest // 15, _SHORTEST)
    # These have a value for a cut at the start of each step.
    split_tokens = sum((_inside(spans, size) for spans in tokens), np.zeros(size, int))
    distances = _distances(sounds)
    clearance = np.minimum(distances, np.roll(distances, 1)).clip(max=_MARGIN)
    window = np.ones(_SMOOTHING)
    loudness = np.convolve(np.pad(levels, _SMOOTHING // 2, "edge"), window, "valid")

    edges = np.flatnonzero(np.diff(kept, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        # The last piece of a recording also gets what is left after the last whole step.
        while stop - first + (stop == size) > longest:
            cuts = np.arange(first + shortest, min(first + longest, stop - shortest) + 1)
            leaves_little = np.minimum(cuts - first, stop - cuts) < longest / 3
            faults = [  # the gravest first
                split_tokens[cuts],
                clearance[cuts] < _CLEAR,
                leaves_little,
                -clearance[cuts],
                loudness[cuts],
            ]
            cut = int(cuts[np.lexsort(faults[::-1])[0]])
            yield first, cut
            first = cut
        if stop - first >= _SHORTEST:
            yield first, stop


def _inside(spans: Spans, size: int) -> np.ndarray:
    """(size,): how many of the spans a cut at the start of each step would split."""
    firsts = np.ceil((spans[0] + SLACK) / STEP).astype(int)
    stops = np.ceil((spans[1] - SLACK) / STEP).astype(int)
    return _depths(firsts, np.maximum(firsts, stops), size)


def _depths(firsts: np.ndarray, stops: np.ndarray, size: int) -> np.ndarray:
    opened = np.bincount(firsts.clip(0, size), minlength=size + 1)
    closed = np.bincount(stops.clip(0, size), minlength=size + 1)
    return np.cumsum(opened - closed)[:size]


def _neighbours(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each step, the nearest marked one at or before it, and at or after it."""
    steps = np.arange(len(marked))
    before = np.maximum.accumulate(np.where(marked, steps, -_FAR))
    after = np.minimum.accumulate(np.where(marked, steps, _FAR)[::-1])[::-1]
    return before, after


def _distances(marked: np.ndarray) -> np.ndarray:
    steps = np.arange(len(marked))
    before, after = _neighbours(marked)
    return np.minimum(steps - before, after - steps)
