"""S3PRL's upstreams by name, on small random checkpoints in their real formats."""

import pickle
from dataclasses import replace

import loopback
import pytest
import torch
from pydantic import ValidationError
from s3prl_checkpoints import CONVOLUTIONS, TRANSFORMER, checkpoint, saved
from waveforms import CPU, assert_same, noise

import s3geom
from s3geom.testing import check_upstream
from s3geom_plugins.upstreams.common.library_imports import s3prl_module
from s3geom_plugins.upstreams.s3prl import models, names, safe_loading
from s3geom_plugins.upstreams.s3prl.upstream import TESTED, S3prl

pytestmark = pytest.mark.filterwarnings("ignore")

FRAMING = {"apc": (160, 199.5), "vq_apc": (160, 199.5), "npc": (160, 199.5), "cpc": (160, 79)}


@pytest.mark.parametrize("family", TESTED)
def test_each_tested_family_equals_its_expert(tmp_path, family):
    file, (waveform,) = saved(tmp_path, checkpoint(family)), noise(7000)
    name = "vq_apc" if family == "vq_apc" else f"{family}_local"
    upstream = S3prl(name=name, checkpoint=file)
    assert upstream.fetch(s3geom.Context(offline=True)).files == [file]
    state = torch.get_rng_state()
    encoder = pickle.loads(pickle.dumps(upstream)).load(CPU)
    assert torch.equal(state, torch.get_rng_state())
    assert (encoder.hop, encoder.first_centre) == FRAMING.get(family, (320, 199.5))
    expert = s3prl_module(f"{family.removeprefix('vq_')}.expert").UpstreamExpert(str(file)).eval()
    layers = [layer[0] for layer in expert([waveform])["hidden_states"]]
    assert_same(encoder.encode(waveform), layers)
    check_upstream(
        upstream.model_copy(update={"hop": encoder.hop, "first_centre": encoder.first_centre})
    )

    def untrained(seed):
        options = {"untrained": True, "seed": seed, "hop": 1, "first_centre": 0}
        return S3prl(name=name, checkpoint=file, **options).load(CPU).encode(waveform)[-1]

    assert torch.equal(untrained(1), untrained(1))
    assert not torch.allclose(untrained(1), untrained(2))
    assert not torch.allclose(untrained(1), layers[-1])


@pytest.mark.parametrize(("name", "centre"), [("fbank", 199.5), ("mfcc", 199.5), ("mel", 0)])
def test_baselines_need_no_file(name, centre):
    upstream = S3prl(name=name)
    encoder = upstream.load(CPU)
    assert encoder.hop == 160 and encoder.first_centre == pytest.approx(centre, abs=0.5)
    assert upstream.resolved_kind() == "baseline"


@pytest.mark.parametrize("family", ["hubert", "wav2vec2", "data2vec", "wavlm", "unispeech_sat"])
def test_a_checkpoints_settings_are_not_evaluated(tmp_path, family):
    content = checkpoint(family)
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close() or {CONVOLUTIONS}"
    content["cfg" if "cfg" in content else "model_cfg"]["conv_feature_layers"] = code
    with pytest.raises(s3geom.InputError, match="is code"):
        S3prl(name=f"{family}_local", checkpoint=saved(tmp_path, content)).load(CPU)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["apc_local", "apc_360hr"])
def test_only_trust_lets_a_checkpoint_hold_objects(tmp_path, monkeypatch, name):
    content, (waveform,) = checkpoint("apc"), noise(2000)
    options = {"name": name, "hop": 160, "first_centre": 199.5}
    expected = S3prl(checkpoint=saved(tmp_path, content), **options).load(CPU).encode(waveform)
    file = saved(tmp_path, content | {"log_folder": tmp_path})
    assert_same(S3prl(checkpoint=file, trust=True, **options).load(CPU).encode(waveform), expected)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    for untrained in (False, True):
        with pytest.raises(s3geom.InputError, match=r"could run code.*trust: true"):
            S3prl(checkpoint=file, untrained=untrained, **options).load(CPU)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(s3geom.InputError, match="cannot read"):
        S3prl(checkpoint=file, trust=True, **options).load(CPU)


def test_literals():
    assert safe_loading.literal(" [(1, 2)] + 2 * [(3, -4)] * 2") == [(1, 2)] + [(3, -4)] * 4
    for text in ("[1] * 10000000000", "2 ** 8", "print(1)", "[1] +"):
        with pytest.raises(s3geom.InputError):
            safe_loading.literal(text)


def test_objects_wrong_keys_and_other_families_are_refused(tmp_path):
    def refuses(content, message):
        with pytest.raises(s3geom.InputError, match=message):
            S3prl(name="cpc_local", checkpoint=saved(tmp_path, content)).load(CPU)

    content = checkpoint("cpc")
    refuses(content | {"extra": tmp_path}, "could run code")
    refuses(content | {"weights": {f"m.{k}": v for k, v in content["weights"].items()}}, "missing")
    refuses(checkpoint("wavlm"), "cpc family")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "apc_360h"}, "Did you mean 'apc_360hr'"),
        ({"name": "apc_local"}, "needs a checkpoint"),
        ({"name": "fbank", "checkpoint": "a.pt"}, "remove checkpoint"),
        ({"name": "tera_local", "checkpoint": "a.pt"}, "trust: true"),
        ({"name": "baseline_local", "checkpoint": "a.yaml"}, "trust: true"),
        ({"name": "tera", "untrained": True}, "only for the families"),
        ({"name": "hf_hubert_custom"}, "use: huggingface"),
    ],
)
def test_options_that_cannot_work(options, message):
    with pytest.raises(ValidationError, match=message):
        S3prl(**options)


def test_every_tested_name_has_the_address_that_s3prl_asks_for():
    entries = [e for e in names.entries().values() if e.family in TESTED]
    for entry in (entry for entry in entries if not entry.takes_file):
        function = getattr(s3prl_module(f"{entry.family}.hubconf"), entry.name)
        with safe_loading.downloads_from({}), pytest.raises(s3geom.UnavailableError) as refusal:
            function()
        (url,) = entry.urls
        assert f"asks for {url} while" in str(refusal.value)


def test_named_checkpoints_come_through_the_hosts_downloader(tmp_path, monkeypatch):
    body = saved(tmp_path, checkpoint("apc")).read_bytes()
    monkeypatch.setattr("os.symlink", lambda *_: pytest.fail("Windows seldom allows links"))
    with loopback.serve() as server:
        url = server.offer("apc.ckpt", b"<html>Busy</html>")
        hubconf, entries = s3prl_module("apc.hubconf"), names.entries()
        monkeypatch.setattr(hubconf, "apc_360hr", lambda: hubconf.apc_url(url))
        monkeypatch.setitem(entries, "apc_360hr", replace(entries["apc_360hr"], urls=(url,)))
        with pytest.raises(s3geom.UnavailableError, match=r"error page.*set checkpoint"):
            S3prl(name="apc_360hr").load(CPU)
        server.offer("apc.ckpt", body, cut=100)
        with pytest.raises(s3geom.UnavailableError, match="truncated"):
            S3prl(name="apc_360hr").load(CPU)
        server.offer("apc.ckpt", body)
        S3prl(name="apc_360hr").fetch(s3geom.Context())
        assert len(S3prl(name="apc_360hr").load(CPU).encode(*noise(1000))) == 3
        monkeypatch.setattr(hubconf, "apc_360hr", lambda: hubconf.apc_url(url + "2"))
        with pytest.raises(s3geom.UnavailableError, match="its downloader checks nothing"):
            S3prl(name="apc_360hr").load(CPU)
        assert server.requests == ["/apc.ckpt"] * 3


@pytest.mark.parametrize("count", [lambda n: 100, lambda n: n // 1000 * 3, lambda n: n * 3 // 1000])
def test_uneven_frames_are_not_guessed(count):
    with pytest.raises(s3geom.InputError, match="Set hop and first_centre"):
        models.measure_framing(count)


def test_a_trusted_checkpoint_of_an_untested_family_is_measured_and_marked(tmp_path):
    distiller = s3prl_module("distiller.model")
    config = TRANSFORMER | {"extractor_conv_feature_layers": "[(8, 10, 5), (8, 40, 20)]"}
    config |= {"task_emb_type": "expand-last", "out_layer_type": "expand-last", "final_dim": 16}
    config |= {"n_tasks": 1, "pred_layer_id": [1]}
    model = distiller.DistillerModel(distiller.DistillerConfig(config))
    file = saved(tmp_path, {"Config": {"distiller": config}, "Distiller": model.state_dict()})
    upstream = S3prl(name="distiller_local", checkpoint=file, trust=True)
    assert "not been tested" in upstream.fetch(s3geom.Context()).note
    encoder = upstream.load(CPU)
    assert (encoder.hop, encoder.first_centre) == (100, 102)
