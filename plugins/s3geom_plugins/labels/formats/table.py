"""Tables with a header and one interval a row."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import s3geom
from s3geom_plugins.labels.formats.files import Labels
from s3geom_plugins.labels.formats.kaldi import KaldiSource
from s3geom_plugins.labels.formats.parsed import Parts, code_of, parsed_once
from s3geom_plugins.labels.intervals import Intervals
from s3geom_plugins.matching import Entry, Place, whole_corpus

_ALIASES = {
    "utterance": "utt_id",
    "id": "utt_id",
    "start": "start_time",
    "duration": "phone_dur",
    "end": "end_time",
}


class Table(KaldiSource):
    """Timed labels from a table with the columns utt_id, start_time, phone_dur and phone."""

    path: Path
    """The table, separated by spaces, commas, tabs or semicolons."""
    column: str = "phone"
    """The column that holds the labels."""

    def gather(self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context) -> Labels:
        parts = parsed_once(self.path, self._parse, (_CODE, self.column), context.cache)
        self.name_numbers(parts.values())
        entries = [Entry(name) for (name,) in parts]
        place = Place(self.path, entries, whole_corpus(utterances, context))
        return self.assign(lambda entry, _: parts[(entry.name,)], utterances, place)

    def _parse(self) -> Parts:
        table = s3geom.Table(self.path, ["utt_id", "start_time"], _ALIASES)
        column = s3geom.Table.column_name(self.column)
        if column not in table.columns:
            problem = s3geom.unknown_name("column", column, table.columns)
            raise s3geom.InputError(f"{self.path}: {problem}")
        length = "phone_dur" if "phone_dur" in table.columns else "end_time"
        if length not in table.columns:
            raise s3geom.InputError(f"{self.path} needs a column phone_dur or end_time.")
        parts: Parts = defaultdict(Intervals)
        for row in table.rows(numbers=["start_time", length]):
            row.filled("start_time"), row.filled(length)
            start, end = row.numbers.values()
            if length == "phone_dur":
                end += start
            parts[(row.filled("utt_id"),)].add(start, end, row.cells[column])
        if not any(any(part.labels) for part in parts.values()):
            raise s3geom.InputError(f"{self.path} has no labels in its column '{column}'.")
        return parts


_CODE = code_of(Table, s3geom.Table)
