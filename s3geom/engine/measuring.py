"""The task that runs metrics on one layer."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from s3geom.base.digests import plain
from s3geom.base.errors import S3geomError, UndefinedError, explain, is_disk_full, unknown_name
from s3geom.contract.dataset import Dataset
from s3geom.contract.layer import Layer, pooled_layer
from s3geom.contract.metric import Flag, Metric, Result, pooling_of
from s3geom.contract.replicates import Replicates
from s3geom.contract.track import times
from s3geom.engine.devices import release_memory, resolve_device
from s3geom.engine.models import unload
from s3geom.numerics.torch_state import full_precision
from s3geom.planning.cached_values import ValueEntry
from s3geom.storage.key_inputs import ChangedError
from s3geom.storage.store import LostEntryError, Store


def measure_layer(
    upstream: str,
    index: int,
    stores: Mapping[str, Store],
    dataset: Dataset,
    device: str,
    metrics: Mapping[str, tuple[Metric, ValueEntry]],
) -> dict[str, tuple[Result, float]]:
    """Each metric's result and seconds. Results are cached as they come, unless they failed."""
    unload()
    layer = Layer(upstream, index, stores, dataset, resolve_device(device))
    results = {}
    for name, (metric, entry) in metrics.items():
        started = time.perf_counter()
        release_memory()
        dataset.used.clear()
        result = measure(metric, layer)
        if "failed" not in result.status:
            try:
                entry.write(stores[upstream].cache, dataset, result)
            except ChangedError as error:
                result = Result(None, status=["failed"], message=str(error))
        results[name] = result, time.perf_counter() - started
    return results


@full_precision()
def measure(metric: Metric, layer: Layer) -> Result:
    """Whatever the metric does, a result of plain values. Only the cache's faults are raised."""
    layer = pooled_layer(layer, pooling_of(metric))
    layer.needs = metric.resolved_needs()
    try:
        returned = metric.compute(layer)
        result = _tidied(returned if isinstance(returned, Result) else Result(float(returned)))
        return _with_token_counts(result, layer)
    except UndefinedError as error:
        return Result(None, status=["undefined"], message=str(error))
    except (Exception, SystemExit) as error:
        if isinstance(error, LostEntryError) or is_disk_full(error):
            raise
        return Result(None, status=["failed"], message=explain(error))


def _with_token_counts(result: Result, layer: Layer) -> Result:
    """If the layer is pooled, say how many points it has, and how many tokens gave none."""
    if layer.pooling is None or not (layer.needs.statistics or layer.needs.frames):
        return result
    dataset = layer.dataset
    utterances = times(layer.pooling.tokens(dataset).middles)[0]
    if layer.needs.statistics:
        tokens, points = len(utterances), layer.frame_counts()["all"]
    else:
        tokens, points = int(dataset.stored[utterances].sum()), len(layer.frames)
    details = {**result.details, "pooled_points": points, "tokens_without_frames": tokens - points}
    lost = f"{tokens - points:,} of {tokens:,} tokens hold no frame's centre, and are left out."
    message = f"{result.message} {lost}".strip() if tokens > points else result.message
    return replace(result, details=details, message=message)


def _tidied(result: Result) -> Result:
    """The result in plain values, with a number that is not finite taken as undefined."""
    status: list[Any] = [result.status] if isinstance(result.status, str) else list(result.status)
    for flag in status:
        if flag not in get_args(Flag):
            raise S3geomError(unknown_name("status", flag, get_args(Flag)))
    value, low, high, chance = map(_finite, (result.value, result.low, result.high, result.chance))
    message = result.message
    if value is None and not {"undefined", "failed"} & {*status}:
        status.append("undefined")
        message = message or f"the metric gave {result.value}"
    arrays = {str(name): np.array(np.asarray(array)) for name, array in result.arrays.items()}
    if any(array.dtype.hasobject for array in arrays.values()):
        raise S3geomError("a result's arrays must hold numbers or strings")
    if not isinstance(result.replicates, Replicates | None):
        raise S3geomError("a result's replicates must be an s3geom.Replicates")
    replicates = None if value is None else result.replicates
    details, finding = plain(dict(result.details)), str(result.finding)
    return Result(value, low, high, chance, status, message, details, arrays, finding, replicates)


def _finite(number: Any) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None
