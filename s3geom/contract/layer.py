"""What a metric sees of one layer."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from s3geom.base.errors import InputError, UndefinedError, unknown_name
from s3geom.contract.dataset import UTTERANCE, Crossing, Dataset
from s3geom.contract.frames import Frames
from s3geom.contract.needs import Needs
from s3geom.contract.pooling import Pooling, pooled_shard
from s3geom.contract.track import UNKNOWN, positions
from s3geom.numerics.geometry import Spectrum
from s3geom.numerics.grouping import Grouping
from s3geom.numerics.moments import Cells, Moments
from s3geom.storage.store import OTHER, SPEECH, TOKENS, LostEntryError, Shard, Store

Value = TypeVar("Value")
_SUMMED_PRECISION = 1e-5  # of the sums that centroids are made of, relative to the frames' spread


class UnplannedSumsError(LostEntryError):
    """A metric asked for sums that were not kept. The argument is their crossing."""


class Layer:
    """One layer of one upstream over the whole dataset, as ``Metric.compute`` receives it.

    Speech frames are those that are neither silence nor unknown, under the recipe's mask and under
    the labels that a method is given. A label that the recipe lacks raises ``InputError``, and so
    does reading what the metric's ``Needs`` do not declare. Arrays are the caller's to change.

    If the metric's ``pool`` option is set, each frame of this layer is the mean of one token.

    >>> import s3geom.testing
    >>> layer = s3geom.testing.dummy_layer("dummy")
    >>> layer.classes("phone")
    ['AA', 'IY', 'M', 'S', 'T']
    >>> layer.centroids("phone").shape, layer.covariance().shape
    ((5, 16), (16, 16))
    """

    def __init__(
        self,
        upstream: str,
        index: int,
        stores: Mapping[str, Store],
        dataset: Dataset,
        device: str,
        pooling: Pooling | None = None,
    ) -> None:
        self.upstream = upstream
        self.index = index
        self.dataset = dataset
        self.device = device
        self.pooling = pooling
        self.width = stores[upstream].widths[index]
        self.needs = Needs()  # the running metric's: the engine stored nothing else for it
        self._stores = stores
        self._store = stores[upstream]
        self._shared: dict[Any, Any] = {}

    def _shards(self) -> Iterator[tuple[Shard, Dataset]]:
        for shard in self._store.shards:
            part = self.dataset.part(shard.first, shard.stop)
            yield pooled_shard(shard, part, self.pooling), part

    def _require_statistics(self) -> None:
        if not self.needs.statistics:
            raise InputError("a metric with `Needs(statistics=False)` can read only frames")

    def _merged(self, part: str, grouping: Callable[[Dataset], Grouping]) -> Moments:
        groupings = {shard: grouping(data) for shard, data in self._shards()}
        return self._store.read_moments(groupings, self.index, part)

    def _moments(self, speech_only: bool) -> Moments:
        def of(part: str) -> Moments:
            return self._merged(part, lambda data: data.grouping(()))

        self._require_statistics()
        speech = self.shared((Moments, SPEECH), lambda: of(SPEECH))
        if not speech_only:
            return self.shared((Moments, "all"), lambda: speech.merge(of(OTHER)))
        if not speech.count:
            raise UndefinedError(f"no frame is speech under '{self.dataset.mask}'")
        return speech

    def mean(self, speech_only: bool = False) -> np.ndarray:
        """(width,), float64: the mean of all frames, silence included, or of the speech frames.

        With ``speech_only``, raises ``UndefinedError`` if no frame is speech.
        """
        return self._moments(speech_only).mean.copy()

    def covariance(self, speech_only: bool = False) -> np.ndarray:
        """(width, width), float64: the covariance of the frames that ``mean`` averages.

        It is divided by their number, and not by one less.
        """
        moments = self._moments(speech_only)
        return moments.scatter / moments.count

    def spectrum(self, speech_only: bool = False) -> Spectrum:
        """The ``Spectrum`` of ``covariance``. Raises ``UndefinedError`` if the frames are equal."""

        def make() -> Spectrum:
            return Spectrum.of_covariance(self.covariance(speech_only), self.mean(speech_only))

        self._require_statistics()
        return self.shared((Spectrum, speech_only), make)

    def spread(self) -> float:
        """The root-mean-square distance of the speech frames from their mean.

        Silence is left out, since a few silent frames can hold nearly all of a layer's variance.
        Raises ``UndefinedError`` if the speech frames do not vary.
        """
        self.spectrum(speech_only=True)
        return float(np.trace(self.covariance(speech_only=True))) ** 0.5

    def centroid_noise(self) -> float:
        """The spread that rounding alone can give centroids. Sampling alone gives them far more."""
        rounding = np.finfo(np.float32).eps * np.linalg.norm(self.mean(speech_only=True))
        return max(_SUMMED_PRECISION * self.spread(), float(rounding))

    def token_covariance(self, label: str) -> np.ndarray:
        """(width, width), float64: the covariance of the mean speech frames of a label's tokens.

        Each token weighs as the square of its number of frames. So weighted, this is proportional
        to the covariance of the centroid of a class that is dealt to the tokens at random. It takes
        ``Needs(tokens=[label])``, and raises ``UndefinedError`` if no token has a speech frame.
        """
        self._require_statistics()
        if label not in self.needs.tokens or not self.dataset.track(label).timed:
            raise InputError("token_covariance takes a timed label from `Needs(tokens=[...])`")
        moments = self._merged(TOKENS, lambda data: data.speech_tokens(label))
        if not moments.count:
            raise UndefinedError(f"no token of '{label}' has a speech frame")
        cells = self._sums((label,))
        rows = self.dataset.track(label).is_speech(cells.codes[:, 0])
        offset = moments.mean - cells.sums[rows].sum(0) / cells.counts[rows].sum()
        return moments.scatter / moments.count + np.outer(offset, offset)

    def _sums(self, crossing: Crossing) -> Cells:
        """The speech of a crossing. Its codes have a column for each label, then the speaker."""

        def read() -> Cells:
            codes, counts, sums = [], [], []
            for shard, data in self._shards():
                grouping = data.grouping(crossing)
                found = self._store.read_sums(shard, self.index, grouping)
                if found is None:
                    raise UnplannedSumsError(crossing)
                points = grouping.first_starts[found.codes[:, 0]] + positions(shard.first, 0)
                codes.append(self.dataset.cell_codes(crossing, points))
                counts.append(found.counts)
                sums.append(found.sums)
            return Cells(np.concatenate(codes), np.concatenate(counts), np.concatenate(sums))

        self._require_statistics()
        for label in {*crossing} - {UTTERANCE}:
            self.dataset.track(label, numeric=False)  # which refuses any other label
        return self.shared((Cells, crossing), read)

    def _class_counts(self, label: str) -> np.ndarray:
        cells, track = self._sums((label,)), self.dataset.track(label)
        rows = track.is_speech(cells.codes[:, 0])
        return np.bincount(cells.codes[rows, 0], cells.counts[rows], len(track.classes)).astype(int)

    def _kept(self, label: str) -> np.ndarray:
        return np.flatnonzero(self._class_counts(label) >= self.dataset.min_frames)

    def classes(self, label: str) -> list[str]:
        """The names of the classes that have a centroid, in the order of ``centroids``."""
        return [self.dataset.track(label).classes[code] for code in self._kept(label)]

    def dropped(self, label: str) -> dict[str, int]:
        """The classes with too few speech frames for a centroid, and how many each has."""
        track = self.dataset.track(label)
        return {
            track.classes[code]: int(count)
            for code, count in enumerate(self._class_counts(label))
            if count < self.dataset.min_frames and code != track.silence
        }

    def frame_counts(self, label: str | None = None) -> dict[str, int]:
        """The number of ``all`` frames and, for a label, its ``silence`` and ``unknown`` ones."""
        self._require_statistics()
        counts = dict.fromkeys(["all"] if label is None else ["all", "silence", "unknown"], 0)
        for shard, data in self._shards():
            utterances, seconds = self._store.read_times(shard, self.index, data.grouping(()))
            counts["all"] += len(seconds)
            if label is not None:
                silence = self.dataset.track(label).silence
                codes = data.track(label).at(utterances, seconds)
                counts["silence"] += int(np.sum(codes == silence))
                counts["unknown"] += int(np.sum(codes == UNKNOWN))
        return counts

    def cells(self, *labels: str, by_speaker: bool = False, by_utterance: bool = False) -> Cells:
        """Counts and sums of speech frames for each combination of classes that occurs.

        Column ``i`` of the codes indexes ``classes(labels[i])``, so classes without a centroid are
        left out. ``by_speaker`` adds a column with the speaker's number in ``dataset.speakers``,
        and ``by_utterance`` a last one with the index in ``dataset.utterances``. List what you
        will ask for in ``Metric.crossings``, or the audio may have to be encoded again.
        """
        crossing = tuple(sorted({*labels, *[UTTERANCE] * by_utterance}))
        every = self._sums(crossing)
        columns = [crossing.index(label) for label in labels]
        kept = [self._kept(label) for label in labels]
        rows = np.ones(len(every.counts), bool)
        for column, codes in zip(columns, kept, strict=True):
            rows &= np.isin(every.codes[:, column], codes)
        if by_speaker:
            columns.append(len(crossing))
        if by_utterance:
            columns.append(crossing.index(UTTERANCE))
        cells = every.pooled(columns, rows)
        for column, codes in enumerate(kept):
            cells.codes[:, column] = np.searchsorted(codes, cells.codes[:, column])
        return cells

    def centroids(self, label: str) -> np.ndarray:
        """(classes, width), float64: the mean speech frame of each of ``classes(label)``.

        Raises ``UndefinedError`` if no class has the recipe's ``centroids.min_frames``.
        """
        cells = self.cells(label)
        if not len(cells.counts):
            raise UndefinedError(f"no class of '{label}' has {self.dataset.min_frames} frames")
        return cells.sums / cells.counts[:, None]

    @property
    def frames(self) -> Frames:
        """The stored frames, for a metric with ``needs = Needs(frames=True)``."""
        if not self.needs.frames:
            raise InputError("a metric that reads frames needs `needs = s3geom.Needs(frames=True)`")
        shards = [shard for shard, _ in self._shards()]
        place = self._store, shards, self.index, self.dataset
        return self.shared(Frames, lambda: Frames(*place, pooled=self.pooling is not None))

    def indices(self, upstream: str | None = None) -> list[int]:
        """The measured layers of this upstream, or of another that the metric declared."""
        if upstream is None and not self.needs.siblings:
            raise InputError("a metric that reads other layers needs `Needs(siblings=True)`")
        if upstream is not None and upstream not in self.needs.upstreams:
            raise InputError(f"a metric that reads '{upstream}' needs `Needs(upstreams=[...])`")
        return list(self._stores[upstream or self.upstream].widths)

    def other(self, index: int, upstream: str | None = None) -> "Layer":
        """A second layer, of this upstream or of another that the metric declared."""
        name = upstream or self.upstream
        if index not in self.indices(upstream):
            raise InputError(f"{name}: {unknown_name('layer', index, self.indices(upstream))}")
        layer = Layer(name, index, self._stores, self.dataset, self.device, self.pooling)
        layer.needs = self.needs
        return layer

    def shared(self, key: Any, make: Callable[[], Value]) -> Value:
        """``make()``, computed once for all the metrics of this layer. Do not change the value."""
        return self.dataset.reading_once(self._shared, key, make)


def pooled_layer(layer: Layer, pooling: Pooling | None) -> Layer:
    """The same layer with pooled points for its frames. Metrics that pool alike share it."""
    if pooling == layer.pooling:
        return layer
    place = layer.upstream, layer.index, layer._stores, layer.dataset, layer.device
    return layer.shared((Layer, pooling), lambda: Layer(*place, pooling))
