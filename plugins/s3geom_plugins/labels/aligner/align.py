"""The built-in forced aligner: what to align, and its cache."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import s3geom
from s3geom_plugins.labels.aligner import passages, sphinx
from s3geom_plugins.labels.aligner.lexicon import Lexicon
from s3geom_plugins.labels.intervals import Intervals
from s3geom_plugins.labels.workers import run_jobs

_MAX_UNKNOWN = 0.2

Jobs = dict[str, tuple[s3geom.Utterance, list[sphinx.Word]]]


class Align(s3geom.LabelSource):
    """Phones or words of English speech, by forced alignment of the corpus's transcripts."""

    tier: Literal["phones", "words"] = "phones"
    """Which labels to give. One alignment serves both."""
    lexicon: Path | None = None
    """Extra pronunciations, one a line: a word, then its ARPAbet phones."""

    def read(
        self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context
    ) -> dict[str, Intervals | s3geom.Missing]:
        lexicon = Lexicon(self.lexicon)
        files = [Path(str(module.__file__)).read_bytes() for module in (sphinx, passages)]
        code = s3geom.digest(files, version("pocketsphinx"), version("soxr"))
        jobs: Jobs = {}
        keys = {}
        for utterance in utterances:
            words = lexicon.words(utterance.text or "")
            if words:
                audio = utterance.checksum or s3geom.read_audio(utterance)
                key = s3geom.digest(code, audio, utterance.sample_rate, words, not utterance.whole)
                keys[utterance.id] = key
                jobs[key] = utterance, words
        if utterances and not jobs:
            causes = "".join(f"\n{note}" for note in context.notes if "Transcripts" in note)
            raise s3geom.InputError(
                "no transcript: 'align' needs the text of each utterance, and the corpus has "
                "none. Add transcripts, or read labels from files with 'ctm' or 'textgrid'."
                f"{causes}"
            )
        unknown = _check_words(lexicon, jobs)
        alignments = _alignments(jobs, unknown, context)
        tiers, lost = {}, 0
        for key, line in alignments:
            alignment = json.loads(line)
            tiers[key] = self._tier(alignment)
            lost += alignment.get("lost", 0) if isinstance(tiers[key], Intervals) else 0
        note = f"Labels from 'align' are machine-made, with pocketsphinx; {unknown}."
        if lost:
            note += f" In long recordings, {lost:,.0f} s do not fit the transcript and are unknown."
        if note not in context.notes:
            context.notes.append(note)
        missing = s3geom.Missing("no transcript: there are no words to align")
        return {u.id: tiers[keys[u.id]] if u.id in keys else missing for u in utterances}

    def _tier(self, alignment: dict[str, Any] | None) -> Intervals | s3geom.Missing:
        if alignment is None:
            return s3geom.Missing("alignment failed: the transcript does not fit the audio")
        score, middle = alignment["worst"]
        if score < passages.POOR_FIT:
            return s3geom.Missing(
                "poor alignment: the transcript does not fit the audio at about "
                f"{middle / sphinx.FRAME_RATE:.1f} s; correct it, or exclude the utterance"
            )
        labels, frames = alignment[self.tier]
        seconds = [frame / sphinx.FRAME_RATE for frame in frames]
        return Intervals(seconds[:-1], seconds[1:], labels)


def _align(utterance: s3geom.Utterance, words: Sequence[sphinx.Word]) -> str:
    return (passages if utterance.whole else sphinx).align(utterance, words)


def _check_words(lexicon: Lexicon, jobs: Jobs) -> str:
    """Say how many of the words are unknown, or refuse if too many are."""
    counts = Counter(word for _, words in jobs.values() for word in words)
    unknown = sorted((-count, word[0]) for word, count in counts.items() if lexicon.lacks(word))
    share = -sum(count for count, _ in unknown) / max(1, counts.total())
    summary = f"{share:.1%} of the words are unknown to the aligner"
    if unknown:
        summary += f" ({s3geom.some(word for _, word in unknown)})"
    if share > _MAX_UNKNOWN:
        raise s3geom.InputError(
            f"{summary}, and the limit is {_MAX_UNKNOWN:.0%}: the text is probably not English. "
            "Add the words with 'lexicon', or align with another tool and use 'ctm' or 'textgrid'."
        )
    return summary


def _alignments(jobs: Jobs, unknown: str, context: s3geom.Context) -> Iterator[tuple[str, str]]:
    """Each job's key and result.

    Results are cached one by one, for a killed run and for other selections of the corpus, and
    then all in one file, which is far quicker to read.
    """
    cache, keys = context.cache, sorted(jobs)
    whole = s3geom.digest(keys)
    entry = cache.open("alignments", whole)
    if entry:
        with (entry / "lines.jsonl").open(encoding="utf-8") as file:
            yield from zip(keys, file, strict=True)
        return

    lines = {key: cache.get("alignment", key) for key in keys}
    left = {key: job for key, job in jobs.items() if lines[key] is None}
    if left and context.dry:
        raise s3geom.UnavailableError(
            f"{len(left)} of {len(jobs)} utterances remain to be aligned; {unknown}."
        )
    if left:
        lines |= run_jobs(_align, left, partial(cache.put, "alignment"), "Aligning", context)
    if not context.dry:
        with (
            cache.create("alignments", whole) as draft,
            (draft / "lines.jsonl").open("w", encoding="utf-8") as file,
        ):
            file.writelines(f"{line}\n" for line in lines.values())
    yield from lines.items()
