"""Validated recipe options: the base of every plugin class."""

import inspect
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    field_validator,
    model_validator,
)

from s3geom.base.errors import unknown_name
from s3geom.contract.option_trees import Leaf, replace_leaves
from s3geom.contract.own_members import keep_own_methods


def _run_alone(file: Path) -> object:
    return SimpleNamespace(**runpy.run_path(str(file)))


@dataclass(frozen=True)
class Origin:
    """Where an entry's options were written, which decides what its relative paths mean."""

    folder: Path = Path()
    typed: frozenset[Path] = frozenset()  # given with --set, so relative to the working directory
    execute: Callable[[Path], object] = _run_alone
    """Runs a Python file that an option names, and gives its module."""

    def resolve(self, path: Path, written: Path | None = None) -> Path:
        """The absolute path, with ``~`` expanded and links followed.

        ``written`` is the whole option, if the path is only a part of it.
        """
        base = Path() if (written or path) in self.typed else self.folder
        return (base / path.expanduser()).resolve()


def _name_or_path(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    origin = info.context or Origin()
    is_path = value.startswith((".", "/", "~")) or origin.resolve(Path(value)).exists()
    return Path(value) if is_path else value


NameOrPath = Annotated[str | Path, BeforeValidator(_name_or_path)]
"""A ``Path`` if the text starts with ``.``, ``/`` or ``~`` or names a file; otherwise a ``str``."""


class Options(BaseModel):
    """Annotated fields are recipe options, and the string under a field is its help.

    Unknown keys are refused, and every ``Path`` is made absolute. In a recipe a bad option gives
    an ``InputError``; from Python, pydantic's ``ValidationError``.

    >>> class Window(Options):
    ...     milliseconds: float = 25
    ...     "The length of the window."
    >>> Window(milliseconds="12.5")
    Window(milliseconds=12.5)
    """

    model_config = ConfigDict(
        extra="forbid",
        use_attribute_docstrings=True,
        protected_namespaces=(),
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    def __init_subclass__(cls, **config: Any) -> None:
        super().__init_subclass__(**config)
        keep_own_methods(cls)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in keys:
                raise ValueError(unknown_name("key", key, keys))
        return data

    @field_validator("*")
    @classmethod
    def _resolve_paths(cls, value: Any, info: ValidationInfo) -> Any:
        origin = info.context or Origin()

        def resolved(leaf: Leaf) -> Any:
            return origin.resolve(leaf.value) if isinstance(leaf.value, Path) else leaf.value

        return replace_leaves(value, resolved)


def summary_of(cls: type) -> str:
    """The first paragraph of a class's own docstring."""
    return one_line(inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0])


def one_line(text: str) -> str:
    """A docstring as one line of help."""
    return " ".join(text.split()).replace("``", "`")
