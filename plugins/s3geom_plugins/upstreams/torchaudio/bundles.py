"""torchaudio's bundles and their downloads, read from its source without importing torch."""

import ast
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any

import s3geom

_HOST = "https://download.pytorch.org/torchaudio/models/"
_CLASSES = ("Wav2Vec2Bundle", "Wav2Vec2ASRBundle", "Wav2Vec2FABundle")


@dataclass(frozen=True)
class Bundle:
    """What a constant in ``torchaudio/pipelines/_wav2vec2/impl.py`` says of its model."""

    url: str
    model_type: str
    """Wav2Vec2, which is also HuBERT's architecture, or WavLM."""
    settings: dict[str, Any]
    """The arguments of the function that builds it."""
    sample_rate: int
    normalizes: bool

    @property
    def is_fine_tuned(self) -> bool:
        """Whether it has a head for recognition."""
        return self.settings["aux_num_out"] is not None

    @property
    def shape(self) -> s3geom.Shape:
        """What its encoder will give."""
        hop = prod(stride for _, _, stride in self.settings["extractor_conv_layer_config"])
        depth, width = self.settings["encoder_num_layers"], self.settings["encoder_embed_dim"]
        return s3geom.Shape(depth + 1, width, self.sample_rate / hop)


@cache
def bundles() -> dict[str, Bundle]:
    """Every bundle of the wav2vec2 family in the installed torchaudio, by name."""
    spec = find_spec("torchaudio")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("torchaudio is not installed")
    source = Path(spec.origin).parent / "pipelines" / "_wav2vec2" / "impl.py"
    found = {}
    for statement in ast.parse(source.read_bytes()).body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name(cls)) as call) if cls in _CLASSES:
                found[name] = _bundle(call)
    return found


def _bundle(call: ast.Call) -> Bundle:
    arguments: dict[str | None, ast.expr] = {each.arg: each.value for each in call.keywords}
    arguments.update(zip(("_path", "_params"), call.args, strict=False))
    names = ("_path", "_model_type", "_params", "_sample_rate", "_normalize_waveform")
    path, *rest = (ast.literal_eval(arguments[name]) for name in names)
    return Bundle(path if path.startswith("https") else _HOST + path, *rest)
