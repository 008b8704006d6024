import numpy as np
import pytest
import reference

import s3geom
from s3geom_plugins.metrics.centroid_geometry import class_means


@pytest.mark.parametrize(("seed", "large"), [(0, 1000), (1, 1000), (0, 1), (2, 1)])
@pytest.mark.parametrize("columns", [[0, 1, 2], [1, 0, 2]], ids=["tall", "wide"])
def test_balanced_means_of_a_sparse_table_equal_least_squares(seed, large, columns, monkeypatch):
    """Word 0 fills its row, most words hardly any of theirs, and a third column splits cells."""
    monkeypatch.setattr(class_means, "_LARGE", large)
    rng = np.random.default_rng(seed)
    words = np.r_[np.zeros(60, int), np.arange(90), rng.integers(90, size=150)]
    speakers = np.r_[np.arange(60), rng.integers(60, size=240)]
    codes = np.column_stack([words, speakers, rng.integers(2, size=300)])[:, columns]
    codes = np.concatenate([codes, codes[:100]])
    x = 100 + rng.normal(size=(400, 5))
    means = class_means.ClassMeans(s3geom.Cells(codes, np.ones(400, int), x), min_frames=1)
    for share in (0, 0.2):
        left_out = (rng.random(400) < share) & (np.arange(400) >= 60)
        expected = reference.balanced_centroids(x[~left_out], *codes[~left_out, :2].T)
        np.testing.assert_allclose(means.balanced(left_out), expected, atol=1e-9)
