"""From the options of a run to the runner of its tasks. ``run`` and ``check`` refuse alike."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from s3geom.base.errors import InputError
from s3geom.contract.context import Context
from s3geom.engine.devices import check_device_name, resolve_device
from s3geom.engine.precision_check import require_precisions
from s3geom.engine.runners import Runner
from s3geom.recipe.building import Recipe


@contextmanager
def open_runner(
    recipe: Recipe, context: Context, device: str, workers: int | None, scheduler: str | None
) -> Iterator[Runner]:
    """Nothing starts before the first task. A cluster's GPU need not be on this machine."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages: torch encodes a tenth faster
    check_device_name(device)
    if workers and scheduler:
        raise InputError("give --workers or --scheduler, not both.")
    is_remote = scheduler or (recipe.settings.cluster and not workers)
    if not is_remote and device not in ("auto", "cpu"):
        resolve_device(device)
    if not is_remote:
        require_precisions(recipe, context, device)
    if workers or is_remote:
        from s3geom.engine.cluster import cluster_runner

        with cluster_runner(recipe, context, device, workers, scheduler) as runner:
            yield runner
        return
    try:
        yield Runner()
    finally:
        if "torch" in sys.modules:  # else no model was loaded
            from s3geom.engine.models import unload

            unload()
