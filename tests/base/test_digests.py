import numpy as np

from s3geom import digest


def test_an_array_of_objects_counts_by_their_values_and_not_their_addresses():
    first, second = (np.array([f"speaker {n}" for n in range(3)], object) for _ in range(2))
    assert digest(first) == digest(second)
    second[2] = "another"
    assert digest(first) != digest(second)
