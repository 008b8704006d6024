"""Building a family's model with transformers, and an encoder from that model."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

import s3geom
from s3geom_plugins.upstreams.common.batched_encoder import fast_if_equal, standardizing
from s3geom_plugins.upstreams.common.blocks import drop_blocks
from s3geom_plugins.upstreams.common.checkpoints import read_tensors, refuse_mismatch, unreadable
from s3geom_plugins.upstreams.huggingface import lora
from s3geom_plugins.upstreams.huggingface.families import FAMILIES, Family
from s3geom_plugins.upstreams.huggingface.library import quiet_transformers
from s3geom_plugins.upstreams.huggingface.snapshot import Snapshot


def _config(transformers: Any, settings: dict[str, Any]) -> Any:
    """A configuration that cannot name code to fetch or another file of weights."""
    dropped = ("auto_map", "attn_implementation", "transformers_weights", "quantization_config")
    kept = {key: value for key, value in settings.items() if key[:1] != "_" and key not in dropped}
    kept |= dict.fromkeys(FAMILIES[kept["model_type"]].unused_blocks.values(), 0)
    return transformers.AutoConfig.for_model(**kept)


def untrained(settings: dict[str, Any], seed: int) -> Any:
    """A model with transformers' own initialisation."""
    with quiet_transformers() as transformers, s3geom.seeded(seed):
        config = _config(transformers, settings)
        return transformers.AutoModel.from_config(config, dtype=torch.float32)


def pretrained(snapshot: Snapshot) -> Any:
    """A checkpoint's model, with its adapter. No weight that frames depend on is left to chance.

    transformers gets the tensors and not the folder, where it would apply an adapter or ignore
    it according to whether peft is installed.
    """
    shards = [read_tensors(file) for file in snapshot.weights]
    with quiet_transformers() as transformers, s3geom.seeded():
        try:
            config = _config(transformers, snapshot.config)
            model, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
                None,
                config=config,
                state_dict={key: tensor for shard in shards for key, tensor in shard.items()},
                dtype=torch.float32,
                ignore_mismatched_sizes=True,  # so that they are reported, and refused below
                output_loading_info=True,
            )
        except Exception as error:
            raise unreadable(snapshot.folder, error) from error
    family = snapshot.family
    is_used = re.compile(rf"(\w+\.)?({family.used_weights})\.").match
    refuse_mismatch(
        snapshot.folder,
        missing=filter(is_used, report["missing_keys"]),
        unexpected=filter(is_used, report["unexpected_keys"]),
        misshapen=filter(is_used, (key for key, *_ in report["mismatched_keys"])),
    )
    if snapshot.adapter:
        lora.merge(snapshot.adapter, model, unused=family.unused_blocks)
    return model


def encoder(
    family: Family, model: Any, device: torch.device, last: int | None, normalize: bool
) -> s3geom.Encoder:
    """An encoder for ``model``'s layers up to ``last``. The blocks above it are dropped."""
    drop_blocks(family.blocks(model), last)
    model.to(device).eval().requires_grad_(False)

    def own(waveforms: Sequence[Tensor]) -> list[list[Tensor]]:
        return [family.own_pass(model, last, waveform) for waveform in waveforms]

    build_fast = partial(family.fast_pass, model, last)
    forward = fast_if_equal(build_fast, own, device, family.hop, family.first_centre)
    return family.encoder(model, last, standardizing(forward, 1e-7) if normalize else forward)
