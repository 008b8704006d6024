"""A linear layer with an optional GELU, by torch's public operators and by oneDNN's fused one."""

import warnings
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from s3geom.numerics.torch_state import full_precision

Operands = tuple[Tensor, Tensor, Tensor | None, bool]
"""The input, the weight, the bias, and whether GELU follows."""


def torch_linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
    """On any device, and in any precision."""
    y = torch.nn.functional.linear(x, weight, bias)
    return torch.nn.functional.gelu(y) if gelu else y


def fused_linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
    """On the CPU. The operator is private to torch, so ask ``equals_torch`` first."""
    activation, algorithm = ("gelu", "none") if gelu else ("none", "")
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], algorithm)


def equals_torch(
    fast: Callable[..., Tensor], cases: Iterable[Operands], rtol: float, atol: float
) -> bool:
    """Whether ``fast`` equals ``torch_linear`` on these cases. It warns if not.

    A release of torch may alter or remove a private operator.
    """
    for case in cases:
        try:
            with full_precision():
                if not torch.allclose(fast(*case), torch_linear(*case), rtol, atol):
                    raise ValueError("its values differ from torch's own")
        except Exception as error:
            warnings.warn(
                f"s3geom's fast path for products in {case[0].dtype} fails with torch "
                f"{torch.__version__} ({error}), so torch's own products are used. They can be "
                "slower.",
                stacklevel=2,
            )
            return False
    return True
