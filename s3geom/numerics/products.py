"""The matrix products that encoding, covariances and probes spend their time in."""

from functools import cache

import numpy as np
import torch

from s3geom.numerics.linear_operators import Operands, equals_torch, fused_linear, torch_linear
from s3geom.numerics.sixteen_bits import SixteenBits

# torch sends float32 products to MKL, which runs at under half speed on AMD chips with AVX-512.
# oneDNN, which torch also ships, is at full speed on those, and as fast as MKL on Intel's. Without
# AVX-512, MKL is the faster.
_HAS_ONEDNN = (
    torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
)
_SMALL = 1 << 20  # multiply-adds; below this, oneDNN's set-up costs more than it saves
_BAND = 192  # lines of a symmetric product computed at a time, to skip most of one triangle
_PADDING = 128  # oneDNN compiles a kernel for each shape, which takes a millisecond


def linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, *, gelu: bool = False
) -> torch.Tensor:
    """``x @ weight.T + bias``, then GELU if asked, by the fastest route. For inference only.

    ``x`` is (rows, inputs), ``weight`` is (outputs, inputs) and ``bias`` is (outputs,). The result
    is (rows, outputs), with the type and device of ``x``. While an upstream encodes with a
    ``precision`` of 16 bits, the result has that type. Shapes that do not fit raise torch's
    ``RuntimeError``.

    >>> linear(torch.ones(1, 3), torch.ones(2, 3), torch.tensor([0.0, 1.0]))
    tensor([[3., 4.]])
    """
    reduced = SixteenBits.in_force(x)
    if reduced:
        return reduced.linear(x, weight, bias, gelu)
    is_large = x.numel() * len(weight) >= _SMALL
    if is_large and x.is_cpu and x.dtype == torch.float32 and uses_onednn():
        return _onednn_linear(x, weight, bias, gelu)
    return torch_linear(x, weight, bias, gelu)


def _onednn_linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool
) -> torch.Tensor:
    if not (weight.is_contiguous() or weight.T.is_contiguous()):
        weight = weight.contiguous()  # or oneDNN takes a reference kernel, 100 times slower
    return fused_linear(x, weight, bias, gelu)


@cache
def uses_onednn() -> bool:
    """Whether large float32 products on this CPU go to oneDNN."""
    if not _HAS_ONEDNN:
        return False
    values = np.random.default_rng(0).normal(0, 0.4, (3, 48, 48)).astype(np.float32)
    x, weight, biases = torch.from_numpy(values)
    cases: list[Operands] = [
        (x, weight, None, False),
        (x.T, weight.T, biases[0], False),
        (x[:, :40], weight[:, :40], biases[0], True),
    ]
    return equals_torch(_onednn_linear, cases, rtol=1e-5, atol=2e-5)


def gram(x: torch.Tensor, factors: torch.Tensor | float = 1.0) -> torch.Tensor:
    """``x.T @ x`` (width, width), once each row of ``x`` has been multiplied by its factor."""
    count, width = x.shape
    if x.is_cpu and uses_onednn():  # which needs each band in one piece, and few shapes
        columns = x.new_empty(width, count + -count % _PADDING)
        torch.mul(x.T, factors, out=columns[:, :count])  # on every core, unlike contiguous()
        columns[:, count:] = 0
    elif isinstance(factors, torch.Tensor) or factors != 1:
        columns = x.T * factors
    else:
        columns = x.T
    product = x.new_empty(width, width)
    step = _BAND if x.is_cpu else width
    for start in range(0, width, step):
        band = slice(start, start + step)
        part = linear(columns[start:], columns[band])
        product[band, start:], product[start:, band] = part.T, part
    return product


def large_empty(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """An unfilled float32 tensor. Unlike torch, numpy asks for huge pages, which fill faster."""
    if device.type == "cpu":
        return torch.from_numpy(np.empty(shape, np.float32))
    return torch.empty(shape, dtype=torch.float32, device=device)
