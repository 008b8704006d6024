"""The fast forward pass of w2v-BERT, whose blocks are Conformers.

The frames of all utterances are stacked, without padding, for the steps that treat each frame
alone. Attention and the depthwise convolution never cross an utterance's end.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, glu, pad, silu

import s3geom
from s3geom_plugins.upstreams.fast import parts
from s3geom_plugins.upstreams.fast.parts import dense


class FastW2vBert:
    """Waveforms to the layers of each, up to ``last``. ``features`` gives the model's input."""

    def __init__(self, model: Any, last: int | None, features: Callable[[Tensor], Tensor]) -> None:
        self.features, self.projection = features, model.feature_projection
        self.blocks = model.encoder.layers[:last]

    def __call__(self, waveforms: Sequence[Tensor]) -> list[Sequence[Tensor]]:
        features = [self.features(waveform)[0] for waveform in waveforms]
        counts = [len(frames) for frames in features]
        normed = self.projection.layer_norm(torch.cat(features))
        layers = [dense(self.projection.projection, normed).float()]
        for block in self.blocks:
            layers.append(_block(block, layers[-1], counts))
        return parts.per_utterance(layers, counts)


def _block(block: Any, x: Tensor, counts: list[int]) -> Tensor:
    x = x.add(_feed_forward(block.ffn1, block.ffn1_layer_norm(x)), alpha=0.5)
    x += _attention(block.self_attn, block.self_attn_layer_norm(x), counts)
    x += _convolutions(block.conv_module, x, counts)
    x.add_(_feed_forward(block.ffn2, block.ffn2_layer_norm(x)), alpha=0.5)
    return block.final_layer_norm(x)


def _feed_forward(own: Any, x: Tensor) -> Tensor:
    return dense(own.output_dense, silu(dense(own.intermediate_dense, x), inplace=True))


def _attention(own: Any, x: Tensor, counts: list[int]) -> Tensor:
    inputs = parts.projections([own.linear_q, own.linear_k, own.linear_v], x, own.num_heads)
    return dense(own.linear_out, parts.within_utterances(partial(_attend, own), inputs, counts))


def _attend(own: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """A score's bias depends on the query, and on the key's distance from it up to a limit."""
    left, right = own.left_max_position_embeddings, own.right_max_position_embeddings
    by_distance = query @ (own.distance_embedding.weight.T * own.head_size**-0.5)
    positions = torch.arange(query.shape[2], device=query.device)

    def bias(span: slice) -> Tensor:
        columns = (positions - positions[span, None]).clamp(-left, right) + left
        return by_distance[:, :, span].gather(3, columns.expand(1, own.num_heads, -1, -1))

    return parts.biased_attention(query, key, value, bias)


def _convolutions(own: Any, x: Tensor, counts: list[int]) -> Tensor:
    x = glu(s3geom.linear(own.layer_norm(x), own.pointwise_conv1.weight[:, :, 0]))
    x = torch.cat([_depthwise(own.depthwise_conv.weight, frames) for frames in x.split(counts)])
    x = silu(own.depthwise_layer_norm(x), inplace=True)
    return s3geom.linear(x, own.pointwise_conv2.weight[:, :, 0])


def _depthwise(weight: Tensor, x: Tensor) -> Tensor:
    """A causal convolution, as a 2-D one, since only those have channels-last kernels."""
    image = pad(x, (0, 0, weight.shape[2] - 1, 0))[None, None].permute(0, 3, 1, 2)
    return conv2d(image, weight[:, :, None], groups=len(weight))[0, :, 0].T
