"""The name, colour, marker and place that each upstream has in every figure."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any

from s3geom.recipe.figure_settings import FigureSettings
from s3geom.report.palette import COLOURS, MARKERS, Look


@dataclass(frozen=True)
class Family:
    """One entry of the legend: an upstream, or all the checkpoints of a sweep."""

    name: str
    label: str
    """What readers see of the name."""
    kind: str
    look: Look


def figure_settings(run: dict[str, Any]) -> FigureSettings:
    """The recipe's. Merged runs have the first one's, with the names and colours of them all."""
    first, *rest = [
        FigureSettings(**part["recipe"].get("figures", {})) for part in run.get("merged", [run])
    ]
    for later in rest:
        first.names = later.names | first.names
        first.colours = later.colours | first.colours
    return first


def families_of(upstreams: dict[str, Any], settings: FigureSettings) -> dict[str, Family]:
    """Each upstream's family. Colours go by place in the run, so ``order`` changes none."""
    sweeps = {
        name: about["sweep"]["name"] for name, about in upstreams.items() if about.get("sweep")
    }
    names = list(dict.fromkeys(sweeps.get(name, name) for name in upstreams))
    free = [colour for colour in COLOURS if colour not in settings.colours.values()] or COLOURS
    plain = [name for name in names if name not in settings.colours]
    colours = dict(zip(plain, cycle(free), strict=False)) | settings.colours
    families = {}
    for upstream, about in upstreams.items():
        name = sweeps.get(upstream, upstream)
        label = settings.names.get(name, name) + (" (sweep)" if upstream in sweeps else "")
        look = Look(colours[name], MARKERS[names.index(name) % len(MARKERS)], about["kind"])
        families[upstream] = Family(name, label, about["kind"], look)
    order = [*settings.order, *names]
    return dict(sorted(families.items(), key=lambda item: order.index(item[1].name)))
