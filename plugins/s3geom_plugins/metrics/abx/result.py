"""What ``abx`` reports: the error rate, its interval, and the errors of pairs of phones."""

from typing import Any

import numpy as np

import s3geom
from s3geom_plugins.metrics.abx.items import Items
from s3geom_plugins.metrics.abx.tally import Tally
from s3geom_plugins.metrics.common.jackknife import FEWEST_UNITS

_MOST_CLASSES = 1000  # a larger matrix of errors is not kept
_HARDEST = 3  # pairs that are named


def result_of(tally: Tally, items: Items, lengths: np.ndarray, x_is_drawn: bool) -> s3geom.Result:
    """The result of a tally that has cells.

    ``lengths`` counts each item's frames, and ``x_is_drawn`` says that x's speakers are a sample.
    """
    replicates = tally.replicates(items.speaker_ids)
    low, high = _interval(tally.error(), replicates)
    a, b, errors, speakers = tally.pairs()
    hardest = [items.classes[[*pair]].tolist() for pair in _hardest(a, b, errors, speakers)]
    empty = int(np.sum(lengths == 0))
    details: dict[str, Any] = {
        "items": len(lengths) - empty,
        "items_without_frames": empty,
        "cells": tally.cells(),
        "pairs": len(errors),
        "hardest_pairs": hardest,
    }
    if x_is_drawn:
        details["zerospeech_weighting"] = tally.unweighted_error()
    notes = []
    if empty:
        notes.append(f"{empty:,} of {len(lengths):,} items have no frame, and are left out.")
    if low is None:
        notes.append(f"An interval needs {FEWEST_UNITS} speakers whose errors differ.")
    names = ", ".join("/".join(pair) for pair in hardest)
    return s3geom.Result(
        tally.error(),
        low,
        high,
        chance=0.5,
        message=" ".join(notes),
        details=details,
        arrays=_matrix(items.classes, a, b, errors),
        finding=names and f"The hardest pairs are {names}.",
        replicates=replicates,
    )


def _interval(
    error: float, replicates: s3geom.Replicates | None
) -> tuple[float, float] | tuple[None, None]:
    """The 95% interval, if there are replicates and they differ.

    It is symmetric in the log odds, since small error rates are skewed.
    """
    from scipy.special import expit, logit

    if not (replicates and 0 < error < 1 and replicates.variance() > 0):
        return None, None
    margin = replicates.margin() / (error * (1 - error))
    return float(expit(logit(error) - margin)), float(expit(logit(error) + margin))


def _hardest(a: np.ndarray, b: np.ndarray, errors: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """(pairs, 2): the phones that are most often mistaken, with both orders of a pair averaged.

    A pair that few speakers have is left out, since a handful of triples can give any error.
    """
    pairs, number = np.unique(np.sort([a, b], axis=0).T, axis=0, return_inverse=True)
    means = np.bincount(number, errors) / np.bincount(number)
    support = np.bincount(number, speakers)
    kept = np.flatnonzero((support >= support.max() / 2) & (means > 0))
    return pairs[kept[np.argsort(-means[kept], kind="stable")[:_HARDEST]]]


def _matrix(
    classes: np.ndarray, a: np.ndarray, b: np.ndarray, errors: np.ndarray
) -> dict[str, np.ndarray]:
    """The error of each A (a row) and B (a column) that have a cell, and NaN elsewhere."""
    phones, (rows, columns) = np.unique([a, b], return_inverse=True)
    if len(phones) > _MOST_CLASSES:
        return {}
    matrix = np.full((len(phones), len(phones)), np.nan)
    matrix[rows, columns] = errors
    return {"classes": classes[phones], "pair_errors": matrix}
