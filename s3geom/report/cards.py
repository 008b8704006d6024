"""The page's plots: each chart with its title, its caption and the legend to save it with."""

from dataclasses import dataclass, field

from s3geom.report import charts
from s3geom.report.charts import Spec
from s3geom.report.layer_plots import LayerPlots, Matrix
from s3geom.report.panels import Panel, Scatter
from s3geom.report.wording import shown

WIDTH, HEIGHT = 290, 200  # of the area inside the axes, in pixels
_CELL = 12  # pixels for each class of a matrix, so that its name can be read
_COSINES = "The absolute cosine between principal directions: 0 is orthogonal, and 1 is parallel."
_CONFUSIONS = "Where each class's test frames went. The diagonal is each class's accuracy."
_PAIRS = "How often one class is mistaken for another, given only those two. Grey is not tested."
_MAP = "The centroids on their first two principal directions, each stretched to fit."


@dataclass(frozen=True)
class Card:
    """One plot on the page."""

    kind: str
    """The function of ``charts`` that made ``spec``, which decides what pointing at it says."""
    title: str
    caption: str
    spec: Spec
    subtitle: str = ""
    legend: Spec | None = None
    about: Spec = field(default_factory=dict)
    """Whatever else the page's script needs for this kind."""


def line_card(panel: Panel, across: str, subtitle: str = "") -> Card:
    """A metric against the layer or the training step."""
    spec = _sized(charts.lines(panel, across), WIDTH, HEIGHT)
    legend = charts.legend(charts.line_entries([panel]), WIDTH)
    about = {"metric": panel.metric, "unit": panel.scale.unit, "across": across}
    return Card("lines", panel.title, panel.scale.reading, spec, subtitle, legend, about)


def scatter_card(plot: Scatter) -> Card:
    """One metric against another."""
    spec = _sized(charts.scatter(plot), WIDTH, HEIGHT)
    legend = charts.legend(charts.dot_entries([plot]), WIDTH)
    title, about = f"{plot.x} against {plot.y}", {"x": plot.x, "y": plot.y}
    return Card("scatter", title, "; ".join(plot.summary), spec, legend=legend, about=about)


def layer_cards(plots: LayerPlots) -> list[Card]:
    """All that is drawn of one layer. Each card names it."""
    cards = [_matrix_card(matrix, "matrix", _COSINES, plots.name) for matrix in plots.cosines]
    for plot in plots.maps:
        spec = _sized(charts.centroids(plot, plots.look, 10), WIDTH + 20, WIDTH + 20)
        subtitle = _noted(plots.name, plot.note)
        cards.append(Card("centroids", f"Centroids of {plot.label}", _MAP, spec, subtitle))
    for curve in plots.curves:
        spec = _sized(charts.residuals([(plots.look, curve)]), WIDTH, HEIGHT)
        caption = (
            "What is left as principal directions are removed, largest first. "
            f"The area under the curve, {shown(curve.area)}, is the CRV."
        )
        title = f"{curve.title}: residual variance"
        cards.append(Card("residuals", title, caption, spec, plots.name))
    cards += [
        _matrix_card(each, "confusions", _CONFUSIONS, plots.name) for each in plots.confusions
    ]
    return cards + [_matrix_card(each, "pairs", _PAIRS, plots.name) for each in plots.pair_errors]


def _matrix_card(matrix: Matrix, what: str, caption: str, place: str) -> Card:
    side = max(WIDTH - 60, _CELL * len(matrix.classes or ()))
    spec = _sized(charts.heatmap(matrix), side, side)
    about = {"x": matrix.x, "y": matrix.y, "what": matrix.what, "classes": matrix.classes}
    title = f"{matrix.title}: {what}"
    return Card("heatmap", title, caption, spec, _noted(place, matrix.note), about=about)


def _sized(spec: Spec, width: int, height: int) -> Spec:
    return spec | {"width": width, "height": height}


def _noted(text: str, note: str) -> str:
    return f"{text} ({note})" if note else text
