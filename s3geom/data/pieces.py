"""Replacing long recordings, and those of several speakers, by their pieces."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from s3geom.base.errors import InputError, some
from s3geom.contract.context import Context
from s3geom.contract.corpus import Corpus, Utterance, capped, in_order
from s3geom.contract.own_members import host_option
from s3geom.contract.track import UNKNOWN, Track
from s3geom.data.cuts import LONGEST_PAUSE, SLACK, choose_pieces, covered, usable
from s3geom.data.loudness import FLOOR, STEP, decibels
from s3geom.data.selection import Selection
from s3geom.data.tracks import spans_of

_LONGEST_WORD = 2.0  # seconds


def cut_recordings(
    selection: Selection, tracks: Mapping[str, Track], guide: str | None, context: Context
) -> dict[str, Track]:
    """Put pieces in the place of each utterance that needs cutting, and give their tracks.

    ``guide`` is the label that tells speech from silence, if there is one.
    """
    wholes, corpus = selection.utterances, selection.corpus
    most = min(corpus.max_seconds, host_option(corpus, Corpus, "piece_seconds"))
    timed = {name: track for name, track in tracks.items() if track.timed and not track.numeric}
    owners: dict[str, int] = {}
    pieces = []
    for index, whole in enumerate(wholes):
        own = [whole]
        if selection.needs_cutting(whole):
            parts = {name: track.part(index, index + 1) for name, track in timed.items()}
            own = _pieces(whole, selection, parts, guide, most)
        owners |= {piece.id: index for piece in own}
        pieces += own
    if not pieces:
        raise InputError("corpus: no speech is left once overlapping speech is left out.")
    context.notes.append(_note(selection, pieces, guide, most))
    selection.tiers = {}
    selection.admit(capped(in_order(pieces), corpus), context)

    indices = np.array([owners[utterance.id] for utterance in selection.utterances])
    starts = np.array([utterance.offset for utterance in selection.utterances])
    ends = starts + [utterance.duration for utterance in selection.utterances]
    durations = np.array([whole.duration for whole in wholes])
    return {name: _cut(track, indices, starts, ends, durations) for name, track in tracks.items()}


def _pieces(
    whole: Utterance,
    selection: Selection,
    tracks: Mapping[str, Track],
    guide: str | None,
    most: float,
) -> list[Utterance]:
    """``tracks`` are those of this utterance alone."""
    levels = decibels(selection.loudness[whole.id])
    size = len(levels)
    sounds = {name: spans_of(track, whole.duration) for name, track in tracks.items()}
    speech, not_silence = np.ones(size, bool), np.zeros(size, bool)
    if guide is not None:
        not_silence = covered(sounds[guide], size)
        speech = covered(spans_of(tracks[guide], whole.duration, unknown=False), size)
    tier = selection.tiers.get(whole.id)
    # The guide may label everyone's speech, so only the tiers say whose it is.
    kept = usable(speech & tier.own, tier.others) if tier else usable(speech, np.zeros(size, bool))
    name = whole.whole or whole.id
    pieces = []
    for first, stop in choose_pieces(levels, kept, not_silence, list(sounds.values()), most):
        if levels[first:stop].max() == FLOOR:  # erased or muted
            continue
        offset = round(first * STEP, 2)
        piece = replace(
            whole,
            id=f"{name}-{round(offset * 1000):08d}",
            text=None,
            start=whole.start + offset,
            end=whole.start + (whole.duration if stop == size else round(stop * STEP, 2)),
            whole=name,
            offset=offset,
            checksum="",
        )
        pieces.append(piece)
    return pieces


def _cut(
    track: Track, owners: np.ndarray, starts: np.ndarray, ends: np.ndarray, durations: np.ndarray
) -> Track:
    """The track of stretches of utterances. Part of a phone or a word is unknown.

    What is left of a longer interval, such as a speaking style, keeps its class.
    """
    cut, steps = track.of_stretches(owners, starts, ends)
    if track.numeric:
        return cut
    whole_lengths = track.lengths(durations)[steps]
    is_part = whole_lengths - cut.lengths(ends - starts) > SLACK
    is_lost = track.timed & track.is_speech(cut.codes) & is_part & (whole_lengths <= _LONGEST_WORD)
    return cut.with_codes(np.where(is_lost, UNKNOWN, cut.codes))


def _note(selection: Selection, pieces: list[Utterance], guide: str | None, most: float) -> str:
    """What the report says. ``selection`` still holds the whole recordings."""
    wholes = {
        u.whole or u.id: u.duration for u in selection.utterances if selection.needs_cutting(u)
    }
    pieces = [piece for piece in pieces if piece.whole]
    by_speaker = {u.whole for u in selection.utterances if u.id in selection.tiers}
    recordings = "1 recording was" if len(wholes) == 1 else f"{len(wholes):,} recordings were"
    where = f"at the silences of '{guide}'" if guide else "at quiet stretches"
    note = f"{recordings} cut into {len(pieces):,} pieces of at most {most:g} s, {where}"
    if by_speaker:
        note += f" and by speaker ({some(sorted({piece.speaker for piece in pieces}))})"
    kept = sum(piece.end - piece.start for piece in pieces if piece.end is not None)
    note += f". They hold {kept / 60:,.1f} of the {sum(wholes.values()) / 60:,.1f} minutes"
    if guide:
        overlaps = "Overlapping speech and pauses" if by_speaker else "Pauses"
        note += f". {overlaps} of over {LONGEST_PAUSE:g} s are left out"
    return f"{note}. Each piece is an utterance, but splits and intervals go by its recording."
