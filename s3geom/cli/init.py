"""``s3geom init``: a commented recipe that needs only the place of a corpus."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from s3geom.base.errors import InputError
from s3geom.cli.common import TEMPLATES, print_line, write_new


def init(path: Annotated[Path, Argument()] = Path("recipe.yaml")) -> None:
    """Write a starter recipe."""
    write_recipe(path)
    print_line(
        f"Wrote {path}. Point it at your corpus, then: s3geom check {shlex.quote(str(path))}"
    )


def write_recipe(path: Path) -> None:
    """Write a commented recipe that needs only the place of a corpus."""
    if path.exists():
        raise InputError(f"{path} already exists. Give another file name, such as study.yaml.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_new(path, (TEMPLATES / "recipe.yaml").read_text("utf-8"))
