"""A corpus, labels and an upstream that are small enough for end-to-end tests.

A speaker is a low tone and a phone is a higher one, so both can be read from a spectrum.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import yaml

import s3geom

RATE, HOP, WINDOW = 16000, 160, 320
PHONES = {"aa": 1000, "iy": 1700, "s": 2900, "m": 4100, "t": 5200}


def write_corpus(root, speakers=4, utterances=4, seed=0):
    """Write root/audio/speaker/*.wav and root/phones.ctm."""
    rng = np.random.default_rng(seed)
    lines = []
    for speaker in range(speakers):
        (root / "audio" / f"s{speaker}").mkdir(parents=True)
        for number in range(utterances):
            name = f"s{speaker}-{number}"
            phones = ["sil", *rng.permutation([*PHONES, *PHONES, "spn"]), "sil"]
            lengths = rng.integers(5, 12, len(phones)) * HOP
            pitch = np.repeat([PHONES.get(phone, 0) for phone in phones], lengths)
            t = np.arange(len(pitch)) / RATE
            wave = np.sin(2 * np.pi * pitch * t) + np.sin(2 * np.pi * (150 + 60 * speaker) * t)
            wave = 0.1 * (wave + rng.normal(0, 2, len(t)))
            soundfile.write(root / "audio" / f"s{speaker}" / f"{name}.wav", wave / 2, RATE)
            for phone, end, length in zip(phones, np.cumsum(lengths), lengths, strict=True):
                lines.append(f"{name} 1 {(end - length) / RATE:.2f} {length / RATE:.2f} {phone}\n")
    (root / "phones.ctm").write_text("".join(lines))


class Toy(s3geom.Upstream):
    """A log spectrum, and two random layers on top of it."""

    seed: int = 0
    width: int = 12
    hop: int = HOP
    log: str = ""
    """A file that gets a line for each load and each waveform."""

    def note(self, line):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(line + "\n")

    def layers_of(self, waveform):
        import torch

        generator = torch.Generator().manual_seed(self.seed)
        spectrum = torch.fft.rfft(waveform.unfold(0, WINDOW, self.hop)).abs()
        layers = [(spectrum + 1e-3).log()[:, :128].reshape(len(spectrum), 16, 8).mean(2)]
        for _ in range(2):
            weights = torch.randn(layers[-1].shape[1], self.width, generator=generator)
            layers.append(torch.tanh(layers[-1] @ weights.to(waveform.device) / 4))
        return layers

    def load(self, device):
        self.note("load")

        def encode(waveform):
            if not (waveform * 2**15).frac().any():  # a 16-bit file, not the engine's test noise
                self.note("encode")
            return self.layers_of(waveform)

        return s3geom.Encoder(encode=encode, hop=self.hop, first_centre=(WINDOW - 1) / 2)


@s3geom.hookimpl
def s3geom_upstreams():
    return {"toy": Toy}


def recipe(root, **changes):
    """A recipe for a corpus that ``write_corpus`` wrote. Each change replaces a top-level key."""
    return {
        "plugins": [__file__],
        "corpus": {"use": "folder", "root": str(root / "audio")},
        "labels": {
            "speaker": {"use": "metadata", "field": "speaker"},
            "phone": {"use": "ctm", "path": str(root / "phones.ctm")},
        },
        "upstreams": {"toy": {"log": str(root / "log")}},
        "metrics": {
            "ph_spk": {"use": "crv", "of": "phone", "wrt": "speaker"},
            "isoscore": {},
            "phone_acc": {"use": "probe", "label": "phone", "split": "across_speaker"},
        },
        "storage": {"shard_seconds": 5},
        **changes,
    }


def run(root, given=None, **options):
    return s3geom.run(given or recipe(root), **{"cache": root / "cache", **options}, quiet=True)


def lend_library(folder):
    """Spare another process from bundling the page's script, which this one does only once."""
    from s3geom.report.writing import cached_library

    cache = s3geom.Cache(folder)
    cached_library(cache)
    shutil.rmtree(cache.scratch, ignore_errors=True)


def command(root, given, *arguments, **options):
    """`s3geom run` in a process of its own, with its results in root/out."""
    (root / "recipe.yaml").write_text(yaml.safe_dump(given, sort_keys=False))
    lend_library(root / "cache")
    line = ["run", "recipe.yaml", "--cache", "cache", "--out", "out", *arguments]
    return subprocess.run(
        [sys.executable, "-m", "s3geom", *line], cwd=root, capture_output=True, text=True, **options
    )


def encodings(root):
    """How many waveforms were encoded since the last call."""
    log = root / "log"
    count = log.read_text().count("encode") if log.exists() else 0
    log.write_text("")
    return count
