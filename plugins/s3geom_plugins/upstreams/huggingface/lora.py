"""Adding a LoRA adapter to a model's weights, so that any forward pass gives its frames.

LoRA adds ``scale * B @ A`` to a layer's weight. DoRA then gives each row a learnt length.
"""

import re
from collections.abc import Container
from typing import Any

import torch
from torch import Tensor

import s3geom
from s3geom_plugins.upstreams.common.checkpoints import read_tensors
from s3geom_plugins.upstreams.huggingface.adapter import REMEDY, Adapter

_A, _B, _LENGTHS = ".lora_A.weight", ".lora_B.weight", ".lora_magnitude_vector"


def merge(adapter: Adapter, model: Any, unused: Container[str]) -> None:
    """Change ``model``'s weights to the adapted ones.

    Raises ``InputError`` if any of the adapter's tensors finds no place, except those of a task's
    head and of the model's ``unused`` parts.
    """
    prefix, tensors = _without_head(read_tensors(adapter.weights), model.base_model_prefix)
    state = model.state_dict()
    layers = [key.removesuffix(_A) for key in tensors if key.endswith(_A)]
    for layer in layers:
        # An adapter may also hold whole weights, such as trained biases, which replace the model's.
        weight = tensors.get(f"{layer}.weight", state.get(f"{layer}.weight"))
        names = [layer + _A, layer + _B]
        if adapter.settings.get("use_dora"):
            names.append(layer + _LENGTHS)
        if weight is None or not _fits(weight, *(tensors.get(name) for name in names)):
            continue  # its tensors are left over, and refused below
        a, b, *lengths = (tensors.pop(name) for name in names)
        scale = _scale(adapter.settings, prefix + layer, rank=len(a))
        rows = weight.flatten(1) + scale * b.flatten(1) @ a.flatten(1)
        if lengths:
            rows *= lengths[0].reshape(-1, 1) / rows.norm(dim=1, keepdim=True)
        tensors[f"{layer}.weight"] = rows.view_as(weight)
    used = {key: x for key, x in tensors.items() if key.split(".")[0] not in unused}
    misplaced = [key for key, x in used.items() if key not in state or state[key].shape != x.shape]
    if misplaced or not tensors:
        raise s3geom.InputError(
            f"the adapter {adapter.weights} does not fit its model, which has no place for "
            f"{s3geom.some(sorted(misplaced), 3) or 'an empty adapter'}. {REMEDY}"
        )
    model.load_state_dict(used, strict=False)


def _without_head(saved: dict[str, Tensor], model_name: str) -> tuple[str, dict[str, Tensor]]:
    """The float32 tensors under the bare model's names, and the prefix that those have lost.

    A model with a task head keeps the bare one under a name such as ``wav2vec2``.
    """
    named = {
        key.removeprefix("base_model.model.").replace(".base_layer.", "."): tensor.float()
        for key, tensor in saved.items()
    }
    has_head = any(key.startswith(f"{model_name}.") for key in named)
    prefix = f"{model_name}." if has_head else ""
    return prefix, {
        key.removeprefix(prefix): x for key, x in named.items() if key.startswith(prefix)
    }


def _fits(weight: Tensor, a: Tensor | None, b: Tensor | None, *lengths: Tensor | None) -> bool:
    """Whether these belong to a linear layer, or a convolution without groups, of that weight."""
    if a is None or b is None:
        return False
    return (
        a.shape[1:] == weight.shape[1:]
        and b.flatten(1).shape == torch.Size([len(weight), len(a)])
        and all(x is not None and x.numel() == len(weight) for x in lengths)
    )


def _scale(settings: dict[str, Any], layer: str, rank: int) -> float:
    """``alpha_pattern`` gives another alpha to the layers whose names end with a pattern."""
    patterns = settings.get("alpha_pattern") or {}
    alphas = [patterns[key] for key in patterns if re.fullmatch(rf"(.*\.)?({key})", layer)]
    alpha = alphas[0] if alphas else settings.get("lora_alpha", 8)
    return alpha / (rank**0.5 if settings.get("use_rslora") else rank)
