"""Parsing a large label file once, and keeping its intervals in the cache."""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain, count, pairwise
from pathlib import Path

import numpy as np

import s3geom
from s3geom_plugins.labels.intervals import Intervals

Parts = dict[tuple[str, ...], Intervals]
"""A file's intervals, by the names that it files them under."""

_KIND = "intervals"
_WORTH_KEEPING = 1 << 20  # bytes
_BLOCK = 1 << 22


def code_of(*parsers: Callable[..., object]) -> str:
    """A digest of the files that define these, and of those that every parser relies on.

    Take it on import, so that it stands for the code that runs even if a file is edited later.
    """
    used = (*parsers, s3geom.read_lines, s3geom.IntervalColumns, Intervals, code_of)
    return s3geom.digest([Path(inspect.getfile(each)).read_bytes() for each in used])


def parsed_once(path: Path, parse: Callable[[], Parts], key: object, cache: s3geom.Cache) -> Parts:
    """``parse()``, or what it gave for a file of this content and for this ``key``.

    The key must stand for the parser's code and for all else that it reads.
    """
    try:
        if path.stat().st_size < _WORTH_KEEPING:
            return parse()
        content = _content(path)
    except OSError:
        return parse()  # which says what is wrong with the file
    name = s3geom.digest(key, path.suffix, content)
    entry = cache.open(_KIND, name)
    if entry:
        return _load(entry)
    parts = parse()
    with suppress(OSError):  # a full disk only costs time
        if _content(path) == content:  # or it was written to while it was parsed
            with cache.create(_KIND, name) as draft:
                _save(draft, parts)
    return parts


def _content(path: Path) -> list[str]:
    """A digest of each block of the file."""
    with path.open("rb") as file:
        return list(map(s3geom.digest, iter(partial(file.read, _BLOCK), b"")))


def _save(folder: Path, parts: Parts) -> None:
    numbers: dict[str, int] = defaultdict(count().__next__)
    labels = chain.from_iterable(part.labels for part in parts.values())
    np.save(folder / "codes.npy", np.fromiter(map(numbers.__getitem__, labels), np.int32))
    with (folder / "times.f64").open("wb") as file:
        for part in parts.values():
            file.write(part.starts + part.ends)
    sizes = [len(part) for part in parts.values()]
    index = {"names": list(parts), "sizes": sizes, "symbols": list(numbers)}
    (folder / "index.json").write_text(json.dumps(index))


def _load(folder: Path) -> Parts:
    index = json.loads((folder / "index.json").read_bytes())
    symbols, codes = np.array(index["symbols"], object), np.load(folder / "codes.npy")
    spans = pairwise(np.cumsum([0, *index["sizes"]]).tolist())
    parts = {}
    with (folder / "times.f64").open("rb") as file:
        for names, (first, stop) in zip(index["names"], spans, strict=True):
            parts[tuple(names)] = part = Intervals()
            part.starts.fromfile(file, stop - first)
            part.ends.fromfile(file, stop - first)
            part.labels = symbols[codes[first:stop]].tolist()
    return parts
