"""regression, pwcca and word_discrimination, beside plain numpy and scikit-learn scripts.

python benchmarks/linguistic.py corpus.root=LIBRISPEECH [key.path=value]... [--times 10]

It measures wav2vec2's layer 6, from the cache if a run of linguistic.yaml has left it there. Each
side has a process of its own, and its time includes reading the points, but not imports.
`--stand-in` takes frames that need no encoding.
`--times 10` repeats the corpus, and runs only s3geom's side. Its values then mean nothing.
"""

import argparse
import pickle
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from stand_in import StandIn

import s3geom
from s3geom.contract.layer import pooled_layer
from s3geom.contract.metric import pooling_of
from s3geom.contract.track import numeric_track, positions
from s3geom_plugins.metrics import s3geom_metrics
from s3geom_plugins.metrics.frame_geometry import canonical, three_sides
from s3geom_plugins.metrics.probes import ridge

SPLIT = {"split": "across_speaker"}
CASES = {
    "pitch, frames": ("regression", {"label": "pitch", **SPLIT}),
    "duration, phones": ("regression", {"label": "length", "pool": "phone", **SPLIT}),
    "phones": ("pwcca", {"label": "phone", "pool": "phone"}),
    "500 words": ("pwcca", {"label": "common_word", "pool": "word"}),
    "5,000 words": ("pwcca", {"label": "word_5000", "pool": "word"}),
    "log Mel, frames": ("pwcca", {"upstream": "logmel"}),
    "all pairs": ("word_discrimination", {"label": "word"}),
    "across speakers": ("word_discrimination", {"label": "word", "speaker": "across"}),
}


# The plain scripts. They take the metric's split and tokens, so that the values compare.
# RidgeCV leaves out single frames, so it may choose a smaller ridge and score a lower R².


def plain_regression(layer, metric):
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frames, y = layer.frames, layer.frames.values(metric.label)
    train, test = metric._halves(layer, metric._split(layer.dataset))
    model = make_pipeline(StandardScaler(), RidgeCV(ridge.RIDGES * train.sum()))
    model.fit(frames.array(train), y[train])
    return model.score(frames.array(test), y[test])


def plain_pwcca(layer, metric):
    frames = layer.frames
    sides = three_sides.sides_of(layer.dataset, metric.label)[frames.utterances]
    if metric.label:
        rows = [np.flatnonzero(frames.speech(metric.label) & (sides == side)) for side in range(3)]
        codes = frames.codes(metric.label)
        ys = [(codes[each, None] == np.unique(codes[rows[0]])).astype("f4") for each in rows]
    else:
        rows = [np.flatnonzero(sides == side) for side in range(3)]
        other = layer.other(0, metric.upstream).frames
        ys = [other.array(frames.paired(other, each)) for each in rows]
    train, validation, test = zip(map(frames.array, rows), ys, strict=True)
    x, y = train
    width, covariance = x.shape[1], np.cov(np.hstack(train), rowvar=False)
    xx, xy, yy = covariance[:width, :width], covariance[:width, width:], covariance[width:, width:]
    pairs = min(width, y.shape[1] - bool(metric.label))
    narrower = x - x.mean(0) if width <= y.shape[1] else y - y.mean(0)

    def inverse_root(covariance, ridge):
        values, vectors = np.linalg.eigh(covariance + ridge * np.diag(covariance.diagonal()))
        return vectors / np.sqrt(values)

    one_hot_root = inverse_root(yy, 1e-6) if metric.label else None

    def fit(ridge):
        x_root = inverse_root(xx, ridge)
        y_root = one_hot_root if metric.label else inverse_root(yy, ridge)
        left, _, right = np.linalg.svd(x_root.T @ xy @ y_root, full_matrices=False)
        a, b = (x_root @ left[:, :pairs]).astype("f4"), (y_root @ right[:pairs].T).astype("f4")
        variates = narrower @ (a if width <= y.shape[1] else b)
        weights = np.abs(variates.T @ narrower).sum(1) / np.linalg.norm(variates, axis=0)
        return a, b, weights / weights.sum()

    def score(fitted, points):
        a, b, weights = fitted
        u, v = points[0] @ a, points[1] @ b
        return weights @ (((u - u.mean(0)) * (v - v.mean(0))).mean(0) / (u.std(0) * v.std(0)))

    return score(max(map(fit, canonical.RIDGES), key=lambda each: score(each, validation)), test)


def plain_word_discrimination(layer, metric):
    from sklearn.metrics import average_precision_score
    from sklearn.metrics.pairwise import cosine_similarity

    frames, dataset = layer.frames, layer.dataset
    steps = metric._sampled(metric._eligible(dataset), dataset.seed)
    rows = np.isin(frames.steps(metric.label), steps) & frames.speech(metric.label)
    words, speakers = frames.codes(metric.label)[rows], dataset.speakers[frames.utterances[rows]]
    pairs = np.triu(np.ones((len(words), len(words)), bool), 1)
    if metric.speaker == "across":
        pairs &= speakers[:, None] != speakers
    similarities = cosine_similarity(frames.array(rows))
    return average_precision_score((words[:, None] == words)[pairs], similarities[pairs])


PLAIN = {
    "regression": plain_regression,
    "pwcca": plain_pwcca,
    "word_discrimination": plain_word_discrimination,
}


def timed(place, case, plain):
    """The value, the seconds, and this process's peak memory in GB."""
    libraries = ["sklearn.linear_model", "sklearn.pipeline"] if plain else ["scipy.special"]
    for name in ("torch", *libraries):
        import_module(name)
    use, options = CASES[case]
    metric = s3geom_metrics()[use](**options)
    layer = pooled_layer(s3geom.Layer(*place), pooling_of(metric))
    layer.needs = metric.resolved_needs()
    len(layer.frames)  # a run finds the points once, for all the metrics of a layer
    started = time.perf_counter()
    value = PLAIN[use](layer, metric) if plain else metric.compute(layer).value
    seconds = time.perf_counter() - started
    kilobytes = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]
    return value, seconds, int(kilobytes) * 1024 / 1e9


def repeated(place, times):
    """The arguments of a layer in which the corpus stands several times."""
    upstream, index, stores, dataset, device = place
    firsts = range(0, times * len(dataset.utterances), len(dataset.utterances))

    def of_track(track):
        starts = np.concatenate([track.starts + positions(first, 0) for first in firsts])
        if track.numeric:
            return numeric_track(track.timed, starts, np.tile(track.values, times))
        return replace(track, starts=starts, codes=np.tile(track.codes, times))

    def of_store(store):
        shards = [
            replace(shard, first=shard.first + first, stop=shard.stop + first)
            for first in firsts
            for shard in store.shards
        ]
        return replace(store, shards=shards)

    dataset = replace(
        dataset,
        utterances=[*dataset.utterances] * times,
        _tracks={label: of_track(dataset.track(label)) for label in dataset.labels},
        stored=np.tile(dataset.stored, times),
    )
    return upstream, index, {name: of_store(each) for name, each in stores.items()}, dataset, device


class Keep(s3geom.Metric):
    """Saves where a layer's points are. It fails on purpose, so that it is never cached."""

    needs = s3geom.Needs(frames=True, upstreams=["logmel"])
    file: str

    def crossings(self, dataset):
        return []

    def compute(self, layer):
        if layer.upstream != "logmel":
            place = layer.upstream, layer.index, layer._stores, layer.dataset, layer.device
            Path(self.file).write_bytes(pickle.dumps(place))
        return s3geom.Result(None, status=["failed"])


def stored_layer(changes, stand_in):
    upstream = "stand_in: {}" if stand_in else "wav2vec2: {layers: [6]}"
    with tempfile.TemporaryDirectory() as folder:
        keep = f"use: keep, file: {folder}/layer"
        pools = ", ".join(f"{pool}: {{{keep}, pool: {pool}}}" for pool in ("phone", "word"))
        defaults = [
            f"upstreams={{{upstream}, logmel: {{}}}}",
            "labels.word_5000={use: align, tier: words, commonest: 5000}",
            f"metrics={{frames: {{{keep}}}, {pools}}}",
            "correlations=[]",
        ]
        s3geom.run("linguistic", set=[*defaults, *changes], plugins=[Keep, StandIn], quiet=True)
        return pickle.loads(Path(folder, "layer").read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes", nargs="*", metavar="key.path=value")
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--stand-in", action="store_true", help="take cheap 768-wide frames")
    options = parser.parse_args()
    place = repeated(stored_layer(options.changes, options.stand_in), options.times)
    print("| metric | of | s3geom | plain | times faster |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case, (use, _) in CASES.items():
            sides = (False, True) if options.times == 1 else (False,)
            found = [pool.submit(timed, place, case, plain).result() for plain in sides]
            cells = ["{:.4f} in {:.2f} s, {:.1f} GB".format(*each) for each in found]
            cells += [f"{found[1][1] / found[0][1]:.1f}"] if options.times == 1 else ["", ""]
            print(f"| `{use}` | {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
