"""The two products of a pass over a probe's rows, which are only as wide as there are classes.

MKL shares so narrow a product badly among its threads. A batch of products, each on one slice of
the rows and one thread, is up to half as fast again.
"""

import torch
from torch import Tensor

from s3geom.numerics.products import linear, uses_onednn

_NARROW = 128  # classes
_SLICE = 640  # the most rows in a slice, which then stays in a core's cache


def scores(weight: Tensor, x: Tensor) -> Tensor:
    """``weight @ x.T`` (classes, rows), for ``x`` (rows, width)."""
    slices, size = _slicing(len(weight), x)
    if not size:
        return linear(weight, x)
    stop, product = slices * size, x.new_empty(len(weight), len(x))
    parts = weight.expand(slices, -1, -1) @ x[:stop].unflatten(0, (slices, size)).mT
    product[:, :stop].unflatten(1, (slices, size)).copy_(parts.transpose(0, 1))
    if stop < len(x):
        product[:, stop:] = weight @ x[stop:].T
    return product


def weighted_sums(weights: Tensor, x: Tensor) -> Tensor:
    """``weights @ x`` (classes, width), for ``weights`` (classes, rows)."""
    slices, size = _slicing(len(weights), x)
    if not size:
        return linear(weights, x.T)
    stop = slices * size
    by_slice = weights[:, :stop].unflatten(1, (slices, size)).transpose(0, 1)
    parts = by_slice @ x[:stop].unflatten(0, (slices, size))
    return parts.sum(0).addmm_(weights[:, stop:], x[stop:])


def are_sliced(classes: int, x: Tensor) -> bool:
    """Whether the products take ``x`` in slices, so that it need not fit a cache as a whole."""
    return x.is_cpu and classes <= _NARROW and not uses_onednn()


def _slicing(classes: int, x: Tensor) -> tuple[int, int]:
    """How many slices, as many for each thread, and their rows: 0 where slicing would not pay."""
    if not are_sliced(classes, x):
        return 1, 0
    threads = torch.get_num_threads()
    slices = threads * -(-len(x) // (threads * _SLICE))
    return slices, len(x) // slices
