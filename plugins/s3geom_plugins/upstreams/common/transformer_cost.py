"""What a Transformer over speech costs, from its shape."""

from dataclasses import dataclass

import numpy as np

import s3geom

_LIBRARY_BYTES = 2e8  # of transformers or torchaudio, once imported


@dataclass(frozen=True)
class TransformerCost:
    """The defaults are those of the wav2vec2 family."""

    block_weights: float = 12
    """The weights of one block, over its width squared."""
    other_weights: float = 2e7
    """Those outside the blocks, with any copies that a fast pass makes."""
    front_operations: float = 5.5e9
    """For each second of audio, outside the blocks."""
    window: float | None = None
    """The seconds that audio is padded to, if it is."""

    def of(
        self, shape: s3geom.Shape, layers: list[int] | None, durations: np.ndarray
    ) -> s3geom.Cost:
        """For utterances of these seconds. Blocks after the last of ``layers`` are not run."""
        width = shape.width_of(0)
        blocks = max(layers) if layers else shape.layers - 1
        if self.window:
            durations = np.full(int(np.ceil(durations / self.window).sum()), self.window)
        frames = durations * shape.rate_of(0)
        weights = self.block_weights * width**2
        products = 2 * weights * frames.sum() + 4 * width * (frames @ frames)  # attention's last
        return s3geom.Cost(
            _LIBRARY_BYTES + 4 * (blocks * weights + self.other_weights),
            blocks * products + self.front_operations * durations.sum(),
        )
