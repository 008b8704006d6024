import numpy as np
import pytest
import reference
from metric_examples import EXAMPLES
from metric_layers import Speech, dataset_of, layer_of, measure

import s3geom
from s3geom_plugins.metrics import s3geom_metrics

METRICS = s3geom_metrics()
INCLUDE_SILENCE = ["probe", "collapsed_probe", "isoscore", "effective_dim", "rankme", "cka"]


def with_loud_silence(data, size):
    x = data.x.copy()
    x[np.flatnonzero(data.phone == "SIL")[:10], 0] = size
    return x


@pytest.mark.parametrize("metric", METRICS)
def test_what_silent_frames_hold_moves_no_value_of_speech(metric):
    data = Speech()
    options = EXAMPLES[metric] | ({"speech_only": True} if metric in INCLUDE_SILENCE else {})
    plain, loud = (
        measure(data.layer({0: x, 1: x**2}), metric, **options)
        for x in (data.x, with_loud_silence(data, 1e9))
    )
    assert (loud.value, loud.chance, loud.low) == (plain.value, plain.chance, plain.low)


@pytest.mark.parametrize("metric", ["isoscore", "effective_dim", "rankme", "cka"])
def test_speech_only_equals_a_corpus_without_the_other_frames(metric):
    data = Speech()
    x = data.x[data.speech]
    alone = layer_of({0: x, 1: x**2}, ["s"], data.phone[data.speech])
    layer = data.layer({0: data.x, 1: data.x**2})
    expected = measure(alone, metric).value
    assert measure(layer, metric, speech_only=True).value == pytest.approx(expected, rel=1e-6)
    assert measure(layer, metric).value != pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("label", ["phone", "speaker"])
def test_a_speech_only_probe_trains_and_tests_on_speech(label):
    data = Speech()
    result = measure(data.layer(), "probe", label=label, split="within_speaker", speech_only=True)
    assert result.details["train_frames"] + result.details["test_frames"] == data.speech.sum()
    assert "SIL" not in result.arrays["classes"]


@pytest.mark.parametrize("metric", INCLUDE_SILENCE)
def test_speech_only_shows_in_titles_and_needs_a_timed_label(metric):
    chosen = METRICS[metric](**EXAMPLES[metric], speech_only=True)
    assert "speech only" in chosen.title()
    assert "speech only" not in METRICS[metric](**EXAMPLES[metric]).title()
    with pytest.raises(s3geom.InputError, match="speech_only needs a timed label"):
        chosen.check(dataset_of("ab"))


def test_isoscore_says_when_silence_decides_it():
    data = Speech()
    assert not measure(data.layer(), "isoscore").finding
    loud, louder = (measure(data.layer(with_loud_silence(data, s)), "isoscore") for s in (200, 900))
    assert loud.finding == louder.finding != ""
    speech = (1 / np.sum(reference.principal(data.x[data.speech])[0] ** 2) - 1) / 11
    assert loud.details == pytest.approx({"all_frames": loud.value, "speech_only": speech})
    assert f"{loud.value:.3g}" in loud.message
    assert f"{speech:.3g}" in loud.message
    chosen = measure(data.layer(with_loud_silence(data, 200)), "isoscore", speech_only=True)
    assert chosen.details == loud.details and not chosen.finding and not chosen.message


def test_isoscore_of_all_frames_does_not_need_speech_to_vary():
    data = Speech()
    data.x[data.speech] = 1
    assert measure(data.layer(), "isoscore").value > 0
    with pytest.raises(s3geom.UndefinedError):
        measure(data.layer(), "isoscore", speech_only=True)
