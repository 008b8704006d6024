"""Real layers over frames that are held in memory, for testing metrics without the engine."""

from pathlib import Path

import numpy as np

import s3geom
from s3geom.contract.track import Track, positions
from s3geom.numerics.moments import NO_POINTS, Moments
from s3geom.storage.store import Shard

RATE = 50


class MemoryStore:
    def __init__(self, layers, lengths, dataset, rate=RATE):
        self.layers, self.lengths, self.dataset = layers, lengths, dataset
        self.framing = s3geom.Framing(16000 / rate, 8000 / rate, 16000)
        self.framings = dict.fromkeys(layers, self.framing)
        self.widths = {index: frames.shape[1] for index, frames in layers.items()}
        self.shards = [Shard(0, len(lengths), "", "")]

    def _cells(self, grouping):
        return grouping.at(positions(*self.framing.times(self.lengths)))

    def read_moments(self, groupings, layer, part):
        ((shard, grouping),) = groupings.items()
        if part == "tokens":
            cells = self.read_sums(shard, layer, grouping)
            x, weights = cells.sums / cells.counts[:, None], cells.counts**2
        else:
            x = self.layers[layer][(self._cells(grouping) >= 0) == (part == "speech")].astype(float)
            weights = np.ones(len(x), int)
        if not len(x):
            return NO_POINTS
        mean = weights @ x / weights.sum()
        return Moments(int(weights.sum()), mean, (x - mean).T * weights @ (x - mean))

    def read_times(self, shard, layer, speech):
        return self.framing.times(self.lengths)

    def read_sums(self, shard, layer, grouping):
        cells, x = self._cells(grouping), self.layers[layer].astype(float)
        return s3geom.Cells(cells[:, None], np.ones(len(x), int), x).pooled([0], cells >= 0)

    def frame_times(self, shard, layer):
        return self.framing.times(self.lengths * self.dataset.stored)

    def frame_blocks(self, shard, layer):
        x = self.layers[layer]
        if not self.dataset.stored.all():
            x = x[np.repeat(self.dataset.stored, self.lengths)]
        return [ExactFrames(block) for block in np.array_split(x, 3)]


class ExactFrames:
    """Stands in for a block of packed frames, and rounds nothing."""

    def __init__(self, frames):
        self.frames, self.rows = frames, len(frames)

    def read(self, start, stop):
        return ExactFrames(self.frames[start:stop])

    def unpack(self, rows, out):
        out[:] = self.frames[rows]


def places_of(lengths):
    """The utterance of each frame, and its number within it."""
    utterances = np.repeat(np.arange(len(lengths)), lengths)
    return utterances, np.arange(len(utterances)) - (np.cumsum(lengths) - lengths)[utterances]


def track_of(names, starts, timed):
    classes = np.setdiff1d([*np.unique(names), *["SIL"] * timed], ["SPN"]).tolist()
    codes = np.where(np.asarray(names) == "SPN", -1, np.searchsorted(classes, names))
    silence = classes.index("SIL") if timed else None
    return Track(tuple(classes), timed, silence, starts, codes.astype(np.int32))


def dataset_of(speakers, phones=None, lengths=None, min_frames=1, seed=0, ids=None, **fields):
    """``speakers`` and each field hold one name per utterance, ``phones`` one per frame."""
    utterances = [
        s3geom.Utterance(
            ids[i] if ids else f"u{i:04}",
            Path(),
            str(speaker),
            metadata={field: str(names[i]) for field, names in fields.items()},
            duration=0 if lengths is None else lengths[i] / RATE,
        )
        for i, speaker in enumerate(speakers)
    ]
    starts = positions(np.arange(len(speakers)), np.zeros(len(speakers)))
    tracks = {
        field: track_of([u.fields()[field] for u in utterances], starts, False)
        for field in ["speaker", *fields]
    }
    if phones is not None:
        indices, frames = places_of(lengths)
        tracks["phone"] = track_of(phones, positions(indices, frames / RATE), True)
    mask = None if phones is None else "phone"
    return s3geom.Dataset(utterances, tracks, np.ones(len(speakers), bool), mask, min_frames, seed)


def layer_of(frames, speakers, phones, **options):
    """Layer 0 of equally long utterances. ``frames`` is an array, or a dict of them by layer."""
    lengths = np.full(len(speakers), len(phones) // len(speakers))
    dataset = dataset_of(speakers, phones, lengths, **options)
    layers = frames if isinstance(frames, dict) else {0: frames}
    return s3geom.Layer("toy", 0, {"toy": MemoryStore(layers, lengths, dataset)}, dataset, "cpu")


def measure(layer, metric, /, **options):
    """Check and compute a built-in metric, as the engine does."""
    from s3geom_plugins.metrics import s3geom_metrics

    metric = s3geom_metrics()[metric](**options)
    metric.check(layer.dataset)
    layer.needs = metric.resolved_needs()
    result = metric.compute(layer)
    return result if isinstance(result, s3geom.Result) else s3geom.Result(result)


class Speech:
    """Frames that are a phone's vector plus a speaker's plus noise, with silence and unknowns."""

    def __init__(self, speakers=10, utterances=4, length=60, width=12, noise=1.0, seed=0):
        rng = np.random.default_rng(seed)
        names = np.array(["AA", "B", "CH", "D", "EH", "F", "SIL", "SPN"])
        self.speakers = np.repeat([f"s{i:02}" for i in range(speakers)], utterances)
        shares = [0.25, 0.15, 0.1, 0.1, 0.1, 0.1, 0.15, 0.05]
        phones = rng.choice(len(names), len(self.speakers) * length, p=shares)
        voices = np.repeat(np.arange(speakers), utterances * length)
        self.phone, self.speaker = names[phones], np.repeat(self.speakers, length)
        self.utterance = np.repeat([f"u{i:04}" for i in range(len(self.speakers))], length)
        self.speech = phones < 6
        x = rng.normal(size=(len(names), width))[phones] + 3
        x += 0.7 * rng.normal(size=(speakers, width))[voices]
        self.x = (x + noise * rng.normal(size=x.shape) * np.linspace(0.5, 2, width)).astype("f4")

    def layer(self, frames=None, **options):
        """It also has a label of numbers, ``length``, which is the same within each phone."""
        layer = layer_of(self.x if frames is None else frames, self.speakers, self.phone, **options)
        phone = layer.dataset._tracks["phone"]
        lengths = np.where(phone.is_speech(phone.codes), phone.codes, np.nan)
        layer.dataset._tracks["length"] = phone.with_values(lengths)
        return layer
