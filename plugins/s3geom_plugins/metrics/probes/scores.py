"""A classifier's right and wrong answers, counted a block at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_MOST_CONFUSED = 1000  # classes; a larger confusion matrix is not kept


class Scores:
    """Counts by class and by independent unit, such as the speaker."""

    def __init__(self, classes: Sequence[str], units: int, silence: int | None = None) -> None:
        self._classes, self._silence = np.array(classes), silence
        self._called_silence = np.zeros(len(classes), np.int64)  # by true class
        # Each has a row of wrong answers and a row of right ones.
        self._by_class = np.zeros((2, len(classes)), np.int64)
        self._by_unit = np.zeros((2, units), np.int64)
        small = len(classes) <= _MOST_CONFUSED
        self._confusion = np.zeros(2 * [len(classes)], np.int64) if small else None

    def add(self, true: np.ndarray, predicted: np.ndarray, units: np.ndarray) -> None:
        right = (true == predicted).astype(np.intp)
        np.add.at(self._by_class, (right, true), 1)
        np.add.at(self._by_unit, (right, units), 1)
        np.add.at(self._called_silence, true[predicted == self._silence], 1)
        if self._confusion is not None:
            np.add.at(self._confusion, (true, predicted), 1)

    def by_unit(self) -> tuple[np.ndarray, np.ndarray]:
        """The right answers and all answers of each unit."""
        return self._by_unit[1], self._by_unit.sum(0)

    def accuracy(self) -> float:
        return float(self._by_class[1].sum() / self._by_class.sum())

    def chance(self, trained: np.ndarray) -> float:
        """The accuracy to be had without knowing which class any speech belongs to.

        That is to name the commonest class in training, of those tested. A label that says nothing
        about the speech still marks the silence. So where it does better, silence is named as this
        classifier names it, and everything else is called the commonest class of speech.
        """
        tested = self._by_class.sum(0)
        counts = np.where(tested > 0, trained, -1)
        right = tested[counts.argmax()]
        if self._silence is not None:
            counts[self._silence] = -1
            right_speech = (
                (tested - self._called_silence)[counts.argmax()] if counts.max() > 0 else 0
            )
            right = max(right, self._called_silence[self._silence] + right_speech)
        return float(right / tested.sum())

    def details(self, trained: np.ndarray) -> dict[str, Any]:
        tested = self._by_class.sum(0)
        unseen = (tested > 0) & (trained == 0)
        return {
            "balanced_accuracy": float(np.nanmean(self._per_class())),
            "train_frames": int(trained.sum()),
            "test_frames": int(tested.sum()),
            "unseen_test_frames": int(tested[unseen].sum()),
            "unseen_classes": self._classes[unseen].tolist(),
        }

    def arrays(self, trained: np.ndarray) -> dict[str, np.ndarray]:
        """For the classes that occur on either side."""
        kept = self._by_class.any(0) | (trained > 0)
        arrays = {"classes": self._classes[kept], "per_class": self._per_class()[kept]}
        if self._confusion is not None:
            arrays["confusion"] = self._confusion[np.ix_(kept, kept)]
        return arrays

    def _per_class(self) -> np.ndarray:
        tested = self._by_class.sum(0)
        return self._by_class[1] / np.where(tested > 0, tested, np.nan)
