"""Measuring a sample in both precisions, and marking the study's values by what that shows."""

import time
from collections.abc import Iterator

import numpy as np

from s3geom.contract.metric import Result
from s3geom.engine.conductor import Conductor
from s3geom.planning.drift_sample import FRAME_RECORD, reduced_reads, sample_plans
from s3geom.results import drift

_SAFETY = 2  # times the drift on the sample
_LEAST_SHIFT = 1e-6  # that of rounding in float32


def measure_drift(study: Conductor) -> None:
    """Give a bound to each value that rests on an upstream in 16 bits. Call it after ``run``."""
    plan, started = study.plan, time.perf_counter()
    affected = [
        name
        for upstream in study.workloads
        for metric in plan.recipe.metrics.values()
        if reduced_reads(plan, upstream, metric)
        for name in (upstream, *reduced_reads(plan, upstream, metric))
    ]
    if not affected:
        return
    plans = sample_plans(plan, list(dict.fromkeys(affected)))
    reduced, exact = (Conductor(each, study.runner, study.device) for each in plans)
    minutes = reduced.plan.dataset.seconds.sum() / 60
    study.context.progress.say(f"Comparing with float32 on {minutes:.1f} minutes of audio")
    for each in (reduced, exact):
        each.run()
        study.devices |= each.devices
    by_seed = ([each, *each.repeats] for each in (study, reduced, exact))
    for conductors in zip(*by_seed, strict=True):
        _Comparison(*conductors).mark_values()
    study.timings["drift"] = time.perf_counter() - started


class _Comparison:
    """One seed of the study, and of the sample in the recipe's precisions and in float32."""

    def __init__(self, study: Conductor, reduced: Conductor, exact: Conductor) -> None:
        self._study, self._samples, self._plan = study, (reduced, exact), study.plan
        self._seconds = reduced.plan.dataset.seconds.sum()
        self._is_whole = FRAME_RECORD not in reduced.plan.measures
        self._shifts = {
            (name, layer): self._shift(name, layer)
            for name, workload in reduced.workloads.items()
            for layer, metric in workload.results
            if metric == FRAME_RECORD
        }

    def mark_values(self) -> None:
        for upstream, workload in self._study.workloads.items():
            for (layer, name), result in workload.results.items():
                metric = self._plan.recipe.metrics.get(name)
                if metric and reduced_reads(self._plan, upstream, metric):
                    workload.results[layer, name] = self._marked(result, upstream, layer, name)

    def _marked(self, result: Result, upstream: str, layer: int, name: str) -> Result:
        if result.value is None:
            return result
        bound = 0.0
        if not self._is_whole:
            shift = self._shift_read(upstream, layer, name)
            least = drift.least_bound(
                result.value, shift, self._points(result, upstream, layer, name)
            )
            bound = max(least, _SAFETY * shift * self._sensitivity(upstream, name))
        reduced, exact = self._on_sample(upstream, layer, name)
        if reduced.value is None or exact.value is None:
            reason = reduced.message if reduced.value is None else exact.message
            return drift.with_unknown_drift(result, bound, reason)
        if self._is_whole:
            moved = result.value - exact.value
            return drift.with_drift(result, moved, abs(moved), "all the audio")
        return drift.with_drift(result, reduced.value - exact.value, bound, "a sample")

    def _sensitivity(self, upstream: str, name: str) -> float:
        """The metric's largest drift for its shift. On any one layer, it may be small by luck."""
        ratios = [0.0]
        for layer in {layer for layer, _ in self._study.workloads[upstream].results}:
            reduced, exact = (each.value for each in self._on_sample(upstream, layer, name))
            if reduced is not None and exact is not None:
                ratios.append(abs(reduced - exact) / self._shift_read(upstream, layer, name))
        return max(ratios)

    def _on_sample(self, upstream: str, layer: int, name: str) -> Iterator[Result]:
        """In each of the two precisions. An upstream that was given up has its message."""
        for sample in self._samples:
            results = sample.workloads[upstream].results if upstream in sample.workloads else {}
            yield results.get(
                (layer, name), Result(None, message=sample.plan.jobs[upstream].message)
            )

    def _shift(self, upstream: str, layer: int) -> float:
        records = self._on_sample(upstream, layer, FRAME_RECORD)
        reduced, exact = (each.arrays.get("frames", np.empty(0)) for each in records)
        return drift.frame_shift(reduced, exact) if len(reduced) == len(exact) > 0 else 1.0

    def _shift_read(self, upstream: str, layer: int, name: str) -> float:
        """The largest among the layers that the metric may read."""
        needs = self._plan.recipe.metrics[name].resolved_needs()
        whole = {*needs.upstreams, *[upstream] * needs.siblings}
        shifts = [self._shifts[place] for place in self._shifts if place[0] in whole]
        return max(self._shifts.get((upstream, layer), 1.0), *shifts, _LEAST_SHIFT)

    def _points(self, result: Result, upstream: str, layer: int, name: str) -> float:
        """About how many frames, or pooled points, the value is made of."""
        dataset = self._plan.dataset
        needs = self._plan.recipe.metrics[name].resolved_needs()
        seconds = dataset.seconds[dataset.stored if needs.frames else slice(None)].sum()
        frames = next(self._on_sample(upstream, layer, FRAME_RECORD)).value or 0
        return result.details.get("pooled_points", frames * seconds / self._seconds)
