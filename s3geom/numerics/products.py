"""The matrix products that encoding, covariances and probes spend their time in, and memory."""

import platform

import numpy as np
import torch

# torch sends float32 products to MKL, which runs at under half speed on AMD processors.
# oneDNN, which torch also ships, is as fast on Intel's and at full speed on AMD's.
_ONEDNN = (
    platform.machine().lower() in ("x86_64", "amd64")
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_SMALL = 1 << 20  # multiply-adds; below this, oneDNN's set-up costs more than it saves
_BAND = 192  # lines of a symmetric product computed at a time, to skip most of one triangle
_PADDING = 128  # oneDNN compiles a kernel for each shape, which takes a millisecond


def linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, *, gelu: bool = False
) -> torch.Tensor:
    """``x @ weight.T + bias``, then GELU if asked, by the fastest route. For inference only."""
    if _ONEDNN and x.is_cpu and x.dtype == torch.float32 and x.numel() * len(weight) >= _SMALL:
        if not (weight.is_contiguous() or weight.T.is_contiguous()):
            weight = weight.contiguous()  # or oneDNN takes a reference kernel, 100 times slower
        activation, algorithm = ("gelu", "none") if gelu else ("none", "")
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], algorithm)
    y = torch.nn.functional.linear(x, weight, bias)
    return torch.nn.functional.gelu(y) if gelu else y


def gram(x: torch.Tensor, factors: torch.Tensor | float = 1.0) -> torch.Tensor:
    """``x.T @ x``, once each row of ``x`` has been multiplied by its factor."""
    count, width = x.shape
    columns, product = x.new_empty(width, count + -count % _PADDING), x.new_empty(width, width)
    torch.mul(x.T, factors, out=columns[:, :count])  # on every core, unlike contiguous()
    columns[:, count:] = 0
    step = _BAND if x.is_cpu else width
    for start in range(0, width, step):
        band = slice(start, start + step)
        part = linear(columns[start:], columns[band])
        product[band, start:], product[start:, band] = part.T, part
    return product


def large_empty(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Float32 memory. numpy asks for huge pages, which torch does not, and they fill far faster."""
    if device.type == "cpu":
        return torch.from_numpy(np.empty(shape, np.float32))
    return torch.empty(shape, dtype=torch.float32, device=device)
