"""The conformance checks for corpora and label sources."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from s3geom.base.digests import digest
from s3geom.contract.context import Context
from s3geom.contract.contour import Contour
from s3geom.contract.corpus import Corpus, Utterance
from s3geom.contract.labels import Annotation, LabelSource
from s3geom.contract.track import Track
from s3geom.data.annotations import find_problem
from s3geom.data.inspection import inspect_audio
from s3geom.data.tracks import make_track, parents, reading_order
from s3geom.testing.verdicts import require, require_instance, step

_CHECKED = "<checked>"


def check_corpus(corpus: Corpus, *, context: Context | None = None) -> list[Utterance]:
    """Check that a corpus lists the same, distinct, readable utterances every time.

    All of its audio is decoded, so point it at a few files. Returns the utterances as a label
    source would get them, with their durations. Raises ``AssertionError``, saying what to change.
    """
    require_instance(corpus, Corpus)
    context = context or Context()
    with step("utterances()"):
        listed, again = corpus.select(context), corpus.select(context)
    require(
        listed == again,
        "utterances() gave another list the second time. Derive ids and speakers from the files.",
    )
    return [_checked(utterance) for utterance in listed]


def _checked(utterance: Utterance) -> Utterance:
    for name, value in utterance.fields().items():
        require(
            isinstance(value, str) and (value or name in utterance.metadata),
            f"The {name} of {utterance.id!r} is {value!r}. Give it as text, as recipes do.",
        )
    require(
        isinstance(utterance.path, Path) and utterance.path.is_absolute(),
        f"The path of '{utterance.id}' is {utterance.path!r}. Give an absolute pathlib.Path: "
        "workers run in other folders.",
    )
    with step(f"Reading '{utterance.id}'"):
        facts = inspect_audio(utterance)
    if isinstance(facts, str):
        raise AssertionError(f"A run would leave out '{utterance.id}': {facts}")
    return replace(utterance, **facts["fields"])


def check_label_source(
    source: LabelSource,
    utterances: Sequence[Utterance],
    *,
    labels: Mapping[str, LabelSource] | None = None,
    context: Context | None = None,
) -> None:
    """Check that a source gives each of these utterances a usable label, whatever comes with it.

    Take the utterances from ``dummy_utterances`` or ``check_corpus``. If the source reads other
    labels, ``labels`` gives the source of each. Raises ``AssertionError``, saying what to change.

    >>> import s3geom, tempfile
    >>> class Sex(s3geom.LabelSource):
    ...     def read(self, utterances, context):
    ...         return {u.id: u.metadata["sex"] for u in utterances}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     check_label_source(Sex(), s3geom.testing.dummy_utterances(folder))
    """
    require_instance(source, LabelSource)
    require(
        utterances and all(utterance.duration for utterance in utterances),
        "Give utterances with durations, as dummy_utterances and check_corpus return them.",
    )
    sources = {**(labels or {}), _CHECKED: source}
    for each in sources.values():
        for parent in parents(each):
            require(parent in sources, f"The label '{parent}' is read. Give its source in labels=.")
    context = context or Context()
    together = _labels(sources, utterances, context)
    for others, how in ((utterances[::-1], "in another order"), (utterances[-1:], "alone")):
        for name, label in _labels(sources, others, context).items():
            require(
                label == together[name],
                f"'{name}' got another label when read again, {how}. A label must depend only "
                "on its utterance: look it up by id, and keep no state.",
            )


def _labels(
    sources: Mapping[str, LabelSource], utterances: Sequence[Utterance], context: Context
) -> dict[str, str]:
    """A digest of what the checked source gives for each utterance."""
    tracks: dict[str, Track] = {}
    found = {}
    for name in reading_order(sources):
        given = {parent: tracks[parent] for parent in parents(sources[name])}
        found[name] = _read(sources[name], utterances, replace(context, tracks=given))
        with step("Using the labels"):
            tracks[name] = make_track(sources[name], utterances, found[name])
    checked = found[_CHECKED]
    if not isinstance(checked, Track):
        return {u.id: _digest(checked[u.id]) for u in utterances}
    numbers = np.arange(len(utterances))
    return {u.id: digest(checked.of_utterances(numbers == i)) for i, u in enumerate(utterances)}


def _digest(annotation: Annotation) -> str:
    if isinstance(annotation, Contour):
        return digest(annotation)
    return repr([*annotation] if isinstance(annotation, Sequence) else annotation)


def _read(
    source: LabelSource, utterances: Sequence[Utterance], context: Context
) -> Mapping[str, Annotation] | Track:
    with step("read()"):
        found = source.read(utterances, context)
    if isinstance(found, Track):
        return found
    require(
        isinstance(found, Mapping),
        f"read() gave a {type(found).__name__}. Return a dict from utterance id to label.",
    )
    with step("Using the labels"):
        problems = {u.id: find_problem(u, found.get(u.id)) for u in utterances}
    for name, problem in problems.items():
        require(not problem, f"A run would leave out '{name}': {problem}")
    return found
