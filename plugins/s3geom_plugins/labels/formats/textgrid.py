"""Praat's TextGrids."""

import codecs
import re
from itertools import islice
from pathlib import Path

import s3geom
from s3geom_plugins.labels.formats.tiers import POINTS, Tier, TierSource
from s3geom_plugins.labels.intervals import Intervals

_VALUE = re.compile(
    r"""
    "[^"]*(?:""[^"]*)*"             # a text, in which a double quote is doubled
    | "                             # a text that is never closed
    | (?<![^\s=]) [-+.\d] [^\s!]*   # a number: a word that starts as one
    | !.* | \[ [\d ]* \]            # not values: a comment, and the index in "item [1]:"
    """,
    re.VERBOSE,
)
_ROUNDING = 0.01  # seconds by which a time may lie before 0


class TextGrid(TierSource):
    """Timed labels from one interval tier of Praat TextGrids: long or short, UTF-8 or UTF-16."""

    def suffixes(self) -> tuple[str, ...]:
        return (".textgrid",)

    def read_tiers(self, path: Path) -> list[Tier]:
        values = _Values(path)
        values.time(), values.time()  # the grid's start and end
        tiers = []
        for _ in range(values.count()):
            kind, name = values.text(), values.text()
            values.time(), values.time()  # the tier's
            intervals = Intervals()
            for _ in range(values.count()):
                start = values.time()
                end = values.time() if kind == "IntervalTier" else start
                intervals.add(start, end, values.text())
            tiers.append(Tier(name, intervals, "" if kind == "IntervalTier" else POINTS))
        values.end()
        return tiers


class _Values:
    """A TextGrid's numbers and quoted texts, in order, from after its two header lines.

    Praat reads only these. Words such as ``xmin =`` and ``item []:`` are there for people, so the
    long and short formats are one. A method raises ``InputError`` at another kind of value.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = s3geom.read_text(path, _encoding(path))
        self.matches = (m for m in _VALUE.finditer(self.content) if m[0][0] not in "![")
        header = [match[0] for match in islice(self.matches, 2)]
        if header[1:] != ['"TextGrid"']:
            raise s3geom.InputError(f"{path} is not a TextGrid. Save it from Praat as a text file.")

    def text(self) -> str:
        match = next(self.matches, None)
        if match is None or match[0][0] != '"' or len(match[0]) < 2:
            raise self._damaged(match, "a text in double quotes")
        return match[0][1:-1].replace('""', '"').strip()

    def time(self) -> float:
        match = next(self.matches, None)
        try:
            seconds = float(match[0] if match else "")
        except ValueError:
            raise self._damaged(match, "a time such as 1.5") from None
        if seconds <= -_ROUNDING:
            raise s3geom.InputError(f"{self.path} has negative times. Shift them to start at 0.")
        return max(seconds, 0.0)

    def count(self) -> int:
        match = next(self.matches, None)
        if match is None or not match[0].isdecimal():
            raise self._damaged(match, "the number of tiers or intervals")
        return int(match[0])

    def end(self) -> None:
        match = next(self.matches, None)
        if match:
            raise self._damaged(match, "the end of the file")

    def _damaged(self, match: re.Match[str] | None, expected: str) -> s3geom.InputError:
        if match is None:
            return s3geom.InputError(
                f"{self.path} is cut short: it has fewer tiers or intervals than it declares. "
                "Copy it again, or correct the sizes."
            )
        line = self.content.count("\n", 0, match.start()) + 1
        return s3geom.InputError(
            f"{self.path}, line {line}: expected {expected}, but found {match[0]!r:.60}. Check the "
            "sizes declared above it, and that double quotes within labels are doubled."
        )


def _encoding(path: Path) -> str:
    """By default Praat saves UTF-16, with a byte-order mark, once a label is not ASCII."""
    try:
        with path.open("rb") as file:
            mark = file.read(2)
    except OSError as error:
        raise s3geom.InputError(f"cannot read {path}: {error.strerror}.") from error
    return "utf-16" if mark in (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE) else "utf-8"
