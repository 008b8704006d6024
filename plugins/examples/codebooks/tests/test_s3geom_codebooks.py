import subprocess
import sys
from pathlib import Path

import pytest
import s3geom_codebooks
import torch
from s3geom_codebooks import Codebooks

import s3geom
import s3geom.testing


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A small random Mimi, which stands in Hugging Face's cache for the published one."""
    from transformers import MimiConfig, MimiModel

    torch.manual_seed(0)
    small = MimiConfig(
        num_filters=2, num_hidden_layers=1, intermediate_size=8, num_quantizers=8, codebook_size=256
    )
    model = MimiModel(small).eval().requires_grad_(False)
    for name, buffer in model.named_buffers():
        if name.endswith("embed_sum"):
            buffer.copy_(torch.nn.functional.normalize(torch.randn_like(buffer)) / 100)
    folder = tmp_path_factory.mktemp("mimi")
    model.save_pretrained(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.try_to_load_from_cache", lambda _, n, **__: f"{folder}/{n}")
        yield model


def load(**options):
    upstream = Codebooks(**options)
    upstream.fetch(s3geom.Context())
    return upstream.load(torch.device("cpu"))


def noise(samples):
    return 0.1 * torch.randn(samples, generator=torch.Generator().manual_seed(0))


def test_it_conforms(model):
    s3geom.testing.check_upstream(Codebooks())


def test_each_layer_is_what_so_many_codebooks_give_the_decoder(model):
    waveform = noise(9000)
    layers = load(layers=[2]).encode(waveform)
    assert len(layers) == 3
    for count, layer in enumerate(layers, 1):
        codes = model.encode(waveform[None, None], num_quantizers=count).audio_codes
        torch.testing.assert_close(layer, model.quantizer.decode(codes)[0].T)


def test_a_click_first_moves_the_frame_with_the_nearest_centre(model):
    encoder, waveform = load(), noise(24000)
    before = encoder.encode(waveform)[-1]
    for offset in (-0.45, 0.45):
        clicked = waveform.clone()
        clicked[int(encoder.first_centre + (5 + offset) * encoder.hop)] += 100
        moved = (encoder.encode(clicked)[-1] != before).any(dim=1)
        assert moved.nonzero().min() == 5


@pytest.mark.parametrize("mode", ["offline", "dry"])
def test_nothing_is_downloaded_offline_or_in_a_check(monkeypatch, mode):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("fetched"))
    with pytest.raises(s3geom.UnavailableError, match="not in the Hugging Face cache"):
        Codebooks().fetch(s3geom.Context(**{mode: True}))


def test_importing_it_does_not_import_torch():
    code = "import sys, s3geom_codebooks; sys.exit('torch' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code], cwd=Path(s3geom_codebooks.__file__).parent, check=True
    )
