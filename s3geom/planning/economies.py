"""Changes to a recipe that would make a run fit a smaller disk."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from math import floor, log10

import numpy as np

from s3geom.planning.forecast import Forecast, disk_needed, forecast_of
from s3geom.planning.plan import Plan

LAPTOP_DISK = 30e9


def ways_to_fit(plan: Plan, forecasts: dict[str, Forecast], room: float) -> Iterator[str]:
    """Settings, as ``--set`` options, with each of which the run would need under ``room`` bytes.

    One way stores less audio, and the other measures fewer layers. Either may be impossible.
    """
    for options in (_fewer_hours(plan, forecasts, room), _fewer_layers(plan, forecasts, room)):
        if options:
            yield " ".join(f'--set "{option}"' for option in options)


def _fewer_hours(plan: Plan, forecasts: dict[str, Forecast], room: float) -> list[str]:
    statistics = sum(each.statistics for each in forecasts.values())
    if statistics >= room:
        return []
    share = (room - statistics) / (disk_needed(forecasts) - statistics)
    seconds = plan.dataset.seconds
    hours = share * seconds[plan.dataset.stored].sum() / 3600
    second_digit = 10.0 ** (floor(log10(hours)) - 1)
    hours = floor(hours / second_digit) * second_digit
    return [f"storage.max_hours={hours:.6g}"] if hours * 3600 >= seconds.max() else []


def _fewer_layers(plan: Plan, forecasts: dict[str, Forecast], room: float) -> list[str]:
    """Each upstream keeps as many as fit. The largest is cut first, which may spare the others."""
    options = []
    statistics = sum(each.statistics for each in forecasts.values())
    for name in sorted(forecasts, key=lambda name: -forecasts[name].frames):
        whole = forecasts[name]
        if statistics + whole.frames <= room:
            break
        statistics -= whole.statistics
        fitting = _most_layers(plan, name, whole.layers, room - statistics)
        if fitting is None:
            return []
        statistics += fitting.statistics
        options.append(f"upstreams.{name}.layers={fitting.layers}")
    return options


def _most_layers(plan: Plan, name: str, layers: Sequence[int], room: float) -> Forecast | None:
    """The forecast for the most of these layers that fit, or None if not even one does."""

    def keeping(count: int) -> Forecast:
        expected = forecast_of(plan, name, _spread(layers, count))
        assert expected is not None
        return expected

    def disk(count: int) -> float:
        return disk_needed({name: keeping(count)})

    most = bisect_right(range(1, len(layers)), room, key=disk)
    return keeping(most) if most else None


def _spread(layers: Sequence[int], count: int) -> list[int]:
    """``count`` of the layers, evenly spaced from the first to the last."""
    return [layers[round(place)] for place in np.linspace(0, len(layers) - 1, count)]
