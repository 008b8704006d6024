"""Limits on a recipe's size, which a few lines of YAML aliases could otherwise make endless."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import yaml

from s3geom.base.errors import InputError

MOST_LEVELS = 50
MOST_VALUES = 1_000_000
MOST_CHARACTERS = 20_000_000


def too_deep(where: str) -> InputError:
    """The error for a recipe that passes ``MOST_LEVELS``."""
    return InputError(
        f"{where} is nested too deeply: the limit is {MOST_LEVELS} levels of lists and mappings. "
        "Look for stray brackets, or an alias (*name) inside the value that it stands for."
    )


def too_large(where: str) -> InputError:
    """The error for a recipe that passes ``MOST_VALUES`` or ``MOST_CHARACTERS``."""
    return InputError(
        f"{where} is too large for a recipe: the limit is {MOST_VALUES:,} values and "
        f"{MOST_CHARACTERS:,} characters, with each alias (*name) written out."
    )


def check_limits(recipe: Any, where: str) -> None:
    """Raise ``InputError`` as soon as plain data, or a tree of YAML nodes, passes a limit."""
    values = characters = 0
    waiting = [(recipe, 0)]
    while waiting:
        value, level = waiting.pop()
        text = value.value if isinstance(value, yaml.ScalarNode) else value
        parts = _parts(value)
        values += len(parts)
        characters += len(text) if isinstance(text, str) else 0
        if level > MOST_LEVELS:
            raise too_deep(where)
        if values > MOST_VALUES or characters > MOST_CHARACTERS:
            raise too_large(where)
        waiting += [(part, level + 1) for part in parts]


def _parts(value: Any) -> Sequence[Any]:
    """What lies one level down. A mapping's keys count too."""
    if isinstance(value, yaml.MappingNode):
        return list(chain.from_iterable(value.value))
    if isinstance(value, yaml.SequenceNode):
        return list(value.value)
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    return value if isinstance(value, list | tuple) else ()
