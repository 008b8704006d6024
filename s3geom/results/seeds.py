"""From the results that one layer has with several seeds to the one that is reported."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from s3geom.contract.metric import Result, Scale
from s3geom.numerics.uncertainty import Error, seed_variance, with_seeds

_NORMAL_MARGIN = NormalDist().inv_cdf(0.975)  # standard errors


def mean_result(by_seed: Mapping[int, Result], scale: Scale) -> Result:
    """The mean, with every seed's flags and the first one's arrays and finding.

    If a seed has no value there is none, since a mean of the lucky seeds would mislead.
    """
    results = list(by_seed.values())
    first = results[0]
    if len(results) == 1:
        return first
    status = sorted({flag for result in results for flag in result.status})
    message = _message(by_seed)
    value = _mean([result.value for result in results])
    if value is None:
        return Result(None, status=status, message=message)
    low, high = _interval(results, value, scale)
    if low is not None and not _have_intervals(results):
        message = f"{message} The interval covers only the spread between seeds.".strip()
    chance = _mean([result.chance for result in results])
    details = dict(first.details)
    for name in details:
        found = [result.details.get(name) for result in results]
        if all(isinstance(each, float) for each in found):
            details[name] = _mean(found)
    numbers: dict[str, Any] = {"value": value, "low": low, "high": high, "chance": chance}
    return replace(first, **numbers, status=status, message=message, details=details)


def _mean(numbers: Sequence[Any]) -> float | None:
    """None if one is None. Equal numbers keep their last digit."""
    if None in numbers:
        return None
    return numbers[0] + fmean(number - numbers[0] for number in numbers)


def _message(by_seed: Mapping[int, Result]) -> str:
    """What all seeds say, or else each message after the first seed that gave it."""
    seeds: dict[str, int] = {}
    for seed, result in by_seed.items():
        seeds.setdefault(result.message, seed)
    if len(seeds) == 1:
        return next(iter(seeds))
    return " ".join(f"Seed {seed}: {message}" for message, seed in seeds.items() if message)


def _have_intervals(results: Sequence[Result]) -> bool:
    return all(result.low is not None and result.high is not None for result in results)


def _interval(
    results: Sequence[Result], mean: float, scale: Scale
) -> tuple[float, float] | tuple[None, None]:
    """Each arm of the seeds' mean interval, lengthened by their spread. It holds every seed."""
    values = np.array([result.value for result in results])
    arms = np.zeros(2)
    if _have_intervals(results):
        arms = np.array([(result.low, result.high) for result in results]).mean(0) - mean
    elif np.allclose(values, mean, rtol=1e-6, atol=0):
        return None, None
    of_data = Error((arms / _NORMAL_MARGIN) ** 2, np.full(2, np.inf))
    below, above = with_seeds(of_data, seed_variance(values), len(values)).margin()
    low, high = np.clip([mean - below, mean + above], scale.least, scale.most)
    return float(min(low, *values)), float(max(high, *values))
