"""Reading tables as people, spreadsheets and Kaldi's scripts save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from s3geom.base.errors import InputError, some
from s3geom.base.text import stream_text

_DELIMITERS = ",\t;|"
_SPACES = " "  # the delimiter that stands for any run of spaces and tabs
_HEADER_WITHIN = 30  # lines
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(slots=True)
class Row:
    """One row of a table. ``row["speaker"]`` is a cell, and an unknown column a ``KeyError``."""

    cells: dict[str, str]
    """By column name, stripped. Every column is here; an empty cell is ``""``."""
    path: Path
    """The table's file."""
    line: int
    """The line on which the row starts, counted from 1 as in an editor."""
    numbers: dict[str, float] = field(default_factory=dict)
    """The value in each column that ``Table.rows`` was asked to read as numbers, unless empty."""

    def __getitem__(self, column: str) -> str:
        return self.cells[column]

    def filled(self, column: str) -> str:
        """A cell that must not be empty. Raises ``InputError``, with the line, if it is."""
        if not self.cells[column]:
            raise InputError(f"{self.where}: {column} is empty. Fill it in, or remove the row.")
        return self.cells[column]

    @property
    def where(self) -> str:
        """The file and line, to start a message with."""
        return f"{self.path}, line {self.line}"


def read_table(
    path: Path | str, required: Sequence[str] = (), aliases: Mapping[str, str] | None = None
) -> list[Row]:
    """All the rows of ``Table(path, required, aliases)``, as text. Raises ``InputError``.

    >>> _ = Path("people.csv").write_text("Speaker ID,First language\\n007,NA\\n")
    >>> [row.cells for row in read_table("people.csv", ["speaker"], {"speaker_id": "speaker"})]
    [{'speaker': '007', 'first_language': 'NA'}]
    """
    return list(Table(path, required, aliases).rows())


class Table:
    """A file with a header, whose columns are separated by commas, tabs, semicolons or bars.

    The header is the first line that names all ``required`` columns; titles above it are skipped.
    If there is none, spaces may separate the columns. ``aliases`` maps other names of a column to
    the caller's, and applies when the file lacks the caller's name. Raises ``InputError`` if
    there is no header, or if it names a column twice.

    >>> _ = Path("times.csv").write_text("Phone;Start\\na;0,5\\nb;1,250\\n")
    >>> table = Table("times.csv", required=["phone"])
    >>> table.columns
    ['phone', 'start']
    >>> [(row["phone"], row.numbers["start"]) for row in table.rows(numbers=["start"])]
    [('a', 0.5), ('b', 1.25)]
    """

    columns: list[str]
    """In lower case, with ``_`` for spaces and hyphens. A column with no name is ``""``."""

    def __init__(
        self,
        path: Path | str,
        required: Sequence[str] = (),
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.path = Path(path)
        aliases = aliases or {}
        self._header_line, self._delimiter, headings = _header(self.path, required, aliases)
        where = f"{self.path}, line {self._header_line}"
        self.columns = self.column_names(headings, aliases, where)

    @staticmethod
    def column_names(headings: Iterable[str], aliases: Mapping[str, str], where: str) -> list[str]:
        """The ``columns`` of a table with these headings, for formats that have keys instead.

        Raises ``InputError``, starting with ``where``, if two stand for one column.

        >>> Table.column_names(["Speaker ID", "Age"], {"speaker_id": "speaker"}, "line 1")
        ['speaker', 'age']
        """
        columns = _names(headings, aliases)
        repeated = sorted({name for name in columns if name and columns.count(name) > 1})
        if repeated:
            raise InputError(
                f"{where}: more than one column stands for {some(repeated)}. "
                "Rename or remove the others."
            )
        return columns

    @staticmethod
    def column_name(heading: str) -> str:
        """What a heading is called before aliases apply: lower case, with _ between its words."""
        return "_".join(heading.lower().replace("-", " ").split())

    def rows(self, numbers: Sequence[str] = ()) -> Iterator[Row]:
        """Read the rows one at a time, without blank ones and repeats of the header.

        Every cell stays text, so ``007`` and ``NA`` survive. The columns in ``numbers`` are also
        given in ``row.numbers``, where ``nan`` and ``inf`` are possible. They may have decimal
        commas. Raises ``InputError`` at a row that cannot be split or a cell that is no number,
        and after the last row if a comma or point could mark thousands, as in a lone ``1,250``.
        """
        reader = NumberReader()
        width = len(self.columns)
        records = self._records(quoted=self._delimiter != "\t" or self._has_sound_quotes())
        _, header = next(records)
        for line, cells in records:
            if not any(cells) or cells == header:
                continue
            if len(cells) != width:
                cells = self._fitted(cells, line)
            row = Row(dict(zip(self.columns, cells, strict=True)), self.path, line, {})
            row.cells.pop("", None)
            for column in numbers:
                if row.cells[column]:
                    row.numbers[column] = reader.read(row, column)
            yield row
        reader.refuse_thousands()

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        """Add or drop empty cells at the end. Spaces cannot show which cell is the empty one."""
        width = len(self.columns)
        if self._delimiter == _SPACES:
            remedy = "Fill every cell with one word, or separate the columns with tabs."
        elif any(cells[width:]):
            remedy = f"Name every column, and put text with {self._delimiter!r} in double quotes."
        else:
            return (cells + [""] * width)[:width]
        raise InputError(
            f"{self.path}, line {line}: {len(cells)} cells, but the header has {width}. {remedy}"
        )

    def _has_sound_quotes(self) -> bool:
        """Whether quotes enclose cells. In a plain TSV file they are text, and need not pair."""
        try:
            if any('"' in line for line in stream_text(self.path)):
                for _ in self._records(quoted=True):
                    pass
        except InputError:
            return False
        return True

    def _records(self, quoted: bool) -> Iterator[tuple[int, list[str]]]:
        """The stripped cells of the header and each row, with the line on which they start."""
        lines = islice(stream_text(self.path), self._header_line - 1, None)
        if self._delimiter == _SPACES:
            yield from enumerate(map(str.split, lines), self._header_line)
            return
        reader = csv.reader(
            lines,
            delimiter=self._delimiter,
            skipinitialspace=True,
            strict=True,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        )
        line = self._header_line
        try:
            for cells in reader:
                next_line = self._header_line + reader.line_num
                if next_line > line + 1 and self._hold_a_row(cells):
                    raise csv.Error("a double quote opens a cell that runs on into the next rows")
                yield line, list(map(str.strip, cells))
                line = next_line
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: cannot split the row ({error}). A cell that starts "
                "with a double quote must end with one, and have those inside it doubled."
            ) from error

    def _hold_a_row(self, cells: list[str]) -> bool:
        """Whether a cell of several lines has a tab, or as many separators as its whole row.

        The header is no measure of that, since rows may lack their last cells if those are empty.
        """
        least = 1 if self._delimiter == "\t" else min(len(cells), len(self.columns)) - 1
        return any("\n" in cell and cell.count(self._delimiter) >= least > 0 for cell in cells)


class NumberReader:
    """Reads a table's numbers, and remembers which decimal marks they have."""

    def __init__(self) -> None:
        self.decimal_marks: set[str] = set()
        self.doubtful: dict[str, tuple[Row, str]] = {}  # by mark, a cell such as 1,250 or 1.250

    def read(self, row: Row, column: str) -> float:
        """The cell's number. Raises ``InputError`` if it is none."""
        text = row.cells[column]
        mark = "," if "," in text else "."
        if text[-4:-3] == mark and _MAYBE_THOUSANDS.fullmatch(text):
            self.doubtful.setdefault(mark, (row, column))
        elif mark in text:
            self.decimal_marks.add(mark)
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise InputError(
                f"{row.where}: {column} is '{text}'. Give a number such as 1.5, with no unit and "
                "no separator for thousands."
            ) from None

    def refuse_thousands(self) -> None:
        """Refuse ``1,250`` unless a comma elsewhere is surely decimal.

        In a table that has both marks, refuse ``1,250`` and ``1.250`` in any case.
        """
        is_mixed = len({*self.decimal_marks, *self.doubtful}) > 1
        for mark, (row, column) in self.doubtful.items():
            if is_mixed or (mark == "," and mark not in self.decimal_marks):
                raise InputError(
                    f"{row.where}: the {'comma' if mark == ',' else 'point'} in {column} "
                    f"'{row[column]}' could mark decimals or thousands. Write all numbers with a "
                    "decimal point and no other separator."
                )


def _header(
    path: Path, required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter and the headings."""
    lines = list(islice(stream_text(path), _HEADER_WITHIN))
    nearest: list[str] = []
    for delimiters in (_DELIMITERS, _SPACES):  # spaces come last, because titles have them too
        for number, line in enumerate(lines, 1):
            splits = {delimiter: _headings(line, delimiter) for delimiter in delimiters}
            for delimiter, headings in sorted(splits.items(), key=lambda split: -len(split[1])):
                names = _names(headings, aliases)
                if set(required) <= set(names) and (required or sum(map(bool, names)) > 1):
                    return number, delimiter, headings
                nearest = max(nearest, names, key=lambda n: (len({*required} & {*n}), len(n) > 1))
    missing = [name for name in required if name not in nearest] or ["names"]
    found = f"The nearest line has: {some(nearest, 12)}." if nearest else "It is empty."
    raise InputError(
        f"{path} has no header with the column {', '.join(missing)}. {found} "
        f"Start it with a line such as '{','.join(required) or 'a,b'}'."
    )


def _headings(line: str, delimiter: str) -> list[str]:
    if delimiter == _SPACES:
        cells = line.split()
    else:
        cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
    while cells and not Table.column_name(cells[-1]):
        cells.pop()
    return cells


def _names(headings: Iterable[str], aliases: Mapping[str, str]) -> list[str]:
    names = [Table.column_name(heading) for heading in headings]
    return [aliases[n] if n in aliases and aliases[n] not in names else n for n in names]
