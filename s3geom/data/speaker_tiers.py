"""Recordings whose labels have a tier for each speaker: who speaks in them, and when."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from s3geom.base.errors import InputError, errors_about
from s3geom.contract.context import Context, lent_to
from s3geom.contract.corpus import Utterance
from s3geom.contract.labels import Annotation, LabelSource, Missing
from s3geom.contract.own_members import host_method
from s3geom.data.annotations import build_track, find_problem
from s3geom.data.cuts import covered
from s3geom.data.loudness import decibels
from s3geom.data.selection import Selection, Tier
from s3geom.data.tier_speakers import settle_speakers
from s3geom.data.tracks import spans_of

_SAMPLE = 5  # utterances that show whether a corpus without long recordings needs cutting

_Labels = dict[str, dict[str, Annotation]]
"""What one recording's tiers hold, by the speaker's name and then by label."""


def divide_by_speaker(
    sources: Mapping[str, LabelSource], selection: Selection, context: Context
) -> None:
    """Put an utterance for each speaker in the place of each recording that has their tiers.

    Each of those still spans the whole recording, and has an entry in ``selection.tiers``.
    """
    found: dict[str, _Labels] = defaultdict(lambda: defaultdict(dict))
    for label, source in sources.items():
        with errors_about(f"labels.{label}"):
            for name, tiers in _read(source, selection, lent_to(source, context)).items():
                for speaker, annotation in tiers.items():
                    found[name][speaker][label] = annotation
    for copies in selection.copies:  # the one that will be kept is the first with tiers
        copies.sort(key=lambda utterance: utterance.id not in found)
        for copy in copies[1:]:
            found.pop(copy.id, None)
    divided = [utterance for utterance in selection.utterances if utterance.id in found]
    problems = {u.id: problem for u in divided for problem in _problems(u, found[u.id])}
    selection.leave_out(problems)

    with_tiers = {speaker.casefold() for labels in found.values() for speaker in labels}
    utterances = []
    for whole in selection.utterances:
        tiers_here = _tiers(whole, found.get(whole.id, {}), sources, selection)
        if not tiers_here:
            utterances.append(whole)
        is_renamed = len(tiers_here) == 1 and whole.speaker.casefold() not in with_tiers
        for tier in tiers_here:
            utterance = _as_spoken_by(whole, tier.speaker, is_renamed)
            selection.tiers[utterance.id] = tier
            selection.loudness[utterance.id] = selection.loudness[whole.id]
            utterances.append(utterance)
    selection.utterances = utterances
    if selection.tiers or selection.waiting_fields:
        with errors_about("corpus"):
            settle_speakers(selection, context)


def read_whole(
    label: str, source: LabelSource, selection: Selection, context: Context
) -> dict[str, Any]:
    """What a source gives for utterances that are not yet cut, some of which are speakers' tiers.

    The source is asked under the ids that the corpus gave, so once for each speaker of a recording.
    """
    found: dict[str, Any] = {}
    rounds: dict[int, dict[str, Utterance]] = defaultdict(dict)
    asked: Counter[str] = Counter()
    for utterance in selection.utterances:
        tier = selection.tiers.get(utterance.id)
        if tier and label in tier.labels:
            found[utterance.id] = tier.labels[label]
            continue
        name = utterance.whole or utterance.id
        rounds[asked[name]][utterance.id] = replace(utterance, id=name)
        asked[name] += 1
    for utterances in rounds.values():
        given: Any = source.read(list(utterances.values()), context)
        found |= {name: given.get(utterance.id) for name, utterance in utterances.items()}
    return found


def _reader(source: LabelSource) -> Callable[..., Mapping[str, Mapping[str, Annotation]]]:
    return host_method(source, LabelSource.read_by_speaker)


def _read(
    source: LabelSource, selection: Selection, context: Context
) -> Mapping[str, Mapping[str, Annotation]]:
    """The tiers of the recordings that are to be cut by speaker.

    Short files are, beside long ones or if they have no label under the speaker that the corpus
    gives them. Short segments never are: whoever made them has said whose they are.
    """
    if source.numeric:
        return {}
    long = [u for u in selection.utterances if selection.needs_cutting(u)]
    short = [u for u in selection.utterances if not (selection.needs_cutting(u) or _is_part(u))]
    sample = short[:_SAMPLE]
    if long or (_reader(source)(sample, context) and not _has_labels(source, sample, context)):
        return _reader(source)([*long, *short], context)
    return {}


def _has_labels(source: LabelSource, utterances: Sequence[Utterance], context: Context) -> bool:
    try:
        found: Any = source.read(utterances, context)
    except InputError:
        return False
    return any(not find_problem(utterance, found.get(utterance.id)) for utterance in utterances)


def _is_part(utterance: Utterance) -> bool:
    """Whether it is a segment or one channel of its file."""
    return bool(utterance.start) or utterance.end is not None or utterance.channel is not None


def _problems(whole: Utterance, labels: _Labels) -> Iterator[str]:
    """A fault in one tier spoils the recording, since its overlaps with the others are unknown."""
    for speaker, annotations in labels.items():
        for label, annotation in annotations.items():
            problem = find_problem(whole, annotation, is_tier=True)
            if problem and not problem.startswith("empty label"):
                yield f"label '{label}', {problem}, in the tier of '{speaker}'"


def _tiers(
    whole: Utterance, labels: _Labels, sources: Mapping[str, LabelSource], selection: Selection
) -> list[Tier]:
    """Those of the people who speak in this utterance."""
    if not labels:
        return []
    size = len(decibels(selection.loudness[whole.id]))
    sounds = {speaker: np.zeros(size, bool) for speaker in labels}
    speakers = set()
    for speaker, annotations in labels.items():
        for label, annotation in annotations.items():
            if not find_problem(whole, annotation, is_tier=True):
                with errors_about(f"labels.{label}"):
                    track = build_track(sources[label], [whole], {whole.id: annotation})
                sounds[speaker] |= covered(spans_of(track, whole.duration), size)
                if track.is_speech(track.codes).any():
                    speakers.add(speaker)
    own = {speaker for speaker in labels if _is_speaker_of(whole, speaker)}
    if whole.channel is not None or (own and _is_part(whole)):
        speakers &= own
    tiered = {label for annotations in labels.values() for label in annotations}
    tiers = []
    for speaker in sorted(speakers):
        others = np.zeros(size, bool)
        for other in sounds.keys() - {speaker}:
            others |= sounds[other]
        absent = dict.fromkeys(tiered, Missing(f"no label: there is no tier for '{speaker}'"))
        tiers.append(Tier(speaker, whole, {**absent, **labels[speaker]}, sounds[speaker], others))
    return tiers


def _is_speaker_of(whole: Utterance, name: str) -> bool:
    return name.casefold() == whole.speaker.casefold()


def _as_spoken_by(whole: Utterance, speaker: str, is_renamed: bool) -> Utterance:
    """A field such as sex describes the speaker that the corpus names, so the others have none.

    ``is_renamed`` says that the tier is that speaker's, under another name.
    """
    utterance = replace(whole, id=f"{whole.id} ({speaker})", whole=whole.id)
    if _is_speaker_of(whole, speaker):
        return utterance
    metadata = whole.metadata if is_renamed else dict.fromkeys(whole.metadata, "")
    return replace(utterance, speaker=speaker, metadata=metadata)
