"""Projection-weighted CCA with a label or another layer, scored on held-out points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

import s3geom
from s3geom_plugins.metrics.common.frame_costs import covariance_cost
from s3geom_plugins.metrics.common.jackknife import FEWEST_UNITS, too_few_units, unit_names
from s3geom_plugins.metrics.common.scatter import Scatter, remainder, rough_centre, shifted
from s3geom_plugins.metrics.common.silence import IncludesSilence
from s3geom_plugins.metrics.common.titles import capital, noted
from s3geom_plugins.metrics.frame_geometry.canonical import Columns, Fit, Views, fit_pwcca
from s3geom_plugins.metrics.frame_geometry.second_views import ClassSums, LayerProducts
from s3geom_plugins.metrics.frame_geometry.three_sides import (
    SIDES,
    TEST,
    TRAIN,
    VALIDATION,
    check_classes_recur,
    rows_of_sides,
    sides_of,
    units_of,
)
from s3geom_plugins.metrics.frame_geometry.variate_sums import correlations_of, unit_sums

if TYPE_CHECKING:
    import torch


class Pwcca(IncludesSilence):
    """The projection-weighted mean of the canonical correlations with a one-hot label, or with
    another layer, on held-out utterances: 1 if the narrower of the two is a linear function of the
    other, and about 0 if they are unrelated.
    """

    label: s3geom.LabelName | None = None
    """The label that the speech is compared with. Give this, or upstream or layer."""
    upstream: str | None = None
    """Another upstream of the recipe to compare with, such as logmel."""
    layer: NonNegativeInt | None = None
    """The layer to compare with. By default, the value is the mean over those of upstream."""

    @model_validator(mode="after")
    def _one_other_view(self) -> Self:
        if (self.label is None) == (self.upstream is None and self.layer is None):
            raise ValueError(
                "pwcca compares with a label or with a layer. Give either `label`, or else "
                "`upstream`, `layer` or both."
            )
        return self

    def resolved_needs(self) -> s3geom.Needs:
        layers = () if self.layer is None else (self.layer,)
        upstreams = () if self.upstream is None else (self.upstream,)
        siblings = bool(layers) and not upstreams
        return s3geom.Needs(frames=True, upstreams=upstreams, siblings=siblings, layers=layers)

    def crossings(self, dataset: s3geom.Dataset) -> list[tuple[str, ...]]:
        return []

    def title(self) -> str:
        if self.label is not None:
            return f"{capital(self.label)} PWCCA"
        other = [self.upstream, self.layer is not None and f"layer {self.layer}"]
        name = " ".join(word for word in other if isinstance(word, str))
        return noted(f"PWCCA with {name}", self._speech_note())

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale(None if self.label is None else "higher", least=-1, most=1)

    def check(self, dataset: s3geom.Dataset) -> dict[str, Any]:
        super().check(dataset)
        sides = sides_of(dataset, self.label)
        if self.label is not None and dataset.whole_noun == "recording":
            check_classes_recur(dataset, self.label, sides)
        ids = [utterance.id for utterance in dataset.utterances]
        return {
            f"{SIDES[side]}_utterances": list(compress(ids, sides == side))
            for side in (VALIDATION, TEST)
        }

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        return covariance_cost(points, width)

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        sides = sides_of(layer.dataset, self.label)[layer.frames.utterances]
        if self.label is not None:
            return _with_label(layer, self.label, sides)
        indices = layer.indices(self.upstream) if self.layer is None else [self.layer]
        others = (layer.other(index, self.upstream) for index in indices)
        results = [self._with_layer(layer, other, sides) for other in others]
        if len(results) == 1:
            return results[0]
        values = np.array([result.value for result in results])
        arrays = {"layers": np.array(indices), "pwcca": values}
        return s3geom.Result(float(values.mean()), arrays=arrays)

    def _with_layer(
        self, layer: s3geom.Layer, other: s3geom.Layer, sides: np.ndarray
    ) -> s3geom.Result:
        frames = layer.frames
        used = frames.has_partner(other.frames)
        if self.speech_only:
            used &= frames.speech()
        partners = np.zeros(len(frames), int)
        partners[used] = frames.paired(other.frames, used)
        by_side = rows_of_sides(sides, used)
        shift = rough_centre(other.frames, partners[by_side[TRAIN]])
        seconds = [LayerProducts(other, partners[rows], shift, layer.width) for rows in by_side]
        own_shift = rough_centre(frames, by_side[TRAIN])
        views = _views(layer, by_side, seconds, own_shift, self.speech_only)
        fit = fit_pwcca(views[TRAIN], views[VALIDATION])
        return _result(fit, fit.correlations(views[TEST]).numpy(), by_side)


def _with_label(layer: s3geom.Layer, label: str, sides: np.ndarray) -> s3geom.Result:
    by_side = rows_of_sides(sides, layer.frames.speech(label))
    every = layer.frames.codes(label)
    codes = [every[rows] for rows in by_side]
    for side in (TRAIN, TEST):
        if not np.ptp(codes[side]):
            raise s3geom.UndefinedError(
                f"the {SIDES[side]} side has one class of '{label}'. Use more data."
            )
    classes = len(layer.dataset.track(label).classes)
    seconds = [ClassSums(codes[side], classes, layer.width) for side in (TRAIN, VALIDATION)]
    shift = rough_centre(layer.frames, by_side[TRAIN])
    fit = fit_pwcca(*_views(layer, by_side[:TEST], seconds, shift, speech_only=True))
    result = _tested_by_units(layer, label, fit, by_side, shift)
    seen = np.unique(codes[TRAIN])
    unseen = int(np.isin(codes[TEST], seen, invert=True).sum())
    details = {**result.details, "classes": len(seen), "unseen_test_points": unseen}
    return replace(result, chance=0.0, details=details)


def _tested_by_units(
    layer: s3geom.Layer, label: str, fit: Fit, by_side: list[np.ndarray], shift: np.ndarray
) -> s3geom.Result:
    """The fit's result on the test side, with a jackknife over that side's units."""
    frames, test = layer.frames, by_side[TEST]
    unit, of_utterances = units_of(layer.dataset, label)
    tested, units = np.unique(of_utterances[frames.utterances[test]], return_inverse=True)
    sums = unit_sums(fit, shifted(frames, test, shift), frames.codes(label)[test], units)
    total = sums.sum(1, keepdims=True)
    result = _result(fit, correlations_of(total, total)[0], by_side)
    if len(tested) < FEWEST_UNITS:
        return replace(result, message=too_few_units(len(tested), unit))
    values = (correlations_of(total - sums, total) * fit.weights.numpy()).sum(1)
    names = unit_names(layer.dataset, of_utterances, unit)[tested]
    replicates = s3geom.Replicates(names.tolist(), values)
    assert result.value is not None
    low, high = np.clip(result.value + np.array([-1, 1]) * replicates.margin(), -1, 1)
    return replace(result, low=float(low), high=float(high), replicates=replicates)


def _views(
    layer: s3geom.Layer,
    by_side: list[np.ndarray],
    seconds: Sequence[ClassSums | LayerProducts],
    shift: np.ndarray,
    speech_only: bool,
) -> list[Views]:
    """The covariances of these sides, training first. ``speech_only`` says that all is speech."""
    frames = layer.frames

    def blocks(side: int) -> Iterator[torch.Tensor]:
        for block in shifted(frames, by_side[side], shift):
            seconds[side].add(block)
            yield block

    scatter_of = partial(Scatter.of, width=layer.width, device=layer.device)
    held_out = [scatter_of(blocks(side)) for side in range(VALIDATION, len(by_side))]
    unused = frames.speech() if speech_only else np.ones(len(frames), bool)
    unused[np.concatenate(by_side)] = False
    train = None
    if 2 * unused.sum() < len(by_side[TRAIN]):  # or subtracting would save no time
        rest = sum(held_out, scatter_of(shifted(frames, unused, shift)))
        train = remainder(layer, rest, shift, speech_only)
    if train is None:
        train = scatter_of(blocks(TRAIN))
    else:
        for block in shifted(frames, by_side[TRAIN], shift):
            seconds[TRAIN].add(block)
    return [
        second.views(Columns.of(scatter, shift))
        for second, scatter in zip(seconds, (train, *held_out), strict=True)
    ]


def _result(fit: Fit, correlations: np.ndarray, by_side: list[np.ndarray]) -> s3geom.Result:
    weights = fit.weights.numpy()
    sizes = {f"{name}_points": len(rows) for name, rows in zip(SIDES, by_side, strict=True)}
    return s3geom.Result(
        float(np.clip(weights @ correlations, -1, 1)),
        details={"unweighted": float(correlations.mean()), "ridge": fit.ridge, **sizes},
        arrays={"correlations": correlations, "weights": weights},
    )
