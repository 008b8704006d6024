"""One upstream entry whose path has a ``*`` stands for a series of checkpoints."""

import glob
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from s3geom.base.errors import InputError
from s3geom.contract.option_trees import alternatives
from s3geom.contract.options import Options, Origin

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)([kKM]?)")  # and its unit, as in 500k


class Member(NamedTuple):
    """One checkpoint of a sweep."""

    step: int
    options: dict[str, Any]


def expand(cls: type[Options], options: Mapping[str, Any], origin: Origin) -> list[Member]:
    """The options of each checkpoint, by training step. Empty if the entry is no sweep."""
    for option, value in options.items():
        field = cls.model_fields.get(option)
        takes_path = field and Path in alternatives(field.annotation)
        if takes_path and isinstance(value, str | Path) and "*" in str(value):
            steps = _steps(str(origin.resolve(Path(value))), option)
            return [Member(step, {**options, option: steps[step]}) for step in sorted(steps)]
    return []


def _steps(pattern: str, option: str) -> dict[int, Path]:
    """A checkpoint's step is the last whole number in what the stars match."""
    parts = pattern.split("*")
    # Digits beside a star belong to the number: step*000 matches step5000, not step 5.
    head = parts[0].rstrip("0123456789")
    tail = parts[-1].lstrip("0123456789")
    steps: dict[int, Path] = {}
    units = set()
    for path in sorted(glob.glob("*".join(map(glob.escape, parts)))):  # noqa: PTH207
        matched = path.removeprefix(head).removesuffix(tail)
        numbers = [(int(text), unit) for text, unit in _NUMBER.findall(matched) if "." not in text]
        if not numbers:
            raise InputError(f"{option}: {path} has no step number. Narrow the pattern.")
        step, unit = numbers[-1]
        units.add(unit.lower())
        if len(units) > 1:
            raise InputError(
                f"{option}: the steps of {pattern} are in different units, as 500k and 1M are. "
                "Name the files by their whole steps."
            )
        if step in steps:
            raise InputError(f"{option}: {steps[step]} and {path} are both step {step}.")
        steps[step] = Path(path)
    if not steps:
        raise InputError(f"{option}: no file matches {pattern}.")
    return steps
