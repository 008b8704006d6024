"""Each kind of chart, as a Vega-Lite specification. The page and figures/ both draw these.

A row of data carries its own colour and marker, so the page can drop rows and draw again. Users'
text is only ever data, a title or a JSON string, and is never read as a field or an expression.
"""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from textwrap import wrap
from typing import Any

import numpy as np

from s3geom.contract.metric import Scale
from s3geom.report.layer_plots import Curve, Matrix
from s3geom.report.maps import Map
from s3geom.report.palette import DASHES, GRID, INK, NO_MARKER, PAPER, Look
from s3geom.report.panels import Line, Panel, Scatter
from s3geom.report.wording import axis_title, with_unit
from s3geom.results.correlations import all_flags

Spec = dict[str, Any]

FONT_SIZE = 11
CONFIG = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "aria": False,
    "background": PAPER,
    "view": {"stroke": GRID},
    "axis": {"domain": False, "gridColor": GRID, "tickColor": GRID, "labelFlush": False},
    "axisY": {"minExtent": 28},
    "title": {"anchor": "start", "fontSize": 12, "fontWeight": "normal", "subtitleColor": INK},
    "style": {
        name: {"fill": INK, "fontSize": FONT_SIZE, "fontWeight": "normal"}
        for name in ("guide-label", "guide-title", "text")
    },
}
_IF_WHOLE = {"condition": {"test": "datum.value % 1", "value": 0}, "value": 1}
_WHOLE_NUMBERS = {
    "tickMinStep": 1,  # On a short axis that still lets halves in, so the rest hides them.
    "labelExpr": "datum.value % 1 ? '' : datum.label",
    "tickOpacity": _IF_WHOLE,
    "gridOpacity": _IF_WHOLE,
}
X_AXES: dict[str, tuple[str, Spec]] = {
    "layer": ("x", {"title": "Layer", "format": "d", **_WHOLE_NUMBERS}),
    "relative": ("depth", {"title": "Relative depth", "format": "~g"}),
    "step": ("x", {"title": "Training step", "format": ",d", **_WHOLE_NUMBERS}),
}
_HUGE = 1e300  # the length of an axis that reaches further could overflow
_COLOUR = {"field": "colour", "scale": None}
_STROKE = {
    "strokeDash": {
        "field": "dash",
        "scale": {"domain": list(DASHES), "range": list(DASHES.values())},
        "legend": None,
    },
    "strokeWidth": {"field": "width", "type": "quantitative", "scale": None},
}
_OPACITY = {"opacity": {"field": "opacity", "type": "quantitative", "scale": None}}
_MARKER = {
    "shape": {"field": "marker", "scale": None},
    "color": _COLOUR,
    "fill": {"condition": {"test": "datum.status", "value": PAPER}, **_COLOUR},
}
_ABSOLUTE = {"not_in_differences": True}  # for entries of a legend
_POINTABLE = {"tooltip": {"value": True}}  # the page gives the values of marks that have this


def lines(panel: Panel, across: str) -> Spec:
    """A metric's values, intervals and chance levels. ``across`` is a key of ``X_AXES``."""
    rows = [row for index, line in enumerate(panel.lines) for row in _rows(index, line)]
    values = [row["value"] for row in rows if "value" in row]
    least, most = _limits(panel.scale, values)
    unit = _unit(row.get(name, 0) for row in rows for name in ("value", "low", "high", "chance"))
    within = f"datum.is_difference ? {{0}} : clamp({{0}}, {least}, {most})"
    field, axis = X_AXES[across]
    interval = {"y": {"field": "bottom"}, "y2": {"field": "top"}}
    chance = {"y": {"field": "floor"}}
    dotted = {"strokeDash": DASHES["chance"], "strokeWidth": 1.2}
    layers = [
        _layer("area", "datum.detailed", {"opacity": 0.16}, **interval),
        _layer("rule", "datum.detailed", {"opacity": 0.35, "strokeWidth": 1.2}, **interval),
        _layer("line", "datum.detailed", dotted, **chance),
        _layer("tick", "datum.detailed && datum.alone", {"orient": "horizontal"}, **chance),
        _layer("rule", "datum.is_level", {}, x={"value": 0}, x2={"value": "width"}, **_STROKE),
        _layer("line", "true", {}, **_STROKE, **_OPACITY),
        _layer("point", "datum.marker", {"size": 28, "strokeWidth": 1}, **_MARKER, **_OPACITY),
    ]
    layers[-1]["encoding"] |= _POINTABLE
    if any(row.get("seeds") for row in rows):
        seeds = _layer("circle", "datum.detailed && datum.seeds", {"size": 8, "opacity": 0.7})
        seeds["transform"] += [{"flatten": ["seeds"]}, _drawn("seeds", "y", unit)]
        layers.insert(-1, seeds)
    return {
        "data": {"values": rows},
        "transform": [
            _drawn("value", "y", unit),
            _drawn("low", "bottom", unit, within),
            _drawn("high", "top", unit, within),
            _drawn("chance", "floor", unit),
        ],
        "encoding": {
            "x": _position(field) | {"axis": {"tickCount": 6, **axis}},
            "y": _position("y", axis_title(panel.scale), unit),
            "color": _COLOUR,
            "detail": {"field": "line"},
        },
        "layer": layers,
    }


def _rows(index: int, line: Line) -> list[Spec]:
    alone = len(line.points) == 1
    shared = vars(line.look) | {"line": index, "name": line.name, "toggles": line.toggles}
    shared |= {"upstream": line.upstream, "detailed": line.detailed, "alone": alone}
    shared["is_level"] = alone and line.detailed and line.look.dash == "baseline"
    rows = [
        shared | point._asdict() | {"depth": point.x / max(line.last_layer, 1)}
        for point in line.points
    ]
    return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]


def scatter(plot: Scatter) -> Spec:
    """Two metrics against each other, with a point for each layer."""
    rows = [
        vars(dot.family.look)
        | {"name": dot.name, "toggles": [dot.family.name], "layer": dot.layer}
        | {"across": dot.x, "up": dot.y, "status": dot.status}
        for dot in plot.dots
    ]
    x_unit, y_unit = _unit(dot.x for dot in plot.dots), _unit(dot.y for dot in plot.dots)
    return {
        "data": {"values": rows},
        "transform": [_drawn("across", "x", x_unit), _drawn("up", "y", y_unit)],
        "encoding": {
            "x": _position("x", with_unit(plot.x, plot.x_scale), x_unit),
            "y": _position("y", with_unit(plot.y, plot.y_scale), y_unit),
        },
        "layer": [_layer("point", "true", {"size": 30, "opacity": 0.85}, **_MARKER, **_POINTABLE)],
    }


def residuals(curves: Sequence[tuple[Look, Curve]]) -> Spec:
    """Residual variance against the variance that the removed directions explain."""
    rows = [
        vars(look) | {"line": index, "x": _rounded(curve.explained), "y": _rounded(curve.residual)}
        for index, (look, curve) in enumerate(curves)
    ]
    shares = {"scale": {"domain": [-0.02, 1.02], "nice": False}}
    return {
        "data": {"values": rows},
        "transform": [{"flatten": ["x", "y"]}],
        "encoding": {
            "x": _position("x", "Variance of the removed directions") | shares,
            "y": _position("y", "Residual variance") | shares,
            "color": _COLOUR,
            "detail": {"field": "line"},
        },
        "layer": [
            _layer("line", "true", {"interpolate": "step-before"}, **_STROKE),
            _layer("circle", "true", {"size": 6, "opacity": 0}, **_POINTABLE),
        ],
    }


def heatmap(matrix: Matrix, colour_bar: bool = True) -> Spec:
    """A matrix of shares, with a colour bar. Cells that were not tested are grey."""
    rows = [{"row": index + 1, "share": _rounded(row)} for index, row in enumerate(matrix.shares)]

    def side(field: str, title: str, count: int, angle: int) -> Spec:
        axis: Spec = {"title": wrapped(title), "ticks": False, "labelPadding": 4, "minExtent": 0}
        if matrix.classes:
            names = f"{json.dumps([_literal(name) for name in matrix.classes])}[datum.value - 1]"
            axis |= {"labelExpr": names, "labelAngle": angle, "labelLimit": 80}
        else:
            step = 1 if count <= 10 else 5 if count <= 30 else 10
            axis |= {"values": [1, *range(max(step, 2), count + 1, step)], "labelAngle": 0}
        return {"field": field, "type": "ordinal", "axis": axis}

    colour = {
        "condition": {"test": "!isValid(datum.share)", "value": "#c8c8c8"},
        "field": "share",
        "type": "quantitative",
        "scale": {
            "domain": [0, matrix.full],
            "range": ["#f7fbff", "#5ba3d0", "#08306b"],
            "clamp": True,
        },
        "legend": {
            "title": matrix.what,
            "titleOrient": "right",
            "gradientThickness": 9,
            "offset": 8,
        }
        if colour_bar
        else None,
    }
    return {
        "data": {"values": rows},
        "transform": [
            {"calculate": "sequence(1, length(datum.share) + 1)", "as": "column"},
            {"flatten": ["share", "column"]},
        ],
        "mark": {"type": "rect", "invalid": None},
        "encoding": {
            "x": side("column", matrix.x, matrix.shares.shape[1], -90),
            "y": side("row", matrix.y, matrix.shares.shape[0], 0),
            "fill": colour,
            **_POINTABLE,
        },
    }


def centroids(plot: Map, look: Look, font_size: float) -> Spec:
    """One label's centroids on their first two principal directions, with the names that fit."""
    columns = dict(zip("xyuv", map(_rounded, [*plot.points.T, *plot.anchors.T]), strict=True))
    columns |= {"name": plot.classes, "short": plot.names}

    def side(field: str, index: int) -> Spec:
        title = f"Direction {index + 1} ({plot.shares[index]:.0%} of variance)"
        axis = {"title": title, "values": [], "minExtent": 0}
        return _position(field) | {"axis": axis, "scale": {"domain": [-0.1, 1.1], "nice": False}}

    names = {"x": {"field": "u"}, "y": {"field": "v"}, "text": {"field": "short"}}
    return {
        "data": {"values": [columns]},
        "transform": [{"flatten": list(columns)}],
        "encoding": {"x": side("x", 0), "y": side("y", 1)},
        "layer": [
            _layer("text", "isValid(datum.u)", {"fontSize": font_size, "fill": INK}, **names),
            _layer(
                "circle", "true", {"size": 18, "color": look.colour, "opacity": 1}, **_POINTABLE
            ),
        ],
    }


def entry(name: str, look: Look, toggles: Sequence[str] = (), status: str = "") -> Spec:
    """One row of a legend. The page drops it while one of ``toggles`` is hidden."""
    return vars(look) | {"name": name, "toggles": toggles, "status": status}


def line_entries(panels: Sequence[Panel]) -> list[Spec]:
    """What a legend says of these panels' lines, bands and hollow markers."""
    drawn = [line for panel in panels for line in panel.lines]
    named = {
        line.legend: entry(*line.legend, line.toggles[-1:])
        | (_ABSOLUTE if not line.upstream else {})
        for line in drawn
    }
    entries = list(named.values())
    points = [point for line in drawn if line.detailed for point in line.points]
    if any(point.low is not None for point in points):
        entries.append(entry("95% interval", Look(marker=NO_MARKER, width=9, opacity=0.2)))
    if any(point.chance is not None for point in points):
        entries.append(
            entry("chance", Look(marker=NO_MARKER, dash="chance", width=1.2)) | _ABSOLUTE
        )
    if any(point.seeds for point in points):
        entries.append(entry("one seed", Look(marker="M-.3 -.3H.3V.3H-.3Z", width=0)) | _ABSOLUTE)
    valued = (point for line in drawn for point in line.points if point.value is not None)
    return entries + _flag_entries(point.status for point in valued)


def dot_entries(plots: Sequence[Scatter]) -> list[Spec]:
    """What a legend says of these scatter plots' markers."""
    dots = [dot for plot in plots for dot in plot.dots]
    families = dict.fromkeys(dot.family for dot in dots)
    entries = [entry(each.label, replace(each.look, width=0), [each.name]) for each in families]
    return entries + _flag_entries(dot.status for dot in dots)


def _flag_entries(statuses: Iterable[str]) -> list[Spec]:
    flags = all_flags(statuses).replace(" ", " or ")
    return [entry(flags, Look(width=0), status=flags)] if flags else []


def legend(entries: Sequence[Spec], width: float) -> Spec:
    """The entries in as many columns as fit ``width`` pixels."""
    longest = max((len(each["name"]) for each in entries), default=0)
    column = min(48 + 0.55 * FONT_SIZE * longest, width)
    columns = int(width // column)
    name = {"align": "left", "dx": 20, "limit": column - 40, "fill": INK}
    return {
        "width": width,
        "height": {"step": 16},
        "view": {"stroke": None},
        "data": {"values": entries},
        "transform": [
            {"window": [{"op": "row_number", "as": "number"}]},
            {"calculate": f"floor((datum.number - 1) / {columns})", "as": "row"},
            {"calculate": f"15 + (datum.number - 1) % {columns} * {column}", "as": "x"},
        ],
        "encoding": {
            "x": {"field": "x", "type": "quantitative", "scale": None, "axis": None},
            "y": {"field": "row", "type": "ordinal", "axis": None},
        },
        "layer": [
            _layer(
                "rule",
                "true",
                {"xOffset": -15, "x2Offset": 15},
                x2={"field": "x"},
                color=_COLOUR,
                **_STROKE,
                **_OPACITY,
            ),
            _layer("point", "true", {"size": 28, "strokeWidth": 1, "opacity": 1}, **_MARKER),
            _layer("text", "true", name, text={"field": "name"}),
        ],
    }


def wrapped(text: str, width: int = 34) -> list[str]:
    """A user's name, kept to two lines so that it cannot squeeze the panels away."""
    return [_literal(line) for line in wrap(text, width, max_lines=2, placeholder="…")]


def _literal(text: str) -> str:
    """Vega takes a text such as "if" or "constructor" for code. It draws no trailing space."""
    return f"{text} "


def _layer(mark: str, test: str, style: Spec, **encoding: Any) -> Spec:
    """Marks for the rows that pass the test."""
    return {"transform": [{"filter": test}], "mark": {"type": mark, **style}, "encoding": encoding}


def _position(field: str, title: str = "", unit: float = 1) -> Spec:
    """An axis that spans the rows that are drawn."""
    heading = wrapped(title) + ([f"× {unit:g}"] if unit != 1 else [])
    return {
        "field": field,
        "type": "quantitative",
        "scale": {"zero": False, "nice": False, "padding": 7},
        "axis": {"title": heading or None, "format": ".6~g", "tickCount": 5},
    }


def _drawn(source: str, target: str, unit: float, form: str = "{0}") -> Spec:
    """The step that turns a value into its place on an axis. A missing value stays missing."""
    value = f"datum.{source}"
    return {"calculate": f"isValid({value}) ? ({form.format(value)}) / {unit} : null", "as": target}


def _unit(values: Iterable[float]) -> float:
    return _HUGE if any(abs(value) > _HUGE for value in values) else 1


def _limits(scale: Scale, values: list[float]) -> tuple[float, float]:
    """How far intervals are drawn: over the metric's range, and to any value outside it."""
    least = -sys.float_info.max if scale.least is None else scale.least
    most = sys.float_info.max if scale.most is None else scale.most
    return min([least, *values]), max([most, *values])


def _rounded(shares: np.ndarray) -> list[Any]:
    """Arrays are only drawn, and are of the order of 1, so three decimals are enough."""
    rounded = np.round(shares.astype(float), 3).astype(object)
    rounded[np.isnan(shares)] = None
    return rounded.tolist()
