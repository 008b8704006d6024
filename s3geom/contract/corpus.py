"""What a corpus plugin is."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from s3geom.base.digests import digest
from s3geom.base.errors import InputError, some, unknown_name
from s3geom.base.spellings import near_twins
from s3geom.base.text import escape_bytes, has_stray_bytes
from s3geom.contract.options import Options
from s3geom.contract.own_members import host_option
from s3geom.contract.speaker_table import NotListedError, read_speakers, with_row

if TYPE_CHECKING:
    from s3geom.contract.context import Context

_Filter = Mapping[str, Container[str]]


@dataclass(frozen=True, slots=True)
class Utterance:
    """One speaker's stretch of an audio file.

    >>> Utterance("a1", Path("/data/a1.wav"), "ann", metadata={"sex": "F"}).fields()
    {'sex': 'F', 'speaker': 'ann', 'utterance': 'a1'}
    """

    id: str
    """Unique in the corpus. Label files are found by it."""
    path: Path
    """The audio file, as an absolute path."""
    speaker: str
    text: str | None = None
    """The transcript, which the aligner needs."""
    start: float = 0.0
    """Seconds into the file."""
    end: float | None = None
    """Seconds into the file, or None for its end."""
    channel: int | None = None
    """Counted from 0, or None for the mean of all channels."""
    recording: str | None = None
    """The id of the whole recording, where label files may be keyed and timed by that."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """Any other fields, such as sex or accent, as text."""
    duration: float = 0.0
    """In seconds. The host fills this in from the audio before label sources see it."""
    sample_rate: int = 0
    """The file's own rate. The host fills this in too."""
    checksum: str = ""
    """A digest of the decoded samples, for cache keys. The host fills this in too."""
    exact_fields: tuple[str, ...] = ()
    """The corpus's option of this name. The host fills this in too."""
    whole: str | None = field(default=None, kw_only=True)
    """For a long recording and for the pieces that the host cuts from it: the recording's id."""
    offset: float = field(default=0.0, kw_only=True)
    """For a piece: its start, in seconds from the start of ``whole``."""

    def fields(self) -> dict[str, str]:
        """Everything that filters, ``metadata`` labels and ``group_by`` can name, by its name."""
        recording = {"recording": self.recording} if self.recording else {}
        return {**self.metadata, **recording, "speaker": self.speaker, "utterance": self.id}


def field_values(utterances: Sequence[Utterance], name: str) -> list[str | None]:
    """Each utterance's value of a field, or None where it lacks the field.

    Raises ``InputError`` if two values differ only in letter case, spacing or hyphens, as North
    and north do, unless the corpus lists the field under ``exact_fields``.

    >>> field_values([Utterance("a1", Path("/data/a1.wav"), "ann")], "speaker")
    ['ann']
    """
    values = [utterance.fields().get(name) for utterance in utterances]
    if name == "utterance" or any(name in u.exact_fields for u in utterances):
        return values
    twins = near_twins(value for value in values if isinstance(value, str))
    if twins:
        raise InputError(
            f"the field '{name}' has values that differ only in letter case or spacing: {twins}. "
            "Spell each one way. If they really are different, give the corpus "
            f"`exact_fields: [{name}]`."
        )
    return values


Values = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple | set) else [value]),
]


class Corpus(Options):
    """A plugin that lists utterances.

    A subclass declares its own options as fields, and implements ``utterances``. The host applies
    the options below, and checks the audio.

    >>> class Pair(Corpus):
    ...     def utterances(self, context):
    ...         return [Utterance(name, Path(f"/data/{name}.wav"), name) for name in ("ann", "bob")]
    >>> from s3geom import Context
    >>> [u.id for u in Pair(exclude={"speaker": "ann"}).select(Context())]
    ['bob']
    """

    speaker_table: Annotated[Path | None, "the host's, where a plugin has its own too"] = None
    """A table with the column speaker. Its other columns become fields of each utterance."""
    include: dict[str, Values] = Field(default_factory=dict)
    """Keep the utterances that match on every one of these fields, such as ``{sex: F}``."""
    exclude: dict[str, Values] = Field(default_factory=dict)
    """Drop the utterances that match on any of these fields, such as ``{speaker: [84, 174]}``."""
    max_per_speaker: PositiveInt | None = None
    """After the filters, keep at most this many of each speaker's utterances, at random."""
    seed: int = 0
    """Decides which utterances ``max_per_speaker`` keeps. By default, the recipe's seed."""
    max_left_out: float = Field(0.05, ge=0, le=1)
    """The share of utterances that may be left out for bad audio or labels."""
    max_seconds: PositiveFloat = 120
    """A longer utterance is cut into pieces: a Transformer's memory grows with its length."""
    piece_seconds: PositiveFloat = 15
    """The longest piece. wav2vec 2.0, HuBERT and WavLM were trained on up to 15.6 s."""
    tier_names: Literal["corpus", "recording"] | None = None
    """Where a tier's name means one speaker. Unset: the corpus, but the recording for A or S1."""
    exact_fields: tuple[str, ...] = ()
    """Fields in which values such as aB and Ab really differ. In others, those are refused."""
    keep_near_copies: bool = False
    """Keep lossy, resampled and rescaled copies of a recording, as for a study of codecs."""
    note: str = ""
    """Shown at the top of the report, such as that the speech is synthetic."""

    @abstractmethod
    def utterances(self, context: Context) -> Iterable[Utterance]:
        """List the utterances, in any order, without reading their audio.

        Raise ``InputError`` if the corpus cannot be listed, with the cause and the remedy.
        """

    def select(self, context: Context) -> list[Utterance]:
        """The utterances that the recipe asks for, sorted by speaker and id.

        All that the corpus lists, before any filter, are put in ``context.listed``.
        Raises ``InputError`` if there are none, if an id repeats, if a filter names a field or a
        value that does not occur, or if a speaker or a filtered value is spelt in two ways.
        """
        listed = in_order(map(_with_escaped_names, self.utterances(context)))
        if not listed:
            raise InputError("corpus: it holds no utterances. Check the path in the recipe.")
        table = host_option(self, Corpus, "speaker_table")
        if table:
            rows = read_speakers(table, {u.speaker for u in listed}, context.notes)
            listed = [
                replace(u, metadata=with_row(u.metadata, rows.get(u.speaker))) for u in listed
            ]
        if self.exact_fields:
            listed = [replace(u, exact_fields=self.exact_fields) for u in listed]
        context.listed[:] = listed
        for name in ("speaker", *self.include, *self.exclude):
            field_values(listed, name)
        kept = self._filtered(listed) if self.include or self.exclude else listed
        return capped(kept, self)

    def _filtered(self, listed: list[Utterance]) -> list[Utterance]:
        rows = [utterance.fields() for utterance in listed]
        include = checked_filter("include", self.include, rows)
        exclude = checked_filter("exclude", self.exclude, rows)
        kept = [u for u, row in zip(listed, rows, strict=True) if passes([row], include, exclude)]
        if not kept:
            raise InputError(
                f"corpus: include and exclude leave none of the {len(listed)} utterances. "
                "Loosen them."
            )
        return kept


def in_order(utterances: Iterable[Utterance]) -> list[Utterance]:
    """Sorted by speaker and id. Raises ``InputError`` if an id repeats."""
    ordered = sorted(utterances, key=lambda u: (u.speaker, u.id))
    _refuse_duplicates(ordered)
    return ordered


def capped(utterances: list[Utterance], corpus: Corpus) -> list[Utterance]:
    """Those of some sorted utterances that the corpus's ``max_per_speaker`` keeps."""
    if corpus.max_per_speaker is None:
        return utterances
    chosen = []
    for _, own in groupby(utterances, key=lambda u: u.speaker):
        chosen += sorted(own, key=lambda u: digest(corpus.seed, u.id))[: corpus.max_per_speaker]
    return in_order(chosen)


def _with_escaped_names(utterance: Utterance) -> Utterance:
    """A file's name may hold bytes that are not UTF-8, which no table or page can."""
    names = {"id": utterance.id, "speaker": utterance.speaker, "recording": utterance.recording}
    if not any(map(has_stray_bytes, [*names.values(), *utterance.metadata.values()])):
        return utterance
    changes: dict[str, Any] = {key: escape_bytes(name) for key, name in names.items() if name}
    metadata = {key: escape_bytes(value) for key, value in utterance.metadata.items()}
    return replace(utterance, metadata=metadata, **changes)


def passes(rows: list[dict[str, str]], include: _Filter, exclude: _Filter) -> bool:
    """Whether the filters keep an utterance. A condition holds if it does in any of its rows."""

    def holds(name: str, values: Container[str]) -> bool:
        return any(name in row and row[name] in values for row in rows)

    return all(starmap(holds, include.items())) and not any(starmap(holds, exclude.items()))


def checked_filter(
    option: str, wanted: Mapping[str, list[str]], rows: list[dict[str, str]]
) -> dict[str, set[str]]:
    """A filter, once each of its fields and values is known to occur in the corpus."""
    for name, values in wanted.items():
        present = {row[name] for row in rows if name in row}
        if not present:
            names = sorted({known for row in rows for known in row})
            raise NotListedError(f"corpus.{option}: {unknown_name('field', name, names)}")
        for value in values:
            if value not in present:
                problem = unknown_name(name, value, sorted(present))
                raise NotListedError(f"corpus.{option}.{name}: {problem}")
    return {name: set(values) for name, values in wanted.items()}


def _refuse_duplicates(utterances: list[Utterance]) -> None:
    first: dict[str, Utterance] = {}
    repeats = []
    for utterance in utterances:
        if utterance.id in first:
            repeats.append(utterance)
        first.setdefault(utterance.id, utterance)
    if repeats:
        one = repeats[0]
        raise InputError(
            f"corpus: duplicate utterance ids: {some(dict.fromkeys(u.id for u in repeats))}. "
            f"'{one.id}' stands for {first[one.id].path} and for {one.path}. "
            "Remove one, or give each its own id."
        )
