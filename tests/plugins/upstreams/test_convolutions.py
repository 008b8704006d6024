"""Convolutions as matrix products, against torch's own."""

import numpy as np
import pytest
import torch
from torch import nn

import s3geom
from s3geom_plugins.upstreams.common import convolutions
from s3geom_plugins.upstreams.common.convolutions import Convolution, convolve_together


@pytest.mark.parametrize("seed", range(20))
@torch.inference_mode()
def test_waveforms_laid_end_to_end_give_what_each_gives_alone(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(convolutions, "_CPU_SPAN", int(rng.choice([1, 50, 300, 5000])))
    (kernel, stride), *shapes = rng.integers(1, 5, (rng.integers(1, 4), 2)).tolist()
    with s3geom.seeded(seed):
        rest = [nn.Conv1d(3, 3, *shape) for shape in shapes]
        waveforms = [torch.randn(n) for n in rng.integers(64, 200, 5)]
        firsts = [nn.Conv1d(1, 3, kernel, stride) for _ in waveforms]
    waveforms[2] *= torch.nan  # which would show in a neighbour that read any of it
    stacks = [[Convolution.of(conv) for conv in convs] for convs in (firsts, rest)]
    found = convolve_together(*stacks, waveforms)
    for first, waveform, frames in zip(firsts, waveforms, found, strict=True):
        expected = nn.Sequential(first, *rest)(waveform[None]).T
        torch.testing.assert_close(frames, expected, equal_nan=True)
