"""The steps that the fast passes share. Frames are (frames, width), with no axis for a batch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

import s3geom

_BIAS_SIZE = 1 << 22  # the most elements of an attention bias that exist at a time


def dense(layer: nn.Linear, x: Tensor, gelu: bool = False) -> Tensor:
    """What the linear layer gives, followed by GELU if asked."""
    return s3geom.linear(x, layer.weight, layer.bias, gelu=gelu)


def plus_stream(branch: Tensor, stream: Tensor) -> Tensor:
    """The sum, written over ``branch``. It is in float32, even if the products are in 16 bits."""
    return branch.float().add_(stream)


def by_head(x: Tensor, heads: int) -> Tensor:
    """(frames, width) as (1, heads, frames, width / heads), which attention takes."""
    return x.view(1, len(x), heads, -1).transpose(1, 2)


def projections(layers: Sequence[nn.Linear], x: Tensor, heads: int) -> list[Tensor]:
    """What each linear layer gives, by head. For products in 16 bits, ``x`` is rounded once."""
    if torch.is_autocast_enabled(x.device.type):
        x = x.to(torch.get_autocast_dtype(x.device.type))
    return [by_head(dense(layer, x), heads) for layer in layers]


def joined(mixed: Sequence[Tensor]) -> Tensor:
    """Attention's output for each of several utterances, as one tensor of (frames, width)."""
    return torch.cat([part[0].transpose(0, 1) for part in mixed]).flatten(1)


def within_utterances(
    attend: Callable[..., Tensor], inputs: Sequence[Tensor], counts: list[int]
) -> Tensor:
    """Call ``attend`` on each utterance's part of the inputs, which come from ``by_head``."""
    utterances = zip(*(tensor.split(counts, 2) for tensor in inputs), strict=True)
    return joined([attend(*utterance) for utterance in utterances])


def biased_attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Callable[[slice], Tensor]
) -> Tensor:
    """Attention over one utterance, a few queries at a time. ``bias`` is added to their scores."""
    _, heads, frames, _ = query.shape
    step = max(_BIAS_SIZE // (heads * frames), 1)
    mixed = torch.empty_like(query)  # a list of parts would keep freed memory from being reused
    for at in range(0, frames, step):
        span = slice(at, at + step)
        mixed[:, :, span] = scaled_dot_product_attention(query[:, :, span], key, value, bias(span))
    return mixed


def per_utterance(layers: Sequence[Tensor], counts: list[int]) -> list[Sequence[Tensor]]:
    """Each utterance's layers, from layers that hold the frames of all."""
    return list(zip(*(layer.split(counts) for layer in layers), strict=True))
