"""The figures for a paper, laid out from the charts. Their digest identifies the drawn files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from textwrap import wrap

from s3geom.report import charts
from s3geom.report.charts import Spec
from s3geom.report.layer_plots import LayerPlots, layers_with_arrays, plot_layer
from s3geom.report.palette import INK, NO_MARKER
from s3geom.report.panels import Panel, Scatter, layer_panels, scatter_plots, sweep_plots
from s3geom.report.view import View
from s3geom.results.folder import slug

PAPER_FIGURE_1 = {
    "trained": ("cpc_big", 2),
    "untrained": ("cpc_untrained", 2),
    "baseline": ("logmel", 0),
}
PAPER_OTHERS = ("hubert", "wav2vec2", "wavlm", "wavlm_plus", "data2vec", "hubert_untrained")
PANELS = 6
INCHES = 7.0
_WIDTH = 790  # pixels, at which the charts' text comes out at 7 points
_AXIS = 62  # pixels beside each panel


@dataclass(frozen=True)
class Figure:
    """A Vega-Lite specification, and how wide it is printed."""

    spec: Spec
    inches: float


def plan_figures(view: View) -> dict[str, Figure]:
    """Each figure that has something to show, by the name of its files."""
    figures = {}
    across = view.settings.axis
    by_layer, scatters = layer_panels(view), scatter_plots(view)
    layers, substitutions = figure_1_layers(view)
    inside = [plot_layer(view, name, layer) for name, layer in layers.items()]
    if any(plots.cosines or plots.curves for plots in inside):
        figures["figure1"] = _subspaces(view, inside, substitutions)
    chosen = [panel for panel in by_layer if panel.metric in view.settings.panels]
    first = len(chosen) or PANELS
    notes = ["A sweep's later checkpoints are darker."] if view.checkpoints else []
    notes += [view.depth_note] if across == "relative" else []
    for page, panels in _pages(by_layer, first):
        figures["figure2" if page == 1 else f"layers-{page}"] = _lines(view, panels, across, notes)
    kinds = [family.kind for family in view.families]
    trained = _trained(view, by_layer[:first])
    if trained and 1 < kinds.count("trained") < len(kinds):
        figures["figure2-trained"] = _lines(view, trained, across, notes)
    if scatters:
        figures["figure3"] = _scatters(view, scatters)
    for sweep in sweep_plots(view):
        for page, panels in _pages(sweep.panels, first):
            figure = _lines(view, panels, "step", [f"Checkpoints of {sweep.label}."])
            figures[f"sweep-{slug(sweep.name)}-{page}"] = figure
    if any(plots.maps for plots in inside):
        figures["centroids"] = _centroids(view, inside)
    return figures


def figure_1_layers(view: View) -> tuple[dict[str, int], list[str]]:
    """The layer of each model in Figure 1, and sentences on where it is not the one asked for.

    Unless the recipe chooses, they are the paper's three and every model that the paper lacks.
    """
    available = layers_with_arrays(view)
    for steps in view.checkpoints.values():
        for name in [name for _, name in steps if name in available][:-1]:
            del available[name]
    middle = {name: layers[len(layers) // 2] for name, layers in available.items()}
    wanted: list[tuple[str, int, list[str]]] = []
    if view.settings.layers:
        chosen, source = {}, "The recipe asks for"
        for name, layer in view.settings.layers.items():
            own = [each for each in available if view.family[each].name == name]
            name = own[-1] if own else name
            wanted.append((name, layer, [name] if name in available else []))
    else:
        chosen = {name: middle[name] for name in available if name not in PAPER_OTHERS}
        source = "The paper shows"
        for kind, (name, layer) in PAPER_FIGURE_1.items():
            alike = [each for each in available if view.family[each].kind == kind]
            wanted.append((name, layer, [name] if name in available else alike))
    substitutions = []
    for name, layer, others in wanted:
        if layer in available.get(name, []):
            chosen[name] = layer
        elif others:
            other = others[0]
            chosen[other] = middle[other]
            if name in view.run["upstreams"]:
                substitutions.append(
                    f"{source} {view.labels[name]} layer {layer}, which this run lacks; "
                    f"{view.labels[other]} layer {middle[other]} is shown instead."
                )
    return {name: chosen[name] for name in available if name in chosen}, substitutions


def _pages(panels: list[Panel], first: int) -> Iterator[tuple[int, list[Panel]]]:
    """The first panels, then the rest shared out evenly, at most nine to a page."""
    rest = panels[first:]
    count = -(-len(rest) // 9)
    later = [rest[len(rest) * i // count : len(rest) * (i + 1) // count] for i in range(count)]
    return enumerate(filter(None, [panels[:first], *later]), 1)


def _trained(view: View, panels: list[Panel]) -> list[Panel]:
    """The trained models alone, which the others squeeze into a corner of the axis."""
    trained = {family.name for family in view.families if family.kind == "trained"}
    lines = [[line for line in panel.lines if line.toggles[0] in trained] for panel in panels]
    return [replace(panel, lines=own) for panel, own in zip(panels, lines, strict=True) if own]


def _subspaces(view: View, inside: list[LayerPlots], substitutions: list[str]) -> Figure:
    """Each layer's first cosine matrix, and the curves of the two most important metrics."""
    with_matrix = [plots for plots in inside if plots.cosines]
    ends_a_row = {2, len(with_matrix) - 1} if len(with_matrix) <= 3 else {2}
    matrices = [
        (charts.heatmap(plots.cosines[0], index in ends_a_row), plots.name, plots.cosines[0].note)
        for index, plots in enumerate(with_matrix)
    ]
    with_curves = {curve.metric for plots in inside for curve in plots.curves}
    metrics = [metric for metric in view.by_importance if metric in with_curves][:2]
    curves: list[Spec] = []
    for metric in (metric for metric in view.metrics if metric in metrics):
        found = [(p, curve) for p in inside for curve in p.curves if curve.metric == metric]
        chart = charts.residuals([(plots.look, curve) for plots, curve in found])
        entries = [
            charts.entry(f"{p.name}: CRV {curve.area:.2f}", replace(p.look, marker=NO_MARKER))
            for p, curve in found
        ]
        width = _WIDTH / len(metrics) - _AXIS
        panel = _titled(chart, len(matrices) + len(curves), view.titles[metric])
        panel |= {"width": width, "height": 160}
        curves.append({"vconcat": [panel, charts.legend(entries, width)], "spacing": 6})
    parts = [_grid(matrices, columns=3, width=195, height=195)] if matrices else []
    parts += [{"hconcat": curves}] if curves else []
    return _figure(view, parts, [], substitutions, INCHES if curves or matrices[1:] else INCHES / 2)


def _lines(view: View, panels: list[Panel], across: str, notes: list[str]) -> Figure:
    titled = [(charts.lines(panel, across), panel.title) for panel in panels]
    return _panels(view, titled, charts.line_entries(panels), notes)


def _scatters(view: View, scatters: list[Scatter]) -> Figure:
    titled = [(charts.scatter(plot), *plot.summary) for plot in scatters]
    note = "Each point is a layer. ρ is Spearman's, and leaves baselines out."
    return _panels(view, titled, charts.dot_entries(scatters), [note])


def _centroids(view: View, inside: list[LayerPlots]) -> Figure:
    labels = dict.fromkeys(plot.label for plots in inside for plot in plots.maps)
    titled = [
        (charts.centroids(plot, plots.look, 7.5), label, plots.name, *plot.note.split("; "))
        for label in labels
        for plots in inside
        for plot in plots.maps
        if plot.label == label
    ]
    note = "Centroids on their first two principal directions, each stretched to fit."
    columns = min(len(titled), 2 if len(titled) == 4 else 3)
    side = 220 if columns == 3 else 330
    inches = INCHES if columns > 1 else INCHES / 2
    return _figure(view, [_grid(titled, columns, side, side)], [], [note], inches)


def _panels(view: View, titled: Sequence[tuple], entries: list[Spec], notes: list[str]) -> Figure:
    columns = 2 if len(titled) == 4 else min(len(titled), 3)
    grid = _grid(titled, columns, _WIDTH / max(columns, 2) - _AXIS, 165)
    return _figure(view, [grid], entries, notes, INCHES if columns > 1 else INCHES / 2)


def _grid(titled: Sequence[tuple], columns: int, width: float, height: float) -> Spec:
    """Charts in rows. Each comes with the lines of its title."""
    panels = [
        _titled(chart, index, *title) | {"width": width, "height": height}
        for index, (chart, *title) in enumerate(titled)
    ]
    apart = {"scale": {"fill": "independent"}}
    return {"concat": panels, "columns": columns, "spacing": 12, "resolve": apart}


def _titled(chart: Spec, index: int, *title: str) -> Spec:
    letter = ascii_lowercase[index % 26] * (index // 26 + 1)
    first, *rest = [line for text in title for line in charts.wrapped(text, 32)] or [""]
    return chart | {"title": {"text": [f"({letter}) {first}", *rest], "frame": "group"}}


def _figure(
    view: View, parts: list[Spec], entries: list[Spec], notes: list[str], inches: float
) -> Figure:
    """The parts from top to bottom, with the legend above and the notes below."""
    width = _WIDTH * inches / INCHES
    legend = [charts.legend(entries, width - _AXIS)] if entries else []
    spec: Spec = {"vconcat": [*legend, *parts], "spacing": 10, "config": charts.CONFIG}
    footer = wrap(" ".join([*notes, *view.caveats]), int(width / 4.8), max_lines=8, placeholder="…")
    if footer:
        spec["title"] = {
            "text": footer,
            "orient": "bottom",
            "fontSize": 10,
            "color": INK,
            "offset": 10,
        }
    return Figure(spec, inches)
