"""The GPU path against the CPU's: on a CUDA GPU if there is one, and otherwise on a pretend one."""

from contextlib import nullcontext

import numpy as np
import pytest
import s3prl_checkpoints
import torch
import torchaudio_bundles
import toy
from gaussian_classes import clusters
from metric_examples import EXAMPLES
from pretend_gpu import pretend_gpu
from transformers_checkpoints import FAST, MODERN, OWN, save
from waveforms import noise

import s3geom
from s3geom.engine.devices import has_precision
from s3geom.engine.forward import forward, in_precision, load_encoder, relative_difference
from s3geom_plugins.upstreams import s3geom_upstreams
from s3geom_plugins.upstreams.s3prl.upstream import TESTED, S3prl

gpu = nullcontext if torch.cuda.is_available() else pretend_gpu
pytestmark = pytest.mark.filterwarnings("error:.*fast path")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda here, there: here + there,
        lambda here, there: torch.cat([there, here]),
        lambda here, there: here[there > 0],
        lambda here, there: there.index_select(0, here.long()),
        lambda here, there: there.__setitem__(here > 0, here),
        lambda here, there: there.exp()[1:].numpy(),
        lambda here, there: np.asarray(there),
        lambda here, there: torch.nn.Linear(3, 3).to(there.device)(here),
        lambda here, there: torch.rand(3, device=there.device, generator=torch.Generator()),
    ],
)
def test_the_gpu_refuses_tensors_on_the_wrong_device(mistake):
    with gpu():
        here = torch.ones(3)
        there = here.to("cuda")
        assert (here.is_cpu, there.is_cpu, there.cpu().is_cpu) == (True, False, True)
        with pytest.raises((RuntimeError, TypeError)):
            mistake(here, there)


def assert_encodes_alike(upstream):
    """A batch on the GPU, and each waveform alone on the CPU. Then the same in 16 bits."""
    upstream.fetch(s3geom.Context())
    waveforms = [x.numpy() for x in noise(9001, 1600, 24000)]
    names = [s3geom.Utterance("noise", None, "")] * len(waveforms)
    encoder = load_encoder(upstream, "cpu")
    alone = [forward(encoder, names[:1], [x], "cpu")[0] for x in waveforms]
    with gpu():
        on_gpu = load_encoder(upstream, "cuda")
        batch = forward(on_gpu, names, waveforms, "cuda")
        for layers, expected in zip(batch, alone, strict=True):
            assert relative_difference([x.cpu() for x in layers], expected) < 1e-3
        if gpu is nullcontext:
            for precision in ("bfloat16", "float16"):
                if has_precision("cuda", precision):
                    assert_only_rounds(on_gpu, precision, "cuda", names, waveforms, upstream)
    # Without oneDNN, torch imitates bfloat16 on any CPU.
    with torch.backends.mkldnn.flags(has_precision("cpu", "bfloat16"), allow_tf32=None):
        assert_only_rounds(encoder, "bfloat16", "cpu", names[:2], waveforms[:2], upstream)


def assert_only_rounds(encoder, precision, device, names, waveforms, upstream):
    """16 bits move the frames, but by little."""
    exact = forward(encoder, names, waveforms, device)
    rounded = forward(in_precision(encoder, precision, device), names, waveforms, device)
    # The last layer is left out, since a quantiser may choose other codes.
    moved = relative_difference(rounded[0][:-1] or rounded[0], exact[0][:-1] or exact[0])
    assert moved < 0.05
    assert (moved > 1e-5) == (upstream.resolved_kind() != "baseline")


@pytest.mark.parametrize(("family", "settings"), FAST + OWN + [(name, {}) for name in MODERN])
def test_transformers(tmp_path, family, settings):
    save(tmp_path, family, **settings)
    assert_encodes_alike(s3geom_upstreams()["huggingface"](model=str(tmp_path)))


@pytest.mark.parametrize("name", ["HUBERT_BASE", "HUBERT_LARGE", "WAVLM_BASE"])
def test_torchaudio(monkeypatch, name):
    torchaudio_bundles.shrink(name, monkeypatch)
    assert_encodes_alike(s3geom_upstreams()["torchaudio"](name=name, untrained=True))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", TESTED)
def test_s3prl(tmp_path, family):
    file = s3prl_checkpoints.saved(tmp_path, s3prl_checkpoints.checkpoint(family))
    name = "vq_apc" if family == "vq_apc" else f"{family}_local"
    assert_encodes_alike(S3prl(name=name, checkpoint=file))


@pytest.mark.parametrize(
    ("name", "options"), [("cpc_untrained", {}), ("logmel", {}), ("logmel", {"normalize": True})]
)
def test_baselines(name, options):
    assert_encodes_alike(s3geom_upstreams()[name](**options))


@pytest.mark.parametrize(("rows", "classes"), [(1500, 2), (1500, 5), (20_000, 5)])
@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("home", ["cpu", "cuda"])
def test_probe(rows, classes, memory, dtype, home):
    x, y = clusters(rows, classes=classes)
    expected = s3geom.LinearProbe().fit(x, y)
    with gpu():
        given, labels = torch.tensor(x, dtype=dtype, device=home), torch.tensor(y, device=home)
        device = "cuda" if home == "cpu" else None
        probe = s3geom.LinearProbe(device=device, memory=memory).fit(given, labels)
        assert probe.score(given, labels) == pytest.approx(expected.score(x, y), abs=0.002)
    assert probe.converged_
    assert probe.objective_ == pytest.approx(expected.objective_, rel=1e-3)


def test_geometry():
    x, y = np.random.default_rng(0).normal(size=(2, 30, 8))
    with gpu():
        there = torch.tensor(np.array([x, y]), device="cuda")
        assert s3geom.crv(*there) == pytest.approx(s3geom.crv(x, y))
        assert s3geom.isoscore(there[0]) == pytest.approx(s3geom.isoscore(x))


def test_a_study_takes_the_gpu_and_gives_the_same_values(toy_root):
    examples = EXAMPLES | {"frame_crv": {"label": "phone", "of": "aa", "wrt": "iy"}}
    recipe = toy.recipe(toy_root, metrics=examples)
    recipe["labels"]["length"] = {"use": "derived", "label": "phone", "feature": "duration"}
    expected = toy.run(toy_root, recipe, device="cpu")
    with gpu():
        results = toy.run(toy_root, recipe, cache=toy_root / "other")
    assert results.complete and results.run["device"] == "cuda"
    np.testing.assert_allclose(
        results.table["value"], expected.table["value"], atol=2e-3, rtol=1e-3
    )


@pytest.mark.parametrize(
    ("device", "precision"), [("cpu", "bfloat16"), ("cuda", "bfloat16"), ("cuda", "float16")]
)
def test_a_study_in_16_bits_marks_what_is_off(toy_root, device, precision):
    is_here = device == "cpu" or torch.cuda.is_available()
    if not (is_here and has_precision(device, precision)):
        pytest.skip(f"this machine has no {device} device with {precision}")
    exact = toy.run(toy_root, device=device).table
    reduced = toy.run(toy_root, device=device, set={"upstreams.toy.precision": precision}).table
    off = (reduced["value"] - exact["value"]).abs()
    assert off.max() > 0
    assert reduced["status"].str.contains("approximate").tolist() == (off > 0.002).tolist()
