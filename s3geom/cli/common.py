"""What several commands share: their options, and how they print and report errors."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from s3geom.base.errors import S3geomError, explain, is_out_of_memory
from s3geom.base.tracebacks import debugging, plugin_line, whole_traceback

TEMPLATES = Path(__file__).parent / "templates"

RecipeName = Annotated[
    str, Argument(metavar="RECIPE", help="A YAML file, or a shipped recipe such as demo or paper.")
]
Out = Annotated[Path | None, Option(help="The results folder. [default: results/RECIPE]")]
CacheFolder = Annotated[
    Path | None, Option("--cache", help="[default: $S3GEOM_CACHE, or the user's cache folder]")
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY.PATH=VALUE", help="Change a key of the recipe.")
]
Only = Annotated[list[str] | None, Option(metavar="UPSTREAM", help="Run just these upstreams.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Offline = Annotated[bool, Option("--offline", help="Download nothing.")]
Workers = Annotated[int | None, Option(min=1, help="Start this many local Dask workers.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler.")]


def _debug(context: typer.Context, asked: bool) -> None:
    context.with_resource(debugging(asked))


Debug = Annotated[
    bool, Option("--debug", callback=_debug, help="Show the whole traceback of an error.")
]


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn an expected error, a plugin's error or Ctrl-C into a message and an exit status."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error) or (plugin_line(error) and not isinstance(error, S3geomError)):
            typer.echo(f"Error: {explain(error)}", err=True)
        elif isinstance(error, S3geomError | OSError):
            typer.echo(f"Error: {error}{whole_traceback(error)}", err=True)
        else:
            raise
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command carries on from here.", err=True)
        raise typer.Exit(130) from None


def print_line(line: str) -> None:
    """Print to standard output. If its reader has left, as ``head`` does, the work goes on."""
    try:
        typer.echo(line)
    except BrokenPipeError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print_line(line)


def write_new(path: Path, text: str) -> None:
    """Write a file that must not exist yet."""
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
