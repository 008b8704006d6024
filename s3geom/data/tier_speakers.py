"""The speakers whom tiers name and a corpus does not list: their names, fields and filters."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from s3geom.base.errors import InputError, some
from s3geom.contract.context import Context, lent_to
from s3geom.contract.corpus import Corpus, Utterance, checked_filter, field_values, in_order, passes
from s3geom.contract.labels import LabelSource
from s3geom.contract.own_members import host_method, host_option
from s3geom.contract.speaker_table import NotListedError, fields_of, read_speakers
from s3geom.data.selection import Selection

_SAMPLE = 20  # utterances that show whether a corpus has tiers for speakers
# Names that annotators and diarisation programs start afresh in each recording.
_PLACEHOLDER = re.compile(
    r"(speaker|spkr?|talker|participant|subject|interviewee|informant)([ _-]*(0?\d|[a-z]))?"
    r"|[a-z]|(sp?)?\d",
    re.IGNORECASE,
)


def select_recordings(
    selection: Selection, sources: Iterable[LabelSource], context: Context
) -> list[Utterance]:
    """What the corpus selects. A filter or table of speakers that only tiers can match waits."""
    corpus, lent = selection.corpus, lent_to(selection.corpus, context)
    notes_before = len(context.notes)
    try:
        return corpus.select(lent)
    except NotListedError:
        listed = list(corpus.utterances(lent))
        sample = listed[:: len(listed) // _SAMPLE + 1]
        readers = (host_method(source, LabelSource.read_by_speaker) for source in sources)
        if not any(read(sample, context) for read in readers):
            raise
    del context.notes[notes_before:]
    own_fields = {name for utterance in listed for name in utterance.fields()} - {"speaker"}
    selection.waiting_fields = {*corpus.include, *corpus.exclude, "speaker"} - own_fields
    changes: dict[str, object] = {
        option: {name: values for name, values in wanted.items() if name in own_fields}
        for option, wanted in {"include": corpus.include, "exclude": corpus.exclude}.items()
    }
    if host_option(corpus, Corpus, "speaker_table"):
        changes["speaker_table"] = None
    return corpus.model_copy(update=changes).select(lent)


def settle_speakers(selection: Selection, context: Context) -> None:
    """Name the speakers of the tiers, give them their fields, and apply the corpus's filters."""
    utterances = _named_apart(selection, context.notes)
    utterances = _with_table(utterances, selection, context.notes)
    selection.utterances = in_order(_filtered(utterances, selection))
    field_values(selection.utterances, "speaker")


def _named_apart(selection: Selection, notes: list[str]) -> list[Utterance]:
    """With the recording before each name that means another person in each recording."""
    scope = host_option(selection.corpus, Corpus, "tier_names")
    unlisted = {
        u.id: u.speaker
        for u in selection.utterances
        if u.id in selection.tiers and u.speaker != selection.tiers[u.id].recording.speaker
    }
    repeated = sorted(name for name, count in Counter(unlisted.values()).items() if count > 1)
    apart = repeated if scope == "recording" else []
    if scope is None:
        apart = [name for name in repeated if _PLACEHOLDER.fullmatch(name)]
        shared = [name for name in repeated if name not in apart]
        for names, meaning, remedy in [
            (apart, "another person in each", "corpus"),
            (shared, "one person in all", "recording"),
        ]:
            if names:
                notes.append(
                    f"Several recordings have tiers for {some(map(repr, names))}. Such a name is "
                    f"taken to mean {meaning}. If not, set `corpus.tier_names: {remedy}`."
                )
    return [
        replace(u, speaker=f"{u.whole} {u.speaker}") if unlisted.get(u.id) in apart else u
        for u in selection.utterances
    ]


def _with_table(
    utterances: list[Utterance], selection: Selection, notes: list[str]
) -> list[Utterance]:
    """With the filled cells of each one's row in the corpus's table of speakers, if it has one."""
    table = host_option(selection.corpus, Corpus, "speaker_table")
    if not table:
        return utterances
    speakers = {utterance.speaker for utterance in utterances}
    if not selection.waiting_fields:  # the table has some of those whom the corpus lists
        speakers |= {tier.recording.speaker for tier in selection.tiers.values()}
    added: list[str] = []
    rows = read_speakers(table, speakers, added)
    notes += [note for note in added if note not in notes]
    cells = {speaker: fields_of(row) for speaker, row in rows.items()}
    return [replace(u, metadata={**u.metadata, **cells.get(u.speaker, {})}) for u in utterances]


def _filtered(utterances: list[Utterance], selection: Selection) -> list[Utterance]:
    """Those that ``include`` and ``exclude`` keep."""
    corpus = selection.corpus
    with_own_tier = {tier.speaker.casefold() for tier in selection.tiers.values()}
    rows = {u.id: _descriptions(u, selection, with_own_tier) for u in utterances}
    every_row = [row for own in rows.values() for row in own]
    for option, wanted in {"include": corpus.include, "exclude": corpus.exclude}.items():
        waiting = {name: wanted[name] for name in wanted if name in selection.waiting_fields}
        checked_filter(option, waiting, every_row)

    kept = [u for u in utterances if passes(rows[u.id], corpus.include, corpus.exclude)]
    if not kept:
        raise InputError("include and exclude leave none of the speakers. Loosen them.")
    return kept


def _descriptions(
    utterance: Utterance, selection: Selection, with_own_tier: set[str]
) -> list[dict[str, str]]:
    """The fields by which a filter may mean this utterance.

    If the recording's listed speaker has no tier, its fields stand for all who speak in it.
    """
    own, tier = utterance.fields(), selection.tiers.get(utterance.id)
    if tier is None:
        return [own]
    rows = [own, {"speaker": tier.speaker, "utterance": tier.recording.id}]
    if tier.recording.speaker.casefold() not in with_own_tier:
        listed = tier.recording.fields()
        rows.append(
            {name: listed[name] for name in listed if name == "speaker" or not own.get(name)}
        )
    return rows
