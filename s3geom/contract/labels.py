"""What a label source is."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from pydantic import PositiveInt, model_validator

from s3geom.contract.contour import Contour
from s3geom.contract.options import Options
from s3geom.contract.own_members import host_option

if TYPE_CHECKING:
    from s3geom.contract.context import Context
    from s3geom.contract.corpus import Utterance
    from s3geom.contract.track import Track

_SILENCE = (
    *("", "sil", "sp", "pau", "silB", "silE", "h#", "epi", "<sil>", "<eps>", "<s>", "</s>"),
    *("<p:>", "<p>", "<silence>", "[silence]", "<pause>", "[pause]"),
)
_UNKNOWN = (
    *("spn", "nsn", "oov", "<unk>", "[unk]", "<noise>", "[noise]", "<spoken_noise>"),
    *("[vocalized-noise]", "[laughter]", "[bracketed]", "<usb>", "<nib>"),
    *("{ns}", "{lg}", "{br}", "{cg}", "{ls}"),
)


class Interval(NamedTuple):
    """A labelled stretch, from ``start`` up to ``end``, in seconds from the utterance's start.

    >>> Interval(0.3, 0.42, "AA").label
    'AA'
    """

    start: float
    end: float
    label: str | float


class IntervalColumns(Sequence[Interval]):
    """A list of ``Interval`` held in three columns, which is quicker where there are millions.

    ``starts`` and ``ends`` are arrays or lists of seconds. Raises ``ValueError`` unless each has
    as many entries as ``labels``.

    >>> IntervalColumns([0.0, 0.3], [0.3, 0.42], ["B", "AA"])[1]
    Interval(start=0.3, end=0.42, label='AA')
    """

    def __init__(self, starts: Any, ends: Any, labels: Sequence[Any]) -> None:
        if not len(starts) == len(ends) == len(labels):
            raise ValueError("starts, ends and labels must be equally long.")
        self.starts, self.ends, self.labels = starts, ends, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Interval]:
        rows = zip(self.starts, self.ends, self.labels, strict=True)
        return map(tuple.__new__, repeat(Interval), rows)  # Interval(*row), but in C

    def __getitem__(self, index: Any) -> Any:
        kind = type(self) if isinstance(index, slice) else Interval
        return kind(self.starts[index], self.ends[index], self.labels[index])

    def __repr__(self) -> str:
        return repr(list(self))


@dataclass(frozen=True)
class Missing:
    """Stands for the label of an utterance that has none. The utterance is left out and counted.

    The report shows ``reason``. Write it as a short fixed phrase, a colon and the details.
    """

    reason: str


Annotation = str | float | Sequence[Interval] | Contour | Missing


class LabelSource(Options):
    """A plugin that gives the class or the number of each utterance, or of each stretch of it.

    A subclass declares its own options as fields, and implements ``read``. The host applies the
    options below to what that returns, and checks the times against the audio.

    >>> class Initial(LabelSource):
    ...     def read(self, utterances, context):
    ...         return {u.id: u.text[0] if u.text else Missing("no text") for u in utterances}
    >>> from s3geom import Context, Utterance
    >>> Initial().read([Utterance("a1", "a1.wav", "ann", text="Hello")], Context())
    {'a1': 'H'}
    """

    measures_audio: ClassVar[bool] = False
    """Set this if the labels come from the audio alone. ``read`` is then given the pieces of a long
    recording. Other sources label the whole of it, and the host cuts what they give."""

    silence: tuple[str, ...] = _SILENCE
    """Timed labels that mean silence, in any letter case or brackets. They become the class SIL."""
    unknown: tuple[str, ...] = _UNKNOWN
    """Timed labels whose frames are left out, in any letter case or brackets."""
    speech: tuple[str, ...] = ()
    """Timed classes that are speech, although they are as long and quiet as pauses."""
    map: dict[str, str] | None = None
    """The class of each symbol, such as {AA: vowel, B: stop}. A symbol it lacks is refused."""
    strip_stress: bool | None = None
    """Remove final digits from timed labels. By default, only if the labels are ARPAbet."""
    strip_positions: bool | None = None
    """Remove Kaldi's _B, _I, _E and _S. By default, only if most symbols have one."""
    check_times: bool = True
    """Refuse timed labels that the audio shows to be at the wrong rate."""
    commonest: PositiveInt | None = None
    """Keep only so many classes, those with most tokens. The others become unknown."""
    numeric: bool = False
    """The label is a number, such as an age or a pitch, and not a class."""

    @model_validator(mode="after")
    def _refuse_commonest_numbers(self) -> Self:
        if self.numeric and commonest_of(self):
            raise ValueError("'commonest' chooses among classes, and this label is of numbers.")
        return self

    @abstractmethod
    def read(
        self, utterances: Sequence[Utterance], context: Context
    ) -> Mapping[str, Annotation] | Track:
        """By utterance id: one class for the whole of it, or its intervals, or ``Missing``.

        An id that is left out counts as missing. Give all utterances the same kind of label.
        Intervals may come in any order, and must not overlap. Time between them is silence.

        If ``numeric`` is set, give numbers or their text in place of classes, or a ``Contour``.
        NaN is unknown, and so is time that nothing covers.

        A source with an option of type ``LabelName`` finds that label in ``context.tracks``. It
        may return a ``Track`` that it made from it, for all the utterances at once.

        Raise ``InputError`` for a fault of the whole source, such as a wrong path. If
        ``context.dry`` is set, raise ``UnavailableError`` instead of starting slow work.
        """

    def read_by_speaker(
        self, utterances: Sequence[Utterance], context: Context
    ) -> Mapping[str, Mapping[str, Sequence[Interval] | Missing]]:
        """For recordings whose labels have a tier for each speaker: by id, each one's intervals.

        Leave out the other utterances, for which the host calls ``read``. It cuts these into
        pieces of one speaker each, who is called by the name that is given here.
        """
        return {}


def commonest_of(source: LabelSource) -> int | None:
    """How many of a label's classes the host keeps, or None for all."""
    return host_option(source, LabelSource, "commonest")
