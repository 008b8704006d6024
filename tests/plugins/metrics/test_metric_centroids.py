import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import reference
from metric_layers import Speech, dataset_of, layer_of, measure
from scipy import linalg, stats

import s3geom
from s3geom_plugins.metrics import s3geom_metrics

METRICS = s3geom_metrics()
PAIRS = [("phone", "speaker"), ("speaker", "phone"), ("phone", "phone"), ("speaker", "speaker")]


def centroids(data, label, keep=True, balanced=False):
    rows, other = data.speech & keep, data.speaker if label == "phone" else data.phone
    given = data.x[rows], getattr(data, label)[rows]
    if balanced:
        return reference.balanced_centroids(*given, other[rows])
    return reference.centroids(*given)


def with_empty_cells():
    data = Speech()
    for phone, speakers in {"B": ["s00", "s03"], "F": ["s03", "s04", "s07"]}.items():
        data.phone[(data.phone == phone) & np.isin(data.speaker, speakers)] = "AA"
    return data


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize(("of", "wrt"), PAIRS)
def test_crv_and_its_jackknife_equal_a_recomputation_from_frames(of, wrt, balanced):
    data = with_empty_cells()
    result = measure(data.layer(), "crv", of=of, wrt=wrt, balanced=balanced)

    def pair(keep):
        return centroids(data, of, keep, balanced), centroids(data, wrt, keep, balanced)

    assert result.value == pytest.approx(reference.crv(*pair(True)), abs=1e-9)
    explained, residual = result.arrays["explained"], result.arrays["residual"]
    np.testing.assert_allclose(residual, reference.residuals(*pair(True)), atol=1e-9)
    assert explained[0] == 0
    assert np.diff(explained) @ residual[1:] == pytest.approx(result.value)
    without = [reference.crv(*pair(data.speaker != name)) for name in np.unique(data.speaker)]
    by_name = dict(zip(result.replicates.units, result.replicates.values, strict=True))
    assert by_name == pytest.approx(dict(zip(np.unique(data.speaker), without, strict=True)))
    margin = stats.t.ppf(0.975, 9) * np.sqrt(9 / 10 * np.sum((without - np.mean(without)) ** 2))
    assert result.low == pytest.approx(result.value - margin * (2 if of == wrt == "speaker" else 1))
    assert result.high == pytest.approx(min(result.value + margin, 0.5 if of == wrt else 1))
    assert (result.chance is None) == (of == wrt)


def test_balancing_removes_what_speakers_say_from_their_centroids():
    rng = np.random.default_rng(0)
    phones = np.concatenate([rng.choice(6, 80, p=rng.dirichlet(np.ones(6))) for _ in range(9)])
    voices = np.repeat(0.1 * rng.normal(size=(9, 4)), 80, axis=0)
    layer = layer_of(
        np.hstack([rng.normal(size=(6, 4))[phones], voices]), range(9), phones.astype(str)
    )
    assert len(layer.cells("phone", "speaker").counts) < 6 * 9
    assert measure(layer, "crv", of="phone", wrt="speaker").value < 0.6
    assert measure(layer, "crv", of="phone", wrt="speaker", balanced=True).value == pytest.approx(1)


def test_what_cannot_be_balanced_says_so():
    layer = layer_of(np.eye(8), ["a", "b"], list("ppqqrrss"))
    with pytest.raises(s3geom.UndefinedError, match="share no class"):
        measure(layer, "crv", of="phone", wrt="speaker", balanced=True)
    with pytest.raises(s3geom.InputError, match="no timed label"):
        METRICS["crv"](of="speaker", wrt="speaker", balanced=True).check(dataset_of("ab"))
    with pytest.raises(s3geom.InputError, match="give a label"):
        measure(layer, "isoscore", balanced=True)


def test_chance_is_the_crv_against_gaussian_centroids_like_the_speech_frames():
    data, rng = Speech(), np.random.default_rng(1)
    data.x = np.hstack([data.x, data.x[:, :2], np.ones((len(data.x), 1), "f4")])  # singular
    draws = rng.multivariate_normal(np.zeros(15), np.cov(data.x[data.speech].T), (400, 10))
    expected = np.mean([reference.crv(centroids(data, "phone"), draw) for draw in draws])
    found = [
        measure(data.layer(seed=s), "crv", of="phone", wrt="speaker").chance for s in (0, 0, 1)
    ]
    assert found == pytest.approx([expected] * 3, abs=0.02)
    assert found[0] == found[1] != found[2]


def test_many_speakers_are_left_out_in_groups():
    layer = Speech(speakers=130, utterances=1, width=140).layer()
    result = measure(layer, "crv", of="speaker", wrt="phone")
    assert result.value - 0.05 < result.low < result.value < result.high


def test_no_interval_rather_than_a_wrong_one():
    few = measure(Speech(speakers=7).layer(), "crv", of="phone", wrt="speaker")
    assert (few.low, few.high) == (None, None)
    assert "8 speakers, not 7" in few.message
    lone = measure(Speech().layer(sex=["f"] * 4 + ["m"] * 36), "crv", of="sex", wrt="phone")
    assert lone.value > 0
    assert lone.low is None
    assert "without some of the speakers" in lone.message


def test_rare_classes_are_left_out():
    data = Speech()
    data.phone[np.flatnonzero(data.speech)[:3]] = "ZH"
    result = measure(data.layer(min_frames=10), "crv", of="phone", wrt="phone")
    kept = centroids(data, "phone", data.phone != "ZH")
    assert result.value == pytest.approx(reference.crv(kept, kept))


def test_spread_of_frames_and_of_centroids():
    from IsoScore.IsoScore import IsoScore

    data = Speech()
    for label, points in {None: data.x.astype(float), "phone": centroids(data, "phone")}.items():
        isoscore, dim = (
            measure(data.layer(), m, label=label) for m in ("isoscore", "effective_dim")
        )
        assert isoscore.value == pytest.approx(float(IsoScore(points)), abs=1e-6)
        assert dim.value == pytest.approx(reference.effective_dim(points))


def test_cosines_and_principal_angles():
    data = Speech(width=30)
    (shares, y), (_, x) = (reference.principal(centroids(data, name)) for name in PAIRS[0])
    cosines = measure(data.layer(), "cosines", of="phone", wrt="speaker")
    assert cosines.arrays["cosines"].shape == (5, 9)
    np.testing.assert_allclose(cosines.arrays["cosines"], abs(y @ x.T), atol=1e-8)
    assert cosines.value == pytest.approx(shares @ abs(y @ x.T).max(1))
    angles = measure(data.layer(), "principal_angles", of="phone", wrt="speaker", directions=7)
    expected = np.degrees(linalg.subspace_angles(y.T, x[:7].T))[::-1]
    np.testing.assert_allclose(angles.arrays["angles"], expected)
    assert angles.value == pytest.approx(expected.mean())


def test_centroids_that_differ_only_by_rounding_have_no_value():
    data = Speech()
    data.phone[:] = np.where(data.speech, data.phone, "AA")
    by_utterance = data.x.reshape(40, 60, -1)
    normalised = (by_utterance - by_utterance.mean(1, keepdims=True)).reshape(data.x.shape)
    with pytest.raises(s3geom.UndefinedError, match=r"'speaker'.*no variance"):
        measure(data.layer(normalised), "crv", of="phone", wrt="speaker")


def test_one_class_has_no_value():
    with pytest.raises(s3geom.UndefinedError, match=r"'speaker'.*two classes"):
        measure(Speech(speakers=1).layer(), "crv", of="phone", wrt="speaker")
    with pytest.raises(s3geom.UndefinedError, match="two classes"):
        measure(Speech().layer(min_frames=10**6), "isoscore", label="phone")


def test_titles():
    assert METRICS["crv"](of="phone", wrt="speaker").title() == "Ph\\Spk"
    assert METRICS["probe"](label="phone", split="across_speaker").title() == "Phone accuracy"
    assert METRICS["probe"](label="speaker", split="within_speaker").title() == "Speaker accuracy"
    assert "shared" in METRICS["probe"](label="phone", split="within_speaker").title()


def test_listing_and_checking_import_nothing_heavy():
    script = """
import sys
from metric_layers import Speech
from s3geom_plugins.metrics import s3geom_metrics
metrics, dataset = s3geom_metrics(), Speech().layer().dataset
metrics["probe"](label="speaker", split="within_speaker").check(dataset)
metrics["crv"](of="phone", wrt="speaker", balanced=True).check(dataset)
assert not {"torch", "sklearn", "scipy"} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2] / "support"
    )
