"""figures/table.tex: every upstream's values at one layer."""

from textwrap import wrap

from s3geom.report.view import Point, View, best_values
from s3geom.report.wording import shown, with_unit

COLUMNS = 6
HEADING_LETTERS = 16  # on a line, or long headings would shrink the whole table
MARKS = {"unconverged": r"\dagger", "leaky": r"\ddagger", "capped": r"\ast", "approximate": r"\sim"}
_ARROWS = {"higher": r" $\uparrow$", "lower": r" $\downarrow$", None: ""}
ESCAPES = {ord(c): f"\\{c}" for c in "&%$#_{}"} | dict.fromkeys([*range(32), 127], " ")
ESCAPES |= {ord(c): f"{{{c}}}" for c in "[]*-`'"}  # no optional argument, and no ligature
ESCAPES |= {
    ord("\\"): r"\textbackslash{}",
    ord("~"): r"\textasciitilde{}",
    ord("^"): r"\textasciicircum{}",
    ord("<"): r"\textless{}",
    ord(">"): r"\textgreater{}",
    ord("|"): r"\textbar{}",
    ord("ρ"): r"$\rho$",  # which heads a column of the correlations
    ord('"'): r"\texttt{\char34}",
}


def text(name: str) -> str:
    """LaTeX that prints ``name``."""
    return name.translate(ESCAPES)


def render_table(view: View) -> str:
    """Each model at its best layer by the first metric with a direction, or at its last layer."""
    metrics = view.plotted
    chooser = next((metric for metric in metrics if view.scales[metric].better), None)
    layers = {name: _layer(view, name, chooser) for name in view.upstreams}
    choice = "its last layer"
    if chooser:
        extreme = "highest" if view.scales[chooser].better == "higher" else "lowest"
        choice = f"the layer with the {extreme} {text(view.titles[chooser])}"
        if not all(view.values(name, chooser) for name in view.upstreams):
            choice += ", or failing that its last layer"
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for start in range(0, len(metrics), COLUMNS):
        lines += _table(view, metrics[start : start + COLUMNS], layers, choice)
    return "\n".join(lines) + "\n"


def _table(view: View, metrics: list[str], layers: dict[str, int], choice: str) -> list[str]:
    columns = {
        metric: [_point(view, name, metric, layer) for name, layer in layers.items()]
        for metric in metrics
    }
    best = {metric: best_values(columns[metric], view.scales[metric]) for metric in metrics}
    points = [point for column in columns.values() for point in column]
    caption = [f"Each model at {choice}."]
    if any(view.scales[metric].better for metric in metrics):
        caption.append("Arrows point towards better values.")
    if any(best.values()):
        caption.append("The best in a column is bold.")
    if any(point.low is not None for point in points):
        caption.append(r"Brackets give 95\% intervals.")
    for flag, mark in MARKS.items():
        if any(flag in point.status for point in points):
            caption.append(f"${mark}$: {flag}.")
    lines = [
        r"\begin{table*}\centering",
        rf"\caption{{{' '.join([*caption, *map(text, view.caveats)])}}}",
        r"\smallskip\sbox0{%",
        rf"\begin{{tabular}}{{lr{'c' * len(metrics)}}}",
        r"\toprule",
        _row("Model", "Layer", *(_heading(view, metric) for metric in metrics)),
        r"\midrule",
    ]
    for index, (name, layer) in enumerate(layers.items()):
        row = {metric: columns[metric][index] for metric in metrics}
        values = [_value(point, point in best[metric]) for metric, point in row.items()]
        lines.append(_row(text(view.labels[name]), str(layer), *values))
        for small_print in (_interval, _chance):
            cells = [small_print(point) for point in row.values()]
            if any(cells):
                lines.append(_row("", "", *cells))
    return [
        *lines,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
        r"\end{table*}",
    ]


def _heading(view: View, metric: str) -> str:
    scale = view.scales[metric]
    lines = r"\\".join(map(text, wrap(with_unit(view.titles[metric], scale), HEADING_LETTERS)))
    return rf"\shortstack{{{lines}{_ARROWS[scale.better]}}}"


def _layer(view: View, upstream: str, metric: str | None) -> int:
    ranked = view.ranked(metric, [upstream]) if metric else []
    if ranked:
        _, best = ranked[0]
        return best.x
    return max(points[-1].x for (name, _), points in view.points.items() if name == upstream)


def _point(view: View, upstream: str, metric: str, layer: int) -> Point:
    points = view.points.get((upstream, metric), [])
    return next((point for point in points if point.x == layer), Point(layer, None))


def _row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _number(number: float | None) -> str:
    digits, _, power = shown(number).partition("e")
    return digits + (rf"\times10^{{{int(power)}}}" if power else "")


def _value(point: Point, bold: bool) -> str:
    if point.value is None:
        return "--"
    number = rf"\mathbf{{{_number(point.value)}}}" if bold else _number(point.value)
    marks = "".join(mark for flag, mark in MARKS.items() if flag in point.status)
    return f"${{{number}}}^{{{marks}}}$" if marks else f"${number}$"


def _interval(point: Point) -> str:
    if point.low is None or point.high is None:
        return ""
    return rf"{{\scriptsize$[{_number(point.low)}, {_number(point.high)}]$}}"


def _chance(point: Point) -> str:
    return "" if point.chance is None else rf"{{\scriptsize chance ${_number(point.chance)}$}}"
