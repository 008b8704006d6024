"""The loudness contour of an utterance, against which labels and copies are checked."""

from base64 import b64decode, b64encode

import numpy as np

STEP = 0.02
"""Seconds for each value of a contour."""
FLOOR = -110
"""The lowest level, in dB. A byte then holds a level in steps of half a dB."""


def pack_loudness(samples: np.ndarray, rate: int) -> str:
    """The contour of some samples, as text of 240 kB for each hour.

    Each value is the variance of a window, so a constant offset in the samples does not count.
    The text of a multiple of three values can be joined to that of the samples that follow.
    """
    starts = np.rint(np.arange(int(len(samples) / rate / STEP)) * rate * STEP).astype(int)
    if not len(starts):
        return ""
    windows = np.lib.stride_tricks.sliding_window_view(samples, max(1, int(rate * STEP)))
    power = windows[starts.clip(max=len(windows) - 1)].var(axis=1)
    levels = 2 * (10 * np.log10(power + 1e-20) - FLOOR)
    return b64encode(np.rint(levels).clip(0, 255).astype(np.uint8).tobytes()).decode()


def decibels(packed: str) -> np.ndarray:
    """The contour that ``pack_loudness`` gave, in dB relative to full scale."""
    return np.frombuffer(b64decode(packed), np.uint8) / 2 + FLOOR
