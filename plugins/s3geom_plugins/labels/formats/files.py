"""What all label sources that read files share: finding them, units, and cutting to segments."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat

import s3geom
from s3geom_plugins.labels.formats.measurements import refuse_measurements
from s3geom_plugins.labels.formats.places import Search
from s3geom_plugins.labels.intervals import Intervals, symbols_of
from s3geom_plugins.matching import Ambiguous, Entry, Match, Place, match, whole_corpus

Labels = dict[str, Intervals | s3geom.Missing]
Load = Callable[[Entry, s3geom.Utterance], Intervals]

_MAX_OVERRUN = 0.5  # seconds, over a whole recording


class FileSource(s3geom.LabelSource):
    """Timed labels that are read from files."""

    units_per_second: PositiveFloat | None = None
    """For files whose times are not in the format's usual unit: 1000 for milliseconds."""
    timed_from: Literal["utterance", "recording"] | None = None
    """Where time 0 is, for segments. By default, the start of what the labels are named after."""

    @abstractmethod
    def gather(self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context) -> Labels:
        """Find the entries of the ``whole_corpus``, and ``assign`` these utterances theirs."""

    def read(self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context) -> Labels:
        labels = self.gather(utterances, context)
        timed = [label for label in labels.values() if isinstance(label, Intervals)]
        if not self.numeric:
            refuse_measurements(symbols_of(timed), self)
        reasons = [label.reason for label in labels.values() if isinstance(label, s3geom.Missing)]
        if reasons and len(reasons) == len(labels):  # the recipe is at fault, not a few files
            raise s3geom.InputError(max(reasons, key=lambda text: not text.startswith("no label")))
        return labels

    def usual_units(self, intervals: Intervals, utterance: s3geom.Utterance) -> float:
        """How many of the format's time units make a second."""
        return 1

    def assign(self, load: Load, utterances: Sequence[s3geom.Utterance], *places: Place) -> Labels:
        """Give each utterance its entry's intervals, in seconds from its own start."""
        matches = match(*places)
        info = cache(s3geom.audio_info)
        labels: Labels = {}
        # Segments of one recording come together, so that its file is parsed once.
        for utterance in sorted(utterances, key=lambda u: str(u.path)):
            found = matches[utterance.id]
            if isinstance(found, Ambiguous):
                raise s3geom.InputError(found.reason)
            if isinstance(found, s3geom.Missing):
                labels[utterance.id] = found
                continue
            try:
                intervals = load(found.entry, utterance)
            except s3geom.InputError as error:
                labels[utterance.id] = s3geom.Missing(f"unusable labels: {error}")
                continue
            labels[utterance.id] = self._in_own_time(intervals, utterance, found, info)
        return labels

    def _in_own_time(
        self,
        intervals: Intervals,
        utterance: s3geom.Utterance,
        found: Match,
        info: Callable[[Path], s3geom.AudioInfo] = s3geom.audio_info,
    ) -> Intervals | s3geom.Missing:
        """In seconds from the utterance's start."""
        units = self.units_per_second or self.usual_units(intervals, utterance)
        intervals = intervals.in_seconds(units)
        if self._needs_cutting(utterance, *found):
            return _cut(intervals, utterance, info(utterance.path).seconds)
        return intervals

    def _needs_cutting(self, utterance: s3geom.Utterance, entry: Entry, by_id: bool) -> bool:
        if not utterance.start and utterance.end is None:
            return False
        if self.timed_from:
            return self.timed_from == "recording"
        whole = entry.name in (utterance.recording, utterance.path.stem)
        if by_id and whole and utterance.start:
            raise s3geom.InputError(
                f"ambiguous labels: '{entry}' names both a recording and its segment from "
                f"{utterance.start:g} s. Set 'timed_from' to utterance or recording."
            )
        return whole or not by_id


class FolderSource(FileSource):
    """Timed labels in one file for each utterance or recording."""

    path: Path | None = None
    """A label file, or a folder that is searched at any depth. By default, near the audio."""
    subfolder: str | None = None
    """Read only the files in folders of this name, where each speaker has several kinds."""

    @abstractmethod
    def suffixes(self) -> tuple[str, ...]:
        """The lower-case suffixes of the files to read."""

    @abstractmethod
    def parse(self, path: Path, speaker: str) -> Intervals:
        """One file's intervals, in its own units. Raises ``InputError``."""

    def gather(self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context) -> Labels:
        parse = lru_cache(maxsize=8)(self.parse)

        def load(entry: Entry, utterance: s3geom.Utterance) -> Intervals:
            return parse(Path(str(entry)), utterance.speaker)

        return self.assign(load, utterances, *self._places(whole_corpus(utterances, context)))

    def _places(self, corpus: Sequence[s3geom.Utterance]) -> Iterable[Place]:
        search = Search(self.suffixes(), self.subfolder)
        return [search.under(self.path, corpus)] if self.path else search.near_audio(corpus)


def _cut(
    intervals: Intervals, utterance: s3geom.Utterance, length: float
) -> Intervals | s3geom.Missing:
    # After cutting, nothing would show that the unit was wrong.
    reach = max(intervals.ends, default=0)
    if reach > length + _MAX_OVERRUN:
        return s3geom.Missing(
            f"labels overrun the audio: they end at {reach:g} s and {utterance.path} at "
            f"{length:g} s; check their time unit and sample rate"
        )
    return intervals.cut(utterance.start, length if utterance.end is None else utterance.end)
