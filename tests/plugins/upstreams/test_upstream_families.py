"""Whisper, w2v-BERT and Mimi against transformers' own forward pass and preprocessing."""

import json

import pytest
import soundfile
import torch
from loopback_hub import serve_hub
from transformers_checkpoints import MODERN, modern_reference, save
from waveforms import CPU, assert_same, noise

import s3geom
from s3geom.testing import check_upstream
from s3geom_plugins.upstreams.fast import parts
from s3geom_plugins.upstreams.huggingface.upstreams import HuggingFace

pytestmark = pytest.mark.filterwarnings("error:.*fast path")
each_family = pytest.mark.parametrize("family", MODERN)


def load(folder, **options):
    return HuggingFace(model=str(folder), **options).load(CPU)


def change(file, **settings):
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


@pytest.mark.parametrize(
    ("family", "head", "settings"),
    [
        ("whisper", "AutoModel", {}),
        ("whisper", "AutoModelForSpeechSeq2Seq", {"activation_function": "relu"}),
        ("wav2vec2-bert", "AutoModel", {}),
        ("wav2vec2-bert", "AutoModelForCTC", {"add_adapter": True}),
        ("wav2vec2-bert", "AutoModel", {"position_embeddings_type": "rotary"}),
        ("mimi", "AutoModel", {}),
        ("mimi", "AutoModel", {"num_residual_layers": 2}),
    ],
)
def test_a_batch_equals_transformers_on_each_alone(tmp_path, monkeypatch, family, head, settings):
    """The lengths give odd and even counts of windows, and come close to Whisper's limit."""
    monkeypatch.setattr(parts, "_BIAS_SIZE", 4000)
    model = save(tmp_path, family, head=head, **settings)
    waveforms = noise(9001, 560, 720, 1920, 30400, 31000, 32000)
    for waveform, layers in zip(waveforms, load(tmp_path).batch(waveforms), strict=True):
        assert_same(layers, modern_reference(model, tmp_path, waveform))


@each_family
@pytest.mark.parametrize("last", [0, 2, 3])
def test_stops_after_the_last_layer(tmp_path, family, last):
    model, (waveform,) = save(tmp_path, family), noise(3000)
    expected = modern_reference(model, tmp_path, waveform)
    assert_same(load(tmp_path, layers=[last]).encode(waveform), expected[: last + 1])


@each_family
def test_conformance_trained_and_untrained(tmp_path, family):
    save(tmp_path, family)
    check_upstream(HuggingFace(model=str(tmp_path)))
    (tmp_path / "model.safetensors").unlink()
    untrained = [HuggingFace(model=str(tmp_path), untrained=True, seed=n) for n in (1, 1, 2)]
    first, again, other = (each.load(CPU).encode(*noise(4000)) for each in untrained)
    assert len(first) == untrained[0].shape().layers == 4
    assert torch.equal(first[-1], again[-1]) and not torch.allclose(first[-1], other[-1])


def moved_by_clicks(encoder, layer, frame, offsets):
    """How far a click moves the frame, at each of these offsets from its declared centre."""
    framing, (quiet,) = encoder.framing_of(layer), noise(16000)
    places = offsets + int(framing.first_centre + frame * framing.hop)
    clicked = [quiet.index_add(0, place[None], torch.ones(1)) for place in places]
    before, *after = (layers[layer][frame] for layers in encoder.batch([quiet, *clicked]))
    return (torch.stack(after) - before).norm(dim=1)


@pytest.mark.parametrize("family", ["whisper", "wav2vec2-bert"])
def test_a_frame_hears_clicks_as_far_before_its_centre_as_after(tmp_path, family):
    save(tmp_path, family)
    offsets = torch.arange(-600, 601, 40)
    moved = moved_by_clicks(load(tmp_path, layers=[0]), 0, 20, offsets)
    heard = offsets[moved > 0.25 * moved.max()]
    assert 160 < heard.max() < 560 and abs(heard.min() + heard.max()) <= 80


def test_a_frame_of_mimi_hears_clicks_up_to_half_a_hop_after_its_centre(tmp_path):
    save(tmp_path, "mimi")
    encoder = load(tmp_path)
    last, too_late = moved_by_clicks(encoder, 0, 5, torch.tensor([480, 481]))
    assert last > 0 and too_late == 0
    assert (encoder.hop[-1], encoder.first_centre[-1]) == (1920, 959.5)


def test_whisper_encodes_long_audio_in_equal_windows(tmp_path):
    model, (waveform,) = save(tmp_path, "whisper"), noise(70001)
    windows = [modern_reference(model, tmp_path, x) for x in waveform.split(73 * 320)]
    expected = [torch.cat(layer) for layer in zip(*windows, strict=True)]
    assert_same(load(tmp_path).encode(waveform), expected)


def test_whisper_without_a_preprocessor_has_its_models_bins_and_says_so(tmp_path):
    model, (waveform,) = save(tmp_path, "whisper"), noise(3000)
    expected = modern_reference(model, tmp_path, waveform)
    (tmp_path / "preprocessor_config.json").unlink()
    assert_same(load(tmp_path).encode(waveform), expected)
    assert "WhisperFeatureExtractor" in HuggingFace(model=tmp_path).fetch(s3geom.Context()).note


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
def test_whisper_takes_an_adapter_that_also_covers_its_decoder(tmp_path):
    peft = pytest.importorskip("peft")
    import transformers

    save(tmp_path, "whisper", head="AutoModelForSpeechSeq2Seq")
    model, (waveform,) = (
        transformers.AutoModelForSpeechSeq2Seq.from_pretrained(tmp_path),
        noise(999),
    )
    config = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    peft.get_peft_model(model, config).eval().save_pretrained(tmp_path, save_embedding_layers=False)
    assert_same(load(tmp_path).encode(waveform), modern_reference(model.model, tmp_path, waveform))


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("whisper", {"encoder_layers": 4}, "missing: encoder.layers.3"),
        ("whisper", {"encoder_layers": 2}, "unexpected: encoder.layers.2"),
        ("wav2vec2-bert", {"intermediate_size": 40}, "misshapen"),
        ("mimi", {"num_quantizers": 4}, "missing: quantizer"),
        ("mimi", {"num_hidden_layers": 4}, "missing: .*encoder_transformer.layers.3"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, family, settings, message):
    save(tmp_path, family)
    change(tmp_path / "config.json", **settings)
    with pytest.raises(s3geom.InputError, match=message):
        load(tmp_path)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "encodec"}, "a/b has model_type 'encodec'.*whisper, wav2vec2-bert, mimi"),
        ({"model_type": "mimi", "use_causal_conv": False}, "use_causal_conv = False"),
    ],
)
def test_an_unsupported_model_is_refused_before_its_weights(tmp_path, monkeypatch, config, message):
    with serve_hub(tmp_path / "hub", monkeypatch) as server:
        server.files["config.json"] = json.dumps(config).encode()
        with pytest.raises(s3geom.InputError, match=message):
            HuggingFace(model="a/b").fetch(s3geom.Context())
        assert all(name.endswith("config.json") for _, name in server.requests)


def test_real_whisper_equals_transformers(shared):
    import transformers

    upstream = HuggingFace(model="openai/whisper-tiny")
    try:
        folder = upstream.fetch(s3geom.Context()).files[0].parent
    except s3geom.UnavailableError as error:
        pytest.skip(str(error))
    file = min(shared.glob("LibriSpeech/dev-clean/*/*/*.flac"))
    waveform = torch.from_numpy(soundfile.read(file, dtype="float32")[0])
    expected = modern_reference(transformers.AutoModel.from_pretrained(folder), folder, waveform)
    assert_same(upstream.load(CPU).encode(waveform), expected, 1e-3)
