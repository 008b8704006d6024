"""From what a label source gives to its finished track, also for sources that read other labels."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from s3geom.base.errors import InputError
from s3geom.contract.corpus import Utterance
from s3geom.contract.label_options import named_labels
from s3geom.contract.labels import Annotation, LabelSource, commonest_of
from s3geom.contract.track import Track
from s3geom.data.annotations import build_track
from s3geom.data.numbers import build_numbers
from s3geom.data.symbols import with_classes


def parents(source: LabelSource) -> list[str]:
    """The labels that a source reads."""
    return [label.name for label in named_labels(source).values()]


def reading_order(sources: Mapping[str, LabelSource]) -> list[str]:
    """The labels, each after those that it reads. Raises ``InputError`` for a circle."""
    graph = {name: parents(source) for name, source in sources.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = " reads ".join(f"'{name}'" for name in reversed(error.args[1]))
        raise InputError(
            f"labels: {circle}, which is a circle. A label cannot be made from itself."
        ) from None


def make_track(
    source: LabelSource, utterances: Sequence[Utterance], found: Mapping[str, Annotation] | Track
) -> Track:
    """What ``read`` gave, with all of the source's options applied but ``commonest``."""
    if not isinstance(found, Track):
        return (build_numbers if source.numeric else build_track)(source, utterances, found)
    if found.numeric != source.numeric:
        raise InputError(
            f"{type(source).__name__} gives {'numbers' if found.numeric else 'classes'}, but its "
            f"option 'numeric' is {str(source.numeric).lower()}."
        )
    return found if found.numeric else with_classes(source, found, found.classes)


def spans_of(track: Track, duration: float, unknown: bool = True) -> np.ndarray:
    """(2, spans): when the tokens of one utterance start and end, and its unknown stretches."""
    chosen = track.codes != track.silence if unknown else track.is_speech(track.codes)
    starts = track.steps()[1]
    return np.stack([starts, starts + track.lengths([duration])])[:, chosen]


def keep_commonest(track: Track, source: LabelSource) -> Track:
    """Make unknown all but the source's ``commonest`` classes, which are those with most tokens.

    Ties go by the classes' order. Silence stays, and is not one of them.
    """
    count = commonest_of(source)
    if count is None:
        return track
    tokens = np.bincount(track.codes[track.is_speech(track.codes)], minlength=len(track.classes))
    kept = {*np.argsort(-tokens, kind="stable")[:count].tolist(), track.silence}
    names = [name if code in kept else None for code, name in enumerate(track.classes)]
    return track.renamed(names)
