"""LinearProbe beside scikit-learn's default fit, on half of dev-clean's wav2vec2 frames.

python benchmarks/real_probes.py corpus.root=LIBRISPEECH [key.path=value]...

The frames come from the cache, if a run of paper.yaml has left them there.
`corpus.max_per_speaker=3` leaves about 20,000, and `upstreams={cpc_untrained: {}}` takes CPC's.
`metrics.phone.sizes=[5000,20000]` times smaller fits.
"""

import sys

import numpy as np
from probes import compare, print_row
from sklearn.preprocessing import scale

import s3geom


class Race(s3geom.Metric):
    """Times both fits. It fails on purpose at the end, so that no timing is ever cached."""

    needs = s3geom.Needs(frames=True)
    label: str
    sizes: list[int | None] = [None]  # noqa: RUF012
    """How many training frames to fit in turn. None is all of them."""

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        frames = layer.frames
        train = np.flatnonzero(frames.known(self.label) & (frames.utterances % 2 == 0))
        # A size takes the start of every utterance. A random sample would lack the near copies
        # that neighbouring frames are.
        utterances = frames.utterances[train]
        place = np.arange(len(train)) - np.searchsorted(utterances, utterances)
        earliest_first = train[np.argsort(place / np.bincount(utterances)[utterances])]
        name = f"{layer.upstream} {layer.index} {self.label}"
        for size in self.sizes:
            rows = np.sort(earliest_first[:size])
            x, y = frames.array(rows), frames.codes(self.label)[rows]
            print_row(compare(name, x, y, sklearn_gap=False))
            if layer.upstream == "cpc_untrained":  # whose tiny values stop scikit-learn early
                print_row(compare(f"{name}, standardised", scale(x), y, sklearn_gap=False))
        return s3geom.Result(None, status=["failed"])


if __name__ == "__main__":
    changes = [
        "upstreams={wav2vec2: {layers: [0, 6, 11]}}",
        "metrics={phone: {use: race, label: phone}, speaker: {use: race, label: speaker}}",
        "correlations=[]",
    ]
    s3geom.run("paper", set=[*changes, *sys.argv[1:]], plugins=[Race])
