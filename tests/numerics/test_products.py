"""The products against numpy's, in float64."""

import numpy as np
import pytest
import torch
from scipy.special import ndtr

from s3geom.numerics import products
from s3geom.numerics.probe import narrow_products
from s3geom.numerics.products import gram, linear


@pytest.mark.parametrize("count", [1, 127, 128, 700])
@pytest.mark.parametrize("width", [1, 192, 401])
def test_gram_equals_the_weighted_product(count, width):
    rng = np.random.default_rng(count + width)
    x, factors = rng.normal(size=(count, width)), rng.uniform(0, 2, count)
    rows = torch.from_numpy(x).float()
    np.testing.assert_allclose(gram(rows), x.T @ x, rtol=1e-4, atol=1e-3)
    weighted = gram(rows, torch.from_numpy(factors).float())
    np.testing.assert_allclose(weighted, (x.T * factors**2) @ x, rtol=1e-4, atol=1e-3)


def assert_linear_is_right():
    rng = np.random.default_rng(0)
    x, weight, biases = rng.normal(0, 0.3, (3, 160, 160))
    tensors = [torch.from_numpy(array).float() for array in (x, weight, biases[0])]
    y = x @ weight.T + biases[0]
    np.testing.assert_allclose(linear(*tensors), y, atol=2e-5)
    np.testing.assert_allclose(linear(*tensors, gelu=True), y * ndtr(y), atol=2e-5)


@pytest.fixture
def onednn(monkeypatch):
    """Use oneDNN, also on a processor where it is not the faster."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("oneDNN is used only on x86 processors")
    monkeypatch.setattr(products, "_HAS_ONEDNN", True)
    products.uses_onednn.cache_clear()
    yield
    products.uses_onednn.cache_clear()


def test_linear_equals_the_plain_product():
    assert_linear_is_right()


@pytest.mark.filterwarnings("error")
def test_the_installed_onednn_passes_its_check(onednn):
    assert_linear_is_right()
    assert products.uses_onednn()


@pytest.mark.parametrize(
    "changed",
    [
        lambda real, x, weight: None,
        lambda real, x, weight, bias, *rest: real(x, weight, None, *rest),
        lambda real, x, weight, *rest: real(x, weight.T, *rest),
        lambda real, *given: real(*given[:-1], "tanh"),
    ],
    ids=["other arguments", "no bias", "transposed", "approximate GELU"],
)
def test_a_changed_private_operator_is_not_used(monkeypatch, onednn, changed):
    real = torch.ops.mkldnn._linear_pointwise
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda *a: changed(real, *a))
    with pytest.warns(UserWarning, match="torch's own products are used"):
        assert_linear_is_right()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rows", [1, 2, 640, 4001])
@pytest.mark.parametrize("classes", [2, 200])
def test_narrow_products_equal_plain_ones(monkeypatch, threads, rows, classes):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(narrow_products, "uses_onednn", lambda: False)
    rng = np.random.default_rng(rows)
    x, weight, shares = (rng.normal(size=s) for s in [(rows, 9), (classes, 9), (classes, rows)])
    given = [torch.from_numpy(array).float() for array in (x, weight, shares)]
    np.testing.assert_allclose(narrow_products.scores(given[1], given[0]), weight @ x.T, atol=1e-4)
    sums = narrow_products.weighted_sums(given[2], given[0])
    np.testing.assert_allclose(sums, shares @ x, atol=1e-3)
