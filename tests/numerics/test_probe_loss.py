import io

import pytest
import torch
from gaussian_classes import clusters

from s3geom.numerics.probe import loss as loss_module
from s3geom.numerics.probe.loss import Loss
from s3geom.numerics.probe.rows import Rows


def loss_of(x, y):
    settings = torch.device("cpu"), 10**9, io.BytesIO(), torch.Generator()
    return Loss(Rows([torch.tensor(x)], torch.tensor(y), *settings), 1.0, True)


def derivatives_by_autograd(logits, change, labels):
    def value(lengths):
        moved = logits.double() + lengths[:, None] * change.double()
        return torch.nn.functional.cross_entropy(moved.T, labels, reduction="sum")

    start = torch.zeros(len(logits), dtype=torch.float64)
    return torch.func.grad(value)(start), torch.autograd.functional.hessian(value, start)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("piece", [1 << 19, 400])
@pytest.mark.parametrize("lead", [0, 5, 22])  # at 22, the true class's probability rounds to 1
def test_derivatives_in_the_step_lengths_are_autograds(monkeypatch, seed, piece, lead):
    monkeypatch.setattr(loss_module, "_PIECE", piece)
    loss = loss_of(*clusters(rows=300, width=8, classes=6, seed=seed))
    labels = loss.rows.labels
    logits, change = torch.randn(2, 6, 300, generator=torch.Generator().manual_seed(seed))
    logits[labels, torch.arange(300)] += lead
    loss.value_at(torch.zeros(6, 9), logits)
    expected = derivatives_by_autograd(logits, change, labels)
    for found, wanted in zip(loss.derivatives_along(change), expected, strict=True):
        assert (found - wanted).abs().max() < 1e-3 * wanted.abs().max()


def test_confident_mistakes_leave_the_hessian_positive():
    loss = loss_of(*clusters(rows=300, width=8, classes=6))
    logits, change = torch.randn(2, 6, 300, generator=torch.Generator().manual_seed(0))
    logits[(loss.rows.labels + 1) % 6, torch.arange(300)] += 20
    loss.value_at(torch.zeros(6, 9), logits)
    assert torch.linalg.eigvalsh(loss.derivatives_along(change)[1]).min() > 0
