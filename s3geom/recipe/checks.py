"""Checks that the labels, metrics, files and layers that a recipe names are there."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from s3geom.base.errors import InputError, unknown_name
from s3geom.contract.label_options import NamedLabel, named_labels, wrong_kind
from s3geom.contract.labels import LabelSource
from s3geom.contract.layer_choice import chosen_layers, counts_from_end
from s3geom.contract.metric import Metric
from s3geom.contract.option_trees import leaves
from s3geom.contract.upstream import Upstream
from s3geom.data.tracks import reading_order
from s3geom.recipe.settings import Settings


def check_labels(
    labels: Mapping[str, LabelSource], metrics: Mapping[str, Metric], mask: str | None
) -> None:
    """Refuse a label that is named somewhere and is absent, of the wrong kind, or in a circle."""
    named = {} if mask is None else {"centroids.mask": NamedLabel(mask, numeric=False)}
    for name, source in labels.items():
        named |= {f"labels.{name}.{key}": v for key, v in named_labels(source).items()}
    for name, metric in metrics.items():
        named |= {f"metrics.{name}.{key}": v for key, v in named_labels(metric, "label").items()}
    for key, label in named.items():
        if label.name not in labels:
            raise InputError(f"{key}: {unknown_name('label', label.name, labels)}")
        is_numeric = labels[label.name].numeric
        if label.numeric not in (None, is_numeric):
            raise InputError(f"{key}: {wrong_kind(label.name, is_numeric)}")
    reading_order(labels)


def check_names(settings: Settings) -> None:
    """Refuse a metric's name that is reserved, or that is used and that the recipe lacks."""
    for name in settings.metrics:
        if name.startswith("centroids:"):
            raise InputError(f"metrics.{name}: names that start with 'centroids:' are reserved.")
    for pair in settings.correlations:
        for name in pair:
            if name not in settings.metrics:
                raise InputError(f"correlations: {unknown_name('metric', name, settings.metrics)}")
    settings.figures.check_names(settings.upstreams, settings.metrics)


def check_paths(sections: dict[str, Any]) -> None:
    """Refuse a path that does not exist, among the options of any plugin in these sections."""
    for leaf in leaves(sections):
        if isinstance(leaf.value, Path) and not leaf.value.exists():
            raise InputError(
                f"{leaf.key}: {leaf.value} does not exist. Paths are relative to the recipe, "
                "or to the working directory when given with --set."
            )


def check_layers(
    upstreams: Mapping[str, Upstream], selected: Collection[str], metrics: Mapping[str, Metric]
) -> None:
    """Refuse a layer that an upstream lacks, or that a metric reads and that is not measured."""
    for name, upstream in upstreams.items():
        measured: Sequence[int] | None = upstream.layers
        shape = upstream.shape()
        if shape:
            measured = chosen_layers(name, measured, shape.layers)
        if not measured or counts_from_end(measured):
            continue
        for key, metric in metrics.items():
            needs = metric.resolved_needs()
            is_read = name in needs.upstreams or (needs.siblings and name in selected)
            absent = [layer for layer in needs.layers if layer not in measured]
            if is_read and absent:
                problem = unknown_name("layer", absent[0], measured)
                raise InputError(f"metrics.{key}: in {name}, {problem}")
