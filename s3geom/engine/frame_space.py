"""The disk that frames take, shared among the upstreams that are under way."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from s3geom.engine.runners import Runner
from s3geom.storage.cache import Cache
from s3geom.storage.housekeeping import free_bytes, pin, prune_frames, reclaimable_bytes

_MARGIN = 1.05  # on the bytes that are expected


class FrameSpace:
    """One upstream may always run. Another joins it only if the frames of both fit the budget."""

    def __init__(self, cache: Cache, budget: float, runner: Runner) -> None:
        self._cache, self._budget, self._runner = cache, budget, runner
        self._room = budget
        self._claims: dict[str, Mapping[str, float]] = {}
        self._writes: list[tuple[float, float]] = []

    def set_aside(self, statistics: float) -> None:
        """Leave the disk room for these bytes, which the run will write and keep."""
        disk = free_bytes(self._cache) + reclaimable_bytes(self._cache)
        self._room = min(self._budget, disk / _MARGIN - statistics)

    def claim(self, name: str, frames: Mapping[str, float]) -> None:
        """Wait until there is room for the frames that an upstream reads, and protect them.

        ``frames`` has their bytes by cache key. It replaces the upstream's earlier claim.
        """
        self._claims.pop(name, None)
        self._runner.wait_until(lambda: self._has_room(frames))
        self._claims[name] = frames
        pin(self._cache, self._held())

    def _has_room(self, frames: Mapping[str, float]) -> bool:
        """Whether they fit, or else take no more with the others than one side takes alone."""
        together = sum(self._held(frames).values())
        return together <= max(self._room, sum(self._held().values()), sum(frames.values()))

    def _held(self, *more: Mapping[str, float]) -> dict[str, float]:
        """The largest claim on each key, of those that stand and of any ``more``."""
        claims = [*self._claims.values(), *more]
        return {
            key: max(each.get(key, 0) for each in claims) for key in sorted(set().union(*claims))
        }

    def release(self, name: str, kept: Iterable[str] = ()) -> None:
        """End an upstream's claim, if it made one, and drop frames beyond the budget.

        The frames under the keys in ``kept`` stay protected, since later upstreams will read them.
        """
        if self._claims.pop(name, None) is not None:
            pin(self._cache, {*self._held(), *kept})
            self._prune()

    @contextmanager
    def writing(self, statistics: float, frames: float) -> Iterator[None]:
        """Make room for these bytes, and for those that other upstreams are still writing."""
        self._writes.append((statistics, frames))
        try:
            self._prune()
            yield
        finally:
            self._writes.remove((statistics, frames))

    def _prune(self) -> None:
        frames = sum(frames for _, frames in self._writes)
        prune_frames(self._cache, self._budget - frames, _MARGIN * sum(map(sum, self._writes)))
