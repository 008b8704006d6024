"""A recipe's key ``figures``: how results are shown. No value or cache key depends on it."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, StringConstraints

from s3geom.base.errors import InputError, unknown_name
from s3geom.contract.options import Options


def _colour(value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", value)):
        raise ValueError(
            'give a colour such as "#0072b2", in quotes: without them, YAML takes # for a comment.'
        )
    return value.lower()


class FigureSettings(Options):
    """The order, names, colours and panels of the figures and the report."""

    order: list[str] = Field(default_factory=list)
    """The upstreams that come first in legends and tables."""
    names: dict[str, Annotated[str, StringConstraints(min_length=1)]] = Field(default_factory=dict)
    """What to call upstreams and metrics."""
    colours: dict[str, Annotated[str, BeforeValidator(_colour)]] = Field(default_factory=dict)
    """Upstreams' colours, such as ``"#0072b2"``."""
    panels: list[str] = Field(default_factory=list)
    """The metrics of figure2, in order."""
    layers: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """The upstreams of figure1 and of the centroid maps, and the layer to show of each."""
    axis: Literal["layer", "relative"] = "layer"
    """Draw metrics against the layer's number, or against its relative depth from 0 to 1."""

    def check_names(self, upstreams: Collection[str], metrics: Collection[str]) -> None:
        """Raises ``InputError`` for a name that the recipe lacks, or if two upstreams share one."""
        expected = dict.fromkeys(("order", "colours", "layers"), ("upstream", upstreams))
        expected["panels"] = "metric", metrics
        expected["names"] = "upstream or metric", [*upstreams, *metrics]
        for key, (what, known) in expected.items():
            for name in getattr(self, key):
                if name not in known:
                    raise InputError(f"figures.{key}: {unknown_name(what, name, known)}")
        for name, uses in Counter(self.names.get(name, name) for name in upstreams).items():
            if uses > 1:
                raise InputError(f"figures.names: {uses} upstreams would be called '{name}'.")
