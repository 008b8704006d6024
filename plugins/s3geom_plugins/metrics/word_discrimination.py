"""The same-different task: whether tokens of one word lie closer than tokens of two."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

import s3geom
from s3geom_plugins.metrics.common.samples import sample
from s3geom_plugins.metrics.common.titles import capital, noted

_TILE = 512  # tokens on each side of one matrix product
_TIME_ROUNDING = 1e-6  # seconds
_DISTANCE_ROUNDING = 2e-6  # relative to half a point's squared length
_NARROW_CONE = 0.9  # the mean cosine beyond which float32 cosines have too few digits left


class WordDiscrimination(s3geom.Metric):
    """The average precision of "these two tokens are the same word", when all pairs of tokens are
    ranked by the cosine distance of their mean frames. It is 1 if every matching pair is nearer
    than every other. Chance is the share of pairs that match.
    """

    needs = s3geom.Needs(frames=True, statistics=False)

    label: s3geom.LabelName
    """The words. Frames are pooled over its tokens."""
    speaker: Literal["any", "across"] = "any"
    """With across, pairs of tokens by the same speaker are left out."""
    min_seconds: NonNegativeFloat = 0.5
    """Shorter tokens are left out."""
    min_letters: NonNegativeInt = 5
    """Words with fewer characters are left out."""
    max_pairs: PositiveInt | None = 100_000_000
    """If there are more, a seeded sample of the tokens is used. A pair takes 4 bytes of memory."""

    @model_validator(mode="before")
    @classmethod
    def _pool_over_label(cls, options: Any) -> Any:
        if isinstance(options, dict) and options.get("pool") is None:
            return options | {"pool": options.get("label")}
        return options

    def title(self) -> str:
        title = f"{capital(self.label)} discrimination"
        return noted(title, self.speaker == "across" and "across speakers")

    def scale(self) -> s3geom.Scale:
        return s3geom.Scale("higher", least=0, most=1)

    def check(self, dataset: s3geom.Dataset) -> dict[str, Any]:
        track = dataset.track(self.label)
        pool = self.label if track.timed else "utterance"
        if self.pool != pool:
            raise s3geom.InputError(
                f"word_discrimination needs one point for each token of '{self.label}', which "
                f"pool: {self.pool} does not give. Set pool: {pool}."
            )
        eligible = self._eligible(dataset)
        steps = self._sampled(eligible, dataset.seed)
        speakers = dataset.speakers[track.steps()[0][steps]]
        pairs, matching = _pair_counts(track.codes[steps], self._groups(speakers))
        if matching in (0, pairs):
            raise s3geom.InputError(
                f"word_discrimination needs pairs that match and pairs that do not, but of the "
                f"{pairs} pairs of {len(steps)} tokens of '{self.label}', {matching} match. Those "
                f"are tokens of at least {self.min_seconds:g} s and {self.min_letters} letters. "
                "Lower min_seconds or min_letters, or use more data."
            )
        return {"eligible_tokens": len(eligible), "sampled_tokens": len(steps)}

    def _eligible(self, dataset: s3geom.Dataset) -> np.ndarray:
        """The steps of the label that are long enough tokens of long enough words."""
        track = dataset.track(self.label)
        utterances = track.steps()[0]
        is_long = track.lengths(dataset.seconds) >= self.min_seconds - _TIME_ROUNDING
        steps = np.flatnonzero(track.is_speech(track.codes) & dataset.stored[utterances] & is_long)
        letters = np.array([len(name) for name in track.classes], int)
        return steps[letters[track.codes[steps]] >= self.min_letters]

    def _sampled(self, steps: np.ndarray, seed: int) -> np.ndarray:
        """Every pair is as likely to be kept as any other, so the share that match is too."""
        if self.max_pairs is None:
            return steps
        return sample(steps, (1 + math.isqrt(1 + 8 * self.max_pairs)) // 2, seed)

    def _groups(self, speakers: np.ndarray) -> np.ndarray:
        """A number for each token. Two tokens make a pair only if theirs differ."""
        return speakers if self.speaker == "across" else np.arange(len(speakers))

    def estimated_cost(self, dataset: s3geom.Dataset, points: int, width: int) -> s3geom.Cost:
        tokens = len(self._sampled(self._eligible(dataset), dataset.seed))
        pairs = math.comb(tokens, 2)
        return s3geom.Cost(4 * pairs + 20 * tokens * width, pairs * (2 * width + 1000))

    def compute(self, layer: s3geom.Layer) -> s3geom.Result:
        dataset, frames = layer.dataset, layer.frames
        eligible = self._eligible(dataset)
        steps = self._sampled(eligible, dataset.seed)
        rows = np.flatnonzero(np.isin(frames.steps(self.label), steps) & frames.speech(self.label))
        words = frames.codes(self.label)[rows]
        groups = self._groups(dataset.speakers[frames.utterances[rows]])
        pairs, matching = _pair_counts(words, groups)
        if matching in (0, pairs):
            raise s3geom.UndefinedError(f"{matching} of the {pairs} pairs with frames match.")
        value = average_precision(frames.array(rows), words, groups, layer.device)
        message = ""
        if len(steps) < len(eligible):
            message = f"Of a sample of {len(steps):,} of the {len(eligible):,} tokens (max_pairs)."
        details = {
            "tokens": len(rows),
            "words": len(np.unique(words)),
            "pairs": pairs,
            "matching_pairs": matching,
            "tokens_left_out": len(steps) - len(rows),
        }
        return s3geom.Result(value, chance=matching / pairs, message=message, details=details)


def _pair_counts(words: np.ndarray, groups: np.ndarray) -> tuple[int, int]:
    """The number of pairs from different groups, and of those that are of one word."""

    def equal_pairs(keys: np.ndarray) -> int:
        counts = np.unique(keys, return_counts=True)[1]
        return int(counts @ (counts - 1)) // 2

    both = groups * (int(words.max(initial=0)) + 1) + words
    return math.comb(len(words), 2) - equal_pairs(groups), equal_pairs(words) - equal_pairs(both)


def average_precision(x: np.ndarray, words: np.ndarray, groups: np.ndarray, device: str) -> float:
    """The mean, over matching pairs, of the share that match among all pairs at least as near.

    So tied pairs count together, as in scikit-learn's ``average_precision_score``.
    """
    every, matching = _distances(x, words, groups, device)
    every.sort()
    matching.sort()
    matches = np.searchsorted(matching, matching, side="right")
    return float(np.mean(matches / np.searchsorted(every, matching, side="right")))


def _distances(
    x: np.ndarray, words: np.ndarray, groups: np.ndarray, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """The cosine distances of all pairs, among some infinities, and those of the matching pairs.

    All tiles have one shape, so that equal pairs are rounded alike wherever they are.
    """
    import torch

    order = np.argsort(words, kind="stable")  # which puts the matching pairs in few tiles
    padding = -len(x) % _TILE
    points, half_squares = _directions(x[order])
    least = _DISTANCE_ROUNDING * np.median(half_squares)
    points = np.pad(points, [(0, padding), (0, 0)])
    half_squares = np.pad(half_squares, (0, padding), constant_values=np.inf)
    words = np.pad(words[order], (0, padding), constant_values=words.max() + 1)
    is_grouped = len(np.unique(groups)) < len(groups)
    groups = np.pad(groups[order].astype(np.int32), (0, padding))
    on_device = torch.from_numpy(points).to(device)
    is_repeat = np.tri(_TILE, dtype=bool)

    bands = [slice(start, start + _TILE) for start in range(0, len(points), _TILE)]
    places = list(combinations_with_replacement(bands, 2))
    every, matching = np.empty((len(places), _TILE, _TILE), np.float32), []
    for tile, (rows, columns) in zip(every, places, strict=True):
        np.add(half_squares[rows, None], half_squares[columns], out=tile)
        tile -= s3geom.linear(on_device[rows], on_device[columns]).cpu().numpy()
        if rows == columns:
            np.copyto(tile, np.inf, where=is_repeat)
        if is_grouped:
            np.copyto(tile, np.inf, where=groups[rows, None] == groups[columns])
        if words[rows][-1] >= words[columns][0]:
            found = tile[words[rows, None] == words[columns]]
            matching.append(found[np.isfinite(found)])
    # Identical points are not at distance 0 after rounding, but they must all tie.
    return every.ravel(), np.maximum(np.concatenate(matching), least)


def _directions(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Float32 points p and numbers h, such that a cosine distance is h[i] + h[j] - p[i].p[j].

    A point at the origin is at distance 1 from all others. Raises ``UndefinedError`` if all the
    points have one direction.
    """
    points = x.astype(float)
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    if not np.isfinite(lengths).all():
        raise s3geom.UndefinedError("the tokens' frames hold NaN or infinity.")
    points /= np.where(lengths > 0, lengths, 1)[:, None]
    half_squares, mean = np.full(len(x), 0.5), points.mean(0)
    if mean @ mean > _NARROW_CONE:
        # Directions are as far apart after a shift, and their small differences keep their digits.
        half_squares += mean @ mean / 2 - points @ mean
        points -= mean
    if not lengths.any() or half_squares.max() < (4 * np.finfo(np.float32).eps) ** 2:
        raise s3geom.UndefinedError("all tokens have the same direction, up to rounding error.")
    return points.astype(np.float32), half_squares.astype(np.float32)
