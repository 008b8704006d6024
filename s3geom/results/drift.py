"""The rule for how far a value from a model in 16 bits may be from the one in float32."""

from dataclasses import replace

import numpy as np

from s3geom.contract.metric import Flag, Result

TOLERANCE = 0.002
"""A value that may be off by more is approximate."""
BOUND, DRIFT = "precision_bound", "precision_drift"
"""The details that say how far a value may be off, and how far it moved on the sample."""
APPROXIMATE: Flag = "approximate"


def frame_shift(reduced: np.ndarray, exact: np.ndarray) -> float:
    """How far frames (frames, width) moved, over their usual distance from the mean. At most 1."""
    moved = float(np.sqrt(np.mean(np.sum((reduced - exact) ** 2, axis=1))))
    usual = float(np.median(np.linalg.norm(exact - exact.mean(0), axis=1)))
    return moved / max(usual, moved) if moved else 0.0


def least_bound(value: float, shift: float, points: float) -> float:
    """What a value of so many points may be off by, even if it did not move on the sample.

    A smooth measure moves by a small part of the shift. In a count, such as an accuracy, about that
    share of the points change sides, each at random.
    """
    return max(abs(value), 1) * max(0.1 * shift, 3 * (shift / max(points, 1)) ** 0.5)


def with_drift(result: Result, drift: float, bound: float, sample: str) -> Result:
    """The result with its drift on ``sample``, and approximate if ``bound`` is too large."""
    result = replace(result, details={**result.details, DRIFT: drift, BOUND: bound})
    if bound <= TOLERANCE:
        return result
    said = f"It may be off by {bound:.2g}: on {sample}, it is {abs(drift):.2g} from float32's."
    return _approximate(result, said)


def with_unknown_drift(result: Result, bound: float, reason: str) -> Result:
    """The result as approximate, since the sample gave no value to compare."""
    result = replace(result, details={**result.details, BOUND: max(bound, TOLERANCE)})
    return _approximate(result, f"Its drift from float32 is unknown. On the sample: {reason}")


def _approximate(result: Result, said: str) -> Result:
    message = f"{result.message} {said}".strip()
    return replace(result, status=[*result.status, APPROXIMATE], message=message)
