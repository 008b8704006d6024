"""``s3geom plugins``: each plugin with its options."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from s3geom.base.errors import InputError, unknown_name
from s3geom.cli.common import print_lines

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from s3geom.recipe.registry import Registry


def plugins(
    name: Annotated[str | None, Argument(help="Describe only this plugin, in full.")] = None,
    file: Annotated[list[Path] | None, Option(help="Include a local plugin file.")] = None,
) -> None:
    """List the plugins and their options."""
    from s3geom.recipe.registry import Registry

    print_lines(_lines(Registry.discover(path.resolve() for path in file or ()), name))


def _lines(registry: Registry, only: str | None) -> Iterator[str]:
    """Lines of text. Options that a whole kind shares stand once, under its heading."""
    from s3geom.contract.options import one_line, summary_of
    from s3geom.recipe.registry import HOOKS

    names = [name for named in registry.claims.values() for name in named]
    if only is not None and only not in names:
        raise InputError(" ".join([unknown_name("plugin", only, names), *registry.problems]))
    for kind, (_, base) in HOOKS.items():
        chosen = {n: c for n, c in sorted(registry.claims[kind].items()) if only in (None, n)}
        if not chosen:
            continue
        yield f"== {kind}, with these options for all:"
        for option, field in base.model_fields.items():
            yield _option(option, field)
        for name, claims in chosen.items():
            for cls, package in claims:
                text = one_line(cls.__doc__ or "") if only else summary_of(cls)
                yield _wrapped(f"{name} ({package}): {text}", "  ")
                for option, field in cls.model_fields.items():
                    if option not in base.model_fields:
                        yield _option(field.alias or option, field)
        yield ""
    yield from registry.problems


def _option(name: str, field: FieldInfo) -> str:
    from s3geom.contract.options import one_line

    default: Any = field.get_default(call_default_factory=True)
    state = "required" if field.is_required() else f"default {default!r}"
    return _wrapped(f"{name} ({state}) {one_line(field.description or '')}", "      ")


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent + "  ")
