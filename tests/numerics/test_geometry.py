import csv

import numpy as np
import pytest
import reference
import torch
from scipy.stats import ortho_group

import s3geom

SHAPES = [(5, 7, 30), (40, 39, 40), (200, 6, 12), (4, 300, 9), (2, 2, 2), (50, 60, 3)]


def cloud(rng, count, width):
    return rng.normal(size=(count, width)) @ rng.normal(size=(width, width)) + rng.normal(
        size=width
    )


def test_crv_gives_the_authors_values_from_their_centroids(shared):
    centroids = np.load(shared / "published/centroids.npz")
    labels, compared = {"ph": "phone", "spk": "speaker"}, 0
    for row in csv.DictReader((shared / "published/results.csv").read_text().splitlines()):
        parts = row["metric"].split("_")
        if row["upstream"] == "cpc_big" and set(parts) <= set(labels):
            layer = "cnn" if row["layer"] == "0" else f"layer{row['layer']}"
            y, x = (centroids[f"cpc_big_{layer}_{labels[part]}"] for part in parts)
            assert s3geom.crv(y, x) == pytest.approx(float(row["value"]), abs=1e-6)
            compared += 1
    assert compared == 20


def test_untrained_cpc_has_real_variance(shared):
    centroids = np.load(shared / "published/centroids.npz")
    y, x = centroids["cpc_init_phone"], centroids["cpc_init_speaker"]
    assert s3geom.crv(y, x) == pytest.approx(reference.crv(y, x), abs=1e-9)


@pytest.mark.parametrize(("ny", "nx", "width"), SHAPES)
def test_measures_equal_their_definitions(ny, nx, width):
    from IsoScore.IsoScore import IsoScore

    rng = np.random.default_rng(ny)
    y, x = cloud(rng, ny, width), cloud(rng, nx, width)
    spectrum = s3geom.Spectrum.of_points(y)
    assert s3geom.crv(y, x) == pytest.approx(reference.crv(y, x), abs=1e-10)
    assert s3geom.self_crv(y) == pytest.approx(reference.crv(y, y), abs=1e-10)
    assert s3geom.crv(y, y) == pytest.approx(s3geom.self_crv(y), abs=1e-10)
    assert s3geom.isoscore(y) == pytest.approx(float(IsoScore(y)), abs=1e-6)
    assert spectrum.effective_dim() == pytest.approx(reference.effective_dim(y))
    residual = spectrum.residual(s3geom.Spectrum.of_points(x))
    np.testing.assert_allclose(residual, reference.residuals(y, x), atol=1e-7)


@pytest.mark.parametrize("seed", range(25))
def test_rotation_shift_scale_and_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    ny, nx, width = rng.integers(2, 40, 3)
    y, x = cloud(rng, ny, width), cloud(rng, nx, width)
    rotation = ortho_group.rvs(width, random_state=seed)
    y2, x2 = (
        (rng.permutation(points) @ rotation + rng.normal(0, 1e4, width)) * 10.0**power
        for points, power in zip((y, x), rng.integers(-200, 200, 2), strict=True)
    )
    assert s3geom.crv(y2, x2) == pytest.approx(s3geom.crv(y, x), abs=1e-8)
    assert s3geom.self_crv(y2) == pytest.approx(s3geom.self_crv(y), abs=1e-8)
    assert s3geom.isoscore(y2) == pytest.approx(s3geom.isoscore(y), abs=1e-8)
    assert 0 <= s3geom.crv(y, x) <= 1
    assert 0 <= s3geom.self_crv(y) < 0.5
    assert 0 <= s3geom.isoscore(y) <= 1


def test_closed_forms():
    cross = np.vstack([np.eye(6), -np.eye(6)])
    line = np.outer([0, 1, 5], np.ones(6))
    assert s3geom.crv(cross * [1, 2, 3, 0, 0, 0], cross * [0, 0, 0, 1, 2, 3]) == pytest.approx(1)
    assert s3geom.self_crv(cross) == pytest.approx((1 - 1 / 6) / 2)
    assert s3geom.isoscore(cross) == pytest.approx(1)
    assert s3geom.isoscore(line) == s3geom.self_crv(line) == pytest.approx(0)


def test_many_points_are_summed_in_blocks_without_loss():
    x = (cloud(np.random.default_rng(0), 300_000, 8) + 1000).astype(np.float32)
    assert s3geom.self_crv(x) == pytest.approx(reference.crv(x, x), abs=1e-10)


def test_tensors_lists_and_integers_are_read_and_left_unchanged():
    points = np.random.default_rng(0).integers(-50, 50, (9, 5))
    floats, expected = points.astype(float), reference.crv(points, points)
    tensor = torch.tensor(floats, requires_grad=True)
    for given in (points, points.tolist(), floats, tensor, tensor.half(), tensor.bfloat16()):
        assert s3geom.self_crv(given) == pytest.approx(expected)
    np.testing.assert_array_equal(floats, points)


def jittered(dtype):
    base = np.full((20, 6), 1234.567, dtype)
    up = np.random.default_rng(0).random(base.shape) < 0.5
    return np.where(up, np.nextafter(base, dtype(np.inf)), base)


@pytest.mark.parametrize(
    ("points", "reason"),
    [
        (np.ones((1, 6)), "two points"),
        (np.ones((0, 6)), "two points"),
        (np.zeros((4, 6)), "no variance"),
        (np.full((9999, 6), 0.1), "no variance"),
        (jittered(np.float32), "no variance"),
        (jittered(np.float64), "no variance"),
        (np.diag([1, 2, np.nan, 4, 5, 6]), "NaN"),
        (np.diag([1, 2, -np.inf, 4, 5, 6]), "infinity"),
    ],
)
def test_degenerate_points_have_no_value(points, reason):
    good = cloud(np.random.default_rng(0), 8, 6)
    for measure in (
        s3geom.self_crv,
        s3geom.isoscore,
        lambda y: s3geom.crv(y, good),
        lambda x: s3geom.crv(good, x),
    ):
        with pytest.raises(s3geom.UndefinedError, match=reason):
            measure(points)


def test_small_real_variance_is_measured():
    x = (1 + 3.5e-4 * np.random.default_rng(0).normal(size=(500, 6))).astype(np.float32)
    assert s3geom.self_crv(x) == pytest.approx(reference.crv(x, x))


def test_wrong_shapes_are_refused():
    with pytest.raises(s3geom.InputError, match="3 and 4 wide"):
        s3geom.crv(np.eye(3), np.eye(4))
    for points in (np.arange(5), np.ones((2, 3, 4)), np.eye(3) * 1j, [["a"], ["b"]]):
        with pytest.raises(s3geom.InputError, match="points by dimensions"):
            s3geom.isoscore(points)
    with pytest.raises(s3geom.UndefinedError, match="two dimensions"):
        s3geom.isoscore([[1.0], [2.0]])


@pytest.mark.parametrize(("count", "width"), [(2, 5), (4, 9), (9, 9), (20, 6)])
def test_crv_with_respect_to_many_sets_is_that_of_each(count, width):
    rng = np.random.default_rng(count)
    y = rng.normal(size=(5, width))
    sets = rng.normal(3, 1, (4, count, width)) * rng.random(width)
    sets[1, 2:] = sets[1, 0]  # which spans one direction
    sets[3] *= 1e-6
    found = s3geom.Spectrum.of_points(y).crv_wrt_each(sets, noise=1e-4)
    assert found[:3] == pytest.approx([s3geom.crv(y, x) for x in sets[:3]], abs=1e-10)
    assert np.isnan(found[3])


def test_changing_a_spectrums_arrays_leaves_it_as_it_was():
    spectrum = s3geom.Spectrum.of_points([[2, 0, 0], [-2, 0, 0], [0, 1, 0], [0, -1, 0]])
    spectrum.shares[:] = 0
    spectrum.directions[:] = 0
    assert spectrum.shares == pytest.approx([0.8, 0.2])
    assert np.linalg.norm(spectrum.directions, axis=1) == pytest.approx([1, 1])
