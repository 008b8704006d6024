"""Reading a user's text files."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from s3geom.base.errors import InputError

_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # how Python holds a byte of a name that is not UTF-8


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """A file's text, with ``\\n`` for every line ending and no byte-order mark.

    A file whose name ends in ``.gz`` is decompressed. Raises ``InputError`` if the file cannot be
    read or is not in the encoding.
    """
    return "".join(stream_text(path, encoding))


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Each line that is not blank, as its number from 1 and its stripped text.

    The file is read as by ``read_text``, with the same errors, but a line at a time.

    >>> _ = Path("words.txt").write_text("one\\n\\n  two\\n")
    >>> list(read_lines(Path("words.txt")))
    [(1, 'one'), (3, 'two')]
    """
    for number, line in enumerate(stream_text(path, encoding), 1):
        text = line.strip()
        if text:
            yield number, text


def stream_text(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Every line of ``read_text``, with its line ending."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            for line in file:
                if "\0" in line:
                    raise UnicodeError("text holds no null character")
                yield line.lstrip("\ufeff")  # files that were joined have marks on later lines too
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding.upper()} text. Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {reason}.") from error


def has_stray_bytes(name: object) -> bool:
    """Whether this is text from a file's name that is not UTF-8."""
    return isinstance(name, str) and not name.isascii() and bool(_STRAY_BYTE.search(name))


def escape_bytes(name: str) -> str:
    """The name with each byte that is not UTF-8 written as in a URL, such as caf%E9."""
    return _STRAY_BYTE.sub(lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", name)
