"""From a recipe's corpus and label sources to a checked dataset."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from s3geom.base.digests import digest
from s3geom.base.errors import InputError, UnavailableError, errors_about, if_room
from s3geom.contract.context import Context, lent_to
from s3geom.contract.corpus import Corpus, Utterance
from s3geom.contract.dataset import Dataset
from s3geom.contract.labels import Annotation, LabelSource, commonest_of
from s3geom.contract.own_members import host_option
from s3geom.contract.track import UNKNOWN, Track
from s3geom.data.annotations import find_problems
from s3geom.data.copies import find_near_copies, group_copies
from s3geom.data.mask import choose_mask
from s3geom.data.pauses import find_unnamed_silence
from s3geom.data.pieces import cut_recordings
from s3geom.data.selection import Selection
from s3geom.data.speaker_tiers import divide_by_speaker, read_whole
from s3geom.data.tier_speakers import select_recordings
from s3geom.data.time_scale import find_end_factor, find_wrong_rate
from s3geom.data.tracks import keep_commonest, make_track, parents, reading_order
from s3geom.storage.code_digests import module_code


def read_corpus(corpus: Corpus, context: Context, sources: Iterable[LabelSource] = ()) -> Selection:
    """Every utterance is decoded once, so that bad audio is found before any model loads.

    A filter may name a speaker whom the corpus lacks, if one of ``sources`` has tiers for speakers.
    """
    selection = Selection(corpus)
    with errors_about("corpus"):
        listed = select_recordings(selection, sources, context)
        selection.admit([replace(u, checksum="") if u.checksum else u for u in listed], context)
        selection.utterances = [
            replace(u, whole=u.id) if selection.needs_cutting(u) else u
            for u in selection.utterances
        ]
        near = [] if corpus.keep_near_copies else _near_copies(selection, context)
        selection.copies = group_copies(selection.utterances, near)
    return selection


def _near_copies(selection: Selection, context: Context) -> list[tuple[str, str]]:
    checksums = {utterance.checksum for utterance in selection.utterances}
    key = digest(module_code("s3geom.data.copies").digest, sorted(checksums))
    find = partial(find_near_copies, selection.utterances, selection.loudness)
    return _cached(key, find, context)


def _cached(key: str, check: Callable[[], Any], context: Context) -> Any:
    """What ``check`` gives, which must be JSON, computed once for each key."""
    stored = context.cache.get("checks", key)
    if stored is None:
        stored = [check()]
        with if_room():
            context.cache.put("checks", key, stored)
    return stored[0]


def read_annotations(
    sources: Mapping[str, LabelSource], selection: Selection, context: Context
) -> dict[str, Any]:
    """What each source gives, leaving out of ``selection`` the utterances that lack a label."""
    annotations: dict[str, Any] = {}
    found: Mapping[str, Annotation] | Track
    for name, source in sources.items():
        with errors_about(f"labels.{name}"):
            try:
                if selection.tiers:
                    found = read_whole(name, source, selection, lent_to(source, context))
                else:
                    found = source.read(selection.utterances, lent_to(source, context))
            except UnavailableError as error:
                if not context.dry:
                    raise
                selection.pending[name] = str(error)
                continue
            annotations[name] = found
            if isinstance(found, Track):
                if not parents(source):
                    raise InputError("only a source that reads another label may return a Track.")
                continue
            problems = find_problems(selection.utterances, found, selection.tiers)
            selection.leave_out({u: f"label '{name}', {why}" for u, why in problems.items()})
    return annotations


def read_dataset(
    sources: Mapping[str, LabelSource],
    selection: Selection,
    context: Context,
    *,
    mask: str | None,
    min_frames: int,
    max_hours: float | None,
    seed: int,
) -> Dataset:
    """Read and check the labels, keep one copy of each recording, and cut the long ones.

    The keywords are the recipe's settings of those names.
    """
    with errors_about("corpus"):
        selection.leave_out_disputed_copies()
    own = {name: source for name, source in sources.items() if not _comes_later(source)}
    divide_by_speaker(own, selection, context)
    if any(map(selection.needs_cutting, selection.utterances)):
        selection.utterances = [_with_recording(utterance) for utterance in selection.utterances]
    annotations = read_annotations(own, selection, context)
    # Only now, because the labels may be under the name of any one of the copies.
    copies = selection.leave_out_copies()
    if copies:
        context.notes.append(
            f"Each recording counts once. Left out as copies: {copies:,} of "
            f"{copies + len(selection.utterances):,} utterances."
        )
    tracks = {}
    for name, found in annotations.items():
        with errors_about(f"labels.{name}"):
            tracks[name] = make_track(sources[name], selection.utterances, found)
            if tracks[name].timed and not tracks[name].numeric:
                _check_against_audio(sources[name], tracks[name], found, selection, context)
    if any(map(selection.needs_cutting, selection.utterances)):
        guide = choose_mask(mask if mask in own else None, own, tracks, selection, [])
        tracks = cut_recordings(selection, tracks, guide, context)
    for name in reading_order(sources):
        if name not in own:
            _add_dependent(name, sources, tracks, selection, context)
    for name, track in tracks.items():
        if (track.codes == UNKNOWN).all():
            raise InputError(f"labels.{name}: it has no value anywhere: all of it is unknown.")
    mask = choose_mask(mask, sources, tracks, selection, context.notes)
    labels = {n: keep_commonest(tracks[n], sources[n]) for n in sources if n in tracks}
    if mask is not None and commonest_of(sources[mask]):  # its rare classes are still speech
        labels[f"{mask} (all classes)"] = tracks[mask]
        mask = f"{mask} (all classes)"
    stored = _stored(selection.utterances, max_hours, seed)
    return Dataset(selection.utterances, labels, stored, mask, min_frames, seed)


def _comes_later(source: LabelSource) -> bool:
    """Whether it is read once the other labels are, and long recordings have been cut."""
    return bool(parents(source)) or source.measures_audio is True


def _with_recording(utterance: Utterance) -> Utterance:
    """With the field ``recording`` if it is a whole file, so that a recipe can name that."""
    if utterance.recording or utterance.start or utterance.end is not None:
        return utterance
    return replace(utterance, recording=utterance.whole or utterance.id)


def _add_dependent(
    name: str,
    sources: Mapping[str, LabelSource],
    tracks: dict[str, Track],
    selection: Selection,
    context: Context,
) -> None:
    """Add to ``tracks`` a label that is made from others of them, or from the audio."""
    source, before = sources[name], selection.utterances
    waiting = [parent for parent in parents(source) if parent in selection.pending]
    if waiting:
        selection.pending[name] = f"it is made from '{waiting[0]}', which is not ready."
        return
    given = {n: keep_commonest(tracks[n], sources[n]) for n in parents(source)}
    found = read_annotations({name: source}, selection, replace(context, tracks=given))
    if len(selection.utterances) < len(before):
        kept = np.array([utterance.id not in selection.left_out for utterance in before])
        tracks |= {other: track.of_utterances(kept) for other, track in tracks.items()}
    if name in found:
        with errors_about(f"labels.{name}"):
            tracks[name] = make_track(source, selection.utterances, found[name])


def _check_against_audio(
    source: LabelSource,
    track: Track,
    annotations: Mapping[str, Annotation],
    selection: Selection,
    context: Context,
) -> None:
    """Refuse times at the wrong rate, and then a speech class that is really silence."""
    utterances, loudness = selection.utterances, selection.loudness
    end_factor = find_end_factor(utterances, annotations)
    check_times = host_option(source, LabelSource, "check_times")
    symbols = source.silence, host_option(source, LabelSource, "speech")

    def find() -> str | None:
        wrong_rate = check_times and find_wrong_rate(utterances, track, loudness, end_factor)
        return wrong_rate or find_unnamed_silence(utterances, track, loudness, *symbols)

    code = module_code("s3geom.data.time_scale", "s3geom.data.pauses").digest
    audio = [(u.checksum, u.speaker, str(u.path), u.channel, u.start) for u in utterances]
    problem = _cached(digest(code, audio, track, end_factor, check_times, symbols), find, context)
    if problem:
        raise InputError(problem)


def _stored(utterances: list[Utterance], max_hours: float | None, seed: int) -> np.ndarray:
    """Whole utterances, in a seeded order that takes one from each speaker in turn."""
    if max_hours is None:
        return np.ones(len(utterances), bool)
    turns: Counter[str] = Counter()
    rounds = defaultdict(list)
    for index in sorted(range(len(utterances)), key=lambda i: digest(seed, utterances[i].id)):
        speaker = utterances[index].speaker
        rounds[turns[speaker]].append(index)
        turns[speaker] += 1
    order = np.concatenate(list(rounds.values()))
    stored = np.zeros(len(utterances), bool)
    stored[order] = np.cumsum([utterances[i].duration for i in order]) <= max_hours * 3600
    if not stored.any():
        raise InputError(f"storage.max_hours: {max_hours} hours hold no whole utterance.")
    return stored
