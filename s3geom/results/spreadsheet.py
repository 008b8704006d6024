"""CSV files whose text no spreadsheet takes for a formula."""

import re
from pathlib import Path

import pandas as pd

FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r\n])")


def escape(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text.removeprefix("'") if FORMULA.match(text) else text


def write_csv(table: pd.DataFrame, file: Path) -> None:
    """Numbers are written with every digit that they need to be read back exactly."""
    text = [name for name in table if pd.api.types.is_string_dtype(table[name])]
    safe = table.assign(**{name: table[name].map(escape) for name in text})
    safe.to_csv(file, index=False, lineterminator="\n")
