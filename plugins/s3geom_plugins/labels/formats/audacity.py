"""The label tracks that Audacity exports."""

from itertools import pairwise
from pathlib import Path

from pydantic import PositiveInt

import s3geom
from s3geom_plugins.labels.formats.files import FolderSource
from s3geom_plugins.labels.intervals import Intervals
from s3geom_plugins.labels.lines import bad_line

_SLIP = 0.05  # seconds by which two regions, each dragged out by hand, may overlap


class Audacity(FolderSource):
    """Timed labels from Audacity's exported .txt files: start, end and text, with tabs between."""

    track: PositiveInt | None = None
    """Which label track to read, from 1, where the files hold several."""

    def suffixes(self) -> tuple[str, ...]:
        return (".txt",)

    def parse(self, path: Path, speaker: str) -> Intervals:
        tracks = _read_tracks(path)
        if self.track is None:
            return _regions(tracks, path)
        if self.track > len(tracks):
            raise s3geom.InputError(f"{path} has no track {self.track}: it has {len(tracks)}.")
        return _regions([tracks[self.track - 1]], path)


def _read_tracks(path: Path) -> list[Intervals]:
    """Audacity writes one track after another. Only a step back in time shows where one starts."""
    tracks: list[Intervals] = []
    for number, line in s3geom.read_lines(path):
        if line.startswith("\\"):  # the frequencies of the label above
            continue
        try:
            first, last, *text = line.split(maxsplit=2)
            start, end = float(first.replace(",", ".")), float(last.replace(",", "."))
        except ValueError:
            raise bad_line(path, number, line, "'start end label', in seconds") from None
        if not tracks or start < tracks[-1].starts[-1]:
            tracks.append(Intervals())
        tracks[-1].add(start, end, "".join(text))
    return tracks


def _regions(tracks: list[Intervals], path: Path) -> Intervals:
    """The regions of all the tracks, without point labels. Tracks that overlap are refused."""
    regions = sorted(each for track in tracks for each in track if each.start != each.end)
    for i, (one, later) in enumerate(pairwise(regions)):
        if one.start < later.start < one.end < min(later.start + _SLIP, later.end):
            regions[i] = one._replace(end=later.start)
    overlaps = any(one.end > later.start for one, later in pairwise(regions))
    if overlaps and len(tracks) > 1:
        raise s3geom.InputError(
            f"{path} holds {len(tracks)} label tracks that overlap. Set 'track' to the number of "
            "one, from 1."
        )
    if tracks and not regions:
        raise s3geom.InputError(f"{path} has only point labels, which give no stretches of time.")
    return Intervals(*zip(*regions, strict=True))
