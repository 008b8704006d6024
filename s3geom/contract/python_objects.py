"""An option that names a function or another object in the user's own code."""

import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, ValidationInfo

from s3geom.base.errors import explain, unknown_name
from s3geom.contract.options import Origin


def _found(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path):
        return value
    place, _, name = str(value).rpartition(":")
    if not place or not name:
        raise ValueError(f"'{value}' must be a file and a name in it, as in my_model.py:build.")
    origin = info.context or Origin()
    file = origin.resolve(Path(place), written=Path(value))
    if place.endswith(".py") and not file.is_file():
        raise ValueError(f"{file} does not exist. Paths are relative to the recipe.")
    try:
        module = origin.execute(file) if place.endswith(".py") else import_module(place)
    except (Exception, SystemExit) as error:
        raise ValueError(f"{place} failed to load: {explain(error)}") from error
    try:
        return attrgetter(name)(module)
    except AttributeError:
        public = [each for each in vars(module) if not each.startswith("_")]
        raise ValueError(f"in {place}, {unknown_name('name', name, public)}") from None


def _as_text(value: Any) -> str:
    """What run.json records."""
    if not hasattr(value, "__qualname__"):
        return f"a live {type(value).__name__}"
    file = getattr(sys.modules.get(value.__module__), "__file__", value.__module__)
    return f"{file}:{value.__qualname__}"


PythonObject = Annotated[Any, BeforeValidator(_found), PlainSerializer(_as_text, when_used="json")]
"""The object that ``file.py:name`` or ``package.module:name`` names, or from Python the object.

The file is run, as a plugin file is. The object's code and values are part of the cache key.
"""
