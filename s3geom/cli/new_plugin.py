"""``s3geom new-plugin``: an installable plugin package with its tests."""

import re
import shlex
from enum import StrEnum
from pathlib import Path
from string import Template
from typing import Annotated

from typer import Argument, Option

from s3geom.base.errors import InputError
from s3geom.cli.common import TEMPLATES, print_line, write_new

_NAME = re.compile(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*")
_LONGEST_NAME = 40
_ENTRIES = {
    "upstream": 'upstreams:\n  mine: {use: "$name"}',
    "metric": 'metrics:\n  mine: {use: "$name", label: phone}',
    "label-source": 'labels:\n  mine: {use: "$name", folder: my-labels}',
    "corpus": 'corpus: {use: "$name", root: my-audio}',
}


class PluginKind(StrEnum):
    UPSTREAM = "upstream"
    METRIC = "metric"
    LABEL_SOURCE = "label-source"
    CORPUS = "corpus"


def new_plugin(
    kind: PluginKind,
    name: Annotated[str, Argument(help="What recipes will call it, such as my_model.")],
    out: Annotated[Path | None, Option(help="The new folder. [default: s3geom-NAME]")] = None,
) -> None:
    """Start an installable plugin package, with tests."""
    folder = write_plugin(kind.value, name, out)
    place = shlex.quote(str(folder if folder.is_absolute() else f"./{folder}"))
    print_line(f"Wrote {folder}. Next: pip install -e {place} pytest && pytest {place}")


def write_plugin(kind: str, name: str, out: Path | None = None) -> Path:
    """Write an installable package into ``out``, by default s3geom-NAME, and return that folder."""
    from s3geom.recipe.registry import HOOKS

    noun = kind.replace("-", " ")
    _check_name(noun, name)
    words = re.split("[_-]", name)
    module, package = "_".join(["s3geom", *words]), "-".join(["s3geom", *words])
    folder = Path(package) if out is None else out
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Give a new or empty folder with --out.")
    values = {
        "name": name,
        "noun": noun,
        "module": module,
        "package": package,
        "cls": "".join(map(str.capitalize, words)) + HOOKS[noun][1].__name__,
        "entry": Template(_ENTRIES[kind]).substitute(name=name),
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}.py": f"{kind}.py",
        f"tests/test_{module}.py": f"{kind}-test.py",
    }
    (folder / "tests").mkdir(parents=True)
    for file, template in files.items():
        text = (TEMPLATES / f"{template}.tmpl").read_text("utf-8")
        write_new(folder / file, Template(text).substitute(values))
    return folder


def _check_name(noun: str, name: str) -> None:
    from s3geom.recipe.registry import Registry

    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise InputError(
            f"{name!r} cannot name a plugin. Start with a letter, and use up to {_LONGEST_NAME} "
            "lower-case letters and digits, with _ or - between words, as in my_model."
        )
    if name == "plugins":
        raise InputError("the module s3geom_plugins holds the built-ins. Choose another name.")
    claims = Registry.discover().claims[noun].get(name)
    if claims:
        raise InputError(
            f"the {claims[0].package} already has the {noun} '{name}'. Choose another name."
        )
