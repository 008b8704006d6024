"""The results that users hold: a record of values that can also show itself as a report."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from s3geom.report.figures import library_script
from s3geom.report.page import render_page
from s3geom.report.view import View
from s3geom.report.writing import write_report
from s3geom.results.folder import replace
from s3geom.results.record import Record
from s3geom.storage.cache import Cache


class Results(Record):
    """What a run found. ``s3geom.run`` and ``Results.load`` return one.

    ``table`` is results.csv as a DataFrame, with a row for each upstream, layer and metric. Its
    other columns are ``value``, ``low`` and ``high`` (a 95% interval) and ``chance``, which are NaN
    where there is none, and ``status``. ``run`` is run.json as a dict.
    ``arrays[upstream, layer, metric]`` is a dict of that value's named arrays, and
    ``replicates[upstream, layer, metric]`` a list with its ``Replicates`` for each seed. If the
    recipe has ``seeds``, ``table`` holds means, and ``seeds`` is a DataFrame with each seed's own
    row. In a notebook, the object shows its report.

    >>> import s3geom
    >>> changes = {
    ...     "corpus.max_per_speaker": 1,
    ...     "labels": {"speaker": {"use": "metadata", "field": "speaker"}},
    ...     "metrics": {"isoscore": {}},
    ...     "correlations": [],
    ... }
    >>> results = s3geom.run("demo", set=changes, only=["logmel"], quiet=True)
    >>> results.table[["upstream", "layer", "metric"]]
      upstream  layer    metric
    0   logmel      0  isoscore
    >>> results.save("out")
    >>> s3geom.Results.load("out").complete
    True
    """

    def save(
        self, folder: Path | str, compare: Iterable[Path | str] = (), cache: Cache | None = None
    ) -> None:
        """Write the results folder, with its figures and report.

        It replaces an earlier run's files there, and touches no others. ``compare`` names other
        runs' results files to overlay. Figures that are in ``cache`` are not drawn again.

        Raises ``InputError``, and changes nothing, if a file in ``compare`` cannot be read, or if
        the folder is not writable or has someone else's file under a name that s3geom uses.
        """
        view = View(self, [compare] if isinstance(compare, str | Path) else compare)

        def write(draft: Path) -> dict[str, Any]:
            self.write_values(draft)
            write_report(view, draft, cache)
            return self.run

        replace(Path(folder).expanduser(), write)

    def _repr_html_(self) -> str:
        """The report, in a frame that keeps its styles and script apart from the notebook's."""
        page = render_page(View(self, []), library_script())
        # Without this, a link within the page would be taken as one to the notebook.
        page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            '<iframe title="s3geom report" sandbox="allow-scripts allow-downloads" '
            'style="width:100%;height:760px;border:0" '
            f'srcdoc="{escape(page)}"></iframe>'
        )
