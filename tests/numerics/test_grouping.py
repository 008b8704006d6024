import numpy as np
import pytest

from s3geom.numerics.grouping import Grouping
from s3geom.numerics.moments import distinct_rows


def grouping_of(classes):
    """One step for each position. A class of -1 is left out."""
    return Grouping.of(np.arange(len(classes)), classes[:, None], classes >= 0)


def test_the_key_depends_on_the_division_of_time_and_not_on_names_or_cuts():
    classes = np.array([2, 2, -1, 0, 1, 0])
    renamed = Grouping.of(np.array([0, 2, 3, 4, 5]), np.c_[[0, 9, 7, 5, 7]], np.arange(5) != 1)
    assert grouping_of(classes).key == renamed.key != grouping_of(classes[::-1]).key


@pytest.mark.parametrize("seed", range(5))
def test_unions_are_found_exactly_when_cells_add_up(seed):
    rng, outcomes = np.random.default_rng(seed), set()
    for _ in range(200):
        fine = np.repeat(rng.integers(-1, 4, 6), 2)
        coarse = np.where(fine < 0, -1, rng.integers(-1, 2, 4)[fine])
        coarse[rng.integers(12, size=rng.integers(2))] = rng.integers(-1, 2)
        adds_up = (coarse[fine < 0] < 0).all() and all(
            len(set(coarse[fine == code])) == 1 for code in set(fine)
        )
        a, b = grouping_of(fine), grouping_of(coarse)
        owners = b.unions_of(a)
        assert (owners is not None) == adds_up
        if adds_up:
            kept = np.flatnonzero(fine >= 0)
            assert (owners[a.at(kept)] == b.at(kept)).all()
        outcomes.add(bool(adds_up))
    assert outcomes == {True, False}


@pytest.mark.parametrize("largest", [0, 3, 10**6])
def test_distinct_rows_are_those_that_sorting_finds(largest):
    codes = np.random.default_rng(largest).integers(-1, largest + 1, (200, 2))
    _, first, groups = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    found = distinct_rows(codes)
    assert found[0].tolist() == first.tolist() and found[1].tolist() == groups.ravel().tolist()
