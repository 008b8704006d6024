"""The options that say how a torch module is read."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from s3geom_plugins.upstreams.common.untrained import MaybeUntrained


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


class ModuleOptions(MaybeUntrained):
    """Which submodules are the layers, and whatever experiments should not be left to find."""

    outputs: Annotated[list[str], Field(min_length=1), BeforeValidator(_listed)]
    """The submodules to read, as a glob such as blocks.* or a list. They count in running order."""
    sample_rate: PositiveInt = 16000
    """The rate of the audio that the model takes."""
    normalize: bool = False
    """Give each waveform a mean of 0 and a variance of 1 first."""
    hop: PositiveFloat | list[PositiveFloat | None] | None = None
    """Samples between frames, for all layers or for each. By default it is measured."""
    first_centre: float | list[float | None] | None = None
    """The sample at the first frame's centre, for all layers or each. By default it is measured."""
    time_axis: int | None = None
    """For a model that pads its input to a fixed length: which axis of the outputs is time."""
