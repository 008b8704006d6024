"""The time of a balanced CRV of words with respect to speakers, as both grow in number.

    python benchmarks/many_classes.py [--width 768]

The layer is simulated. It has as many tokens as dev-clean has words, with Zipf's frequencies.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from metric_layers import layer_of, measure

import s3geom

TOKENS = 54_000


def simulated(words: int, speakers: int, width: int) -> s3geom.Layer:
    """A layer with one frame for each token, whose sums have been read."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, words + 1)
    said = rng.choice(words, TOKENS, p=frequencies / frequencies.sum())
    said[rng.permutation(TOKENS)[:words]] = np.arange(words)
    by = np.repeat(np.arange(speakers), TOKENS // speakers)
    x = rng.standard_normal((TOKENS, width), np.float32)
    x += rng.standard_normal((words, width), np.float32)[said]
    x += rng.standard_normal((speakers, width), np.float32)[by]
    x *= np.arange(1, width + 1) ** -0.5
    layer = layer_of(x, range(speakers), said.astype(str))
    layer.cells("phone", "speaker")
    layer.classes("speaker")
    layer.centroid_noise()
    return layer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=768)
    width = parser.parse_args().width
    for words, speakers in [(500, 200), (5000, 2000)]:
        layer = simulated(words, speakers, width)
        started = time.perf_counter()
        result = measure(layer, "crv", of="phone", wrt="speaker", balanced=True)
        print(
            f"{words:,} words by {speakers:,} speakers: {time.perf_counter() - started:.1f} s for "
            f"{result.value:.6f} ({result.low:.6f} to {result.high:.6f}), "
            f"chance {result.chance:.3f}"
        )


if __name__ == "__main__":
    main()
