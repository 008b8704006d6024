"""The keys of a recipe that belong to the host, and not to a plugin."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from s3geom.contract.options import Options
from s3geom.recipe.figure_settings import FigureSettings


def _entry(value: Any) -> Any:
    """An entry may be only the name of a plugin, or empty."""
    if isinstance(value, str):
        return {"use": value}
    return {} if value is None else value


Entry = Annotated[dict[str, Any], BeforeValidator(_entry)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class CentroidSettings(Options):
    """Which frames and classes count towards centroids."""

    mask: str | None = None
    """The timed label whose silence and unknown frames are left out."""
    min_frames: PositiveInt = 10
    """A class with fewer frames has no centroid."""


class Storage(Options):
    """How much of the disk frames may take, and how the audio is divided into tasks."""

    cache_gb: NonNegativeFloat = 20
    """Stored frames beyond this are dropped once their metrics are done, oldest first."""
    max_hours: PositiveFloat | None = None
    """Store frames for only this much audio, chosen by the seed. Centroids still use it all."""
    shard_seconds: PositiveFloat | None = None
    """The audio in one task. By default 15 minutes, rising to an hour on a large corpus."""


class Cluster(Options):
    """The Slurm jobs that do the work."""

    slurm: dict[str, Any]
    """Arguments of ``dask_jobqueue.SLURMCluster``, such as queue, cores, memory and walltime."""
    jobs: PositiveInt = 1
    gpu: bool = False
    """Ask for one GPU in each job."""


class Settings(Options):
    """A whole recipe. The entries of plugins are still plain mappings here."""

    title: str = ""
    plugins: list[Path] = Field(default_factory=list)
    corpus: Entry
    labels: dict[str, Entry] = Field(default_factory=dict)
    upstreams: dict[str, Entry] = Field(default_factory=dict)
    metrics: dict[str, Entry] = Field(default_factory=dict)
    correlations: list[tuple[str, str]] = Field(default_factory=list)
    figures: FigureSettings = Field(default_factory=FigureSettings)
    centroids: CentroidSettings = Field(default_factory=CentroidSettings)
    storage: Storage = Field(default_factory=Storage)
    cluster: Cluster | None = None
    seed: Seed = 0
    seeds: list[Seed] | None = Field(None, min_length=1)

    @field_validator("seeds")
    @classmethod
    def _refuse_repeats(cls, seeds: list[int] | None) -> list[int] | None:
        if seeds and len(set(seeds)) < len(seeds):
            raise ValueError(f"{seeds} has a seed twice, which would hide the spread. Remove one.")
        return seeds
