"""The xwaves label format, of Festival and of the Buckeye corpus."""

import re
from pathlib import Path
from typing import Literal

import s3geom
from s3geom_plugins.labels.formats.files import FolderSource
from s3geom_plugins.labels.intervals import Intervals
from s3geom_plugins.labels.lines import bad_line


class Festival(FolderSource):
    """Timed labels from Festival's .lab or .segs files: a header, #, then end times."""

    def suffixes(self) -> tuple[str, ...]:
        return ".lab", ".segs"

    def parse(self, path: Path, speaker: str) -> Intervals:
        return _parse(path)


class Buckeye(FolderSource):
    """Phones or words of the Buckeye corpus. Noise, laughter and the interviewer are unknown."""

    tier: Literal["phones", "words"] = "phones"
    """Whether to read the .phones or the .words files."""

    def suffixes(self) -> tuple[str, ...]:
        return (f".{self.tier}",)

    def parse(self, path: Path, speaker: str) -> Intervals:
        intervals = _parse(path, "latin-1")  # as the corpus is distributed
        return Intervals(intervals.starts, intervals.ends, map(self._label, intervals.labels))

    def _label(self, label: str) -> str:
        """Events are in brackets and, among the phones, also in capitals: <LAUGH-so>, IVER."""
        event = r"[<{A-Z]|$" if self.tier == "phones" else r"[<{]|$"
        if label.upper() not in ("SIL", "<SIL>") and re.match(event, label):
            return "<unk>"
        return label.removesuffix("+1")


def _parse(path: Path, encoding: str = "utf-8") -> Intervals:
    lines = s3geom.read_lines(path, encoding)
    if not any(line == "#" for _, line in lines):
        raise s3geom.InputError(
            f"{path} has no line '#' to end its header. For lines of 'start end label', use 'htk'."
        )
    intervals, start = Intervals(), 0.0
    for number, line in lines:
        try:
            time, colour, *rest = line.split(maxsplit=2)
            end, _ = float(time), int(colour)
        except ValueError:
            raise bad_line(path, number, line, "'end colour label', such as '0.25 121 a'") from None
        intervals.add(start, end, "".join(rest).partition(";")[0].strip())
        start = end
    return intervals
