"""Which frames a click in real speech moves, beside the centres that a model declares.

python benchmarks/clicks.py FOLDER_OF_FLAC
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch

from s3geom_plugins.upstreams.huggingface.upstreams import HuggingFace

LAYERS = [
    ("openai/whisper-tiny", 0),
    ("facebook/w2v-bert-2.0", 0),
    ("kyutai/mimi", 0),
    ("kyutai/mimi", 9),
]
FILES, CLICKS = 4, 8  # clicks in each file
SECONDS, FRAME = 0.64, 3  # the length of an excerpt, and the frame around which the clicks fall


def movements(model: str, layer: int, files: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    """Each click's distance after each frame's centre, in hops, and how much that frame moved."""
    encoder = HuggingFace(model=model, layers=[layer]).load(torch.device("cpu"))
    framing, rate = encoder.framing_of(layer), encoder.sample_rate
    places = FRAME + (np.arange(len(files) * CLICKS) + 0.5) / (len(files) * CLICKS)
    distances, shares = [], []
    for number, file in enumerate(files):
        audio, file_rate = soundfile.read(file, dtype="float32")
        excerpt = torch.tensor(soxr.resample(audio, file_rate, rate)[rate:][: int(SECONDS * rate)])
        before = encoder.encode(excerpt)[layer]
        for place in places[number :: len(files)]:
            clicked = excerpt.clone()
            clicked[round(framing.first_centre + place * framing.hop)] += 0.5
            moved = (encoder.encode(clicked)[layer] - before).square().sum(1).numpy()
            distances.append(place - np.arange(len(moved)))
            shares.append(moved / moved.sum())
    return np.concatenate(distances), np.concatenate(shares) / len(places)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    found = sorted(parser.parse_args().folder.rglob("*.flac"))
    print("model, layer: earlier clicks, those within half a hop of the centre, later ones")
    for name, index in LAYERS:
        distance, share = movements(name, index, found[:: len(found) // FILES][:FILES])
        parts, _ = np.histogram(distance, [-np.inf, -0.5, 0.5, np.inf], weights=share)
        print(f"{name}, {index}:", ", ".join(f"{part:.0%}" for part in parts), flush=True)
