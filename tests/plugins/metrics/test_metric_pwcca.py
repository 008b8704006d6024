import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from metric_layers import MemoryStore, Speech, dataset_of, layer_of, measure

import s3geom
from s3geom_plugins.metrics.frame_geometry.canonical import RIDGES
from s3geom_plugins.metrics.frame_geometry.pwcca import Pwcca


def direct_pwcca(x, y, sides, one_hot):
    """From the points themselves, by a generalised eigenproblem. Gives the value and the ridge."""
    x, y = (view.astype(float) - view[sides == 0].astype(float).mean(0) for view in (x, y))
    x0, y0 = x[sides == 0], y[sides == 0]
    pairs = min(np.linalg.matrix_rank(x0), np.linalg.matrix_rank(y0))

    def score(ridge, side):
        xx, xy, yy = x0.T @ x0, x0.T @ y0, y0.T @ y0
        xx += ridge * np.diag(xx.diagonal())
        yy += (1e-9 if one_hot else ridge) * np.diag(yy.diagonal())
        to_y = np.linalg.solve(yy, xy.T)
        a = scipy.linalg.eigh(xy @ to_y, xx)[1][:, ::-1][:, :pairs]
        b = to_y @ a
        narrower, variates = (x0, x0 @ a) if x.shape[1] <= y.shape[1] else (y0, y0 @ b)
        weights = [np.abs(h / np.linalg.norm(h) @ narrower).sum() for h in variates.T]
        u, v = x[sides == side] @ a, y[sides == side] @ b
        return np.average(np.corrcoef(u.T, v.T).diagonal(pairs), weights=weights)

    ridge = max(RIDGES, key=lambda ridge: score(ridge, 1))
    return score(ridge, 2), ridge


def sides_of(layer, /, **options):
    """For each frame, from what run.json records: 0 to train, 1 to validate and 2 to test."""
    layer.needs = Pwcca(**options).resolved_needs()
    record = Pwcca(**options).check(layer.dataset)
    ids = np.array([u.id for u in layer.dataset.utterances])[layer.frames.utterances]
    return np.isin(ids, record["validation_utterances"]) + 2 * np.isin(
        ids, record["test_utterances"]
    )


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("s3geom.contract.frames._BLOCK_VALUES", 5000)


@pytest.mark.parametrize(("classes", "width"), [(6, 12), (30, 12), (300, 8)])
def test_a_label_gives_the_direct_value_also_with_unseen_classes(classes, width):
    rng = np.random.default_rng(classes)
    shares = 1 / np.arange(1, classes + 1)
    codes = rng.choice(classes, 1600, p=shares / shares.sum())
    x = rng.normal(size=(classes, width))[codes] + rng.normal(size=(1600, width))
    x = (x @ rng.normal(size=(width, width)) * np.geomspace(0.1, 10, width) + 5).astype("f4")
    names = np.where(rng.random(1600) < 0.1, "SIL", codes.astype(str))
    layer = layer_of(x, np.arange(40) // 4, names)
    result = measure(layer, "pwcca", label="phone")

    speech = names != "SIL"
    sides, codes = sides_of(layer, label="phone")[speech], codes[speech]
    y = (codes[:, None] == np.unique(codes[sides == 0])).astype(float)
    unseen = ~y.any(1)
    y[unseen] = y[sides == 0].mean(0)
    value, ridge = direct_pwcca(x[speech], y, sides, one_hot=True)
    assert result.value == pytest.approx(value, abs=1e-4)
    assert result.details["ridge"] == ridge
    assert result.details["unseen_test_points"] == np.sum(unseen & (sides == 2))
    assert unseen.any() == (classes == 300)


def test_a_replicate_is_the_direct_value_without_one_test_utterance():
    data = Speech(utterances=8, length=30)
    layer = data.layer()
    result = measure(layer, "pwcca", label="phone")
    x, y = data.x[data.speech], data.phone[data.speech]
    y = (y[:, None] == np.unique(y)).astype(float)
    sides, utterances = sides_of(layer, label="phone")[data.speech], data.utterance[data.speech]
    expected = [
        direct_pwcca(x, y, np.where(utterances == name, -1, sides), one_hot=True)[0]
        for name in result.replicates.units
    ]
    assert len(expected) == 8 and result.replicates.values == pytest.approx(expected, abs=1e-5)
    assert result.high - result.value == pytest.approx(result.replicates.margin())
    assert "8 test utterances, not 4" in measure(Speech().layer(), "pwcca", label="phone").message


@pytest.mark.parametrize(("rate", "width"), [(50, 5), (150, 20), (50 / 3, 5)])
def test_another_upstream_is_paired_by_time(rate, width):
    data, rng = Speech(), np.random.default_rng(0)
    y = data.x @ rng.normal(size=(12, width)) + 8 * rng.normal(size=(2400, width))
    y = stored = y.astype("f4")
    if rate > 50:
        stored = rng.normal(size=(7200, width)).astype("f4")
        stored[1::3] = y
    elif rate < 50:
        stored = y[1::3]
        y = np.repeat(stored, 3, axis=0)
    dataset = data.layer().dataset
    stores = {
        "toy": MemoryStore({0: data.x}, np.full(40, 60), dataset),
        "other": MemoryStore({0: stored}, np.full(40, len(stored) // 40), dataset, rate),
    }
    layer = s3geom.Layer("toy", 0, stores, dataset, "cpu")
    for rows, speech_only in [(slice(None), False), (data.speech, True)]:
        result = measure(layer, "pwcca", upstream="other", speech_only=speech_only)
        sides = sides_of(layer, upstream="other")[rows]
        expected = direct_pwcca(data.x[rows], y[rows], sides, one_hot=False)[0]
        assert result.value == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("ridge", RIDGES)
def test_nearly_collinear_layers_give_the_direct_value_at_every_ridge(ridge, monkeypatch):
    for module in ("s3geom_plugins.metrics.frame_geometry.canonical", __name__):
        monkeypatch.setattr(f"{module}.RIDGES", (ridge,))
    data, rng = Speech(), np.random.default_rng(0)
    shared = rng.normal(size=(2400, 16))
    views = []
    for _ in range(2):
        mixing = np.geomspace(1, 0.005, 16)[:, None] * np.linalg.qr(rng.normal(size=(16, 16)))[0]
        views.append(((shared + rng.normal(size=shared.shape)) @ mixing).astype("f4"))
    layer = data.layer(dict(enumerate(views)))
    result = measure(layer, "pwcca", layer=1)
    expected = direct_pwcca(*views, sides_of(layer, layer=1), one_hot=False)[0]
    assert result.value == pytest.approx(expected, abs=2e-4)


def test_several_layers_give_their_mean_and_a_linear_map_gives_1():
    data, rng = Speech(), np.random.default_rng(0)
    layer = data.layer({0: data.x, 1: data.x[:, ::-2] * 3 + 1, 2: rng.random((2400, 9), "f4")})
    result = measure(layer, "pwcca", upstream="toy")
    assert result.arrays["pwcca"] == pytest.approx([1, 1, 0], abs=0.05)
    assert result.value == pytest.approx(result.arrays["pwcca"].mean())
    assert measure(layer, "pwcca", layer=1).value == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("case", ["outlier", "partly stored", "few known"])
def test_training_frames_are_read_where_the_hosts_covariance_cannot_stand_for_them(case):
    data = Speech()
    if case == "few known":
        data.phone[::2] = "AA"
    layer = data.layer()
    phone = layer.dataset.track("phone")
    is_unknown = (data.phone == "AA") & (case == "few known")
    layer.dataset._tracks["kind"] = phone.with_codes(np.where(is_unknown, -1, phone.codes))
    if case == "partly stored":
        layer.dataset.stored[32:] = False
    sides, stored = sides_of(layer, label="kind"), len(layer.frames)
    rows = np.flatnonzero(layer.frames.speech("kind"))
    if case == "outlier":
        data.x[rows[sides[rows] == 1][0]] = 1e5
    codes = layer.frames.codes("kind")[rows]
    y = codes[:, None] == np.unique(codes)
    result = measure(layer, "pwcca", label="kind")
    assert stored == (1920 if case == "partly stored" else 2400)
    expected = direct_pwcca(data.x[rows], y, sides[rows], one_hot=True)[0]
    assert result.value == pytest.approx(expected, abs=1e-3)


def test_constant_columns_change_nothing():
    data = Speech()
    wider = np.hstack([data.x, np.full((2400, 3), [0, 0.1, 1e6], "f4")])
    plain, padded = (measure(data.layer(x), "pwcca", label="phone") for x in (data.x, wider))
    assert padded.value == pytest.approx(plain.value, abs=1e-5)


@pytest.mark.parametrize("frames", [5, 20, 80], ids=["token", "utterance", "speaker"])
def test_random_labels_score_chance_although_frames_tell_their_units_apart(frames):
    rng, values = np.random.default_rng(0), []
    for seed in range(20):
        x = sum(np.repeat(rng.normal(size=(3200 // n, 30)), n, 0) for n in (1, 5, 20, 80))
        names = np.repeat(rng.choice([*"abcd"], 3200 // frames), frames)
        layer = layer_of(x.astype("f4"), np.arange(160) // 4, names, seed=seed)
        result = measure(layer, "pwcca", label="phone")
        values.append(result.value - result.chance)
    assert abs(np.mean(values)) < min(3 * np.std(values) / 20**0.5, 0.1)


def test_thousands_of_classes_take_no_matrix_of_classes():
    rng = np.random.default_rng(0)
    codes = np.arange(20_000) % 5000
    x = rng.normal(size=(5000, 8))[codes].astype("f4")
    layer = layer_of(x, np.arange(40), codes.astype(str))
    measure(Speech().layer(), "pwcca", label="phone")  # so that imports are not counted
    tracemalloc.start()
    result = measure(layer, "pwcca", label="phone")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.value > 0.99
    assert peak < 5000 * 5000


def test_refusals():
    for options in [{}, {"label": "phone", "upstream": "logmel"}, {"label": "phone", "layer": 0}]:
        with pytest.raises(ValueError, match="Give either `label`"):
            Pwcca(**options)
    with pytest.raises(s3geom.InputError, match="three utterances"):
        Pwcca(upstream="logmel").check(dataset_of("ab"))
    data = Speech()
    data.phone[:] = "AA"
    with pytest.raises(s3geom.UndefinedError, match="one class"):
        measure(data.layer(), "pwcca", label="phone")
