"""torchaudio's bundles against their own ``get_model``, on small random weights."""

import io

import loopback
import pytest
import torch
from pydantic import ValidationError
from torchaudio_bundles import own_bundle, shrink
from waveforms import CPU, assert_same, noise

import s3geom
from s3geom_plugins.upstreams.torchaudio.bundles import bundles
from s3geom_plugins.upstreams.torchaudio.upstream import Torchaudio

pytestmark = pytest.mark.filterwarnings("error:.*fast path")


@pytest.fixture
def server():
    with loopback.serve() as server:
        yield server


def publish(name, server, monkeypatch):
    """Serve random weights in the published form. Gives the bundle's own model with them."""
    bundle = shrink(name, monkeypatch, url=server.offer("model.pth", b""))
    from torchaudio.pipelines._wav2vec2 import utils

    torch.manual_seed(0)
    state = utils._get_model(bundle._model_type, bundle._params).state_dict()
    state = {key: x + 0.1 * torch.randn_like(x) for key, x in state.items()}
    for new, old in (("original0", "weight_g"), ("original1", "weight_v")):
        state = {key.replace(f"parametrizations.weight.{new}", old): x for key, x in state.items()}
    file = io.BytesIO()
    torch.save(state, file)
    server.offer("model.pth", file.getvalue())
    monkeypatch.setattr(utils, "_get_state_dict", lambda *_: state)
    return bundle.get_model().requires_grad_(False)


@pytest.mark.parametrize(
    "name",
    ["HUBERT_BASE", "WAV2VEC2_ASR_LARGE_LV60K_960H", "WAVLM_BASE", "WAVLM_LARGE", "MMS_FA"],
)
def test_a_download_gives_the_bundles_own_features(server, monkeypatch, name):
    model, waveforms = publish(name, server, monkeypatch), noise(9001, 400, 3000)
    weights = Torchaudio(name=name).fetch(s3geom.Context())
    assert ("Fine-tuned" in weights.note) == ("ASR" in name or name == "MMS_FA")
    encoder = Torchaudio(name=name).load(CPU)
    assert (encoder.hop, encoder.first_centre, server.requests) == (320, 199.5, ["/model.pth"])
    for waveform, layers in zip(waveforms, encoder.batch(waveforms), strict=True):
        features, _ = model.extract_features(waveform[None])
        assert_same(layers[1:], [layer[0] for layer in features])
    first_block = getattr(model, "model", model).encoder.transformer.layers[0]
    assert_same(layers[1:2], first_block(layers[0][None])[0])
    for last in (0, 2):
        stopped = Torchaudio(name=name, layers=[last]).load(CPU).encode(waveform)
        assert_same(stopped, layers[: last + 1])


def test_every_bundle_is_read_as_torchaudio_has_it(monkeypatch):
    kind = own_bundle("Wav2Vec2Bundle")
    from torchaudio import pipelines
    from torchaudio.pipelines._wav2vec2 import utils

    monkeypatch.setattr(utils, "load_state_dict_from_url", lambda url: url)
    own = {name: each for name, each in vars(pipelines).items() if isinstance(each, kind)}
    assert bundles().keys() == own.keys()
    for name, each in own.items():
        bundle = bundles()[name]
        assert bundle.url == utils._get_state_dict(each._path, None)
        assert (bundle.settings, bundle.normalizes) == (each._params, each._normalize_waveform)
    assert Torchaudio(name="pipelines.hubert_large").shape() == s3geom.Shape(25, 1024, 50)


def test_a_local_file_and_an_untrained_model_download_nothing(server, monkeypatch, tmp_path):
    name, file, (waveform,) = "HUBERT_LARGE", tmp_path / "mine.pt", noise(3000)
    model = publish("WAV2VEC2_XLSR53", server, monkeypatch)
    shrink(name, monkeypatch, url=server.offer("other.pth", b""))
    torch.save(model.state_dict(), file)
    layers = Torchaudio(name="WAV2VEC2_XLSR53", checkpoint=file).load(CPU).encode(waveform)
    assert_same(layers[-1:], model.extract_features(waveform[None])[0][-1])
    untrained = [Torchaudio(name=name, untrained=True, seed=seed) for seed in (1, 1, 2)]
    first, again, other = (each.load(CPU).encode(waveform)[-1] for each in untrained)
    assert torch.equal(first, again) and not torch.allclose(first, other)
    assert not server.requests


def test_refusals(server, monkeypatch, tmp_path):
    with pytest.raises(ValidationError, match="Did you mean 'HUBERT_BASE'"):
        Torchaudio(name="HUBERT_BAS")
    with pytest.raises(ValidationError, match="HuBERT or WavLM bundle 'SQUIM_OBJECTIVE'"):
        Torchaudio(name="SQUIM_OBJECTIVE")
    file = tmp_path / "wavlm.pt"
    torch.save(publish("WAVLM_BASE", server, monkeypatch).state_dict(), file)
    shrink("HUBERT_BASE", monkeypatch, url=server.offer("busy.pth", b"<html>Busy</html>"))
    with pytest.raises(s3geom.UnavailableError, match=r"error page.*set checkpoint"):
        Torchaudio(name="HUBERT_BASE").load(CPU)
    with pytest.raises(s3geom.InputError, match=r"do not match the model \(missing"):
        Torchaudio(name="HUBERT_BASE", checkpoint=file).load(CPU)
    torch.save(torch.nn.Linear(2, 2), file)
    with pytest.raises(s3geom.InputError, match="could run code"):
        Torchaudio(name="HUBERT_BASE", checkpoint=file).load(CPU)
