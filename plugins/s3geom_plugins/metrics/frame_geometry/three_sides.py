"""Which utterances PWCCA is fitted on, which choose its ridge, and which it is tested on."""

import numpy as np

import s3geom
from s3geom_plugins.metrics.common.chance import dealing_unit
from s3geom_plugins.metrics.common.folds import deal_folds

SIDES = ("train", "validation", "test")
TRAIN, VALIDATION, TEST, _UNUSED = 0, 1, 2, -1
# One is for the test, and one chooses the ridge.
_FOLDS = {"utterance": 10, "recording": 10, "speaker": 4}


def sides_of(dataset: s3geom.Dataset, label: str | None) -> np.ndarray:
    """(utterances,): the side of each. Raises ``InputError`` if a side would be empty."""
    unit, units = units_of(dataset, label)
    units = units[dataset.stored]
    if len(set(units)) < len(SIDES):
        raise s3geom.InputError(
            f"pwcca needs three {unit}s, to train on, to choose its ridge and to test on, but "
            f"has {len(set(units))}. Use more data."
        )
    folds = deal_folds(units, _FOLDS[unit], dataset.seed)
    sides = np.full(len(dataset.utterances), _UNUSED)
    sides[dataset.stored] = np.select([folds == 0, folds == 1], [TEST, VALIDATION], TRAIN)
    return sides


def units_of(dataset: s3geom.Dataset, label: str | None) -> tuple[str, np.ndarray]:
    """What stays whole on one side, and the number of each utterance's.

    Long recordings do. So do speakers, if the label is constant for each, or knowing them would
    give it away.
    """
    if label is not None and dealing_unit(dataset, label) == "speaker":
        return "speaker", dataset.speakers
    return dataset.whole_noun, dataset.wholes


def check_classes_recur(dataset: s3geom.Dataset, label: str, sides: np.ndarray) -> None:
    """Refuse a label such as speaker, if each of its classes has one long recording."""
    track = dataset.track(label)
    if (
        not track.timed
        and not np.isin(track.codes[sides == TEST], track.codes[sides == TRAIN]).any()
    ):
        raise s3geom.InputError(
            f"pwcca tests on other recordings than it trains on, and those have no class of "
            f"'{label}' in common. It needs several recordings of each class."
        )


def rows_of_sides(sides: np.ndarray, used: np.ndarray) -> list[np.ndarray]:
    """The numbers of the used rows on each side. Raises ``UndefinedError`` if one has too few."""
    found = [np.flatnonzero(used & (sides == side)) for side in (TRAIN, VALIDATION, TEST)]
    for name, rows in zip(SIDES, found, strict=True):
        if len(rows) < 3:
            raise s3geom.UndefinedError(f"the {name} side has {len(rows)} points. Use more data.")
    return found
