"""A value in the cache is always the one that an empty cache would give."""

import sys
from collections.abc import Callable
from pathlib import Path

import editing
import numpy as np
import pandas as pd
import pytest
import torch
import toy
import yaml
from toy import run
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app
from s3geom.planning.cached_values import ValueEntry


def computed(results):
    return any(stage.startswith(("metric ", "encode ")) for stage in results.run["timings"])


def assert_as_if_new(root, recipe, **options):
    results = run(root, recipe, **options)
    fresh = run(root, recipe, cache=root / "fresh", **options)
    assert results.complete
    pd.testing.assert_frame_equal(results.table, fresh.table, check_exact=True)


@pytest.mark.parametrize("edited", ["number", "edited_helper.py"])
def test_a_metric_s_file_is_edited_and_put_back(toy_root, edited):
    recipe = editing.recipe(toy_root, edited)
    during = run(toy_root, recipe)
    (toy_root / "edit").unlink()
    assert run(toy_root, recipe).table.value.tolist() == [2]
    assert during.table.status.tolist() == ["failed"]
    assert any(edited in each["message"] for each in during.run["details"])


class Meddler(toy.Toy):
    """Runs before the others, and so after their keys are made."""

    edit: Callable

    def load(self, device):
        self.edit()
        return super().load(device)


def test_a_probe_s_split_is_edited(toy_root):
    def write_split(parity):
        sides = ["train", "test"][::parity]
        rows = [f"s{s}-{u},{sides[s == 0]}\n" for s in range(4) for u in range(4)]
        (toy_root / "split.csv").write_text("utterance,side\n" + "".join(rows))

    write_split(1)
    probe = {"label": "phone", "split": {"file": str(toy_root / "split.csv")}}
    upstreams = {
        "meddler": {"edit": lambda: write_split(-1), "layers": [0]},
        "toy": {"layers": [2]},
    }
    recipe = toy.recipe(toy_root, upstreams=upstreams, metrics={"probe": probe})
    run(toy_root, recipe, plugins=[Meddler])
    write_split(1)
    assert_as_if_new(toy_root, recipe, plugins=[Meddler], only=["toy"])


def write_features(root, seed):
    rng = np.random.default_rng(seed)
    (root / "features").mkdir(exist_ok=True)
    for file in sorted(root.glob("audio/*/*.wav")):
        count = (file.stat().st_size - 44) // 2 // 160 - 1
        np.save(root / "features" / file.stem, rng.normal(size=(count, 4)))


def test_feature_files_are_edited_after_the_model_has_loaded(toy_root, monkeypatch):
    from s3geom.engine import encoding

    def meanwhile(*arguments):
        write_features(toy_root, 1)
        try:
            return encode_shard(*arguments)
        finally:
            write_features(toy_root, 0)

    write_features(toy_root, 0)
    features = {"root": str(toy_root / "features"), "frame_rate": 100}
    recipe = toy.recipe(toy_root, upstreams={"features": features}, metrics={"isoscore": {}})
    encode_shard = encoding.encode_shard
    with monkeypatch.context() as patched:
        patched.setattr(encoding, "encode_shard", meanwhile)
        during = run(toy_root, recipe)
    assert_as_if_new(toy_root, recipe)
    assert "have changed" in during.run["upstreams"]["features"]["message"]


class Remembering(s3geom.LabelSource):
    """Caches what it reads, which is edited after it has made its key."""

    file: Path

    def read(self, utterances, context):
        text = self.file.read_text()
        self.file.write_text("edited")
        found = self.file.read_text()
        self.file.write_text(text)
        context.cache.put("remembered", s3geom.digest(text), found)


def test_a_label_source_stores_nothing_after_an_edit(toy_root):
    (toy_root / "labels").write_text("original")
    overrides = {"labels.remembering": {"file": str(toy_root / "labels")}}
    with pytest.raises(Exception, match=r"have changed.*labels"):
        run(toy_root, set=overrides, plugins=[Remembering])
    assert s3geom.Cache(toy_root / "cache").get("remembered", s3geom.digest("original")) is None


@pytest.mark.parametrize("layer", range(3))
def test_a_model_in_a_global_is_keyed_by_what_it_gives(toy_root, monkeypatch, layer):
    module = editing.imported_plugins(toy_root, monkeypatch)
    recipe = toy.recipe(toy_root, upstreams={"held": {}}, metrics={"isoscore": {}})
    before = run(toy_root, recipe, plugins=[module.Held])
    assert not computed(run(toy_root, recipe, plugins=[module.Held]))
    module.train(layer, 1e-6)
    assert computed(run(toy_root, recipe, plugins=[module.Held]))
    module.train(layer, 1.0)
    assert not run(toy_root, recipe, plugins=[module.Held]).table.equals(before.table)
    assert_as_if_new(toy_root, recipe, plugins=[module.Held])


HIDDEN = """
from pathlib import Path
import numpy as np, s3geom, toy
HERE = Path(__file__).parent

class Hidden(toy.Toy):
    def layers_of(self, waveform):
        return [x + float((HERE / "gain").read_text()) * x**2 for x in super().layers_of(waveform)]

class LookedUp(s3geom.Upstream):
    def load(self, device):
        lookup = lambda utterance: [np.load(HERE / "features" / f"{utterance.id}.npy")]
        return s3geom.Encoder(lookup=lookup, hop=160, first_centre=159.5)

@s3geom.hookimpl
def s3geom_upstreams(): return {"hidden": Hidden, "looked_up": LookedUp}
"""


def test_files_that_only_the_code_names_are_noticed(toy_root):
    (toy_root / "hidden.py").write_text(HIDDEN)
    (toy_root / "gain").write_text("1")
    write_features(toy_root, 0)
    recipe = toy.recipe(
        toy_root,
        plugins=[toy.__file__, str(toy_root / "hidden.py")],
        upstreams={"hidden": {"layers": [1]}, "looked_up": {}},
        metrics={"isoscore": {}},
    )
    before = run(toy_root, recipe).table.value
    assert not computed(run(toy_root, recipe))
    (toy_root / "gain").write_text("2")
    last = toy_root / "features/s3-3.npy"
    np.save(last, np.load(last) * [9, 1, 1, 1])
    assert (run(toy_root, recipe).table.value != before).all()
    assert_as_if_new(toy_root, recipe)


def test_check_loads_no_model_that_names_no_weights(toy_root):
    recipe = toy.recipe(toy_root, metrics={"isoscore": {}})
    run(toy_root, recipe)
    (toy_root / "log").write_text("")
    (toy_root / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    line = ["check", str(toy_root / "recipe.yaml"), "--cache", str(toy_root / "cache")]
    said = CliRunner().invoke(app, line).output
    assert "all cached" in said and "toy names no weights" in said
    assert (toy_root / "log").read_text() == ""


def test_a_model_that_is_trained_during_a_run_is_refused(toy_root, monkeypatch):
    from s3geom.engine import encoding

    def meanwhile(*arguments):
        module.train(0, 1e-4)
        return encode_shard(*arguments)

    module = editing.imported_plugins(toy_root, monkeypatch)
    encode_shard = encoding.encode_shard
    monkeypatch.setattr(encoding, "encode_shard", meanwhile)
    results = run(toy_root, toy.recipe(toy_root, upstreams={"held": {}}), plugins=[module.Held])
    assert "not the one that was loaded" in results.run["upstreams"]["held"]["message"]


def test_a_metric_is_keyed_by_the_globals_and_attributes_that_it_reads(toy_root, monkeypatch):
    module = editing.imported_plugins(toy_root, monkeypatch)
    settings = sys.modules["held_settings"]
    recipe = toy.recipe(toy_root, upstreams={"toy": {"layers": [0]}}, metrics={"scaled": {}})
    values = [run(toy_root, recipe, plugins=[module.Scaled]).table.value.item()]
    places = [(module, "SCALE"), (module.Scaled, "offset"), (settings, "EARLY"), (settings, "LATE")]
    for owner, name in places:
        setattr(owner, name, getattr(owner, name) + 1)
        values.append(run(toy_root, recipe, plugins=[module.Scaled]).table.value.item())
    assert values == [1, 2, 3, 4, 5]
    module.train(0, 1.0)  # which the metric does not read
    assert not computed(run(toy_root, recipe, plugins=[module.Scaled]))


class Calls(s3geom.Metric):
    function: Callable

    def compute(self, layer):
        return self.function()


def test_a_function_that_is_an_option_is_keyed_by_its_code(toy_root, monkeypatch):
    monkeypatch.syspath_prepend(toy_root)
    for number in (1, 22):
        (toy_root / "given.py").write_text(f"def function(): return {number}")
        sys.modules.pop("given", None)
        metrics = {"calls": {"function": __import__("given").function}}
        recipe = toy.recipe(toy_root, upstreams={"toy": {"layers": [0]}}, metrics=metrics)
        assert run(toy_root, recipe, plugins=[Calls]).table.value.item() == number


def test_a_caller_s_autocast_changes_nothing(toy_root):
    with torch.autocast("cpu", torch.bfloat16):
        inside = run(toy_root).table
        assert torch.is_autocast_enabled("cpu")
    pd.testing.assert_frame_equal(inside, run(toy_root, cache=toy_root / "fresh").table)


def test_a_cached_run_reads_each_value_once(toy_root, monkeypatch):
    given = toy.recipe(toy_root, metrics={"isoscore": {}})
    first = toy.run(toy_root, given)
    keys, read = [], ValueEntry.read
    monkeypatch.setattr(
        ValueEntry, "read", lambda self, *a: keys.append(self.key) or read(self, *a)
    )
    assert toy.run(toy_root, given).table.equals(first.table)
    assert len(keys) == len(set(keys)) >= len(first.table)
