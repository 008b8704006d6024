"""The account of which utterances are in a study, and why the others are not."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from s3geom.base.errors import InputError, some
from s3geom.contract.context import Context
from s3geom.contract.corpus import Corpus, Utterance
from s3geom.contract.labels import Annotation
from s3geom.data.inspection import inspect_audio
from s3geom.storage.code_digests import module_code
from s3geom.storage.file_digests import remembered


class Tier(NamedTuple):
    """One speaker's share of a recording whose labels have a tier for each speaker."""

    speaker: str
    """As the tier names them."""
    recording: Utterance
    """As the corpus lists it."""
    labels: Mapping[str, Annotation]
    own: np.ndarray
    """For each step of the recording's loudness contour, whether this speaker has a sound."""
    others: np.ndarray
    """The same, for all the other speakers."""


@dataclass
class Selection:
    """The utterances that are still in the study, and why the others are not."""

    corpus: Corpus
    utterances: list[Utterance] = field(default_factory=list)
    with_audio: list[Utterance] = field(default_factory=list)
    """The utterances as they were when their audio had been checked."""
    left_out: dict[str, str] = field(default_factory=dict)
    pending: dict[str, str] = field(default_factory=dict)
    """In a dry run: the labels that would take slow work, with what that is."""
    loudness: dict[str, str] = field(default_factory=dict)
    """Each utterance's packed loudness contour."""
    copies: list[list[Utterance]] = field(default_factory=list)
    """The groups of utterances that hold one recording, each in order of preference."""
    tiers: dict[str, Tier] = field(default_factory=dict)
    """By id, the utterances that stand for one speaker of a recording until that is cut."""
    waiting_fields: set[str] = field(default_factory=set)
    """The fields whose filters are yet to be applied, because only tiers can show who speaks."""

    def admit(self, listed: list[Utterance], context: Context) -> None:
        """Make these the study's utterances. Each that has no checksum is decoded and checked."""
        code = module_code("s3geom.data.inspection").digest
        new = [utterance for utterance in listed if not utterance.checksum]
        found = remembered(
            new,
            lambda u: (u.path, u.start, u.end, u.channel, code),
            inspect_audio,
            "Checking audio",
            context.cache,
            context.progress,
        )
        checked, problems = {}, {}
        for utterance, facts in zip(new, found, strict=True):
            if isinstance(facts, str):
                problems[utterance.id] = facts
            else:
                checked[utterance.id] = replace(utterance, **facts["fields"])
                self.loudness[utterance.id] = facts["loudness"]
        self.utterances = [checked.get(utterance.id, utterance) for utterance in listed]
        self.leave_out(problems)
        self.with_audio = self.utterances

    def needs_cutting(self, utterance: Utterance) -> bool:
        """Whether it is too long to encode whole, or is one speaker's share of a recording."""
        return utterance.duration > self.corpus.max_seconds or utterance.id in self.tiers

    def leave_out(self, reasons: dict[str, str]) -> None:
        """Raises ``InputError`` if more recordings than ``max_left_out`` allows are now lost.

        A recording is not lost while one of its copies remains.
        """
        self.left_out |= reasons
        if self.utterances and not self.left_out:
            return
        self.utterances = [u for u in self.utterances if u.id not in reasons]
        recording = {u.id: group[0].id for group in self.copies for u in group}
        names = {u.whole or u.id for u in self.utterances}
        kept = {recording.get(name, name) for name in names}
        lost = {recording.get(name, name) for name in self.left_out} - kept
        total = len(kept) + len(lost)
        if len(lost) > self.corpus.max_left_out * total or not kept:
            examples = [name for name in reasons if recording.get(name, name) in lost]
            raise InputError(
                f"{len(lost)} of {total} utterances cannot be used, and "
                f"corpus.max_left_out allows {self.corpus.max_left_out:.0%}. Mend them, "
                "exclude them or raise that limit. For example:"
                + "".join(f"\n  {name}: {reasons[name]}" for name in examples[:5])
            )

    def leave_out_disputed_copies(self) -> None:
        """Leave out every copy of a recording that is given two speakers: either may be wrong."""
        reasons: dict[str, str] = {}
        for group in self.copies:
            if len({utterance.speaker for utterance in group}) > 1:
                claims = some(f"'{u.id}' (speaker '{u.speaker}')" for u in group)
                reason = f"copies with different speakers: {claims} are one recording"
                reasons |= {utterance.id: reason for utterance in group}
        self.leave_out(reasons)

    def leave_out_copies(self) -> int:
        """Keep one utterance of each recording. Returns how many others were left out."""
        reasons: dict[str, str] = {}
        for group in self.copies:
            remaining = [utterance for utterance in group if utterance.id not in self.left_out]
            if remaining:
                reason = f"copy: it is the same recording as '{remaining[0].id}', which is kept"
                reasons |= {u.id: reason for u in group if u.id != remaining[0].id}
        self.leave_out(reasons)
        return len(reasons)

    def summary(self) -> str:
        """The first few utterances that were left out, with the reasons."""
        return some((f"{name} ({reason})" for name, reason in self.left_out.items()), 3)
