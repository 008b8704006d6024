"""The wav2vec2 family against transformers' own forward pass, and the checkpoints it refuses."""

import json
import pickle
import subprocess
import sys

import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file
from transformers_checkpoints import FAST, LARGE, OWN, reference, save
from waveforms import CPU, assert_same, noise

import s3geom
from s3geom.testing import check_upstream
from s3geom_plugins.upstreams import s3geom_upstreams
from s3geom_plugins.upstreams.common import convolutions
from s3geom_plugins.upstreams.fast import parts
from s3geom_plugins.upstreams.fast import wav2vec2 as fast_path
from s3geom_plugins.upstreams.huggingface import upstreams
from s3geom_plugins.upstreams.huggingface.families import Wav2Vec2Family

pytestmark = pytest.mark.filterwarnings("error:.*fast path")


def load(folder, **options):
    return upstreams.HuggingFace(model=str(folder), **options).load(CPU)


@pytest.mark.parametrize(("family", "settings"), FAST + OWN)
def test_a_batch_equals_each_family_alone(tmp_path, monkeypatch, family, settings):
    monkeypatch.setattr(convolutions, "_CPU_SPAN", 5000)
    monkeypatch.setattr(parts, "_BIAS_SIZE", 4000)
    normalize = family != "wavlm"
    model = save(tmp_path, family, normalize, **settings)
    fast_pass = Wav2Vec2Family({}, None, trained=True).fast_pass(model, None)
    assert bool(fast_pass) == ((family, settings) in FAST)
    encoder = load(tmp_path)
    assert (encoder.hop, encoder.first_centre) == (320, 199.5)
    waveforms = noise(9001, 400, 24000, 719, 720)
    for waveform, layers in zip(waveforms, encoder.batch(waveforms), strict=True):
        assert_same(layers, reference(model, waveform, normalize))
    assert_same(encoder.encode(waveforms[0]), reference(model, waveforms[0], normalize))


def test_real_wav2vec2_equals_transformers(shared):
    import transformers

    upstream = upstreams.Wav2Vec2()
    try:
        weights = upstream.fetch(s3geom.Context())
    except s3geom.UnavailableError as error:
        pytest.skip(str(error))
    assert "Fine-tuned" in weights.note and len(weights.source["revision"]) == 40
    files = sorted(shared.glob("LibriSpeech/dev-clean/*/*/*.flac"))[::200]
    speech = [torch.from_numpy(soundfile.read(f, 36000, dtype="float32")[0]) for f in files]
    model = transformers.AutoModel.from_pretrained(weights.files[0].parent)
    waveforms = [speech[0], speech[1][:20000]]
    for waveform, layers in zip(waveforms, upstream.load(CPU).batch(waveforms), strict=True):
        assert_same(layers, reference(model, waveform), 1e-3)


@pytest.mark.parametrize("family", ["hubert", "wavlm", "data2vec-audio"])
def test_a_release_that_computes_otherwise_gets_its_own_pass(tmp_path, monkeypatch, family):
    model, waveforms = save(tmp_path, family), noise(3000, 2000)
    feed_forward = type(model.encoder.layers[0].feed_forward)
    real = feed_forward.forward
    monkeypatch.setattr(feed_forward, "forward", lambda self, x: 0.9 * real(self, x))
    with pytest.warns(UserWarning, match="layer 1 differs"):
        encoder = load(tmp_path)
    for waveform, layers in zip(waveforms, encoder.batch(waveforms), strict=True):
        assert_same(layers, reference(model, waveform))


@pytest.mark.parametrize("part", ["_convolution", "dense"], ids=["built", "run"])
def test_a_fast_path_that_raises_is_passed_over(tmp_path, monkeypatch, part):
    model, (waveform,) = save(tmp_path), noise(3000)
    monkeypatch.setattr(fast_path, part, lambda layer, *_: layer.renamed)
    with pytest.warns(UserWarning, match="AttributeError.*renamed"):
        encoder = load(tmp_path)
    assert_same(encoder.encode(waveform), reference(model, waveform))


@pytest.mark.parametrize("settings", [{}, {"hidden_act": "relu"}])
@pytest.mark.parametrize("last", [0, 2])
def test_stops_after_the_last_layer(tmp_path, settings, last):
    model, (waveform,) = save(tmp_path, **settings), noise(3000)
    layers = load(tmp_path, layers=[0, last]).encode(waveform)
    assert_same(layers, reference(model, waveform)[: last + 1])


def test_silence_short_audio_and_a_bad_neighbour(tmp_path):
    model, (waveform,) = save(tmp_path), noise(3000)
    encoder, silence = load(tmp_path), torch.zeros(2000)
    first, _, last = encoder.batch([waveform, torch.full([2000], torch.nan), silence])
    assert_same(first, reference(model, waveform))
    assert_same(last, reference(model, silence))
    with pytest.raises(s3geom.InputError, match="399 samples"):
        encoder.encode(torch.zeros(399))


def test_framing_follows_the_convolutions(tmp_path):
    save(tmp_path, conv_dim=[16] * 2, conv_kernel=[10, 8], conv_stride=[5, 4])
    encoder = load(tmp_path)
    assert (encoder.hop, encoder.first_centre) == (20, 22)
    assert upstreams.HuggingFace(model=str(tmp_path)).shape() == s3geom.Shape(4, 32, 800)


@pytest.mark.parametrize("layout", ["bin", "shards", "half"])
def test_other_layouts_of_a_fine_tuned_checkpoint(tmp_path, layout):
    model = save(tmp_path, "hubert", head="AutoModelForCTC")
    file = tmp_path / "model.safetensors"
    state = load_file(file)
    file.unlink()
    if layout == "bin":  # as the paper's checkpoints are: old names, and no mask embedding
        old = {"parametrizations.weight.original0": "weight_g"}
        old["parametrizations.weight.original1"] = "weight_v"
        for new, name in old.items():
            state = {key.replace(new, name): value for key, value in state.items()}
        del state["hubert.masked_spec_embed"]
        torch.save(state, tmp_path / "pytorch_model.bin")
    elif layout == "shards":
        model.save_pretrained(tmp_path, max_shard_size="40KB")
    else:
        model.half().save_pretrained(tmp_path)
    (waveform,) = noise(3000)
    assert_same(load(tmp_path).encode(waveform), reference(model.float(), waveform))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_hidden_layers": 4}, "missing: encoder.layers.3"),
        ({"num_hidden_layers": 2}, "unexpected: .*encoder.layers.2"),
        ({"intermediate_size": 40}, "misshapen"),
        ({"feat_extract_norm": "layer"}, "missing: feature_extractor"),
        ({"model_type": "wavlm"}, "missing"),
        ({"model_type": "bert"}, "model_type 'bert'"),
    ],
)
@pytest.mark.parametrize("head", ["AutoModel", "AutoModelForCTC"])
def test_weights_that_do_not_fit_are_refused(tmp_path, change, message, head):
    save(tmp_path, head=head)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(s3geom.InputError, match=message):
        load(tmp_path)


def test_missing_damaged_and_unsafe_weights_are_refused(tmp_path):
    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    save(tmp_path)
    file = tmp_path / "model.safetensors"
    save_file({"other." + key: value for key, value in load_file(file).items()}, file)
    with pytest.raises(s3geom.InputError, match="missing"):
        load(tmp_path)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(s3geom.InputError, match="cannot read"):
        load(tmp_path)
    file.unlink()
    with pytest.raises(s3geom.InputError, match="not a transformers checkpoint"):
        load(tmp_path)
    torch.save({"weight": Opens()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(s3geom.InputError, match="could run code"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_code_named_by_a_checkpoint_is_not_run(tmp_path):
    model, (waveform,) = save(tmp_path), noise(3000)
    (tmp_path / "custom.py").write_text("raise SystemExit")
    config = tmp_path / "config.json"
    names = {"auto_map": {"AutoModel": "custom.Model", "AutoConfig": "custom.Config"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | names))
    assert_same(load(tmp_path).encode(waveform), reference(model, waveform))


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("hubert", "hubert"),
        ("wav2vec2", "wav2vec2"),
        ("wavlm", "wavlm"),
        ("wavlm_plus", "wavlm"),
        ("data2vec", "data2vec-audio"),
    ],
)
def test_a_paper_model_takes_only_its_family_and_size(tmp_path, monkeypatch, name, family):
    model, (waveform,) = save(tmp_path / "right", family), noise(3000)
    save(tmp_path / "wrong", "unispeech")
    upstream = s3geom_upstreams()[name]
    with pytest.raises(s3geom.InputError, match="model_type 'unispeech'"):
        upstream(checkpoint=tmp_path / "wrong").load(CPU)
    with pytest.raises(s3geom.InputError, match=r"3 blocks, 32 wide.*use: huggingface"):
        upstream(checkpoint=tmp_path / "right").load(CPU)
    monkeypatch.setattr(upstreams, "_BASE", s3geom.Shape(4, 32, 50))
    small = upstream(checkpoint=tmp_path / "right" / "model.safetensors")
    small.fetch(s3geom.Context(offline=True))
    encoder = pickle.loads(pickle.dumps(small)).load(CPU)
    assert_same(encoder.encode(waveform), reference(model, waveform))


def test_normalisation_is_chosen_or_else_noted(tmp_path):
    model, (waveform,) = save(tmp_path, normalize=None, **LARGE), noise(3000)
    context = s3geom.Context(offline=True)
    assert "normalize" in upstreams.HuggingFace(model=str(tmp_path)).fetch(context).note
    assert not upstreams.HuggingFace(model=str(tmp_path), normalize=False).fetch(context).note
    assert_same(load(tmp_path).encode(waveform), reference(model, waveform))
    raw = reference(model, waveform, normalize=False)
    assert_same(load(tmp_path, normalize=False).encode(waveform), raw)
    nested = {"feature_extractor": {"do_normalize": False}}
    (tmp_path / "processor_config.json").write_text(json.dumps(nested))
    assert_same(load(tmp_path).encode(waveform), raw)


def test_untrained_is_transformers_initialisation_and_is_quiet(tmp_path, capfd):
    import transformers

    config, (waveform,) = save(tmp_path, "hubert").config, noise(3000)
    capfd.readouterr()
    state = torch.get_rng_state()
    load(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    layers = load(tmp_path, untrained=True, seed=5).encode(waveform)
    assert torch.equal(state, torch.get_rng_state())
    assert capfd.readouterr() == ("", "")
    torch.manual_seed(5)
    assert_same(layers, reference(transformers.HubertModel(config).eval(), waveform))
    assert upstreams.HuggingFace(model="a/b", untrained=True).resolved_kind() == "untrained"


def test_untrained_hubert_has_its_declared_shape():
    upstream = upstreams.UntrainedHubert()
    layers = upstream.load(CPU).encode(*noise(1040))
    assert [layer.shape for layer in layers] == [(3, upstream.shape().width)] * 13


def test_fetching_imports_neither_torch_nor_transformers(tmp_path):
    save(tmp_path)
    script = f"""
import sys, s3geom
from s3geom_plugins.upstreams import s3geom_upstreams
options = dict(huggingface=dict(model={str(tmp_path)!r}), s3prl=dict(name="apc"))
options["torchaudio"] = dict(name="HUBERT_BASE")
for name, upstream in s3geom_upstreams().items():
    if name not in ("features", "module"):
        try:
            upstream(**options.get(name, {{}})).shape()
            upstream(**options.get(name, {{}})).fetch(s3geom.Context(offline=True))
        except s3geom.UnavailableError:
            pass
assert not sys.modules.keys() & {{"torch", "transformers", "s3prl"}}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("family", ["hubert", "wavlm", "data2vec-audio"])
def test_conformance(tmp_path, family):
    save(tmp_path, family)
    check_upstream(upstreams.HuggingFace(model=str(tmp_path)))
