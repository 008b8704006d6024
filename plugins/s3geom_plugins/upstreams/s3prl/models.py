"""Building an S3PRL expert safely, and measuring the times of its frames."""

import io
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import s3geom
from s3geom_plugins.upstreams.common.frame_counts import hop_and_window
from s3geom_plugins.upstreams.common.library_imports import s3prl_module
from s3geom_plugins.upstreams.s3prl import safe_loading
from s3geom_plugins.upstreams.s3prl.names import Entry

_START, _LONGEST_HOP, _CHECK = 8000, 4096, 40_123  # samples


def build(
    entry: Entry,
    files: Mapping[str, Path],
    checkpoint: Path | None,
    *,
    trust: bool,
    untrained: bool,
    seed: int,
) -> Any:
    """The expert of ``entry``. ``files`` gives the file that stands for each of its addresses."""
    source = checkpoint or next(iter(files.values()), Path(entry.name))
    try:
        hubconf = s3prl_module(f"{entry.family}.hubconf")
        with (
            safe_loading.downloads_from(files),
            safe_loading.torch_load(trust),
            nullcontext() if trust else safe_loading.literal_settings(),
            safe_loading.whole_weights(source, keep_initial=untrained),
            s3geom.seeded(seed),
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
        ):
            arguments = [str(source)] if entry.takes_file else []
            expert = getattr(hubconf, entry.name)(*arguments)
    except ImportError as error:
        raise s3geom.UnavailableError(
            f"S3PRL's {entry.family} family needs something that is not installed: {error}."
        ) from error
    except s3geom.InputError:
        raise
    except (KeyError, TypeError, ValueError, AssertionError) as error:
        raise s3geom.InputError(
            f"S3PRL cannot build {entry.name} from {source} ({type(error).__name__}: {error}). "
            f"Give a checkpoint of the {entry.family} family, in S3PRL's format."
        ) from error
    if entry.family == "cpc":
        expert.model.gAR.keepHidden = False  # or an utterance starts from the last one's state
    return expert


def encoder(
    expert: Any, device: torch.device, hop: float | None, first_centre: float | None
) -> s3geom.Encoder:
    """An encoder that gives the expert one utterance at a time: padding would change its frames."""
    expert.to(device).eval()

    @torch.no_grad()
    def encode(waveform: Tensor) -> list[Tensor]:
        with warnings.catch_warnings(action="ignore"):
            return [layer[0] for layer in expert([waveform])["hidden_states"]]

    if hop is None or first_centre is None:
        noise = 0.1 * torch.randn(_CHECK, generator=torch.Generator().manual_seed(0)).to(device)
        measured = measure_framing(lambda samples: len(encode(noise[:samples].clone())[0]))
        hop = measured[0] if hop is None else hop
        first_centre = measured[1] if first_centre is None else first_centre
    return s3geom.Encoder(encode, hop=hop, first_centre=first_centre)


def measure_framing(count: Callable[[int], int]) -> tuple[int, float]:
    """The hop and the first frame's centre, if the model pads both ends alike."""
    measured = hop_and_window(count, _START, _CHECK, _LONGEST_HOP)
    if measured is None:
        raise s3geom.InputError(
            "this model's frame count does not grow by one at even steps, so its frame times "
            "cannot be measured. Set hop and first_centre, in samples at 16 kHz."
        )
    hop, window = measured
    return hop, (window - 1) / 2
