"""All that the host learns from its one pass over an utterance's audio."""

from typing import Any

from s3geom.base.errors import InputError
from s3geom.contract.corpus import Utterance
from s3geom.data.audio import Checksum, decode_blocks
from s3geom.data.loudness import pack_loudness

MIN_SECONDS = 0.1


def inspect_audio(utterance: Utterance) -> dict[str, Any] | str:
    """The "fields" that the host fills in and the "loudness" contour, or else what is wrong."""
    checksum, loudness = Checksum(), ""
    try:
        for samples, rate in decode_blocks(utterance):
            checksum.add(samples)
            loudness += pack_loudness(samples, rate)
    except InputError as error:
        return f"bad audio: {error}"
    duration = checksum.samples / rate
    if duration < MIN_SECONDS:
        return f"too short: {utterance.path} gives {duration:.3f} s, and {MIN_SECONDS} s is needed"
    fields = {"duration": duration, "sample_rate": rate, "checksum": checksum.at(rate)}
    return {"fields": fields, "loudness": loudness}
