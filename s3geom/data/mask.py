"""Choosing the mask: the label whose silence and unknown frames are left out of all centroids."""

from collections.abc import Mapping

import numpy as np

from s3geom.base.errors import InputError, some
from s3geom.contract.labels import LabelSource, commonest_of
from s3geom.contract.track import Track, step_ends, times
from s3geom.data.selection import Selection
from s3geom.data.tracks import parents
from s3geom.numerics.grouping import merged_starts

_MAX_DISAGREEMENT = 0.05  # of the time; the tiers of one alignment differ only on unknown words


def choose_mask(
    chosen: str | None,
    sources: Mapping[str, LabelSource],
    tracks: Mapping[str, Track],
    selection: Selection,
    notes: list[str],
) -> str | None:
    """The recipe's choice or the default. None if there is none, or a dry run cannot tell yet.

    ``tracks`` are as they are before ``commonest``. Numbers and labels that are made from other
    labels are never the default.
    """
    if chosen is not None:
        if chosen in tracks and not tracks[chosen].timed:
            raise InputError(
                f"centroids.mask: '{chosen}' has no times, and so no silence to leave out."
            )
        return chosen if chosen in tracks else None
    own = [name for name, source in sources.items() if not (source.numeric or parents(source))]
    if any(name in selection.pending for name in own):
        return None
    timed = [name for name in own if tracks[name].timed]
    if len(timed) < 2:
        return next(iter(timed), None)
    phones = [name for name in timed if name.casefold() in ("phone", "phones")]
    whole = [name for name in timed if commonest_of(sources[name]) is None]
    candidates = phones or whole or timed
    finest = min(candidates, key=lambda name: (-_tokens(tracks[name]), name))
    durations = np.array([utterance.duration for utterance in selection.utterances])
    for name in candidates:
        share = _disagreement(tracks[finest], tracks[name], durations)
        if share > _MAX_DISAGREEMENT:
            raise InputError(
                f"centroids.mask: {some(candidates)} are all timed labels, and '{finest}' and "
                f"'{name}' disagree on what is speech for {share:.0%} of the time. Say whose "
                f"silence is left out, as in `centroids: {{mask: {finest}}}`."
            )
    notes.append(
        f"Speech is told from silence by the label '{finest}'. `centroids.mask` chooses another."
    )
    return finest


def _tokens(track: Track) -> int:
    return int(track.is_speech(track.codes).sum())


def _disagreement(first: Track, second: Track, durations: np.ndarray) -> float:
    """The share of the time that is speech under only one of two labels."""
    starts = merged_starts(first.starts, second.starts)
    one, other = (track.is_speech(track.at(*times(starts))) for track in (first, second))
    lengths = step_ends(starts, durations) - starts
    return float(lengths[one != other].sum() / lengths.sum())
