"""bfloat16 on a CPU that lacks it, at about the speed of float32."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_PRODUCTS = ("linear", "addmm", "mm", "bmm", "matmul", "conv1d", "conv2d", "convolution")


class _Widened(TorchDispatchMode):
    """Multiplies bfloat16 operands in float32 and rounds the result, as the hardware does."""

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None):
        name = function.overloadpacket.__name__
        is_rounded = any(getattr(x, "dtype", None) == torch.bfloat16 for x in tree_leaves(args))
        if not (is_rounded and (name in _PRODUCTS or "attention" in name)):
            return function(*args, **kwargs or {})
        wide = tree_map_only(torch.Tensor, torch.Tensor.float, (args, kwargs or {}))
        result = function(*wide[0], **wide[1])
        return tree_map_only(torch.Tensor, torch.Tensor.bfloat16, result)


@contextmanager
def imitated_bfloat16() -> Iterator[None]:
    """Within it, s3geom takes this CPU to have bfloat16. Attention's weights are not rounded."""
    autocast = torch.autocast

    @contextmanager
    def widened(*arguments: Any, **named: Any) -> Iterator[None]:
        with autocast(*arguments, **named), _Widened():
            yield

    with patch("s3geom.engine.devices.has_precision"), patch("torch.autocast", widened):
        yield
