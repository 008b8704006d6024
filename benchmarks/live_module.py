"""What a call of ``s3geom.run`` on a live module adds to the module's own forward passes.

The corpus is the demo's, and the metrics are its CRVs, which read only centroids. Between calls
the weights change, as in training, so no frame or value comes from the cache.

    python benchmarks/live_module.py [--wav2vec2]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import soundfile
import torch
from torch import nn

import s3geom

CORPUS = Path(__file__).parents[1] / "recipes" / "demo-corpus"


class Small(nn.Module):
    """A convolution and four Transformer blocks, 256 wide."""

    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Conv1d(1, 256, 400, 320)
        blocks = [nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(4)]
        self.blocks = nn.Sequential(*blocks)

    def forward(self, waveform: torch.Tensor) -> torch.Tensor:
        return self.blocks(self.front(waveform[:, None]).transpose(1, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wav2vec2", action="store_true", help="a base model, not a small one")
    if parser.parse_args().wav2vec2:
        from transformers import AutoModel

        model = AutoModel.from_pretrained("facebook/wav2vec2-base-960h")
        outputs = "encoder.layers.*"
    else:
        model, outputs = Small().eval(), "blocks.*"
    changes = {
        "upstreams": {"mine": {"use": "module", "model": model, "outputs": outputs}},
        "metrics": {
            "ph_spk": {"use": "crv", "of": "phone", "wrt": "speaker"},
            "spk_ph": {"use": "crv", "of": "speaker", "wrt": "phone"},
        },
        "correlations": [],
    }
    files = sorted(CORPUS.rglob("*.ogg"))
    waveforms = [torch.from_numpy(soundfile.read(file, dtype="float32")[0]) for file in files]
    calls, passes = [], []
    with tempfile.TemporaryDirectory() as cache:
        s3geom.run("demo", set=changes, cache=cache, quiet=True)  # which aligns the corpus
        for _ in range(3):
            with torch.no_grad():
                next(model.parameters()).add_(1e-4)
                started = time.perf_counter()
                for waveform in waveforms:
                    model(waveform[None])
                passes.append(time.perf_counter() - started)
            started = time.perf_counter()
            assert s3geom.run("demo", set=changes, cache=cache, quiet=True).complete
            calls.append(time.perf_counter() - started)
    call, forward = statistics.median(calls), statistics.median(passes)
    print(f"a call {call:.2f} s, the forward passes {forward:.2f} s, added {call - forward:.2f} s")


if __name__ == "__main__":
    main()
