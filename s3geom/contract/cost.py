"""What a plugin expects its work to take, for the forecasts of ``s3geom check``."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    """A rough estimate for a CPU, which an upstream's or a metric's ``estimated_cost`` gives.

    >>> rows, width = 10_000, 768
    >>> Cost(memory=4 * rows * width, operations=2 * rows * width**2).memory / 1e6
    30.72
    """

    memory: float
    """The most bytes that it holds at one time."""
    operations: float
    """Additions and multiplications in large float32 matrix products. Count other work as the
    operations that such a product would do in the same time."""
