"""The fast forward pass of Mimi's convolutions and Transformer.

Utterances are not stacked. That would change their rounding, and so now and then a frame's codes.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from s3geom_plugins.upstreams.common.blocks import read_blocks
from s3geom_plugins.upstreams.common.convolutions import Convolution
from s3geom_plugins.upstreams.fast.parts import dense

# Frames' worth of audio in the early layers at a time: what fits a CPU's cache, or fills a GPU.
_CPU_SPAN, _GPU_SPAN = 8, 750
_LATE = 7  # layers at the end of the stack, which have few frames and many weights

Memory = dict[nn.Module, Tensor]
"""For each convolution, the end of its input from the stretch of audio before."""


class FastMimi:
    """Waveforms to the Transformer's layers for each, up to ``last``."""

    def __init__(self, stack: Any, transformer: Any, last: int | None, hop: int) -> None:
        self.early, self.late = stack.layers[:-_LATE], stack.layers[-_LATE:]
        self.last, self.hop = last, hop
        self.convolutions = {
            layer: Convolution.of(layer.conv) for layer in stack.modules() if hasattr(layer, "conv")
        }
        linear = [layer for layer in transformer.modules() if isinstance(layer, nn.Linear)]
        self.transformer = deepcopy(transformer, memo={id(each): _Dense(each) for each in linear})

    def __call__(self, waveforms: Sequence[Tensor]) -> list[list[Tensor]]:
        return [self._layers(waveform) for waveform in waveforms]

    def _layers(self, waveform: Tensor) -> list[Tensor]:
        memory: Memory = {}
        stretches = waveform.split(self.hop * (_CPU_SPAN if waveform.is_cpu else _GPU_SPAN))
        x = torch.cat([self._through(self.early, each[:, None], memory) for each in stretches])
        x = self._through(self.late, x, memory).float()
        return read_blocks(self.transformer.layers, self.last, self.transformer, x[None])

    def _through(self, layers: Any, x: Tensor, memory: Memory) -> Tensor:
        for layer in layers:
            if layer in self.convolutions:
                x = self._convolve(layer, x, memory)
            elif isinstance(layer, nn.ELU):
                x = layer(x)
            else:
                x = self._through(layer.block, x, memory).add_(x)
        return x

    def _convolve(self, layer: nn.Module, x: Tensor, memory: Memory) -> Tensor:
        """Zeros stand for what comes before the audio, and fill up its last stride."""
        conv, width = self.convolutions[layer], x.shape[1]
        overlap = conv.kernel - conv.stride
        if overlap:
            before = memory.get(layer, x.new_zeros(overlap, width))
            x = torch.cat([before, x, x.new_zeros(-len(x) % conv.stride, width)])
            memory[layer] = x[-overlap:]
        return conv(x)


class _Dense(nn.Module):
    """A linear layer that goes through ``s3geom.linear``."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        return dense(self.layer, x[0])[None]
