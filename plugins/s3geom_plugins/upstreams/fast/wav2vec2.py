"""The fast forward pass of the wav2vec2 family, on the modules of transformers or torchaudio.

The frames of all utterances are stacked, without padding, for the steps that treat each frame
alone. The steps that mix frames (group norm, positions, attention) never cross an utterance's end.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu, layer_norm, pad, scaled_dot_product_attention

from s3geom_plugins.upstreams.common.convolutions import Convolution, convolve_together, lengths
from s3geom_plugins.upstreams.fast import parts
from s3geom_plugins.upstreams.fast.parts import dense, plus_stream


class FastWav2Vec2:
    """Waveforms to the layers of each, up to layer ``last``. The modules are left as they are.

    ``pre_norm`` says that a block normalises its input, and not its output.
    """

    def __init__(
        self, extractor: Any, projection: Any, encoder: Any, last: int | None, pre_norm: bool
    ) -> None:
        self.extractor, self.projection, self.encoder = extractor, projection, encoder
        self.blocks, self.pre_norm = encoder.layers[:last], pre_norm
        self.heads = encoder.layers[0].attention.num_heads
        self.stack = [_convolution(layer) for layer in extractor.conv_layers]
        embedding = encoder.pos_conv_embed
        self.stacked = hasattr(embedding, "layers")  # Data2Vec's, which take channels first
        stages = embedding.layers if self.stacked else [embedding]
        self.positional = [_with_channels_last(stage) for stage in stages]

    def __call__(self, waveforms: Sequence[Tensor]) -> list[Sequence[Tensor]]:
        features = convolve_together(self._first_convolutions(waveforms), self.stack[1:], waveforms)
        counts = [len(frames) for frames in features]
        norm = getattr(self.projection, "layer_norm", nn.Identity())
        x = dense(self.projection.projection, norm(torch.cat(features).float())).float()
        x += self._positions(x, counts)
        layers = [x if self.pre_norm else self.encoder.layer_norm(x)]
        offsets = self._offset_biases(max(counts), x.device)
        for block in self.blocks:
            layers.append(self._block(block, layers[-1], counts, offsets))
        return parts.per_utterance(layers, counts)

    def _first_convolutions(self, waveforms: Sequence[Tensor]) -> list[Convolution]:
        """The first convolution for each utterance, with its group norm folded in.

        It is linear, so each channel's mean and variance follow from those of its input.
        """
        first, norm = self.stack[0], self.extractor.conv_layers[0].layer_norm
        if not isinstance(norm, nn.GroupNorm):
            return [first] * len(waveforms)
        means, covariances = [], []
        for waveform in waveforms:
            count = lengths(self.stack, len(waveform))[1]  # refuses a waveform that is too short
            windows = first.windows(waveform.double()[:, None])
            means.append(windows.mean(0))
            windows = windows - means[-1]
            covariances.append(windows.T @ windows / count)
        weight = first.weight.double()
        variances = (weight @ torch.stack(covariances) * weight).sum(2)
        weights = weight * (norm.weight * (variances + norm.eps).rsqrt())[:, :, None]
        biases = norm.bias - (weights * torch.stack(means)[:, None]).sum(2)
        pairs = zip(weights.float(), biases.float(), strict=True)
        return [replace(first, weight=weight, bias=bias) for weight, bias in pairs]

    def _positions(self, x: Tensor, counts: list[int]) -> Tensor:
        """The positional convolutions, with as many zeros between utterances as they pad with."""
        gap = self.positional[0].conv.padding
        owners = torch.repeat_interleave(torch.tensor(counts))
        rows = (torch.arange(len(x)) + gap * owners).to(x.device)
        spaced = x.new_zeros(1, len(x) + gap * (len(counts) - 1), x.shape[1])
        for stage in self.positional:
            spaced[0, rows] = x
            output = stage(spaced.mT).mT if self.stacked else stage(spaced)
            x = output[0, rows].float()
        return x

    def _offset_biases(self, frames: int, device: torch.device) -> Tensor | None:
        """WavLM's bias for each head and each offset from ``1 - frames`` to ``frames - 1``."""
        attention = self.encoder.layers[0].attention
        if not hasattr(attention, "rel_attn_embed"):
            return None
        offsets = torch.arange(1 - frames, frames, device=device)
        buckets = attention._relative_positions_bucket(offsets)
        return attention.rel_attn_embed(buckets).T.contiguous()

    def _block(self, block: Any, x: Tensor, counts: list[int], offsets: Tensor | None) -> Tensor:
        if self.pre_norm:
            mixed = self._attention(block.attention, block.layer_norm(x), counts, offsets)
            x = plus_stream(mixed, x)
            return plus_stream(_feed_forward(block.feed_forward, block.final_layer_norm(x)), x)
        x = block.layer_norm(plus_stream(self._attention(block.attention, x, counts, offsets), x))
        return block.final_layer_norm(plus_stream(_feed_forward(block.feed_forward, x), x))

    def _attention(self, own: Any, x: Tensor, counts: list[int], offsets: Tensor | None) -> Tensor:
        inputs = parts.projections([own.q_proj, own.k_proj, own.v_proj], x, self.heads)
        if offsets is not None:
            gates = own.gru_rel_pos_linear(parts.by_head(x, self.heads))
            gates = gates.unflatten(-1, (2, 4)).sum(-1).sigmoid()
            inputs.append(gates[..., :1] * (gates[..., 1:] * own.gru_rel_pos_const - 1) + 2)
        attend = scaled_dot_product_attention if offsets is None else partial(_biased, offsets)
        return dense(own.out_proj, parts.within_utterances(attend, inputs, counts))


class _ChannelsLast(nn.Module):
    """A grouped ``Conv1d`` as a 2-D one, since only those have the faster channels-last kernels."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.weight = conv.weight[:, :, None].contiguous(memory_format=torch.channels_last)
        self.bias, self.padding, self.groups = conv.bias, conv.padding[0], conv.groups

    def forward(self, x: Tensor) -> Tensor:
        image = pad(x.mT, (0, 0, self.padding, self.padding))[:, None].permute(0, 3, 1, 2)
        return conv2d(image, self.weight, self.bias, groups=self.groups)[:, :, 0]


def _with_channels_last(stage: Any) -> Any:
    """A copy of a positional stage, in which a ``_ChannelsLast`` stands for the convolution."""
    return deepcopy(stage, memo={id(stage.conv): _ChannelsLast(stage.conv)})


def _biased(offsets: Tensor, query: Tensor, key: Tensor, value: Tensor, gate: Tensor) -> Tensor:
    """WavLM's attention over one utterance."""
    frames = query.shape[2]
    # With the queries reversed, each one's biases are the next window onto the offsets.
    query, gate = query.flip(2), gate.flip(2)
    spare = offsets.shape[1] // 2 + 1 - frames
    windows = offsets[None, :, spare : spare + 2 * frames - 1].unfold(2, frames, 1)

    def bias(span: slice) -> Tensor:
        copy = windows[:, :, span].clone(memory_format=torch.contiguous_format)
        return copy.mul_(gate[:, :, span])

    return parts.biased_attention(query, key, value, bias).flip(2)


def _convolution(layer: Any) -> Convolution:
    conv, norm = Convolution.of(layer.conv), getattr(layer, "layer_norm", None)
    if isinstance(norm, nn.LayerNorm):
        settings = norm.normalized_shape, norm.weight, norm.bias, norm.eps
        return replace(conv, after=lambda frames: gelu(layer_norm(frames, *settings)))
    return replace(conv, gelu=True)


def _feed_forward(own: Any, x: Tensor) -> Tensor:
    return dense(own.output_dense, dense(own.intermediate_dense, x, gelu=True))
