"""The accuracy of a linear classifier on single frames."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import PositiveFloat

import s3geom
from s3geom_plugins.metrics.common.frame_costs import READING
from s3geom_plugins.metrics.common.jackknife import FEWEST_UNITS, too_few_units
from s3geom_plugins.metrics.common.samples import sample_frames, varying
from s3geom_plugins.metrics.common.titles import capital, noted
from s3geom_plugins.metrics.probes import split_checks, splits
from s3geom_plugins.metrics.probes.accuracy_interval import accuracy_interval
from s3geom_plugins.metrics.probes.fit_cost import fit_cost
from s3geom_plugins.metrics.probes.held_out import HeldOut, named_units, split_record
from s3geom_plugins.metrics.probes.scores import Scores
from s3geom_plugins.metrics.probes.solvers import Classifier, fit_converged, fit_sklearn

if TYPE_CHECKING:
    import torch

    Transform = Callable[[torch.Tensor], torch.Tensor]

_TYPICAL_CLASSES = 40  # of a label that is yet to be aligned, as phones are
_CAPPING_SHARE = 0.01  # of the test frames: this many in unseen classes give the status capped


class Probe(HeldOut):
    """The share of held-out frames whose label a linear classifier names correctly. Higher means
    that the label is easier to read off the layer. Chance is telling silence from speech, and
    otherwise always naming the commonest class.

    The interval covers this classifier's accuracy on more test speakers or utterances like these.
    """

    C: PositiveFloat = 1.0
    """The inverse strength of the penalty on the weights."""
    standardize: bool = True
    """Scale each feature to unit variance on the training side."""
    solver: Literal["s3geom", "sklearn"] = "s3geom"
    """sklearn is scikit-learn's default fit: all in memory, and at most 100 iterations."""

    def title(self) -> str:
        return noted(f"{capital(self.label)} accuracy", *self._notes())

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale("higher", least=0, most=1)

    def check(self, dataset: s3geom.Dataset) -> dict[str, Any]:
        super().check(dataset)
        track = dataset.track(self.label)
        left_out = track.silence if self.speech_only else None
        classes = [name for code, name in enumerate(track.classes) if code != left_out]
        if len(classes) < 2:
            only = s3geom.some(classes) or "none"
            raise s3geom.InputError(f"a probe needs two classes, but '{self.label}' has {only}.")
        split = self._split(dataset)
        if split is not None:
            split_checks.check_label(dataset, self.label, split)
        return split_record(dataset, split)

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        split = self._split(dataset)
        seconds = dataset.seconds * dataset.stored
        tested = seconds[split.sides == splits.TEST].sum() / seconds.sum() if split else 0.5
        rows, classes = int(points * (1 - tested)), _TYPICAL_CLASSES
        if self.label in dataset.labels:
            classes = len(dataset.track(self.label).classes)
        fit = fit_cost(rows, width, classes, self.solver == "sklearn")
        return s3geom.Cost(fit.memory, fit.operations + READING * points * width)

    def _transform(self, layer: s3geom.Layer, train: np.ndarray) -> Transform:
        """What is done to the frames of both sides, having seen only those of ``train``."""
        return lambda block: block

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        mean = _rough_mean(layer, self.speech_only)
        dataset, frames, split = layer.dataset, layer.frames, self._split(layer.dataset)
        train, test = self._halves(layer, split)
        codes, track = frames.codes(self.label), dataset.track(self.label)
        trained = np.bincount(codes[train], minlength=len(track.classes))
        if np.count_nonzero(trained) < 2 or not test.any():
            raise s3geom.UndefinedError(
                f"a probe needs two classes to train on and frames to test on, but '{self.label}' "
                f"has {np.count_nonzero(trained)} and {np.count_nonzero(test)}."
            )
        transform = self._transform(layer, train)
        classifier = self._fit(layer, transform, train, codes[train])

        units, names, unit = named_units(dataset, split)
        scores, start = Scores(track.classes, len(names), track.silence), 0
        true, utterances = codes[test], frames.utterances[test]
        for predicted in classifier.predict(map(transform, frames.blocks(test)), mean):
            rows = slice(start, start + len(predicted))
            start = rows.stop
            scores.add(true[rows], predicted, units[utterances[rows]])
        return _result(scores, trained, classifier, split, names, unit)

    def _fit(
        self, layer: s3geom.Layer, transform: Transform, train: np.ndarray, y: np.ndarray
    ) -> Classifier:
        blocks = map(transform, layer.frames.blocks(train))
        if self.solver == "sklearn":
            return fit_sklearn(blocks, y, self.C, self.standardize, layer.width)
        return fit_converged(blocks, y, self.C, self.standardize, layer.device, layer.dataset.seed)


def _rough_mean(layer: s3geom.Layer, speech_only: bool) -> np.ndarray:
    """The mean of a small sample. Raises ``UndefinedError`` for constant frames."""

    def make() -> np.ndarray:
        rows = sample_frames(layer, 2000, speech_only)
        first_centred = varying(layer, rows)[0]
        return layer.frames.array(rows[:1])[0] - first_centred

    return layer.shared((_rough_mean, speech_only), make)


def _result(
    scores: Scores,
    trained: np.ndarray,
    classifier: Classifier,
    split: splits.Split | None,
    names: np.ndarray,
    unit: str,
) -> s3geom.Result:
    status: list[Literal["leaky", "unconverged", "capped"]] = []
    messages = [split.message] if split and split.message else []
    if split is None:
        status.append("leaky")
        messages.append("Neighbouring frames are on both sides, which inflates the accuracy.")
    if not classifier.converged:
        status.append("unconverged")
        messages.append(f"The fit stopped short of its optimum, at step {classifier.iterations}.")
    correct, tested = scores.by_unit()
    used = np.flatnonzero(tested)
    low, high, replicates = None, None, None
    if len(used) < FEWEST_UNITS:
        messages.append(too_few_units(len(used), unit))
    else:
        replicates = s3geom.Replicates.of_counts(names[used].tolist(), correct[used], tested[used])
        low, high = accuracy_interval(replicates)
    details = scores.details(trained)
    details.update(iterations=classifier.iterations, interval_over=unit)
    unseen = details["unseen_classes"]
    unseen_share = details["unseen_test_frames"] / details["test_frames"]
    if unseen_share >= _CAPPING_SHARE:
        status.append("capped")
        messages.append(
            f"The accuracy cannot exceed {1 - unseen_share:.3f}, since {unseen_share:.1%} of the "
            "test frames are of classes that the training side lacks."
        )
    if unseen:
        messages.append(f"Never seen in training, so counted wrong: {s3geom.some(unseen)}.")
    numbers = scores.accuracy(), low, high, scores.chance(trained)
    message, arrays = " ".join(messages), scores.arrays(trained)
    return s3geom.Result(*numbers, status, message, details, arrays, replicates=replicates)
