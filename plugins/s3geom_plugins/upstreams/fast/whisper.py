"""The fast forward pass of Whisper's encoder.

Every block but the last has to encode all 30 s, since the speech attends to the padding. The
convolutions and the last block skip most of the padding.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from s3geom_plugins.upstreams.common.convolutions import Convolution
from s3geom_plugins.upstreams.fast.parts import by_head, dense, joined, plus_stream

_MARGIN = 4  # frames after the audio. The one before their last hears only padding.


class FastWhisper:
    """Waveforms of up to 30 s to the layers of each, up to ``last``, without the final norm.

    ``features`` gives a waveform's padded log Mel spectrum, and ``count`` its number of frames.
    """

    def __init__(
        self,
        encoder: Any,
        last: int | None,
        features: Callable[[Tensor], Tensor],
        count: Callable[[Tensor], int],
    ) -> None:
        self.features, self.count = features, count
        self.stack = [replace(Convolution.of(c), gelu=True) for c in (encoder.conv1, encoder.conv2)]
        self.positions = encoder.embed_positions.weight
        self.blocks = encoder.layers[:last]

    def __call__(self, waveforms: Sequence[Tensor]) -> list[list[Tensor]]:
        return [self._layers(waveform) for waveform in waveforms]

    def _layers(self, waveform: Tensor) -> list[Tensor]:
        count = self.count(waveform)
        x = self._convolved(self.features(waveform)[0].T, count) + self.positions
        layers = [x[:count].clone()]  # a copy, so that the padding's memory is freed
        for block in self.blocks:
            x = _block(block, x, count if block is self.blocks[-1] else len(x))
            layers.append(x[:count].clone())
        return layers

    def _convolved(self, mel: Tensor, count: int) -> Tensor:
        """The padding gives one frame over and over, except at its very end."""
        x = mel[: 2 * (count + _MARGIN)]
        for conv in self.stack:
            x = conv(pad(x, (0, 0, conv.padding, conv.padding)))
        repeated = x[-2].expand(len(self.positions) - len(x), -1)
        return torch.cat([x[:-1], repeated, x[-1:]])


def _block(block: Any, x: Tensor, wanted: int) -> Tensor:
    """The first ``wanted`` frames of the block's output."""
    own, normed = block.self_attn, block.self_attn_layer_norm(x)
    query = by_head(dense(own.q_proj, normed[:wanted]), own.num_heads)
    key = by_head(dense(own.k_proj, normed), own.num_heads)
    value = by_head(dense(own.v_proj, normed), own.num_heads)
    mixed = scaled_dot_product_attention(query, key, value)
    x = plus_stream(dense(own.out_proj, joined([mixed])), x[:wanted])
    hidden = dense(block.fc1, block.final_layer_norm(x), gelu=True)
    return plus_stream(dense(block.fc2, hidden), x)
