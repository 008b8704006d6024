"""A table with a row for each speaker, whose columns become fields of a corpus."""

from collections.abc import Collection, Mapping
from pathlib import Path

from s3geom.base.errors import InputError, some
from s3geom.base.spellings import near_twins
from s3geom.base.tables import Row, Table

_OTHER_NAMES = (
    "speaker_id spk spk_id client_id id talker participant participant_id subject subject_id "
    "voxceleb1_id voxceleb2_id"
)


class NotListedError(InputError):
    """A filter or a table names what the corpus does not list, though its labels may have it."""


def read_speakers(path: Path, speakers: Collection[str], notes: list[str]) -> dict[str, Row]:
    """The rows of those of ``speakers`` that have one. The others are named in ``notes``.

    Raises ``InputError`` if a speaker has two rows that differ, if none has a row, or if one lacks
    a row only because it is spelt in another way.
    """
    rows: dict[str, Row] = {}
    for row in Table(path, ["speaker"], dict.fromkeys(_OTHER_NAMES.split(), "speaker")).rows():
        first = rows.setdefault(row["speaker"], row)
        if first.cells != row.cells and row["speaker"] in speakers:
            raise InputError(
                f"{row.where}: the speaker '{row['speaker']}' is on line {first.line} too, with "
                "other values. Keep one row."
            )
    absent = sorted(set(speakers) - rows.keys())
    twins = _twins(absent, rows.keys() - set(speakers))
    if twins:
        raise InputError(f"{path} and the corpus spell speakers in two ways: {twins}. Use one.")
    if len(absent) == len(speakers):
        raise NotListedError(
            f"{path} has none of the corpus's speakers ({some(absent, 3)}). "
            f"Its speakers are: {some(rows, 3) or 'none'}. Spell them as the corpus does."
        )
    if absent:
        notes.append(f"These speakers have no row in {path.name}, nor its fields: {some(absent)}.")
    return {name: row for name, row in rows.items() if name in speakers}


def _twins(absent: list[str], unused: Collection[str]) -> str:
    """Also 007 and 7, since a spreadsheet drops the zeros."""
    if not absent:
        return ""
    numbers = {name.lstrip("0"): name for name in unused if name.isdecimal()}
    padded = [name for name in absent if name.lstrip("0") in numbers]
    pairs = [f"'{name}' and '{numbers[name.lstrip('0')]}'" for name in padded]
    return some(pairs) or near_twins([*absent, *unused])


def fields_of(row: Row) -> dict[str, str]:
    """The fields that a row gives its speaker, which are its other filled cells."""
    return {name: cell for name, cell in row.cells.items() if cell and name != "speaker"}


def with_row(fields: Mapping[str, str], row: Row | None) -> Mapping[str, str]:
    """An utterance's fields with the row's filled cells. Raises ``InputError`` if two disagree."""
    if row is None:
        return fields
    added = fields_of(row)
    for name in sorted(added.keys() & fields.keys()):
        if added[name] != fields[name]:
            raise InputError(
                f"{row.where}: {name} is '{added[name]}', but the corpus gives this speaker "
                f"'{fields[name]}'. Correct it, or rename the column."
            )
    return {**fields, **added}
