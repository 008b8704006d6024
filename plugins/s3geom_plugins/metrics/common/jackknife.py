"""The units that an interval leaves out: whole speakers or utterances, none of them twice."""

from collections.abc import Iterable

import numpy as np

import s3geom

FEWEST_UNITS = 8
"""With fewer speakers or utterances than this, no interval is given."""


def too_few_units(count: int, unit: str) -> str:
    """The message for a test side with under ``FEWEST_UNITS`` of a unit, such as speaker."""
    return f"No interval: it takes {FEWEST_UNITS} test {unit}s, not {count}."


def speaker_ids(dataset: s3geom.Dataset) -> np.ndarray:
    """The names that the numbers in ``dataset.speakers`` stand for."""
    return np.unique([utterance.speaker for utterance in dataset.utterances])


def group_names(ids: np.ndarray, groups: Iterable[np.ndarray]) -> list[str]:
    """A name for each group of indices into ``ids``, which no other group of them would get."""
    names = []
    for group in groups:
        members = ids[np.sort(group)].tolist()
        mark = f" ({s3geom.digest(members)[:8]})" if len(members) > 1 else ""
        names.append(s3geom.some(members, 1) + mark)
    return names


def unit_names(dataset: s3geom.Dataset, units: np.ndarray, noun: str) -> np.ndarray:
    """A name for each distinct number in ``units``, which has one for each utterance.

    It is that of the unit's first utterance or, if the ``noun`` is speaker, of its first speaker.
    """
    firsts = [dataset.utterances[first] for first in np.unique(units, return_index=True)[1]]
    return np.array([first.speaker if noun == "speaker" else first.id for first in firsts])
