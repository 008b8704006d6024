"""Finding a model's state dict in a checkpoint, among whatever else a trainer saved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import s3geom
from s3geom_plugins.upstreams.common.checkpoints import read_tensors

if TYPE_CHECKING:
    import torch


def load_weights(model: torch.nn.Module, path: Path, key: str | None) -> None:
    """The state dict must hold every weight of the model, and no other. ``key`` says where it is.

    Nested dicts and dotted names are alike here, so this also finds the weights of a model that was
    saved inside a wrapper, such as a Lightning module or DistributedDataParallel.
    """
    tensors = dict(_tensors(read_tensors(path)))
    expected = model.state_dict().keys()
    start = f"{key}." if key else ""
    prefixes = _likeliest_prefixes([name for name in tensors if name.startswith(start)], expected)
    if not prefixes:
        raise s3geom.InputError(
            f"{path} holds no weight of this model{f' under {key}' if key else ''}. Its names are "
            f"{s3geom.some(tensors, 3)}, and the model's are {s3geom.some(expected, 3)}."
        )
    prefix, *others = prefixes
    if others:
        places = s3geom.some(each.rstrip(".") or "the top level" for each in prefixes)
        raise s3geom.InputError(
            f"{path} holds this model's weights more than once. Set `checkpoint_key` to one of: "
            f"{places}."
        )
    state = {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise s3geom.InputError(
            f"the weights in {path} do not match the model. {' '.join(str(error).split())}"
        ) from error


def _tensors(content: Any, prefix: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """Every tensor in nested dicts, under its keys joined with dots."""
    import torch

    for key, value in content.items() if isinstance(content, Mapping) else ():
        if isinstance(value, torch.Tensor):
            yield f"{prefix}{key}", value
        else:
            yield from _tensors(value, f"{prefix}{key}.")


def _likeliest_prefixes(names: Iterable[str], expected: Iterable[str]) -> list[str]:
    """The beginnings of these names that the greatest number of expected names follow."""
    wanted, votes = set(expected), Counter[str]()
    for name in names:
        starts = [0, *(i + 1 for i, letter in enumerate(name) if letter == ".")]
        votes.update(name[:i] for i in starts if name[i:] in wanted)
    most = max(votes.values(), default=0)
    return [prefix for prefix, count in votes.items() if count == most]
