"""How lines look. Markers and dashes differ too, so that no model is told by colour alone."""

from dataclasses import dataclass

import numpy as np

# Okabe and Ito's colours, with two of Paul Tol's, for colour-blind readers.
COLOURS = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #332288 #56b4e9 #882255 #333333".split()  # noqa: SIM905
INK, GRID, PAPER = "#40464f", "#e2e5ea", "#ffffff"
# Markers are SVG paths in a box from -1 to 1.
MARKERS = [
    "M-1 0A1 1 0 1 0 1 0A1 1 0 1 0 -1 0Z",
    "M-.9 -.9H.9V.9H-.9Z",
    "M0 -1.2L1.1 .9H-1.1Z",
    "M0 -1.3L1.3 0L0 1.3L-1.3 0Z",
    "M0 1.2L1.1 -.9H-1.1Z",
    "M-.4 -1.2H.4V-.4H1.2V.4H.4V1.2H-.4V.4H-1.2V-.4H-.4Z",
    "M-1.2 0L.9 1.1V-1.1Z",
    "M1.2 0L-.9 1.1V-1.1Z",
    "M-1 -1.1H1L-1 1.1H1Z",
]
CROSSES = [
    "M-1.2 -1.2L1.2 1.2M1.2 -1.2L-1.2 1.2",
    "M-1.5 0H1.5M0 -1.5V1.5",
    "M0 1.5V0L-1 -1M0 0L1 -1",
]
NO_MARKER = "M0 0"
DASHES = {"trained": [1, 0], "untrained": [6, 3], "baseline": [9, 3, 2, 3], "chance": [1.5, 3]}
_BLUE_TO_ORANGE = np.array([(0, 114, 178), (204, 121, 167), (230, 159, 0)])


@dataclass(frozen=True)
class Look:
    """The style of one line and its markers. ``dash`` is a key of ``DASHES``."""

    colour: str = INK
    marker: str = MARKERS[0]
    dash: str = "trained"
    width: float = 1.6
    opacity: float = 1


def depth_colour(depth: float) -> str:
    """From blue at a depth of 0 to orange at 1."""
    channels = (np.interp(depth, (0, 0.5, 1), stops) for stops in _BLUE_TO_ORANGE.T)
    return "#" + "".join(f"{round(channel):02x}" for channel in channels)
