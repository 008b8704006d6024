"""The command line, with one module for each command.

A command imports numpy and the rest of s3geom only when it runs, so that ``--help`` is instant.
"""

import atexit
import gc
from typing import Annotated

import typer
from typer import Option

from s3geom.base.version import VERSION
from s3geom.cli import align, cache, check, export, init, new_plugin, plugins, report, run
from s3geom.cli.common import Debug, plain_errors, print_line

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(asked: bool) -> None:
    if asked:
        print_line(f"s3geom {VERSION}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True)] = False,
    debug: Debug = False,
) -> None:
    """Layerwise probing accuracy, orthogonality and isotropy of speech models.

    Exit status: 0 complete, 1 part of the work is missing or failed, 2 bad recipe or input.
    """
    atexit.register(gc.freeze)  # or Python would search all its objects again as it ends


for command in (
    run.run,
    check.check,
    report.report,
    plugins.plugins,
    init.init,
    new_plugin.new_plugin,
    align.align,
    export.export,
    cache.cache,
):
    app.command()(plain_errors()(command))
