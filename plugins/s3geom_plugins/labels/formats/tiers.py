"""What formats with several named tiers in one file share: choosing a tier."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import PositiveInt

import s3geom
from s3geom_plugins.labels.formats.files import FolderSource, Labels
from s3geom_plugins.labels.formats.measurements import refuse_measurements
from s3geom_plugins.labels.intervals import Intervals, symbols_of
from s3geom_plugins.matching import Match, match, whole_corpus

POINTS = "is a point tier, which gives no stretches of time"
_USUAL_NAMES = ("{speaker} - {tier}", "{tier}@{speaker}")  # as from aligners, and in ELAN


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
            raise s3geom.InputError(_unusable(tier, path))
        return tier.intervals

    def read_by_speaker(
        self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context
    ) -> dict[str, Labels]:
        matches = match(*self._places(whole_corpus(utterances, context))) if utterances else {}
        found = {}
        for utterance in utterances:
            match_here = matches[utterance.id]
            if isinstance(match_here, Match):
                found[utterance.id] = self._labels_of_speakers(utterance, match_here)
        timed = [each for own in found.values() for each in own.values()]
        if not self.numeric:
            refuse_measurements(symbols_of(t for t in timed if isinstance(t, Intervals)), self)
        return {name: labels for name, labels in found.items() if labels}

    def _labels_of_speakers(self, utterance: s3geom.Utterance, found: Match) -> Labels:
        path = Path(str(found.entry))
        try:
            tiers = [tier for tier in self.read_tiers(path) if tier.fault != POINTS]
        except s3geom.InputError:  # which ``read`` then reports
            return {}
        labels: Labels = {}
        for speaker, tier in self._with_speakers(tiers):
            if speaker in labels:
                twice = f"ambiguous labels: {path} has two tiers named '{tier.name}'"
                labels[speaker] = s3geom.Missing(twice)
            elif tier.fault:
                labels[speaker] = s3geom.Missing(f"unusable labels: {_unusable(tier, path)}")
            else:
                labels[speaker] = self._in_own_time(tier.intervals, utterance, found)
        return labels

    def _with_speakers(self, tiers: list[Tier]) -> list[tuple[str, Tier]]:
        """The tiers whose names are ``tier`` for some speaker, each with that speaker."""
        if isinstance(self.tier, int):
            return []
        forms = [self.tier]
        if "{speaker}" not in self.tier:
            if any(tier.name.casefold() == self.tier.casefold() for tier in tiers):
                return []
            forms = [form.replace("{tier}", self.tier) for form in _USUAL_NAMES]
        patterns = ["(.+)".join(map(re.escape, form.split("{speaker}"))) for form in forms]
        fits = [
            (re.fullmatch(p, tier.name, re.IGNORECASE), tier) for p in patterns for tier in tiers
        ]
        return [(fit[1].strip(), tier) for fit, tier in fits if fit]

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


def _unusable(tier: Tier, path: Path) -> str:
    return f"tier '{tier.name}' of {path} {tier.fault}. Set 'tier' to a tier of intervals."
