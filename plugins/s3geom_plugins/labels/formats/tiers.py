"""What formats with several named tiers in one file share: choosing a tier."""

from abc import abstractmethod
from pathlib import Path
from typing import NamedTuple

from pydantic import PositiveInt

import s3geom
from s3geom_plugins.labels.formats.files import FolderSource
from s3geom_plugins.labels.intervals import Intervals

POINTS = "is a point tier, which gives no stretches of time"


class Tier(NamedTuple):
    """One layer of annotation in a file."""

    name: str
    intervals: Intervals
    fault: str = ""
    """Why it cannot be used, if it cannot, as words that follow the tier's name."""


class TierSource(FolderSource):
    """Timed labels from one tier of files that have several."""

    tier: PositiveInt | str = "phones"
    """The tier's name, in which {speaker} stands for the speaker; or its number, from 1."""

    @abstractmethod
    def read_tiers(self, path: Path) -> list[Tier]:
        """All of one file's tiers, in the file's order. Raises ``InputError``."""

    def parse(self, path: Path, speaker: str) -> Intervals:
        tier = self._choose(self.read_tiers(path), path, speaker)
        if tier.fault:
            raise s3geom.InputError(
                f"tier '{tier.name}' of {path} {tier.fault}. Set 'tier' to a tier of intervals."
            )
        return tier.intervals

    def _choose(self, tiers: list[Tier], path: Path, speaker: str) -> Tier:
        names = [tier.name for tier in tiers]
        if isinstance(self.tier, int):
            if self.tier > len(tiers):
                raise s3geom.InputError(f"{path} has no tier {self.tier}: it has {len(tiers)}.")
            return tiers[self.tier - 1]
        wanted = self.tier.replace("{speaker}", speaker)
        found = [i for i, name in enumerate(names) if name == wanted] or [
            i for i, name in enumerate(names) if name.casefold() == wanted.casefold()
        ]
        if not found:
            raise s3geom.InputError(f"{path}: {s3geom.unknown_name('tier', wanted, names)}")
        if len(found) > 1:
            raise s3geom.InputError(
                f"the tier name '{wanted}' is ambiguous in {path}: tiers "
                f"{s3geom.some(i + 1 for i in found)} have it. Set 'tier' to one of these numbers."
            )
        return tiers[found[0]]
