"""Digests of values and files, from which cache keys are made."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import xxhash


def digest(*values: Any) -> str:
    """A cache key of 32 hexadecimal digits, the same in every process for equal values.

    It takes JSON-like values, arrays, bytes, sets and dataclasses, and raises ``TypeError`` for
    anything else. A path counts by its name, and not by what the file holds.

    >>> digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    True
    """
    return xxhash.xxh3_128_hexdigest(_ENCODER.encode(values).encode())


def _stand_in(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.hasobject:  # its bytes are only addresses
            return value.tolist()
        content = xxhash.xxh3_128_hexdigest(np.asarray(value).tobytes())
        return [str(value.dtype), value.shape, content]
    if isinstance(value, bytes):
        return xxhash.xxh3_128_hexdigest(value)
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    raise TypeError(f"cannot make a cache key from a {type(value).__name__}")


_ENCODER = json.JSONEncoder(sort_keys=True, default=_stand_in)


def file_digest(path: Path) -> str:
    """The digest of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, cast(Any, xxhash.xxh3_128)).hexdigest()


def plain(value: Any) -> Any:
    """``value`` as strict JSON holds it."""
    text = json.dumps(value, default=lambda array: array.tolist())
    return json.loads(text, parse_constant=lambda name: None)
