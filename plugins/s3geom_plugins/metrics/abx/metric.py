"""The ``abx`` metric: its options, and the steps of computing it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

import s3geom
from s3geom_plugins.metrics.abx.design import BATCH_VALUES, Design
from s3geom_plugins.metrics.abx.items import Items, Span, items_of_file, items_of_label
from s3geom_plugins.metrics.abx.result import result_of
from s3geom_plugins.metrics.abx.tally import Tally
from s3geom_plugins.metrics.common.frame_costs import READING
from s3geom_plugins.metrics.common.titles import noted

if TYPE_CHECKING:
    import torch

# What the estimate of time assumes: a base model on two cores, and LibriSpeech's share of speech.
_TYPICAL_RATE, _PAIRS_A_SECOND, _SPEECH_SHARE = 50, 8e7, 0.7
_WORKING_BYTES = 3e8  # numba, and the items' tasks and errors
_SLOW = 600  # seconds for one layer, which makes hours for a model


class Abx(s3geom.Metric):
    """The share of triples in which a token x is nearer to a token of another phone than to one of
    its own. Lower is better, and 0.5 is guessing.

    It is ZeroSpeech 2021's ABX error rate.
    """

    label: s3geom.LabelName | None = None
    """The timed label whose tokens are the items. Give this or items."""
    items: Path | None = None
    """A ZeroSpeech item file. Its frames are chosen as fastabx chooses them."""
    speaker: Literal["within", "across"]
    """Whether x is by the speaker of a and b, or by another."""
    context: Literal["within", "any"] = "within"
    """Whether a, b and x must have the same two neighbours."""
    span: Span = "triphone"
    """Whether an item of the label includes its two neighbours."""
    distance: Literal["angular", "euclidean"] = "angular"
    """The distance between two frames."""
    max_group: Annotated[int, Field(ge=2)] | None = 10
    """The most items for each of a, b and x in a cell, or null for all."""
    max_x_across: PositiveInt | None = 5
    """Across speakers, the most speakers of x for one a and b, or null for all."""
    collapse: s3geom.LabelName | None = None
    """A label whose centroids' leading directions are first removed from the frames."""
    directions: PositiveInt = 15
    """How many directions collapse removes."""

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if (self.label is None) == (self.items is None):
            raise ValueError("give either label, such as `label: phone`, or items, an item file.")
        if self.pool is not None or self.part != "whole":
            raise ValueError("abx aligns the frames of tokens, so remove pool and part.")
        if self.items and self.span != "triphone":
            raise ValueError("span does not apply to items, whose times decide it. Remove it.")
        if self.collapse is None and self.directions != Abx.model_fields["directions"].default:
            raise ValueError("directions needs collapse, the label whose directions are removed.")
        return self

    def resolved_needs(self) -> s3geom.Needs:
        return s3geom.Needs(frames=True, statistics=self.collapse is not None)

    def crossings(self, dataset: s3geom.Dataset) -> list[list[str]]:
        return [[self.collapse]] if self.collapse else []

    def title(self) -> str:
        limits = (self.max_group, self.max_x_across if self.speaker == "across" else None)
        return noted(
            f"ABX error {self.speaker} speakers",
            self.items.name if self.items else self.label != "phone" and self.label,
            self.span == "phone" and "without neighbours",
            self.context == "any" and "any context",
            self.distance == "euclidean" and "Euclidean",
            limits == (None, None) and "no limits",
            self.collapse and f"{self.directions} {self.collapse} directions removed",
        )

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale("lower", least=0, most=1)

    def check(self, dataset: s3geom.Dataset) -> dict[str, Any]:
        if self.collapse:
            s3geom.check_directions(dataset, self.collapse, self.directions)
        return {"items": len(self._items(dataset).phones)}

    def caution(self, dataset: s3geom.Dataset) -> str | None:
        hours = self._frame_pairs(dataset) / _PAIRS_A_SECOND / 3600
        if hours * 3600 < _SLOW:
            return None
        return (
            f"it will take about {hours:,.1f} hours for each layer on two cores, if the frames are "
            f"768 wide at {_TYPICAL_RATE} Hz. Lower max_group or max_x_across, or use less speech."
        )

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        rate = points / dataset.seconds[dataset.stored].sum()
        pairs = self._frame_pairs(dataset) * (rate / _TYPICAL_RATE) ** 2
        memory = _WORKING_BYTES + 4.5 * min(_SPEECH_SHARE * points * width, BATCH_VALUES)
        return s3geom.Cost(memory, pairs * (4 * width + 1000) + 3 * READING * points * width)

    def _frame_pairs(self, dataset: s3geom.Dataset) -> float:
        """About how many distances between frames a layer of a typical model takes."""
        if self.items or self.label in dataset.labels:
            items = self._items(dataset)
            return self._design(items, items.seconds * _TYPICAL_RATE, dataset.seed).frame_pairs()
        # The label is not aligned yet. Without contexts and limits, the audio's length tells.
        if self.context == "within" or self.max_group:
            return 0
        rate = _TYPICAL_RATE * _SPEECH_SHARE * (3 if self.span == "triphone" else 1)
        frames = rate * np.bincount(dataset.speakers, dataset.seconds * dataset.stored)
        others = min(len(frames) - 1, self.max_x_across or len(frames))
        return float(frames @ frames) * (others if self.speaker == "across" else 1)

    def _items(self, dataset: s3geom.Dataset) -> Items:
        if self.items:
            return items_of_file(dataset, self.items)
        return items_of_label(dataset, str(self.label), self.span)

    def _design(self, items: Items, lengths: np.ndarray, seed: int) -> Design:
        return Design(
            items.contexts * (self.context == "within"),
            items.speakers,
            items.phones,
            lengths,
            across=self.speaker == "across",
            max_group=self.max_group,
            max_x_across=self.max_x_across,
            seed=seed,
        )

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        source = Items, self.label, self.items, self.span
        items = layer.shared(source, lambda: self._items(layer.dataset))
        first, stop = layer.shared((source, "rows"), lambda: items.rows(layer.frames))
        lengths = stop - first
        removed = self._removed(layer)
        tally = layer.shared(
            self._condition(self.speaker),
            lambda: self._score(layer, items, first, lengths, removed),
        )
        if not tally.cells():
            raise s3geom.UndefinedError(self._why_no_cell(int(np.sum(lengths > 0))))
        x_is_drawn = self.speaker == "across" and self.max_x_across is not None
        return result_of(tally, items, lengths, x_is_drawn)

    def _condition(self, speaker: str) -> tuple[object, ...]:
        """The key under which the metrics of a layer share a tally."""
        most = self.max_x_across if speaker == "across" else None
        options = self.model_dump_json(exclude={"speaker", "max_x_across"})
        return Tally, speaker, most, options

    def _score(
        self,
        layer: s3geom.Layer,
        items: Items,
        first: np.ndarray,
        lengths: np.ndarray,
        removed: torch.Tensor | None,
    ) -> Tally:
        """The tally of this condition. Across speakers, the one within them is shared too."""
        from s3geom_plugins.metrics.abx.distances import Comparer

        design = self._design(items, lengths, layer.dataset.seed)
        conditions = [False, True] if self.speaker == "across" else [False]
        tallies = [Tally(design, items.speakers, len(items.classes), each) for each in conditions]
        if design.frame_pairs():
            comparer = Comparer(layer, first, lengths, self.distance == "angular", removed)
            for tasks, errors in comparer.errors(design.tasks()):
                for tally in tallies:
                    tally.add(tasks, errors)
        if self.speaker == "across":
            layer.shared(self._condition("within"), lambda: tallies[0])
        return tallies[-1]

    def _why_no_cell(self, count: int) -> str:
        within = self.speaker == "within"
        x = "a second item of one of them" if within else "another speaker's item of one of them"
        where = ", all between the same neighbours" if self.context == "within" else ""
        hint = " or `context: any`" if where else ""
        return (
            f"the {count:,} items that have frames are too few for any cell, which needs one "
            f"speaker's items of two phones and {x}{where}. Try more speech{hint}."
        )

    def _removed(self, layer: s3geom.Layer) -> torch.Tensor | None:
        if self.collapse is None:
            return None
        return s3geom.leading_directions(layer, self.collapse, self.directions)
