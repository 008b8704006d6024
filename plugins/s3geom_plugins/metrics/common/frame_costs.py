"""Estimates for ``s3geom check`` that several metrics of frames share."""

import s3geom

READING = 300  # the operations of a matrix product that take as long as reading one stored value


def covariance_cost(points: int, width: int, held: int = 0) -> s3geom.Cost:
    """Of summing these frames' covariance and decomposing it, with ``held`` of them in memory."""
    memory = 1e8 + 4 * width * (3 * held + 40 * width)
    return s3geom.Cost(memory, points * width * (READING + 2 * width) + 50 * width**3)


def sample_cost(points: int, width: int, most: int) -> s3geom.Cost:
    """The same for a sample of at most so many frames, which is held whole."""
    return covariance_cost(min(points, most), width, held=min(points, most))
