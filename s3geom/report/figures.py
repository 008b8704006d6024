"""Running vl-convert, which has Vega-Lite and draws it without a browser."""

import json
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from s3geom.base.digests import digest, file_digest
from s3geom.base.errors import S3geomError
from s3geom.report import rendering
from s3geom.report.figure_plan import Figure


def draw_figures(plan: dict[str, Figure], folder: Path) -> None:
    """Write each figure as NAME.pdf and NAME.png.

    They are drawn in another process. vl-convert's JavaScript engine does not survive a fork, and
    it aborts its process if it cannot reserve 64 GB of addresses, as under a hard ``ulimit -v``.
    """
    figures = [(str(folder / name), figure.spec, figure.inches) for name, figure in plan.items()]
    command = [sys.executable, "-P", rendering.__file__]
    done = subprocess.run(command, input=json.dumps(figures).encode(), capture_output=True)
    if done.returncode < 0:
        raise S3geomError(
            "The figures were not drawn: the system stopped their process, as it does under a "
            "limit on virtual memory (`ulimit -v`). The values and the report are saved. To draw "
            "the figures, run `s3geom report` on the folder without that limit."
        )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        # The frames of a traceback are indented, in Python's and in JavaScript's.
        reason = next((line for line in reversed(lines) if line[:1].strip()), "no reason given")
        raise S3geomError(
            f"The figures were not drawn ({reason}). The values and the report are saved."
        )


@cache
def library_script() -> str:
    """Vega-Embed with its libraries as one script, which the page holds so as to work offline."""
    import vl_convert

    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")


def code_digest() -> str:
    """What the drawn files and the script depend on, apart from the plan."""
    files = [file_digest(Path(file)) for file in (__file__, rendering.__file__)]
    return digest(files, version("vl-convert-python"))
