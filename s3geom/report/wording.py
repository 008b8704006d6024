"""How values, units and layers are written, in the report and on the command line."""

import math
from collections.abc import Iterable, Mapping
from itertools import groupby

from s3geom.contract.metric import Scale
from s3geom.results.differences import Place


def shown(number: float | None) -> str:
    """A value as readers see it: three decimals, or three digits if it is very small or large."""
    if number is None or not math.isfinite(number):
        return "–"
    if number == 0 or 0.1 <= abs(number) < 10:
        return f"{number:.3f}"
    return f"{number:.1f}" if 10 <= abs(number) < 1e6 else f"{number:#.3g}"


def amount(number: float | None, scale: Scale) -> str:
    """A value with its unit."""
    return f"{shown(number)} {scale.unit}".strip()


def with_unit(title: str, scale: Scale) -> str:
    """A heading for values on this scale."""
    return f"{title} ({scale.unit})" if scale.unit else title


def axis_title(scale: Scale) -> str:
    """The unit and the direction, as in ``ms; lower is better``, or nothing."""
    direction = f"{scale.better} is better" if scale.better else ""
    return "; ".join(part for part in (scale.unit, direction) if part)


def where(places: Iterable[Place], labels: Mapping[str, str] | None = None) -> str:
    """The places in words, with consecutive layers as ranges. ``labels`` renames upstreams."""
    layers: dict[str, list[int]] = {}
    for name, layer in places:
        layers.setdefault(labels[name] if labels else name, []).append(layer)
    parts = []
    for name, numbers in layers.items():
        consecutive = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
        runs = [[layer for _, layer in run] for _, run in consecutive]
        spans = ", ".join(f"{r[0]}–{r[-1]}" if len(r) > 1 else str(r[0]) for r in runs)
        parts.append(f"{name} layer{'s' * (len(numbers) > 1)} {spans}")
    return "; ".join(parts[:9]) + (f" and {len(parts) - 9} more" if len(parts) > 9 else "")
