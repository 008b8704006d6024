import io
import tracemalloc

import numpy as np
import pytest
import torch
from gaussian_classes import clusters
from pretend_gpu import pretend_gpu
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from s3geom.base.errors import UndefinedError
from s3geom.numerics.probe import narrow_products
from s3geom.numerics.probe.classifier import LinearProbe
from s3geom.numerics.probe.rows import Rows


def objective_and_optimum(probe, x, y):
    """The probe's objective, and the least one, by Newton's method in float64."""
    x = np.asarray(x, dtype=np.float64)
    scale = np.where(np.ptp(x, axis=0) > 0, x.std(0), 1)
    z = np.c_[(x - x.mean(0)) / scale, np.ones(len(x))]
    theta = np.c_[probe.coef_ * scale, probe.intercept_ + probe.coef_ @ x.mean(0)]
    penalty = np.r_[np.ones_like(scale) if probe.standardize else scale**-2, 0] / probe.C
    truth = y[:, None] == probe.classes_
    fixed = len(probe.classes_) - len(theta)  # of two classes, the first has logit zero

    def logits(theta):
        return np.c_[np.zeros((len(z), fixed)), z @ theta.T]

    def value(theta):
        scores = logits(theta)
        return (logsumexp(scores, 1) - scores[truth]).sum() + (penalty * theta**2).sum() / 2

    reached = value(theta)
    for _ in range(200):
        p = softmax(logits(theta), 1)[:, fixed:]
        gradient = ((p - truth[:, fixed:]).T @ z + penalty * theta).ravel()
        weighted = (p[:, :, None] * z[:, None]).reshape(len(z), -1)
        hessian = -weighted.T @ weighted
        for block in np.arange(theta.size).reshape(theta.shape):
            hessian[np.ix_(block, block)] += weighted[:, block].T @ z + np.diag(penalty + 1e-11)
        step = np.linalg.solve(hessian, gradient).reshape(theta.shape)
        if abs(gradient @ step.ravel()) < 1e-7 * value(theta):
            return reached, value(theta)
        while value(theta - step) > value(theta):
            step /= 2
        theta = theta - step
    raise AssertionError("the oracle did not converge")


def assert_optimal(probe, x, y):
    reached, optimum = objective_and_optimum(probe, x, y)
    assert probe.converged_
    assert reached <= 1.001 * optimum
    assert probe.objective_ == pytest.approx(reached, rel=1e-4)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@parametrize_with_checks([LinearProbe()])
def test_is_a_scikit_learn_classifier(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("standardize", [True, False])
def test_finds_scikit_learns_optimum(classes, standardize):
    x, y = clusters(classes=classes)
    ours = LinearProbe(C=0.1, standardize=standardize, tol=1e-7).fit(x + 3, y)
    theirs = make_pipeline(
        StandardScaler(with_std=standardize),
        LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-10),
    ).fit(x + 3, y)
    assert ours.coef_.shape == theirs[1].coef_.shape
    assert ours.coef_.dtype == ours.intercept_.dtype == np.float64
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=2e-3)
    np.testing.assert_allclose(ours.decision_function(x), theirs.decision_function(x), atol=2e-2)


def random_problem(seed):
    """Anything from noisy to separable, with rare classes, heavy tails and faint directions."""
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([40, 300, 3000, 20_000]), rng.choice([3, 12, 36])
    x, y = clusters(
        rows, width, rng.choice([2, 3, 9]), rng.choice([0.1, 1, 4]), seed, rng.choice([0, 2, 5])
    )
    x *= rng.lognormal(sigma=rng.choice([0, 1]), size=(rows, 1))
    x = x * np.logspace(0, -rng.choice([0, 3]), width) @ rng.normal(size=(width, width))
    probe = LinearProbe(C=rng.choice([0.01, 1, 100]), standardize=bool(rng.integers(2)))
    return probe, x, y


@pytest.mark.parametrize("seed", range(30))
def test_converged_means_within_a_thousandth_of_the_optimum(seed):
    probe, x, y = random_problem(seed)
    assert_optimal(probe.fit(x, y), x, y)


AWKWARD = {
    "constant columns": lambda x: np.c_[x, np.full(len(x), 0.1), np.zeros(len(x))],
    "only constants": lambda x: np.full_like(x, 0.1),
    "tiny variance": lambda x: (0.1 + 3.5e-4 * x / x.std(0)).astype(np.float32),
    "float64 offset": lambda x: x + 1e9,
    "outlier columns": lambda x: x * np.r_[1e4, 3e3, np.ones(x.shape[1] - 2)],
    "layer norm": lambda x: (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True),
    "low rank": lambda x: x[:, :4] @ x[:4],
    "float16": lambda x: x.astype(np.float16),
}


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_features(name, standardize):
    x, y = clusters()
    x = AWKWARD[name](x)
    assert_optimal(LinearProbe(standardize=standardize).fit(x, y), x, y)


def test_finds_a_signal_in_a_faint_direction():
    x, y = clusters(rows=20_000, width=6)
    x = np.c_[x, x[:, 0] + 2e-3 * x[:, 0].std() * (y == 1)]
    assert_optimal(LinearProbe().fit(x, y), x, y)


def test_predictions_do_not_depend_on_the_features_units():
    x, y = clusters()
    faint = AWKWARD["tiny variance"](x)
    expected = LinearProbe(tol=1e-6).fit(x, y).predict_proba(x)
    found = LinearProbe(tol=1e-6).fit(faint, y).predict_proba(faint)
    np.testing.assert_allclose(found, expected, atol=1e-2)


@pytest.mark.parametrize("memory", [None, 0, 1_100_000])
def test_blocks_are_read_once_whatever_the_memory(memory):
    x, y = clusters(rows=20_000, skew=3)
    calls = []

    def blocks():
        calls.append(1)
        yield from torch.tensor(x, dtype=torch.float32).tensor_split([1, 1, 4000, 4100, 13_000])

    names = np.array(list("edcba"))[y]
    assert_optimal(LinearProbe(memory=memory).fit_blocks(blocks, names), x, names)
    assert len(calls) == 1


@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("resident", [5000, 12_000])
def test_chunks_give_each_row_once_with_its_label(monkeypatch, onednn, long, resident):
    monkeypatch.setattr(narrow_products, "uses_onednn", lambda: onednn)
    x = torch.arange(12_000.0)[:, None].expand(-1, 1024)
    settings = torch.device("cpu"), 4 * 1024 * resident, io.BytesIO(), torch.Generator()
    rows = Rows(x.split(1000), x[:, 0].long() % 100, *settings)
    seen = []
    for values, labels in rows.chunks(0, rows.count, long):
        seen.append((values[:, -1] + rows.shift[-1]).long())
        assert torch.equal(seen[-1] % 100, labels)
    assert torch.cat(seen).sort().values.tolist() == list(range(12_000))
    assert (len(seen[0]) >= 5000) == (long and not onednn)


@pytest.mark.parametrize("rows", [0, 1499, 1501])
def test_blocks_must_match_the_labels(rows):
    _, y = clusters()
    with pytest.raises(ValueError, match="1500"):
        LinearProbe().fit_blocks(lambda: torch.ones(rows, 3).split(700), y)


def test_tensors_and_memory_maps_give_the_same_fit_and_are_left_alone(tmp_path):
    x, y = clusters()
    x = x.astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    tensor, state = torch.tensor(x, requires_grad=True), torch.get_rng_state()
    expected = LinearProbe().fit(np.load(tmp_path / "x.npy", mmap_mode="r"), y)
    found = LinearProbe().fit(tensor, torch.tensor(y))
    np.testing.assert_array_equal(found.coef_, expected.coef_)
    assert found.score(tensor, torch.tensor(y)) == expected.score(x, y) > 0.5
    np.testing.assert_array_equal(tensor.detach(), x)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("memory", [None, 10**6])
def test_float32_rows_are_not_copied_and_fit_as_their_copy_does(memory):
    x, y = clusters(rows=40_000, width=48, skew=2)  # enough for the shuffled warm start
    x = (x + 1000).astype(np.float32)
    before = x.copy()
    expected = LinearProbe().fit(np.asfortranarray(x), y)
    tracemalloc.start()
    found = LinearProbe(memory=memory).fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
    assert_optimal(found, x, y)
    assert np.mean(found.predict(x) == expected.predict(x)) > 0.999
    np.testing.assert_array_equal(x, before)


def test_cross_validates_in_a_pipeline():
    x, y = clusters(spread=3)
    assert cross_val_score(make_pipeline(StandardScaler(), LinearProbe()), x, y, cv=3).min() > 0.95


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        probe = LinearProbe(max_iter=2).fit(*clusters())
    assert (probe.converged_, probe.n_iter_) == (False, 2)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(bad):
    x, y = clusters()
    probe = LinearProbe().fit(x, y)
    x[700, 3] = bad
    with pytest.raises(UndefinedError, match="NaN"):
        probe.predict(x)
    with pytest.raises(UndefinedError, match="NaN"):
        probe.fit(x, y)


def test_one_class_is_refused():
    with pytest.raises(UndefinedError, match="1 class"):
        LinearProbe().fit(np.eye(3), ["a"] * 3)


@pytest.mark.parametrize("seed", range(6))
def test_nearly_dead_features(seed):
    """As after untrained CPC's ReLU: a few rows are hundreds of deviations out."""
    x, y = clusters(rows=20_000, width=40, classes=6, spread=0.15, seed=seed)
    x += seed * x[:, :1]  # the units fire together, more so for each seed
    x = np.maximum((x - x.mean(0)) / x.std(0) - np.linspace(0, 3.8, 40), 0)
    assert_optimal(LinearProbe().fit(x, y), x, y)


def with_starts(size, repeats, seed, **shape):
    """As at the start of each utterance in CPC, whose first frames are huge and all alike."""
    x, y = clusters(spread=0.15, seed=seed, **shape)
    rng = np.random.default_rng(seed)
    starts = size * x.std(0) * rng.normal(size=(4, x.shape[1])) * 0.5 ** np.arange(4)[:, None]
    outliers = np.repeat(starts, repeats, 0) + 0.01 * x[rng.choice(len(x), 4 * repeats)]
    return np.r_[x, outliers], np.r_[y, rng.choice(3, 4 * repeats)]


@pytest.mark.parametrize("seed", range(4))
def test_outlying_rows_that_grow_with_the_corpus(seed):
    x, y = with_starts(500, 60, seed, rows=20_000, width=64, classes=15)
    assert_optimal(LinearProbe().fit(x, y), x, y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [20, 100])
def test_repeated_outlying_rows(seed, size):
    x, y = with_starts(size, 12, seed, rows=1000, width=256, classes=10)
    assert_optimal(LinearProbe().fit(x, y), x, y)
    assert LinearProbe(tol=1e-7).fit(x, y).converged_


@pytest.mark.parametrize("seed", range(4))
def test_about_as_many_rows_as_weights_take_few_passes(seed):
    """Such rows are nearly separable, so a few of them decide each class's curvature."""
    x, y = clusters(rows=500, width=100, classes=6, spread=0.2, seed=seed, skew=seed / 2)
    probe = LinearProbe().fit(x, y)
    assert_optimal(probe, x, y)
    assert probe.n_passes_ < 45


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rows", [3000, 12_000])
def test_nearly_separable_rows_with_whole_blocks(rows, seed):
    x, y = clusters(rows=rows, width=50, classes=8, spread=0.5 + seed / 4, seed=seed, skew=seed)
    probe = LinearProbe().fit(x, y)
    assert_optimal(probe, x, y)
    assert probe.n_passes_ < 45


def test_few_rows_fit_on_a_gpu_as_on_the_cpu():
    x, y = clusters(rows=300, width=100, classes=6)
    with pretend_gpu():
        probe = LinearProbe(device="cuda").fit(x, y)
    assert_optimal(probe, x, y)
