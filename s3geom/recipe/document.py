"""A recipe as plain data: its YAML file, with ``--set`` applied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from s3geom.base.errors import InputError, unknown_name
from s3geom.contract.option_trees import leaves
from s3geom.contract.options import Origin
from s3geom.recipe.limits import MOST_CHARACTERS, check_limits, too_deep, too_large
from s3geom.recipe.unquoted import UNQUOTED, Unquoted

Overrides = Sequence[str] | Mapping[str, Any]
_HINTS = {
    b"\t": "Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}".encode(): "It holds no-break spaces. Replace them with plain ones.",
    b"```": "Remove the lines of backticks.",
}


class _Loader(yaml.SafeLoader):
    """Keeps ``no``, ``007`` and ``1.10`` as typed; the option's own type then decides."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def __init__(self, source: bytes, where: str) -> None:
        super().__init__(source)
        self.where = where

    def construct_document(self, node: yaml.Node) -> Any:
        check_limits(node, self.where)  # first, since merges (<<) are written out here
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key '{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": "~|null|",
    "bool": "true|false",
    "int": "0|-?[1-9][0-9]*",
    "float": r"-?(0|[1-9][0-9]*)\.([0-9]*[1-9]|0)",
    "merge": "<<",
    "unquoted": UNQUOTED,
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^({_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:unquoted", lambda _, node: Unquoted(node.value))


@dataclass
class Document:
    """A recipe before validation, with the folder that its relative paths start from."""

    data: dict[str, Any]
    name: str = "recipe"
    folder: Path = Path()
    _typed: dict[tuple[str, ...], Any] = field(default_factory=dict)

    def origin(self, *keys: str) -> Origin:
        """What relative paths mean in the entry under these keys."""
        typed = {
            Path(str(leaf.value))
            for path, value in self._typed.items()
            if path[: len(keys)] == keys[: len(path)]
            for leaf in leaves(value)
        }
        return Origin(self.folder, frozenset(typed))

    def set(self, dotted: str, value: Any) -> None:
        """Change one key, as ``--set`` does, adding the mappings on the way to it."""
        keys = tuple(dotted.split("."))
        *parents, last = keys
        place = self.data
        for key in parents:
            inner = place.get(key) or {}
            if isinstance(inner, str):
                inner = {"use": inner}
            if not isinstance(inner, dict):
                raise InputError(f"--set {dotted}: '{key}' has no keys. Set it as a whole.")
            place[key] = dict(inner)  # a copy, since YAML aliases share their mappings
            place = place[key]
        place[last] = value
        self._typed[keys] = value


def shipped_recipes() -> dict[str, Path]:
    """The recipes that come with s3geom: in the package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def read_document(recipe: str | Path | Mapping[str, Any], overrides: Overrides = ()) -> Document:
    """Read a file, a shipped recipe's name or a mapping."""
    if isinstance(recipe, Mapping):
        check_limits(recipe, "the recipe")
        document = Document(dict(recipe))  # no deep copy, since an option may be a whole model
    else:
        file = _find(str(recipe))
        if file.stat().st_size > MOST_CHARACTERS:
            raise too_large(str(file))
        data = _parse(file.read_bytes(), str(file))
        if not isinstance(data, dict):
            raise InputError(f"{file} is not a recipe: it has no keys. `s3geom init` writes one.")
        document = Document(data, str(file), file.parent)
    if isinstance(overrides, Mapping):
        for key, value in overrides.items():
            document.set(key, value)
    else:
        for override in [overrides] if isinstance(overrides, str) else overrides:
            key, equals, text = override.partition("=")
            if not equals or not key:
                raise InputError(f"--set {override}: write it as key.path=value.")
            document.set(key.strip(), _parse(text.encode(), f"--set {override:.200}"))
    if overrides:
        check_limits(document.data, "the recipe, as --set changes it,")
    return document


def _find(name: str) -> Path:
    file, shipped = Path(name).expanduser(), shipped_recipes()
    if file.is_file():
        return file
    if name in shipped:
        return shipped[name]
    nearby = sorted(str(path) for path in file.parent.glob("*.y*ml"))
    raise InputError(unknown_name("recipe", name, [*nearby, *shipped]))


def _parse(source: bytes, where: str) -> Any:
    try:
        return _Loader(source, where).get_single_data()
    except RecursionError:
        raise too_deep(where) from None
    except InputError:
        raise
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{where} is not UTF-8 text ({error.reason}). Save it as UTF-8."
        ) from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # as for !!int a
        hints = "".join(f"\n{hint}" for mark, hint in _HINTS.items() if mark in source)
        cause = str(error).replace('in "<byte string>", ', "")
        raise InputError(f"{where} is not valid YAML: {cause}{hints}") from error
