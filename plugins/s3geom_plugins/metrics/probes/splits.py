"""Which utterances a probe trains on and which it is tested on."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

import s3geom

TRAIN, TEST, UNUSED = 0, 1, -1
_SIDES = {"train": TRAIN, "test": TEST}
_BY_PIECE = (
    "more recordings. group_by: utterance puts pieces of one recording on both sides, where the "
    "room and the microphone can stand in for the speaker"
)

_Utterances = list[s3geom.Utterance]


@dataclass(frozen=True)
class Split:
    """Arrays have one entry for each utterance of the dataset."""

    sides: np.ndarray
    """``TRAIN``, ``TEST``, or ``UNUSED`` for an utterance whose frames are not stored."""
    units: np.ndarray
    """What is independent on the test side: the number of the speaker, group or utterance."""
    unit: str
    record: dict[str, Any]
    """What run.json keeps: enough to make the split again."""
    message: str = ""


def across_speaker(dataset: s3geom.Dataset, group_by: str | None) -> Split:
    """Half of the speakers on each side. Speakers who share a group stay together.

    So do those who share a long recording, unless that leaves nobody to test on.
    """
    stored, message = _stored(dataset), ""
    groups = list(_groups(stored, group_by).values()) if group_by else []
    pieces = [utterance for utterance in stored if utterance.whole]
    party = _parties(stored, [*groups, *_by_whole(pieces).values()])
    if len(party[stored[0].speaker]) == len(party):
        party = _parties(stored, groups)
        message = "Long recordings link all the speakers, so some recordings are on both sides."
    names = {speaker: min(members) for speaker, members in party.items()}
    if len(set(names.values())) < 2:
        cause = f"every speaker shares a {group_by} with another" if len(party) > 1 else ""
        raise s3geom.InputError(
            f"split: across_speaker has nothing to test on: {cause or 'there is one speaker'}. "
            "Use split: within_speaker, or a corpus with more speakers."
        )
    sizes, tested = [0, 0], set()
    for name in _shuffled(set(names.values()), dataset.seed):
        side = TEST if sizes[TEST] < sizes[TRAIN] else TRAIN
        sizes[side] += len(party[name])
        if side == TEST:
            tested |= party[name]
    sides = _sides(dataset, {u.id for u in stored if u.speaker in tested})
    record = {"train_speakers": sorted(set(party) - tested), "test_speakers": sorted(tested)}
    units = _numbered(names.get(u.speaker, "") for u in dataset.utterances)
    return Split(sides, units, "speaker", record, message)


def _parties(utterances: _Utterances, groups: Iterable[_Utterances]) -> dict[str, set[str]]:
    """For each speaker, all those whom a chain of groups links to them."""
    party = {speaker: {speaker} for speaker in {u.speaker for u in utterances}}
    for members in groups:
        joined = set().union(*(party[name] for name in {u.speaker for u in members}))
        party.update(dict.fromkeys(joined, joined))
    return party


def within_speaker(dataset: s3geom.Dataset, group_by: str | None) -> Split:
    """Half of each speaker's utterances on each side, as nearly as whole groups allow.

    By default, the pieces of a long recording are a group.
    """
    stored, unit = _stored(dataset), group_by or dataset.whole_noun
    groups = _groups(stored, group_by) if group_by else _by_whole(stored)
    counts: list[Counter[str]] = [Counter(), Counter()]
    tested: set[str] = set()
    for name in _shuffled(groups, dataset.seed):
        lead = 0  # of the training side, in utterances of this group's speakers
        for speaker in {u.speaker for u in groups[name]}:
            lead += counts[TRAIN][speaker] - counts[TEST][speaker]
        side = TEST if lead > 0 else TRAIN
        for utterance in groups[name]:
            counts[side][utterance.speaker] += 1
            if side == TEST:
                tested.add(utterance.id)
    if not tested:
        remedy = "drop group_by" if group_by else "more utterances"
        raise s3geom.InputError(
            f"split: within_speaker has nothing to test on: no speaker has more than one {unit}. "
            f"Use split: across_speaker, or {_BY_PIECE if unit == 'recording' else remedy}."
        )
    untested = sorted(set(counts[TRAIN]) - set(counts[TEST]))
    message = ""
    if untested:
        message = f"Speakers with no {unit} to spare are only trained on: {s3geom.some(untested)}."
    record = {"test_utterances": sorted(tested), "untested_speakers": untested}
    units = _numbered(
        u.fields().get(group_by, "") if group_by else _whole(u) for u in dataset.utterances
    )
    return Split(_sides(dataset, tested), units, unit, record, message)


def from_file(dataset: s3geom.Dataset, path: Path) -> Split:
    """The sides in a table with the columns ``utterance`` and ``side``. It may list others too.

    A piece of a long recording has the side of that recording, unless it is listed itself.
    """
    listed: dict[str, tuple[int, int]] = {}
    for row in s3geom.read_table(path, ["utterance", "side"]):
        name, side = normalize("NFC", row["utterance"]), _SIDES.get(row["side"].lower())
        if side is None:
            problem = s3geom.unknown_name("side", row["side"], _SIDES)
            raise s3geom.InputError(f"{row.where}: {problem}")
        listed.setdefault(name, (side, row.line))
        if listed[name][0] != side:
            raise s3geom.InputError(
                f"{row.where}: utterance '{name}' is on the other side in line {listed[name][1]}. "
                "Remove one of the two."
            )
    stored = _stored(dataset)
    names = {u.id: normalize("NFC", u.id) for u in stored}  # an accent has two Unicode forms
    names |= {u.id: normalize("NFC", _whole(u)) for u in stored if names[u.id] not in listed}
    lacking = sorted({_whole(u) for u in stored if names[u.id] not in listed})
    if lacking:
        raise s3geom.InputError(
            f"{path} gives no side to {len(lacking)} of {len(_by_whole(stored))} utterances: "
            f"{s3geom.some(lacking)}. It names {s3geom.some(listed, 3) or 'none'}. "
            "Add a row for each, or filter them out of the corpus."
        )
    tested = {u.id for u in stored if listed[names[u.id]][0] == TEST}
    if len(tested) in (0, len(stored)):
        raise s3geom.InputError(
            f"{path} puts none of the corpus's utterances on the {'train' if tested else 'test'} "
            "side. Move some there."
        )
    sides = _sides(dataset, tested)
    unused = len(listed.keys() - names.values())
    record = {"test_utterances": sorted(tested), "unused_rows": unused}
    if shares_speakers(dataset, sides):
        return Split(sides, dataset.wholes, dataset.whole_noun, record)
    return Split(sides, dataset.speakers, "speaker", record)


def shares_speakers(dataset: s3geom.Dataset, sides: np.ndarray) -> bool:
    """Whether some speaker has utterances on both the training and the test side."""
    return bool(np.isin(dataset.speakers[sides == TEST], dataset.speakers[sides == TRAIN]).any())


def _stored(dataset: s3geom.Dataset) -> list[s3geom.Utterance]:
    return list(compress(dataset.utterances, dataset.stored))


def _whole(utterance: s3geom.Utterance) -> str:
    """Its id or, for a piece, that of the long recording."""
    return utterance.whole or utterance.id


def _by_whole(utterances: _Utterances) -> dict[str, _Utterances]:
    groups = defaultdict(list)
    for utterance in utterances:
        groups[_whole(utterance)].append(utterance)
    return groups


def _sides(dataset: s3geom.Dataset, tested: set[str]) -> np.ndarray:
    sides = [TEST if utterance.id in tested else TRAIN for utterance in dataset.utterances]
    return np.where(dataset.stored, sides, UNUSED).astype(np.int8)


def _groups(utterances: list[s3geom.Utterance], field: str) -> dict[str, list[s3geom.Utterance]]:
    groups = defaultdict(list)
    for utterance, value in zip(utterances, s3geom.field_values(utterances, field), strict=True):
        if not value:
            fields = utterance.fields()
            known = [name for name in fields if fields[name]]
            problem = s3geom.unknown_name("field", field, known)
            raise s3geom.InputError(f"group_by: for utterance {utterance.id}, {problem}")
        groups[value].append(utterance)
    return groups


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    """A random order that depends on neither the order given nor the random generator's version."""
    return sorted(names, key=lambda name: s3geom.digest(seed, name))


def _numbered(names: Iterable[str]) -> np.ndarray:
    return np.unique(list(names), return_inverse=True)[1]
