"""The failures that s3geom reports in words, without a traceback."""

import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from s3geom.base.tracebacks import plugin_line, whole_traceback

_NO_MEMORY = "there is not enough memory"
_NO_DISK = "is too full"
# What torch says in a RuntimeError: on Linux and macOS, on Windows, on a GPU, and from C++.
_TORCH_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory|bad_alloc")


class S3geomError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(S3geomError, ValueError):
    """A bad recipe or input file. The run stops, with exit status 2."""


class DiskFullError(S3geomError):
    """The cache's disk is too small."""

    def __init__(self, cache: object, needed: str) -> None:
        super().__init__(
            f"the disk that holds {cache} {_NO_DISK}: {needed} must be free. Make room, pass "
            "--cache DIR, measure fewer layers, or set storage.max_hours. Finished work is kept."
        )


class MemoryFullError(S3geomError):
    """The memory is too small for a piece of work."""

    def __init__(self, work: str, remedy: str) -> None:
        super().__init__(f"{_NO_MEMORY} for {work}. {remedy}")


class UnavailableError(S3geomError):
    """A download that cannot be had. An upstream that raises it is reported as missing."""


class UndefinedError(S3geomError, ValueError):
    """A measure that has no value on this input. Its row is empty and marked ``undefined``."""


@contextmanager
def errors_about(where: str) -> Iterator[None]:
    """Say which file or key an ``InputError`` belongs to."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def unknown_name(what: str, name: object, valid: Iterable[object]) -> str:
    """A message that ``name`` is not among ``valid``, with the nearest valid name.

    >>> unknown_name("label", "phon", ["phone", "speaker"])
    "unknown label 'phon'. Did you mean 'phone'? Valid: phone, speaker."
    """
    choices = [str(choice) for choice in valid]
    if not choices:
        return f"unknown {what} '{name}': there are none."
    lowered = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(name).lower(), lowered, n=1, cutoff=0.5)
    hint = f" Did you mean '{lowered[nearest[0]]}'?" if nearest else ""
    return f"unknown {what} '{name}'.{hint} Valid: {some(choices, 30)}."


def some(names: Iterable[object], most: int = 5) -> str:
    """The first ``most`` names and a count of the rest, for a message.

    >>> some("abcd", 2)
    'a, b and 2 more'
    """
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def explain(error: BaseException) -> str:
    """One message for any failure: ours as written, others with their type and a plugin's line."""
    if isinstance(error, S3geomError):
        return str(error)
    if is_out_of_memory(error):
        remedy = "Free some, or use fewer workers, less audio or a smaller model."
        return f"{_NO_MEMORY}. {remedy}{whole_traceback(error)}"
    line = plugin_line(error)
    place = f" ({line})" if line else ""
    notes = "".join(f". {note}" for note in getattr(error, "__notes__", ()))
    return f"{type(error).__name__}: {error}{place}{notes}{whole_traceback(error)}"


def is_disk_full(error: BaseException) -> bool:
    """Whether a write failed for lack of space or quota."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether Python, numpy or torch could not have the memory that it asked for."""
    if isinstance(error, RuntimeError):
        is_named = type(error).__name__ == "OutOfMemoryError"  # torch is slow to import
        return is_named or bool(_TORCH_OUT_OF_MEMORY.search(str(error)))
    is_unmapped = isinstance(error, OSError) and error.errno == errno.ENOMEM
    return is_unmapped or isinstance(error, MemoryError)


def tells_of_shortage(message: str) -> bool:
    """Whether a message from ``explain``, as results store it, is of too little disk or memory."""
    return _NO_DISK in message or _NO_MEMORY in message


@contextmanager
def if_room() -> Iterator[None]:
    """Give up a write that would only save time later, if the disk is full."""
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise


def readable_size(size: float) -> str:
    """A number of bytes, in MB or GB."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
