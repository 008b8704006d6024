"""What each of Mimi's codebooks adds, as the layers of an s3geom upstream."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

import s3geom

if TYPE_CHECKING:
    import torch

MODEL, FILES = "kyutai/mimi", ("config.json", "model.safetensors")
RATE, HOP, WIDTH = 24000, 1920, 512
NOTE = "Layer k is the sum of Mimi's codebooks 0 to k, and not the output of a block."


class Codebooks(s3geom.Upstream):
    """Mimi's quantised frames. Layer k is what the decoder would get from codebooks 0 to k."""

    count: int = Field(8, ge=1, le=32)
    """The number of codebooks, and so of layers."""

    _folder: Path | None = None

    def shape(self) -> s3geom.Shape:
        return s3geom.Shape(layers=self.count, width=WIDTH, frame_rate=RATE / HOP)

    def fetch(self, context: s3geom.Context) -> s3geom.Weights:
        config = _file(FILES[0], "main", context)
        self._folder, commit = config.parent, config.parent.name
        files = [_file(name, commit, context) for name in FILES]
        return s3geom.Weights(files, {"checkpoint": MODEL, "revision": commit}, NOTE)

    def load(self, device: torch.device) -> s3geom.Encoder:
        import torch
        from transformers import MimiModel

        model = MimiModel.from_pretrained(self._folder, dtype=torch.float32).to(device).eval()
        count = max(self.layers) + 1 if self.layers else self.count

        def encode(waveform: torch.Tensor) -> list[torch.Tensor]:
            codes = model.encode(waveform[None, None], num_quantizers=count).audio_codes
            return [model.quantizer.decode(codes[:, : k + 1])[0].T for k in range(count)]

        return s3geom.Encoder(encode, hop=HOP, first_centre=(HOP - 1) / 2, sample_rate=RATE)


def _file(name: str, revision: str, context: s3geom.Context) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(MODEL, name, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    if context.offline or context.dry:
        raise s3geom.UnavailableError(
            f"{MODEL} is not in the Hugging Face cache. A run without --offline downloads it."
        )
    try:
        return Path(hf_hub_download(MODEL, name, revision=revision))
    except Exception as error:  # the client's errors share no base class
        raise s3geom.UnavailableError(f"cannot download {MODEL}: {error}") from error


@s3geom.hookimpl
def s3geom_upstreams() -> dict[str, type[s3geom.Upstream]]:
    return {"codebooks": Codebooks}
