"""Reading a model's layers off its blocks, while its own forward pass runs."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from torch import Tensor, nn


class _Finished(Exception):
    """Ends the forward pass, once the last layer that is wanted has been read."""


def read_blocks(
    blocks: nn.ModuleList, last: int | None, run: Callable[..., Any], *inputs: Any
) -> list[Tensor]:
    """Layers 0 to ``last`` (frames, width) of ``run(*inputs)``, a pass over one utterance.

    Layer 0 is the first block's input, and layer k is block k's output. The pass goes no further.
    """
    layers: list[Tensor] = []
    count = len(blocks[:last]) + 1

    def record(batch: Any) -> None:
        layers.append((batch[0] if isinstance(batch, tuple) else batch)[0])
        if len(layers) == count:
            raise _Finished

    with ExitStack() as hooks, suppress(_Finished):
        hooks.enter_context(blocks[0].register_forward_pre_hook(lambda _, given: record(given)))
        for block in blocks:
            hooks.enter_context(block.register_forward_hook(lambda _, __, output: record(output)))
        run(*inputs)
    return layers


def drop_blocks(blocks: nn.ModuleList, last: int | None) -> None:
    """Free the blocks above layer ``last``. The first stays, since layer 0 is read off it."""
    if last is not None:
        del blocks[max(last, 1) :]
