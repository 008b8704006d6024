"""What must be kept of each layer, and how the part of it that the cache lacks can be made."""

from dataclasses import dataclass, field

from s3geom.contract.dataset import Crossing, Dataset
from s3geom.contract.pooling import Pooling, pooled_shard
from s3geom.contract.track import times
from s3geom.numerics.grouping import Grouping
from s3geom.storage.store import OTHER, SPEECH, TOKENS, Shard, Store


@dataclass(frozen=True)
class Request:
    """What to keep of one layer's frames, or of its pooled points. ``a | b`` asks for both."""

    frames: bool = False
    moments: bool = False
    crossings: frozenset[Crossing] = frozenset()
    """Those whose cells are summed."""
    tokens: frozenset[str] = frozenset()
    """The labels whose tokens' moments are kept."""

    def __or__(self, other: "Request") -> "Request":
        frames, moments = self.frames or other.frames, self.moments or other.moments
        return Request(
            frames, moments, self.crossings | other.crossings, self.tokens | other.tokens
        )

    def __bool__(self) -> bool:
        return self != Request()

    def groupings_and_parts(self, data: Dataset) -> list[tuple[Grouping, str]]:
        """What ``Store`` calls each of the moments that this asks for."""
        of_frames = [(data.grouping(()), part) for part in (SPEECH, OTHER) if self.moments]
        return of_frames + [(data.speech_tokens(label), TOKENS) for label in sorted(self.tokens)]


Target = tuple[int, Pooling | None]
"""A layer, and how its frames are pooled."""
Requests = dict[Target, Request]


@dataclass
class Shortfall:
    """What the cache lacks of one upstream, by shard."""

    to_encode: dict[Shard, Requests] = field(default_factory=dict)
    """The model has to run on these."""
    to_sum: dict[Shard, Requests] = field(default_factory=dict)
    """These need only another pass over their stored frames."""

    def bytes_needed(self, store: Store, dataset: Dataset) -> tuple[float, float]:
        """The disk that it will take: for moments and sums, which stay, and for frames."""
        statistics = frames = 0.0
        for shard, requests in (self.to_encode | self.to_sum).items():
            part = dataset.part(shard.first, shard.stop)
            for (layer, _), request in requests.items():
                width = store.widths[layer]
                cells = sum(part.grouping(crossing).size for crossing in request.crossings)
                statistics += (
                    4 * width * (width * (request.moments + len(request.tokens) / 2) + cells)
                )
            frames += frame_bytes(store, part, requests)
        return statistics, frames


def stored_rows(store: Store, dataset: Dataset, target: Target) -> float:
    """About how many frames or pooled points of one layer are stored, if a metric asks."""
    layer, pooling = target
    if pooling is None:
        return dataset.seconds[dataset.stored].sum() * store.framings[layer].rate
    return dataset.stored[times(pooling.tokens(dataset).middles)[0]].sum()


def frame_bytes(store: Store, dataset: Dataset, requests: Requests) -> float:
    """The disk that the frames and pooled points of these requests take."""
    stored = [target for target, request in requests.items() if request.frames]
    return sum(2 * store.widths[each[0]] * stored_rows(store, dataset, each) for each in stored)


def find_shortfall(store: Store, dataset: Dataset, wanted: Requests, cheap: Request) -> Shortfall:
    """``cheap`` is kept too of any layer that is encoded, to save encoding it again later.

    Pooled points that are stored go without, since a quick pass over them gives it.
    """
    shortfall = Shortfall()
    for shard in store.shards if wanted else ():
        part = dataset.part(shard.first, shard.stop)
        lacking = _lacking(store, shard, part, wanted)
        if not lacking:
            continue
        if all(_can_sum(store, shard, part, *each) for each in lacking.items()):
            shortfall.to_sum[shard] = lacking
            continue
        unstored = [each for each in lacking if not wanted[each].frames]
        for target in [*unstored, *((layer, None) for layer, _ in lacking)]:
            lacking[target] = lacking.get(target, Request()) | cheap
        shortfall.to_encode[shard] = _lacking(store, shard, part, lacking)
    return shortfall


def _lacking(store: Store, shard: Shard, part: Dataset, wanted: Requests) -> Requests:
    lacking = {
        (layer, pooling): _unmet(store, pooled_shard(shard, part, pooling), part, layer, request)
        for (layer, pooling), request in wanted.items()
    }
    return {target: request for target, request in lacking.items() if request}


def _unmet(store: Store, shard: Shard, part: Dataset, layer: int, request: Request) -> Request:
    def lacks(moments: Request) -> bool:
        entries = moments.groupings_and_parts(part)
        return not all(store.has_moments(shard, layer, *entry) for entry in entries)

    return Request(
        request.frames and not store.has_frames(shard, layer),
        lacks(Request(moments=request.moments)),
        frozenset(
            c for c in request.crossings if not store.has_sums(shard, layer, part.grouping(c))
        ),
        frozenset(label for label in request.tokens if lacks(Request(tokens=frozenset([label])))),
    )


def _can_sum(store: Store, shard: Shard, part: Dataset, target: Target, request: Request) -> bool:
    """Whether stored frames or points hold all that a request needs."""
    layer, pooling = target
    if not part.stored.all() and request != Request(frames=True):
        return False
    pooled = pooled_shard(shard, part, pooling)
    return store.has_frames(pooled, layer) or store.has_frames(shard, layer)
