"""Bringing the run.json of an earlier format up to date.

The other files have not changed. Format 3 only added two, for replicates and for seeds. Format 4
added each upstream's precision, and the bounds on drift that differences must allow for.
"""

from dataclasses import asdict
from typing import Any

from s3geom.contract.metric import Scale

NO_REPLICATES = "predates_replicates"
"""The key that marks a run of format 1 or 2, also once it is merged or saved again."""
_ACCURACIES = ("probe", "collapsed_probe")


def migrated(run: dict[str, Any]) -> dict[str, Any]:
    """The content of a run.json of any released format, in the current one."""
    if run["format"] == 1:
        run = _format_2(run)
    if run["format"] == 2:
        run = run | {"format": 3, NO_REPLICATES: True}
    if run["format"] == 3:
        upstreams = {
            name: each | {"precision": "float32"} for name, each in run["upstreams"].items()
        }
        run = run | {"format": 4, "upstreams": upstreams}
    return run


def _format_2(run: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no scales and no findings. It had a metric's ``help`` and a key of figures."""
    metrics = {}
    for name, about in run["metrics"].items():
        if about["use"] in _ACCURACIES:
            scale = Scale("higher", least=0, most=1, reading=about["help"])
        else:
            scale = Scale(reading=about["help"])
        metrics[name] = _without(about, "help") | {"scale": asdict(scale), "at_default": None}
    details = [entry | {"finding": ""} for entry in run["details"]]
    return _without(run, "figures") | {"format": 2, "metrics": metrics, "details": details}


def _without(mapping: dict[str, Any], unwanted: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key != unwanted}
