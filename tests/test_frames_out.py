"""`s3geom.extract` and `s3geom export`, against frames and labels that are worked out here."""

import numpy as np
import pytest
import soundfile
import torch
import toy
import yaml
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app

UNEVEN = """
import s3geom, toy

class Uneven(s3geom.Upstream):
    kind = "untrained"
    broken: bool = False

    def load(self, device):
        def encode(waveform):
            first, second, third = toy.Toy().layers_of(waveform)
            if self.broken and len(waveform) == {samples}:
                third = third / 0
            return [first, second, third.unfold(0, 3, 2).mean(2)[:, :7]]

        times = dict(hop=[160, 160, 320], first_centre=[159.5, 159.5, 319.5])
        return s3geom.Encoder(encode, **times)
"""


def true_frames(root, layer):
    """By utterance: the frames, their centres, and the number and phone of the interval at each."""
    rows = [line.split() for line in (root / "phones.ctm").read_text().splitlines()]
    found = {}
    for file in sorted(root.glob("audio/*/*.wav")):
        waveform = torch.from_numpy(soundfile.read(file, dtype="float32")[0])
        x = toy.Toy().layers_of(waveform)[layer].numpy()
        seconds = (159.5 + 160 * np.arange(len(x))) / 16000
        own = [row for row in rows if row[0] == file.stem]
        tokens = np.searchsorted([float(row[2]) for row in own], seconds) - 1
        found[file.stem] = x, seconds, tokens, np.array([row[4] for row in own])[tokens]
    return found


def extract(root, *arguments, **options):
    return s3geom.extract(toy.recipe(root), *arguments, cache=root / "cache", quiet=True, **options)


def test_frames_come_with_their_times_and_labels(toy_root):
    unused = {"metrics": None, "correlations": [["a", "b"]], "figures": {"panels": ["a"]}}
    got = extract(toy_root, "toy", -1, set=unused)
    truth = true_frames(toy_root, 2)
    x, seconds, _, phones = map(np.concatenate, zip(*truth.values(), strict=True))
    assert got.x.dtype == np.float32 and got.x == pytest.approx(x, abs=1e-4)
    assert list(got.table) == ["utterance", "seconds", "speaker", "phone"]
    assert got.table.seconds.to_numpy() == pytest.approx(seconds)
    assert got.table.utterance.tolist() == [name for name in truth for _ in truth[name][0]]
    assert (got.table.speaker == got.table.utterance.str[:2]).all()
    assert (got.table.phone.isna() == (phones == "spn")).all()
    known = phones != "spn"
    assert got.table.phone[known].str.lower().tolist() == phones[known].tolist()


def test_pooled_points_are_token_means_and_come_from_the_cache(toy_root):
    extract(toy_root, layer=1)
    toy.encodings(toy_root)
    length = {"labels.length": {"use": "derived", "label": "phone", "feature": "duration"}}
    got = extract(toy_root, layer=1, pool="phone", set=length)
    assert toy.encodings(toy_root) == 0
    means, counts = [], []
    for x, _, tokens, phones in true_frames(toy_root, 1).values():
        for token in np.unique(tokens[np.isin(phones, list(toy.PHONES))]):
            means.append(x[tokens == token].mean(0))
            counts.append(np.sum(tokens == token))
    assert got.x == pytest.approx(np.array(means), abs=1e-4)
    assert got.table.length.to_numpy() == pytest.approx(np.array(counts) / 100)


def test_extract_refuses_before_encoding(toy_root, monkeypatch):
    for options, message in [
        ({}, "give `layer`, one of 0, 1, 2"),
        ({"layer": 3}, "no layer 3"),
        ({"upstream": "tyo"}, "Did you mean 'toy'"),
        ({"layer": 0, "pool": "phon"}, "Did you mean 'phone'"),
    ]:
        with pytest.raises(s3geom.InputError, match=message):
            extract(toy_root, **options)
    monkeypatch.setattr("s3geom.extraction.available_memory", lambda: 1e5)
    with pytest.raises(s3geom.InputError, match=r"of width 16 take 0\.3 MB, and 0\.1 MB"):
        extract(toy_root, layer=0)
    assert not list(toy_root.glob("cache/*/frames/*"))


@pytest.fixture
def export(toy_root, monkeypatch):
    monkeypatch.chdir(toy_root)
    samples = soundfile.info(toy_root / "audio/s3/s3-3.wav").frames
    (toy_root / "uneven.py").write_text(UNEVEN.format(samples=samples))
    recipe = toy.recipe(toy_root, plugins=[toy.__file__, "uneven.py"])
    (toy_root / "toy.yaml").write_text(yaml.safe_dump(recipe))

    def invoke(*arguments, status=0):
        line = ["export", "toy.yaml", "--out", "out", *arguments]
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return " ".join(result.output.split())

    return invoke


def test_an_export_read_back_gives_the_same_results(toy_root, export):
    export("--set", "upstreams={uneven: {layers: [0, -1]}}")
    written = sorted(path.name for path in (toy_root / "out/uneven").iterdir())
    assert written == ["layer0", "layer2", "s3geom-export.json"]
    upstreams = {"uneven": {"layers": [0, 2]}, "read": {"use": "features", "root": "out/uneven"}}
    results = toy.run(toy_root, "toy.yaml", set={"upstreams": upstreams})
    table = results.table.set_index("upstream")
    assert len(table) == 12 and table.value.notna().all()
    assert table.loc["read"].value.tolist() == table.loc["uneven"].value.tolist()
    assert results.run["upstreams"]["read"]["kind"] == "untrained"
    assert (
        extract(toy_root, "read", -1, set={"upstreams": {"read": upstreams["read"]}}).x.shape[1]
        == 7
    )


def test_collapsing_takes_one_pass_and_removes_the_centroids_directions(toy_root, export):
    export("--collapse", "speaker", "--directions", "2", "--set", "upstreams.toy.layers=1")
    truth = true_frames(toy_root, 1)
    assert toy.encodings(toy_root) == len(truth) + 2  # the first is also used to describe the model
    speech = {name: x[np.isin(phones, list(toy.PHONES))] for name, (x, *_, phones) in truth.items()}
    speakers = [[x for name, x in speech.items() if name[1] == s] for s in "0123"]
    centroids = np.array([np.concatenate(each).mean(0, np.float64) for each in speakers])
    directions = np.linalg.svd(centroids - centroids.mean(0))[2][:2]
    for name, (x, *_) in truth.items():
        found = np.load(toy_root / f"out/toy/layer1/{name}.npy")
        assert found.dtype == np.float32
        assert found == pytest.approx(x - x @ directions.T @ directions, abs=1e-4)


def test_an_export_overwrites_nothing_and_leaves_nothing_half_done(toy_root, export):
    mine = toy_root / "out/toy/layer0/s0-0.npy"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "overwrites nothing" in export(status=2)
    upstreams = "upstreams={uneven: {broken: true}, fine: {use: toy, layers: 0}}"
    assert "uneven was not exported: layer 2" in export("--set", upstreams, status=1)
    assert sorted(path.name for path in (toy_root / "out").iterdir()) == ["fine", "toy"]
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--collapse", "speaker"], "together"),
        (["--collapse", "speakr", "--directions", "1"], "Did you mean 'speaker'"),
        (["--collapse", "speaker", "--directions", "4"], "span at most 3"),
        (["--set", "upstreams={../up: {use: toy}}"], "cannot name a visible file"),
    ],
)
def test_a_bad_export_writes_nothing(toy_root, export, arguments, message):
    assert message in export(*arguments, status=2)
    assert not (toy_root / "out").exists()
