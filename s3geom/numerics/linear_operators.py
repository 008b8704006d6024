"""A linear layer with an optional GELU, by torch's public operators and by oneDNN's fused one."""

import torch
from torch import Tensor


def torch_linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
    """On any device, and in any precision."""
    y = torch.nn.functional.linear(x, weight, bias)
    return torch.nn.functional.gelu(y) if gelu else y


def fused_linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
    """On the CPU. The operator is private to torch, so check it against ``torch_linear`` first."""
    activation, algorithm = ("gelu", "none") if gelu else ("none", "")
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], algorithm)
