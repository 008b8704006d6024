import numpy as np
import pytest
import reference
from metric_layers import Speech, measure
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import s3geom
from s3geom_plugins.metrics.probes.accuracy_interval import accuracy_interval
from s3geom_plugins.metrics.probes.probe import Probe
from s3geom_plugins.metrics.probes.scores import Scores


def halves(data, layer, split):
    record = Probe(label="phone", split=split).check(layer.dataset)
    tested = np.isin(data.speaker, record.get("test_speakers", []))
    tested |= np.isin(data.utterance, record.get("test_utterances", []))
    return ~tested & (data.phone != "SPN"), tested & (data.phone != "SPN")


def oracle(x, y):
    model = LogisticRegression(tol=1e-8, max_iter=2000)
    return make_pipeline(StandardScaler(), model).fit(x.astype(float), y)


@pytest.mark.parametrize("solver", ["s3geom", "sklearn"])
@pytest.mark.parametrize(
    ("label", "split", "speakers"),
    [
        ("phone", "across_speaker", 16),
        ("phone", "within_speaker", 10),
        ("speaker", "within_speaker", 10),
        ("speaker", "within_speaker", 2),
    ],
)
def test_probe_equals_scikit_learn_on_the_recorded_split(label, split, speakers, solver):
    data = Speech(speakers=speakers, utterances=8, length=40)
    layer, y = data.layer(), getattr(data, label)
    result = measure(layer, "probe", label=label, split=split, solver=solver)
    train, test = halves(data, layer, split)
    true, predicted = y[test], oracle(data.x[train], y[train]).predict(data.x[test])
    assert result.value == pytest.approx(np.mean(true == predicted), abs=0.004)
    assert result.low < result.value < result.high
    speech = train & (y != "SIL")
    guessed = DummyClassifier().fit(data.x[speech], y[speech]).predict(true)
    guessed = np.where(predicted == "SIL", "SIL", guessed)
    assert result.chance == pytest.approx(np.mean(true == guessed), abs=0.003)
    assert not result.status
    details, arrays = result.details, result.arrays
    assert (details["train_frames"], details["test_frames"]) == (train.sum(), test.sum())
    balanced = metrics.balanced_accuracy_score(true, predicted)
    assert details["balanced_accuracy"] == pytest.approx(balanced, abs=0.005)
    assert arrays["classes"].tolist() == sorted(set(true))
    np.testing.assert_allclose(
        arrays["confusion"], metrics.confusion_matrix(true, predicted), atol=3
    )
    recall = metrics.recall_score(true, predicted, average=None)
    np.testing.assert_allclose(arrays["per_class"], recall, atol=0.02)


def test_a_file_gives_what_the_named_split_gives(tmp_path):
    data = Speech(speakers=16)
    layer = data.layer()
    tested = set(data.utterance[halves(data, layer, "across_speaker")[1]])
    rows = [f"{name},{'test' if name in tested else 'train'}" for name in set(data.utterance)]
    (tmp_path / "split.csv").write_text("\n".join(["utterance,side", *rows]))
    named = measure(layer, "probe", label="phone", split="across_speaker")
    own = measure(layer, "probe", label="phone", split={"file": tmp_path / "split.csv"})
    assert (own.value, own.low, own.high) == (named.value, named.low, named.high)
    assert own.details["interval_over"] == "speaker"


def test_unseen_classes_count_as_wrong():
    data = Speech(noise=0.05, width=30)
    test = halves(data, data.layer(), "within_speaker")[1]
    data.phone[np.flatnonzero(test)[:7]] = "ZH"
    result = measure(data.layer(), "probe", label="phone", split="within_speaker")
    assert result.value == 1 - 7 / test.sum()
    assert (result.details["unseen_classes"], result.details["unseen_test_frames"]) == (["ZH"], 7)
    assert not result.status


def test_unseen_classes_that_cap_the_accuracy_are_flagged():
    data = Speech(noise=0.05, width=30)
    test = np.flatnonzero(halves(data, data.layer(), "within_speaker")[1])
    data.phone[test[:20]] = "ZH"
    result = measure(data.layer(), "probe", label="phone", split="within_speaker")
    assert list(result.status) == ["capped"]
    assert f"cannot exceed {1 - 20 / len(test):.3f}" in result.message


def test_the_frame_split_leaks_and_is_flagged():
    data = Speech(width=50)
    marks = np.repeat(np.random.default_rng(0).normal(size=(40, 50)), 60, axis=0)
    layer = data.layer(marks.astype("f4"))
    leaky = measure(layer, "probe", label="speaker", split="frames")
    assert list(leaky.status) == ["leaky"]
    assert leaky.value > 0.99
    assert measure(layer, "probe", label="speaker", split="within_speaker").value < 0.4


def test_scikit_learn_stopping_early_is_flagged():
    data = Speech()
    layer = data.layer(data.x * np.logspace(-2, 3, 12, dtype="f4"))
    options = {"label": "phone", "split": "within_speaker", "standardize": False}
    early = measure(layer, "probe", **options, solver="sklearn")
    assert (list(early.status), early.details["iterations"]) == (["unconverged"], 100)
    assert measure(layer, "probe", **options).value > early.value


def test_tiny_variance_around_a_large_mean_scores_the_same():
    data, options = Speech(), {"label": "phone", "split": "within_speaker"}
    tiny = measure(data.layer(1 + data.x * np.float32(1e-4)), "probe", **options)
    assert tiny.value == pytest.approx(measure(data.layer(), "probe", **options).value, abs=0.004)


def test_only_stored_frames_are_used():
    data = Speech()
    layer = data.layer()
    layer.dataset.stored[::2] = False
    details = measure(layer, "probe", label="phone", split="within_speaker").details
    known = (data.phone != "SPN").reshape(40, -1)[1::2].sum()
    assert details["train_frames"] + details["test_frames"] == known


def test_few_test_speakers_give_no_interval():
    result = measure(Speech().layer(), "probe", label="phone", split="across_speaker")
    assert (result.low, result.high) == (None, None)
    assert "8 test speakers, not 5" in result.message


def test_a_side_of_one_class_has_no_value():
    data = Speech()
    data.phone[halves(data, data.layer(), "across_speaker")[0]] = "AA"
    with pytest.raises(s3geom.UndefinedError, match="two classes"):
        measure(data.layer(), "probe", label="phone", split="across_speaker")


def interval_of(correct, tested):
    return accuracy_interval(s3geom.Replicates.of_counts(range(len(tested)), correct, tested))


def test_accuracy_interval_is_binomial_for_single_frames_and_never_a_point():
    correct = (np.arange(2000) < 1500).astype(int)
    exact = stats.binomtest(1500, 2000).proportion_ci()
    assert interval_of(correct, np.ones(2000, int)) == pytest.approx(exact, abs=1e-4)
    frames = np.full(20, 500)
    assert interval_of(frames, frames) == (pytest.approx(0.83, abs=0.01), 1)
    assert interval_of(0 * frames, frames) == (0, pytest.approx(0.17, abs=0.01))
    nearly_all = frames - (np.arange(20) == 0)
    assert interval_of(nearly_all, frames)[0] < 0.9
    same = interval_of(np.full(21, 1), np.full(21, 3))
    assert same[1] - same[0] > 0.2


@pytest.mark.parametrize("split", ["across_speaker", "within_speaker"])
def test_collapse_equals_a_probe_of_frames_projected_by_the_training_side(split):
    data = Speech(utterances=8)
    train, test = halves(data, data.layer(), split)
    rows = train & data.speech
    basis = reference.principal(reference.centroids(data.x[rows], data.speaker[rows]))[1][:4]
    x = data.x - data.x @ basis.T @ basis
    expected = oracle(x[train], data.phone[train]).score(x[test], data.phone[test])
    options = {"label": "phone", "split": split, "collapse": "speaker", "directions": 4}
    result = measure(data.layer(), "collapsed_probe", **options)
    assert result.value == pytest.approx(expected, abs=0.003)


def test_collapsing_the_whole_speaker_subspace_removes_the_speaker():
    layer = Speech(width=30).layer()
    options = {"label": "speaker", "split": "within_speaker"}
    assert measure(layer, "probe", **options).value > 0.8
    removed = measure(layer, "collapsed_probe", **options, collapse="speaker", directions=9)
    assert removed.value < 0.15


def test_collapsing_too_many_directions_is_refused():
    options = {"label": "phone", "split": "across_speaker", "collapse": "speaker"}
    with pytest.raises(s3geom.InputError, match="span at most 4"):
        measure(Speech().layer(), "collapsed_probe", **options, directions=5)
    with pytest.raises(s3geom.UndefinedError, match="3 wide"):
        measure(Speech(width=3).layer(), "collapsed_probe", **options, directions=3)


def test_chance_ignores_a_class_that_is_never_tested():
    scores = Scores(["a", "b", "only trained on"], 1)
    scores.add(np.array([0, 1, 1, 1]), np.zeros(4, int), np.zeros(4, int))
    assert scores.chance(np.array([5, 4, 90])) == 0.25
