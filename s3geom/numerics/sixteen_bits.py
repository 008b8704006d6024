"""Running a float32 model with its products in bfloat16 or float16."""

from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

from s3geom.numerics.linear_operators import equals_torch, fused_linear, torch_linear
from s3geom.numerics.torch_state import full_precision

# A product with fewer inputs is a filter on the waveform. It would be no faster in 16 bits, and
# rounding the samples would add noise to every quiet band.
_FEWEST_INPUTS = 16
# With AMX, oneDNN's bfloat16 convolution is often wholly wrong with fewer channels in a group.
_FEWEST_CHANNELS = 16
# Not cuDNN's, which is built anew for each length of utterance. That made encoding 10 times slower.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

_current: ContextVar["SixteenBits | None"] = ContextVar("sixteen_bits", default=None)


class SixteenBits:
    """A decorator that runs a function under torch's autocast, on one kind of device.

    The model's own weights stay as they are. Those given to ``s3geom.linear`` are rounded only
    once, and the copies last as long as this object does.
    """

    def __init__(self, precision: str, device: str) -> None:
        self.dtype: torch.dtype = getattr(torch, precision)
        self.device_type = torch.device(device).type
        self._copies = WeakIdKeyDictionary()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function, updated=())
        def reduced(*arguments: Any) -> Any:
            token = _current.set(self)
            exact = _ExactNarrowConvolutions() if self.device_type == "cpu" else nullcontext()
            try:
                with torch.autocast(self.device_type, self.dtype), sdpa_kernel(_ATTENTION), exact:
                    return function(*arguments)
            finally:
                _current.reset(token)

        return reduced

    @staticmethod
    def in_force(x: Tensor) -> "SixteenBits | None":
        """The one that applies to a product of ``x``. Inside ``full_precision`` none does."""
        current = _current.get()
        if current and x.dtype != torch.float64 and torch.is_autocast_enabled(x.device.type):
            return current
        return None

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
        """``s3geom.linear``, with a result in 16 bits. Sums are in float32."""
        if x.shape[-1] < _FEWEST_INPUTS:
            with full_precision():
                return torch_linear(x.float(), weight, bias, gelu).to(self.dtype)
        x, weight = x.to(self.dtype), self._rounded(weight)
        bias = None if bias is None else bias.to(self.dtype)
        multiply = fused_linear if weight.is_mkldnn else torch_linear
        return multiply(x, weight, bias, gelu)

    def _rounded(self, weight: Tensor) -> Tensor:
        """Only a tensor from before this pass is kept, and only until it is changed in place."""
        if weight.is_inference():
            return weight.to(self.dtype)
        version, copy = self._copies.get(weight, (None, None))
        if version != weight._version:
            copy = weight.detach().to(self.dtype).contiguous()
            if weight.is_cpu and _packing_works(self.dtype):
                copy = _packed(copy)
            self._copies[weight] = weight._version, copy
        return copy


class _ExactNarrowConvolutions(TorchFunctionMode):
    """Keeps a convolution in float32 if each of its groups has few input channels."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in (torch.conv1d, torch.conv2d):
            weight = args[1] if len(args) > 1 else kwargs["weight"]
            if weight.shape[1] < _FEWEST_CHANNELS:
                args, kwargs = tree_map_only(Tensor, _widened, (args, kwargs))
                with full_precision():
                    return func(*args, **kwargs)
        return func(*args, **kwargs)


def _widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype == torch.bfloat16 else x


def _packed(weight: Tensor) -> Tensor:
    """In the order that oneDNN reads it, to which torch would copy it for every product."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, 1024)


@cache
def _packing_works(dtype: torch.dtype) -> bool:
    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return False
    values = np.random.default_rng(0).normal(0, 0.4, (3, 48, 48))
    x, weight, biases = torch.from_numpy(values).to(dtype)

    def packed_linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
        return fused_linear(x, _packed(weight), bias, gelu)

    cases = (x, weight, None, False), (x, weight, biases[0], True)
    return equals_torch(packed_linear, cases, rtol=0.02, atol=0.02)
