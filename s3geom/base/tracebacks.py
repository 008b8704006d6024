"""Where in a plugin an error arose, and whether to show its whole traceback."""

import linecache
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path

_STDLIB = Path(sysconfig.get_path("stdlib"))

is_debugging = False


@contextmanager
def debugging(asked: bool) -> Iterator[None]:
    """If ``asked``, messages about errors inside the block hold the whole traceback."""
    global is_debugging
    before = is_debugging
    is_debugging = before or asked
    try:
        yield
    finally:
        is_debugging = before


def whole_traceback(error: BaseException) -> str:
    """As Python would print it, on new lines. Empty unless ``debugging``."""
    return "\n" + "".join(traceback.format_exception(error)).rstrip() if is_debugging else ""


def plugin_line(error: BaseException) -> str:
    """The last line of a plugin or of a user's own code that ran before the error, if any did."""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        file = frame.f_code.co_filename
        is_users = package != "s3geom" and not file.startswith("<") and not is_installed(Path(file))
        if is_users or package in plugin_packages():
            linecache.checkcache(file)
            source = linecache.getline(file, number).strip()
            return f"{file}, line {number}: {source}".removesuffix(": ")
    return ""


def is_installed(path: Path) -> bool:
    """Whether pip copied this file or folder, or it is Python's own."""
    return bool({"site-packages", "dist-packages"} & {*path.parts}) or path.is_relative_to(_STDLIB)


@cache
def plugin_packages() -> set[str]:
    """The top-level packages of the installed plugins."""
    return {entry.module.partition(".")[0] for entry in metadata.entry_points(group="s3geom")}
