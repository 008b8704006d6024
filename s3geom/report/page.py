"""report.html: one file, with its data, styles and scripts inside."""

import json
from pathlib import Path, PurePath
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from s3geom.contract.corpus import Corpus
from s3geom.report import cards, charts, findings, latex, palette, tables
from s3geom.report.difference_data import packed_differences
from s3geom.report.highlights import highlights
from s3geom.report.layer_plots import layers_with_arrays, plot_layer
from s3geom.report.panels import (
    Scatter,
    Sweep,
    layer_panels,
    other_runs,
    scatter_plots,
    sweep_plots,
)
from s3geom.report.view import View
from s3geom.report.wording import axis_title, where
from s3geom.results.spreadsheet import FORMULA

ASSETS = Path(__file__).parent / "assets"


def render_page(view: View, library: str = "") -> str:
    """The page. Its plots need ``library``, which is ``figures.library_script()``."""
    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plain": _plain, "yaml": _yaml, "axis_title": axis_title}
    environment.policies["json.dumps_kwargs"] = {"default": vars, "separators": (",", ":")}
    toggles = [(family.name, family.label, family.look) for family in view.families]
    toggles += [(run.toggle, run.label, run.look) for run in other_runs(view)]
    scatters, sweeps = scatter_plots(view), sweep_plots(view)
    return environment.get_template("report.html").render(
        view=view,
        run=view.run,
        data=_data(view, scatters, sweeps),
        scatters=scatters,
        sweeps=sweeps,
        toggles=toggles,
        palette=palette,
        findings=findings,
        highlights=list(highlights(view)),
        corpus=_corpus_choices(view),
        messages=_messages(view),
        library=library,
        asset=lambda name: (ASSETS / name).read_text(encoding="utf-8"),
    )


def _data(view: View, scatters: list[Scatter], sweeps: list[Sweep]) -> dict[str, Any]:
    """What the page's script draws."""
    plots = {
        "layerwise": [cards.line_card(panel, "layer") for panel in layer_panels(view)],
        "scatters": [cards.scatter_card(plot) for plot in scatters],
    }
    for number, sweep in enumerate(sweeps, 1):
        plots[f"sweep-{number}"] = [cards.line_card(p, "step", sweep.label) for p in sweep.panels]
    return {
        "config": charts.CONFIG,
        "axes": charts.X_AXES,
        "axis": view.settings.axis,
        "depthNote": view.depth_note,
        "caveats": view.caveats,
        "labels": list(view.labels.items()),
        "plots": plots,
        "inside": [
            {"upstream": name, "layer": k, "cards": cards.layer_cards(plot_layer(view, name, k))}
            for name, layers in layers_with_arrays(view).items()
            for k in layers
        ],
        "tables": {
            "values": tables.values_table(view),
            "correlations": tables.correlations_table(view),
        },
        "differences": packed_differences(view),
        "formula": FORMULA.pattern,
        "latex": {"escapes": latex.ESCAPES, "marks": latex.MARKS, "letters": latex.HEADING_LETTERS},
    }


def _corpus_choices(view: View) -> list[str]:
    """The options that say which speech this is: those that are set, and are no default."""
    choices = []
    for name, value in view.run["recipe"].get("corpus", {}).items():
        field = Corpus.model_fields.get(name)
        is_default = field is not None and value == field.get_default(call_default_factory=True)
        if value and not is_default and name not in ("use", "note", "seed"):
            is_path = isinstance(value, str) and PurePath(value).is_absolute()
            choices.append(f"{name}: {PurePath(value).name if is_path else _plain(value)}")
    return choices


def _messages(view: View) -> list[tuple[str, str, str]]:
    """Every message and finding of a metric, once, with the layers that gave it."""
    places: dict[tuple[str, str], list[tuple[str, int]]] = {}
    for entry in view.run["details"]:
        title = view.titles.get(entry["metric"], entry["metric"])
        place = entry["upstream"], entry["layer"]
        for text in (entry["message"], entry["finding"]):
            if text:
                places.setdefault((title, text), []).append(place)
    return [(title, where(at, view.labels), text) for (title, text), at in places.items()]


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _yaml(recipe: dict[str, Any]) -> str:
    return yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True, default_flow_style=None)
