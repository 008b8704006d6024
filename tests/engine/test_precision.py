"""Upstreams in 16 bits: their drift, their keys, and hardware that lacks them."""

import json
from typing import Literal

import numpy as np
import pytest
import torch
import toy
from pydantic import Field
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app
from s3geom.engine import devices
from s3geom.merge import merge
from s3geom.numerics.sixteen_bits import SixteenBits
from s3geom.planning import drift_sample

GEOMETRY = {"ph_spk": {"use": "crv", "of": "phone", "wrt": "speaker"}, "isoscore": {}}


class Fragile(toy.Toy):
    """Layer 0 has no product. Layer 2 is a small difference of large ones, which 16 bits lose."""

    def fetch(self, context):
        return s3geom.Weights(source={"weights": "seeded"})

    def layers_of(self, waveform):
        first, second, _ = super().layers_of(waveform)
        return [first, second, (second + 100) @ torch.eye(self.width).to(second.device) - 100]


class Share(s3geom.Metric):
    """The first unit's share of the variance. It refuses fewer than ``least`` utterances."""

    least: int = 0

    def check(self, dataset):
        if len(dataset.utterances) < self.least:
            raise s3geom.InputError("too few utterances.")

    def compute(self, layer):
        return layer.covariance()[0, 0] / np.trace(layer.covariance())


@pytest.fixture(autouse=True)
def hardware(monkeypatch):
    """Sets whether this machine has 16 bits. At first it does."""

    def has(answer):
        monkeypatch.setattr(devices, "has_precision", lambda device, precision: answer)

    has(True)
    return has


@pytest.fixture
def half_as_sample(monkeypatch):
    monkeypatch.setattr(drift_sample, "SAMPLE_SECONDS", 1)
    monkeypatch.setattr(drift_sample, "_FEWEST_UTTERANCES", 8)


def recipe(root, precision="bfloat16", metrics=GEOMETRY, **changes):
    upstreams = {"fragile": {"precision": precision, "log": str(root / "log")}}
    return toy.recipe(root, **{"upstreams": upstreams, "metrics": metrics} | changes)


def run(root, *arguments, **changes):
    given = recipe(root, *arguments, **changes)
    return toy.run(root, given, plugins=[Fragile, Share], device="cpu")


def marked(table):
    return table["status"].str.contains("approximate")


def test_a_small_corpus_is_marked_by_its_true_drift(toy_root):
    reduced, exact = run(toy_root), run(toy_root, "float32")
    off = (reduced.table["value"] - exact.table["value"]).abs()
    assert marked(reduced.table).tolist() == (off > 0.002).tolist()
    assert 0 < marked(reduced.table).sum() < len(off) and not marked(exact.table).any()
    assert list(reduced.precision_bounds("isoscore").values()) == off[1::2].tolist()
    assert not exact.precision_bounds("isoscore") and reduced.complete
    about = [each.run["upstreams"]["fragile"] for each in (reduced, exact)]
    assert [each["precision"] for each in about] == ["bfloat16", "float32"]
    with pytest.raises(s3geom.InputError, match="upstream 'fragile'"):
        merge([reduced, exact])


def test_a_sample_bounds_every_seed_and_a_rerun_needs_no_hardware(
    toy_root, half_as_sample, hardware
):
    reduced = run(toy_root, seeds=[0, 1])
    assert toy.encodings(toy_root) < 2 * len(list(toy_root.rglob("*.wav"))) + 8
    exact = run(toy_root, "float32", seeds=[0, 1])
    off = (reduced.seeds["value"] - exact.seeds["value"]).abs()
    assert (off > 0.002).any() and marked(reduced.seeds)[off > 0.002].all()
    assert marked(reduced.table).groupby(reduced.table["layer"]).sum()[[0, 2]].tolist() == [0, 2]
    hardware(False)
    toy.encodings(toy_root)
    assert run(toy_root, seeds=[0, 1]).table.equals(reduced.table)
    assert toy.encodings(toy_root) == 0
    with pytest.raises(s3geom.InputError, match="this CPU has no bfloat16"):
        run(toy_root, metrics={"share": {"pool": "phone"}})


def test_a_value_that_the_sample_lacks_is_approximate(toy_root, half_as_sample):
    results = run(toy_root, metrics={"share": {"least": 9}})
    assert results.complete and marked(results.table).all()
    assert "too few utterances" in str(results.run["details"])


def test_a_comparison_with_an_upstream_in_16_bits_is_marked(toy_root, half_as_sample):
    upstreams = {"toy": {"layers": [0]}, "fragile": {"precision": "bfloat16", "layers": [2]}}
    metrics = {"cka": {"upstream": "fragile"}, "isoscore": {}}
    given = recipe(toy_root, metrics=metrics, upstreams=upstreams)
    results = toy.run(toy_root, given, plugins=[Fragile], only=["toy"], device="cpu")
    assert results.table["status"].tolist() == ["approximate", ""]


def test_the_refusal_comes_before_the_corpus_is_read(toy_root, hardware, tmp_path):
    hardware(False)
    given = toy.recipe(toy_root, upstreams={"toy": {"precision": "float16"}})
    given["corpus"] = {"use": "librispeech", "subset": "dev-clean"}
    file = tmp_path / "recipe.yaml"
    file.write_text(json.dumps(given))
    options = [str(file), "--cache", str(tmp_path / "cache"), "--device", "cpu", "--offline"]
    for command in ("check", "run"):
        outcome = CliRunner().invoke(app, [command, *options, "--out", str(tmp_path / "out")])
        assert (
            "upstreams.toy.precision: this CPU has no float16" in outcome.output
            and outcome.exit_code == 2
        )


@pytest.mark.filterwarnings("ignore:Field name")
def test_a_plugin_keeps_its_own_precision(toy_root, hardware):
    class Own(Fragile):
        precision: Literal["float32", "bfloat16", "float16"] = "float32"

        def layers_of(self, waveform):
            return super().layers_of(waveform)[: len(self.precision) - 6]

    class Aliased(Fragile):
        digits: int = Field(3, alias="precision")

        def layers_of(self, waveform):
            return super().layers_of(waveform)[: self.digits]

    hardware(False)
    upstreams = {
        "a": {"use": "own"},
        "b": {"use": "own", "precision": "bfloat16"},
        "c": {"use": "aliased", "precision": 2},
    }
    given = recipe(toy_root, metrics={"isoscore": {}}, upstreams=upstreams)
    results = toy.run(toy_root, given, plugins=[Own, Aliased])
    assert "".join(results.table["upstream"]) == "abbcc" and not marked(results.table).any()


def test_extracted_frames_are_in_float32(toy_root, hardware):
    hardware(False)
    options = {"cache": toy_root / "cache", "plugins": [Fragile], "quiet": True}
    second, third = (s3geom.extract(recipe(toy_root), layer=k, **options).x for k in (1, 2))
    np.testing.assert_allclose(third, second, atol=1e-3)


def test_linear_rounds_its_operands_and_follows_a_changed_weight():
    with s3geom.seeded():
        x, weight = torch.randn(2, 32, 32)
    product = SixteenBits("bfloat16", "cpu")(lambda: s3geom.linear(x, weight))
    for _ in range(2):
        expected = x.bfloat16().double() @ weight.bfloat16().double().T
        assert product().dtype == torch.bfloat16
        torch.testing.assert_close(product().double(), expected, rtol=2**-7, atol=1e-4)
        weight *= 3
    kept = SixteenBits("bfloat16", "cpu")(s3geom.full_precision()(s3geom.linear))
    assert torch.equal(kept(x, weight), s3geom.linear(x, weight))


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_only_narrow_convolutions_stay_in_float32_on_a_cpu(groups):
    with s3geom.seeded():
        conv, x = torch.nn.Conv1d(32, 32, 16, groups=groups), torch.randn(1, 32, 40).bfloat16()

    def by_keyword(x):
        return torch.conv1d(x, weight=conv.weight, bias=conv.bias, groups=groups)

    for call in (conv, by_keyword):
        found = SixteenBits("bfloat16", "cpu")(call)(x)
        assert torch.equal(found, conv(x.float())) == (32 // groups < 16)
