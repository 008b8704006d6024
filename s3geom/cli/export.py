"""``s3geom export``: layers as .npy files."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from s3geom.base.errors import InputError, S3geomError, tells_of_shortage
from s3geom.cli.common import (
    CacheFolder,
    Debug,
    Device,
    Offline,
    Only,
    RecipeName,
    Scheduler,
    Set,
    Workers,
    print_line,
)


def export(
    recipe: RecipeName,
    out: Annotated[Path, Option(help="The files go to OUT/UPSTREAM/layerK/UTTERANCE.npy.")],
    collapse: Annotated[
        str | None, Option(metavar="LABEL", help="Remove this label's principal directions.")
    ] = None,
    directions: Annotated[int | None, Option(min=1, help="How many to remove.")] = None,
    cache: CacheFolder = None,
    overrides: Set = None,
    only: Only = None,
    device: Device = "auto",
    offline: Offline = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    debug: Debug = False,
) -> None:
    """Write the frames of a recipe's upstreams as .npy files."""
    from s3geom import exporting
    from s3geom.contract.context import Context
    from s3geom.engine.retrieval import recipe_for, retrieving
    from s3geom.storage.cache import Cache

    if (collapse is None) != (directions is None):
        raise InputError("give --collapse LABEL and --directions N together.")
    options = {"collapse": collapse, "directions": directions}
    loaded = recipe_for(exporting.Export, options, recipe, overrides or (), only or ())
    for name in loaded.selected:
        exporting.new_folder(out, name)
    context = Context(Cache(cache), offline)
    status = 0
    with retrieving(loaded, context, device, workers, scheduler) as retriever:
        for name in loaded.selected:
            job = retriever.plan.jobs[name]
            try:
                folder = exporting.export(retriever, job, out)
            except S3geomError as error:
                is_bad_input = isinstance(error, InputError) and job.status == "ok"
                if is_bad_input or tells_of_shortage(str(error)):
                    raise
                print_line(f"{name} was not exported: {job.message or error}")
                status = 1
            else:
                print_line(f"Wrote {folder}. `{{use: features, root: {folder}}}` reads it back.")
    raise typer.Exit(status)
