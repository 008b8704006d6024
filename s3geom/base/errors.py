"""The failures that s3geom reports in words, without a traceback."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from s3geom.base.tracebacks import plugin_line, whole_traceback


class S3geomError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(S3geomError, ValueError):
    """A bad recipe or input file. The run stops, with exit status 2."""


class DiskFullError(S3geomError):
    """The cache's disk is too small."""

    def __init__(self, cache: object, needed: str) -> None:
        super().__init__(
            f"the disk that holds {cache} is too full: {needed} must be free. Make room, pass "
            "--cache DIR, measure fewer layers, or set storage.max_hours. Finished work is kept."
        )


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
    line = plugin_line(error)
    place = f" ({line})" if line else ""
    return f"{type(error).__name__}: {error}{place}{whole_traceback(error)}"


def is_disk_full(error: BaseException) -> bool:
    """Whether a write failed for lack of space or quota."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def readable_size(size: float) -> str:
    """A number of bytes, in MB or GB."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
