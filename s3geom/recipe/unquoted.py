"""Words such as ``False`` and ``1e-5``, which are text in one option and a value in another.

The option's type decides. Where it has none, as in a model's keyword arguments, they must not stay
text, because Python takes the text "False" for true.
"""

import ast
from typing import Any

from s3geom.base.errors import InputError
from s3geom.contract.option_trees import Leaf

UNQUOTED = (
    "(?i:true|false|yes|no|on|off|null)|None"
    r"|-?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|-?[0-9]+[eE][-+]?[0-9]+"
)


class Unquoted(str):
    """Text that matches ``UNQUOTED`` and had no quotes. An option with a type drops this class."""


def as_value(leaf: Leaf) -> Any:
    """What a validated option means. Raises ``InputError`` for a word such as ``no``."""
    if not isinstance(leaf.value, Unquoted):
        return leaf.value
    try:
        return ast.literal_eval(leaf.value.capitalize())
    except ValueError:
        raise InputError(
            f"{leaf.key}: {leaf.value} could be text or a value here. Write true, false or null, "
            "or put it in quotes."
        ) from None


def as_flag(leaf: Leaf) -> Any:
    """As ``as_value``, but a number stays text, since it may be a name, such as account 2024.10."""
    return as_value(leaf) if str(leaf.value).isalpha() else leaf.value
