"""Arguments that a plugin may get wrong must not give it other frames or classes."""

import numpy as np
import pytest

import s3geom
from s3geom.testing import dummy_layer


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    return dummy_layer(tmp_path_factory.mktemp("dummy"))


def test_rows_are_chosen_as_numpy_chooses_them(layer):
    frames = layer.frames
    rows = np.array([-1, 0, 7, len(frames) - 1, -5])
    np.testing.assert_array_equal(frames.array(rows), frames.array()[rows])


@pytest.mark.parametrize("method", ["array", "seconds"])
def test_a_mask_of_only_some_frames_is_refused(layer, method):
    frames = layer.frames
    among_speech = frames.codes("phone")[frames.speech("phone")] == 0
    with pytest.raises(IndexError):
        getattr(frames, method)(among_speech)


def test_every_class_needs_a_new_name(layer):
    without_silence = layer.classes("phone")
    with pytest.raises(s3geom.InputError, match=r"6 classes.* 5 names"):
        layer.dataset.track("phone").renamed(without_silence)
