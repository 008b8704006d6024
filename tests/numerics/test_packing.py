import numpy as np
import pytest
import torch

from s3geom.numerics.packing import PackedFrames


def round_trip(x):
    packed = PackedFrames.of(x, x.median(0).values)
    return torch.from_numpy(packed.unpack(slice(None), torch.empty_like(x).numpy()))


@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_ordinary_frames_keep_four_times_the_precision_of_float16(size):
    x = torch.randn(2000, 16, generator=torch.Generator().manual_seed(0))
    assert (round_trip(size * x) / size - x).std() < (x.half().float() - x).std() / 4


@pytest.mark.parametrize("outlier", [1e2, 1e4])
def test_an_outlier_costs_the_others_the_square_root_of_its_size(outlier):
    x = torch.randn(2000, 16, generator=torch.Generator().manual_seed(1))
    x[0] = -outlier
    got = round_trip(x)
    assert (got - x)[1:].std() < 2e-5 * outlier**0.5
    np.testing.assert_allclose(got[0], x[0], rtol=1e-6)


def test_constant_columns_and_the_zeros_of_a_rare_unit_are_exact():
    x = torch.zeros(500, 2)
    x[:, 0], x[7, 1] = 3.3, 41
    got = round_trip(x)
    assert (got[:, 0] == x[:, 0]).all() and got[:, 1].count_nonzero() == 1
