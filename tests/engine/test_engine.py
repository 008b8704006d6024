"""The engine against a plain computation, and what its cache does and does not reuse."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import toy
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from toy import encodings, run

import s3geom
from s3geom.engine import models
from s3geom.numerics.moments import Cells, Moments
from s3geom.recipe.building import load_recipe


def plain_frames(root, layer, model=None):
    """Frames, phones and speakers, by loops and none of the engine."""
    lines = [line.split() for line in (root / "phones.ctm").read_text().splitlines()]
    frames, phones, speakers = [], [], []
    for path in sorted(root.glob("audio/*/*.wav")):
        waveform = torch.from_numpy(soundfile.read(path, dtype="float32")[0])
        own = [(float(line[2]), line[4]) for line in lines if line[0] == path.stem]
        for i, frame in enumerate((model or toy.Toy()).layers_of(waveform)[layer].double()):
            centre = (i * toy.HOP + 159.5) / toy.RATE
            frames.append(frame.numpy())
            phones.append([phone for start, phone in own if start <= centre][-1])
            speakers.append(path.parent.name)
    return np.array(frames), np.array(phones), np.array(speakers)


class Inputs(s3geom.Metric):
    """Hands back all that a metric is given."""

    needs = s3geom.Needs(frames=True)

    def compute(self, layer):
        arrays = {label: layer.centroids(label) for label in ("phone", "speaker")}
        arrays |= {"covariance": layer.covariance(), "frames": layer.frames.array()}
        return s3geom.Result(0, arrays=arrays | {"known": layer.frames.known("speaker")})


class Flat(toy.Toy):
    """Barely varies about a large mean, as untrained CPC does."""

    def layers_of(self, waveform):
        return [3 + 3e-4 * layer for layer in super().layers_of(waveform)]


class Huge(toy.Toy):
    """Has very large values."""

    def layers_of(self, waveform):
        return [1e7 * layer for layer in super().layers_of(waveform)]


@pytest.mark.parametrize("model", [toy.Toy, Flat, Huge])
@pytest.mark.parametrize(("shard_seconds", "batch_seconds"), [(1000, 1000), (5, 3), (0.1, 0.1)])
def test_statistics_equal_one_plain_pass(
    toy_root, monkeypatch, model, shard_seconds, batch_seconds
):
    monkeypatch.setattr(models, "CPU_BATCH_SECONDS", batch_seconds)
    recipe = toy.recipe(
        toy_root,
        plugins=[],
        upstreams={"m": {"use": model.__name__.lower(), "layers": [1]}},
        metrics={"inputs": {}},
        storage={"shard_seconds": shard_seconds},
    )
    got = run(toy_root, recipe, plugins=[Inputs, model], device="cpu").arrays["m", 1, "inputs"]
    frames, phones, speakers = plain_frames(toy_root, 1, model())
    scale, speech = frames.std(), ~np.isin(phones, ["sil", "spn"])
    for label, names in {"phone": phones, "speaker": speakers}.items():
        expected = [frames[speech & (names == c)].mean(0) for c in sorted(set(names[speech]))]
        np.testing.assert_allclose(got[label], expected, rtol=0, atol=1e-6 * scale)
    np.testing.assert_allclose(got["covariance"], np.cov(frames.T, bias=True), atol=1e-5 * scale**2)
    np.testing.assert_allclose(got["frames"], frames, rtol=0, atol=1e-3 * scale)
    assert (got["known"] == (phones != "spn")).all()


@pytest.mark.parametrize("seed", range(5))
def test_merged_moments_and_pooled_cells_equal_one_pass(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(1e4, 1e-2, (200, 5))
    total = None
    for part in np.split(points, np.sort(rng.choice(np.arange(1, 200), 6, replace=False))):
        centred = part - part.mean(0)
        moments = Moments(len(part), part.mean(0), centred.T @ centred)
        total = total.merge(moments) if total else moments
    np.testing.assert_allclose(total.scatter / 199, np.cov(points.T), atol=1e-12)
    codes = rng.integers(-1, 3, (200, 3))
    pooled = Cells(codes, np.ones(200, int), points).pooled([2, 0])
    expected = pd.DataFrame(points).groupby([codes[:, 2], codes[:, 0]]).sum()
    assert pooled.codes.tolist() == [list(key) for key in expected.index]
    np.testing.assert_allclose(pooled.sums, expected)


def test_probe_from_stored_frames_equals_scikit_learn_on_exact_ones(toy_root):
    sides = [f"s{s}-{u},{'test' if s % 2 else 'train'}\n" for s in range(4) for u in range(4)]
    (toy_root / "split.csv").write_text("utterance,side\n" + "".join(sides))
    probe = {"label": "phone", "split": {"file": str(toy_root / "split.csv")}}
    recipe = toy.recipe(toy_root, upstreams={"flat": {"layers": [0]}}, metrics={"probe": probe})
    value = run(toy_root, recipe, plugins=[Flat]).table.value.item()
    frames, phones, speakers = plain_frames(toy_root, 0, Flat())
    test, known = np.isin(speakers, ["s1", "s3"]), phones != "spn"
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, max_iter=1000))
    model.fit(frames[known & ~test], phones[known & ~test])
    assert value == pytest.approx(model.score(frames[known & test], phones[known & test]), abs=5e-3)


def test_a_rerun_computes_nothing_and_gives_identical_numbers(toy_root):
    first = run(toy_root)
    assert first.complete and encodings(toy_root) == 16 + 2
    again = run(toy_root)
    pd.testing.assert_frame_equal(first.table, again.table, check_exact=True)
    assert encodings(toy_root) == 0
    assert not [stage for stage in again.run["timings"] if stage.startswith("metric ")]


def test_additions_compute_only_what_is_new(toy_root):
    run(toy_root)
    encodings(toy_root)
    groups = {"s0": "a", "s1": "a", "s2": "b", "s3": "c"}
    changes = {
        "labels.group": {"use": "metadata", "field": "speaker", "map": groups},
        "metrics.groups": {"use": "crv", "of": "group", "wrt": "phone"},
        "metrics.speaker_acc": {"use": "probe", "label": "speaker", "split": "within_speaker"},
    }
    results = run(toy_root, set=changes)
    computed = {s.split()[1] for s in results.run["timings"] if s.startswith("metric ")}
    assert computed == {"groups", "speaker_acc", "centroids:group"}
    assert encodings(toy_root) == 0
    fresh = run(toy_root, set=changes, cache=toy_root / "fresh")
    pd.testing.assert_frame_equal(results.table, fresh.table)


def test_probes_of_new_labels_need_no_encoding(toy_root):
    first = run(toy_root).table.query("metric == 'phone_acc'").value.tolist()
    replacing("phones.ctm", " aa", " iy")(toy_root)
    encodings(toy_root)
    recipe = toy.recipe(toy_root)
    recipe["metrics"] = {"phone_acc": recipe["metrics"]["phone_acc"]}
    values = run(toy_root, recipe, out=toy_root / "out").table.value.tolist()
    assert encodings(toy_root) == 0 and values != first
    assert values == run(toy_root, recipe, cache=toy_root / "fresh").table.value.tolist()


def test_no_frames_are_stored_unless_a_metric_asks(toy_root):
    run(toy_root, toy.recipe(toy_root, metrics={"isoscore": {}}))
    assert not list(toy_root.glob("cache/*/frames/*"))


def test_frames_over_the_budget_are_dropped_and_values_stay(toy_root):
    run(toy_root, set=["storage.cache_gb=0"])
    assert not list(toy_root.glob("cache/*/frames/*"))
    encodings(toy_root)
    assert run(toy_root).complete and encodings(toy_root) == 0


def test_a_cap_stores_a_seeded_share_of_every_speaker(toy_root):
    recipe = toy.recipe(toy_root, metrics={"inputs": {}})
    whole = run(toy_root, recipe, plugins=[Inputs])
    capped = run(toy_root, recipe, plugins=[Inputs], set={"storage.max_hours": 9 / 3600})
    some, every = (r.arrays["toy", 0, "inputs"] for r in (capped, whole))
    assert 750 < len(some["frames"]) <= 900 < len(every["frames"])
    np.testing.assert_array_equal(some["phone"], every["phone"])
    assert run(toy_root, set={"storage.max_hours": 9 / 3600}).complete


def keeping_times(path, change):
    stat = path.stat()
    change(path)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def change_audio(root):
    def reverse(path):
        soundfile.write(path, soundfile.read(path)[0][::-1], toy.RATE)

    keeping_times(root / "audio/s1/s1-1.wav", reverse)


def replacing(name, old, new):
    return lambda root: keeping_times(
        root / name, lambda path: path.write_text(path.read_text().replace(old, new, 1))
    )


PLUGIN = """
from pathlib import Path
import s3geom, toy

class Bent(toy.Toy):
    checkpoint: Path
    def layers_of(self, waveform):
        from bent_helper import POWER
        gain = float(self.checkpoint.read_text())
        return [(x * gain * 1.0).sin() ** POWER for x in super().layers_of(waveform)]

class Spread(s3geom.Metric):
    def compute(self, layer):
        return layer.centroids("phone").std() + 0.0

@s3geom.hookimpl
def s3geom_upstreams(): return {"bent": Bent}

@s3geom.hookimpl
def s3geom_metrics(): return {"spread": Spread}
"""


@pytest.mark.parametrize(
    "change",
    [
        change_audio,
        replacing("phones.ctm", " aa", " iy"),
        replacing("weights", "2", "3"),
        replacing("plugin.py", "* 1.0", "* 2.0"),
        replacing("plugin.py", "+ 0.0", "+ 1.0"),
        replacing("bent_helper.py", "1", "2"),
        lambda root: shutil.move(root / "audio/s1/s1-1.wav", root / "audio/s2"),
        lambda root: {"upstreams.bent.seed": 1},
        lambda root: {"seed": 1},
        lambda root: {"centroids.min_frames": 260},
    ],
    ids="audio labels weights model metric helper speaker option seed min_frames".split(),  # noqa: SIM905
)
def test_a_change_never_gives_a_stale_result(toy_root, monkeypatch, change):
    monkeypatch.setattr("s3geom.storage.file_digests._SETTLED_NS", 0)
    (toy_root / "plugin.py").write_text(PLUGIN)
    (toy_root / "bent_helper.py").write_text("POWER = 1")
    (toy_root / "weights").write_text("2")
    recipe = toy.recipe(
        toy_root,
        plugins=[str(toy_root / "plugin.py")],
        upstreams={"bent": {"checkpoint": str(toy_root / "weights"), "layers": [1]}},
        metrics={"spread": {}, "crv": {"of": "phone", "wrt": "speaker"}},
    )
    before = run(toy_root, recipe).table
    changed = change(toy_root)
    changes = changed if isinstance(changed, dict) else {}
    after = run(toy_root, recipe, set=changes).table
    assert before.value.notna().all() and not before.value.equals(after.value)
    fresh = run(toy_root, recipe, set=changes, cache=toy_root / "fresh").table
    pd.testing.assert_frame_equal(after, fresh)


def test_a_notebook_class_is_keyed_by_the_values_it_refers_to(toy_root):
    def value(offset):
        class Shifted(s3geom.Metric):
            def compute(self, layer):
                return offset

        recipe = toy.recipe(toy_root, metrics={"shifted": {}})
        return run(toy_root, recipe, plugins=[Shifted]).table.value[0]

    assert [value(1), value(2)] == [1, 2]


class Pairs(s3geom.Metric):
    """The largest time between a frame and its partner in another upstream."""

    needs = s3geom.Needs(frames=True, upstreams=["slow"])

    def compute(self, layer):
        mine, theirs = layer.frames, layer.other(0, "slow").frames
        rows = np.arange(len(mine))
        partners = mine.paired(theirs, rows)
        assert (mine.utterances == theirs.utterances[partners]).all()
        return np.quantile(np.abs(mine.seconds(rows) - theirs.seconds(partners)), 0.95)


def test_frames_pair_by_nearest_centre_even_with_an_unselected_upstream(toy_root):
    upstreams = {"toy": {"layers": [0]}, "slow": {"use": "toy", "hop": 480}}
    recipe = toy.recipe(toy_root, upstreams=upstreams, metrics={"pairs": {}})
    table = run(toy_root, recipe, plugins=[Pairs], only=["toy"]).table
    assert table.upstream.item() == "toy" and table.value.item() == pytest.approx(0.01)


class Cramped(toy.Toy):
    def load(self, device):
        def batch(waveforms):
            if len(waveforms) > 2:
                torch.empty(2**50)  # on the CPU, the error is a plain RuntimeError
            return [self.layers_of(waveform) for waveform in waveforms]

        return s3geom.Encoder(encode=self.layers_of, batch=batch, hop=160, first_centre=159.5)


def test_running_out_of_memory_shrinks_the_batch(toy_root):
    recipe = toy.recipe(toy_root, upstreams={"cramped": {}})
    values = run(toy_root, recipe, plugins=[Cramped]).table.value
    np.testing.assert_allclose(values, run(toy_root).table.value, atol=3e-3)


class Unseeded(toy.Toy):
    """Draws its weights from torch's global generator, or from the system's."""

    entropy: bool = False

    def fetch(self, context):
        return s3geom.Weights(source={"weights": "said to be settled"})

    def load(self, device):
        seed = np.random.default_rng().integers(2**31) if self.entropy else torch.randint(9999, ())
        return toy.Toy(seed=int(seed)).load(device)


def test_shards_of_different_models_are_never_mixed(toy_root):
    upstreams = {"torch": {"use": "unseeded"}, "system": {"use": "unseeded", "entropy": True}}
    recipe = toy.recipe(toy_root, upstreams=upstreams, storage={"shard_seconds": 5, "cache_gb": 0})
    first = run(toy_root, recipe, plugins=[Unseeded]).table
    shutil.rmtree(toy_root / "cache/s3geom-v1/values")
    for entry in sorted(toy_root.glob("cache/*/statistics/*"))[::5]:
        shutil.rmtree(entry)
    resumed = run(toy_root, recipe, plugins=[Unseeded])
    pd.testing.assert_frame_equal(resumed.table[:9], first[:9])
    assert "not the one that was loaded" in resumed.run["upstreams"]["system"]["message"]


class Overwritten(toy.Toy):
    checkpoint: Path

    def load(self, device):
        self.checkpoint.write_text("a later step")
        return super().load(device)


def test_weights_that_change_during_a_run_are_refused(toy_root):
    (toy_root / "best.pt").write_text("one step")
    upstreams = {"overwritten": {"checkpoint": str(toy_root / "best.pt")}}
    results = run(toy_root, toy.recipe(toy_root, upstreams=upstreams), plugins=[Overwritten])
    assert "have changed" in results.run["upstreams"]["overwritten"]["message"]


def test_a_transcript_is_part_of_a_value_s_key(toy_root):
    class Letters(s3geom.Metric):
        def compute(self, layer):
            return len(layer.dataset.utterances[0].text)

    for text in ("one", "three"):
        (toy_root / "audio/s0/s0-0.txt").write_text(text)
        recipe = toy.recipe(toy_root, metrics={"letters": {}})
        assert run(toy_root, recipe, plugins=[Letters]).table.value[0] == len(text)


def test_untrained_cpc_scores_the_same_from_stored_frames(toy_root, monkeypatch):
    """Its first layer has nearly dead ReLU units, and its last barely varies."""
    monkeypatch.setattr(models, "CPU_BATCH_SECONDS", 2.5)
    sides = [f"s{s}-{u},{'test' if u % 2 else 'train'}\n" for s in range(4) for u in range(4)]
    (toy_root / "split.csv").write_text("utterance,side\n" + "".join(sides))
    probe = {"label": "speaker", "split": {"file": str(toy_root / "split.csv")}}
    upstreams, metrics = {"cpc_untrained": {"layers": [0, 4]}}, {"probe": probe, "inputs": {}}
    recipe = toy.recipe(toy_root, upstreams=upstreams, metrics=metrics)
    results = run(toy_root, recipe, plugins=[Inputs])
    encode = load_recipe(recipe, plugins=[Inputs]).upstreams["cpc_untrained"].load("cpu").encode
    paths = sorted(toy_root.glob("audio/*/*.wav"))
    exact = [encode(torch.from_numpy(soundfile.read(p, dtype="float32")[0])) for p in paths]
    numbers = np.repeat(np.arange(16), [len(layers[0]) for layers in exact])
    for row in results.table.query("metric == 'probe'").itertuples():
        frames = torch.cat([layers[row.layer] for layers in exact]).numpy()
        stored = results.arrays["cpc_untrained", row.layer, "inputs"]
        rare = (frames == 0).mean(0) > 0.99
        assert (stored["frames"][:, rare][frames[:, rare] == 0] == 0).all()
        train, test = (stored["known"] & (numbers % 2 == side) for side in (0, 1))
        fitted = s3geom.LinearProbe().fit(frames[train], numbers[train] // 4)
        assert row.value == pytest.approx(fitted.score(frames[test], numbers[test] // 4), abs=0.01)


def test_a_long_first_utterance_is_encoded_whole_only_once(tmp_path):
    lengths = []

    class Counting(toy.Toy):
        def layers_of(self, waveform):
            lengths.append(len(waveform) / toy.RATE)
            return super().layers_of(waveform)

    (tmp_path / "audio" / "ann").mkdir(parents=True)
    noise = np.random.default_rng(0).normal(0, 0.1, 12 * toy.RATE)
    soundfile.write(tmp_path / "audio" / "ann" / "long.wav", noise, toy.RATE)
    given = toy.recipe(tmp_path, labels={}, upstreams={"counting": {}}, metrics={"isoscore": {}})
    assert toy.run(tmp_path, given, plugins=[Counting]).complete
    assert [seconds for seconds in lengths if seconds > 5] == [12]


def test_a_sample_rate_may_be_a_float(toy_root):
    class Floating(toy.Toy):
        def load(self, device):
            return s3geom.Encoder(self.layers_of, hop=toy.HOP, first_centre=159.5, sample_rate=16e3)

    given = toy.recipe(toy_root, upstreams={"floating": {}}, metrics={"isoscore": {}})
    assert run(toy_root, given, plugins=[Floating]).complete
