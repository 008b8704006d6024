import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile

import s3geom
from s3geom.data.annotations import build_track, find_problem
from s3geom.data.audio import decode
from s3geom_plugins.corpora import s3geom_corpora
from s3geom_plugins.labels.aligner import passages, sphinx
from s3geom_plugins.labels.aligner.align import Align
from s3geom_plugins.labels.aligner.lexicon import Lexicon
from s3geom_plugins.labels.formats.textgrid import TextGrid

DEMO = Path(__file__).parents[3] / "recipes" / "demo-corpus"


def measured(utterance):
    samples, rate = decode(utterance)
    checksum = s3geom.digest(samples, rate)
    return replace(utterance, duration=len(samples) / rate, sample_rate=rate, checksum=checksum)


def listed(root):
    return s3geom_corpora()["folder"](root=root).select(s3geom.Context())


@pytest.fixture(scope="module")
def speech():
    return [measured(u) for u in listed(DEMO) if u.speaker == "flite-slt"][:3]


@pytest.fixture
def aligned(monkeypatch):
    """The ids that reach the decoder."""
    ids, real = [], sphinx.align
    monkeypatch.setattr(sphinx, "align", lambda u, words: ids.append(u.id) or real(u, words))
    return ids


def align(utterances, context=None, **options):
    labels = Align(**options).read(utterances, context or s3geom.Context(cores=1))
    return {name: x if isinstance(x, s3geom.Missing) else list(x) for name, x in labels.items()}


def spoken(intervals):
    return [x.label for x in intervals if x.label != "SIL"]


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("“Don’t,” she said—‘it’s FINE’...", "don't she said it's fine"),
        ("A well-known blue-haired mother-in-law", "a well-known blue haired mother-in-law"),
        ("Mr. Smith & Co. came in. Get 'em!", "mr smith and co came in get 'em"),
        ("the café (ﬁne)/bar--yes", "the cafe fine bar yes"),
        ("<s> so [door slams] it is <unk> </s>", "so <unk> it is <unk>"),
        ("?! -- ...", ""),
    ],
)
def test_text_is_normalised(lexicon, text, expected):
    words = lexicon.words(text)
    assert " ".join(spelling for spelling, _ in words) == expected
    assert not any(map(lexicon.lacks, words))


def test_phones_and_words_come_from_one_alignment(speech, aligned):
    one = speech[0]
    words, phones = align([one], tier="words")[one.id], align([one])[one.id]
    assert spoken(words) == one.text.lower().rstrip(".").split()
    assert {x.start for x in words} <= {x.start for x in phones}
    assert find_problem(one, phones) is None
    assert aligned == [one.id]


def test_results_depend_on_neither_order_nor_workers(speech, tmp_path):
    contexts = [s3geom.Context(s3geom.Cache(tmp_path / str(n)), cores=n) for n in (1, 2)]
    forwards = align(speech)
    assert [align(speech[::-1], context) for context in contexts] == [forwards] * 2


def test_only_what_changed_is_aligned_again(speech, aligned, tmp_path, monkeypatch):
    a, b, c = speech
    first = align([a, b])
    with monkeypatch.context() as patch:
        patch.setattr(s3geom, "read_audio", None)
        assert align([a, b]) == first
        assert align([replace(b, id="moved", text=b.text.upper())]) == {"moved": first[b.id]}
    assert aligned == [a.id, b.id]
    aligned.clear()
    align([measured(replace(a, start=0.01)), b, c])
    align([a, replace(b, text=f"{b.text} so")])
    (tmp_path / "extra.txt").write_text(f"{a.text.split()[1]} D IH S\n")
    align([a, b], lexicon=tmp_path / "extra.txt")
    assert aligned == [a.id, c.id, b.id, a.id]


def test_without_a_checksum_the_samples_are_the_key(speech, aligned, tmp_path):
    one = replace(speech[0], path=tmp_path / "a.wav", checksum="")
    samples, rate = soundfile.read(speech[0].path)
    for gain in (1, 1, 0.5):
        soundfile.write(one.path, samples * gain, rate)
        align([one])
    assert len(aligned) == 2


def test_damaged_cache_entries_are_made_again(speech, aligned):
    first, folder = align(speech), s3geom.Cache().folder
    for path in (next(folder.glob("alignment/*/value.json")), *folder.glob("alignments/*/*.jsonl")):
        path.write_text("[")
    assert align(speech) == first
    assert len(aligned) == len(speech) + 1


def test_unknown_words_and_the_extra_lexicon(speech, tmp_path):
    words = speech[0].text.split()
    one = replace(speech[0], text=" ".join([words[0], "dessizhun", *words[2:]]))
    assert "SPN" in spoken(align([one])[one.id])
    path = tmp_path / "extra.dict"
    path.write_text("\ufeff;;; mine\r\nDESSIZHUN(1)\t0.9\td ih0 s ih1 zh ah0 n\r\n", "utf-8")
    assert "D IH S IH ZH AH N" in " ".join(spoken(align([one], lexicon=path)[one.id]))
    path.write_text("cat k æ t\n", "utf-8")
    with pytest.raises(s3geom.InputError, match=r"line 1: .* ARPAbet"):
        align([one], lexicon=path)


def test_another_language_is_refused(speech, aligned):
    with pytest.raises(s3geom.InputError, match="probably not English"):
        align([replace(speech[0], text="Zwölf Boxkämpfer jagen quer über den großen Deich")])
    assert not aligned


def test_missing_and_unfitting_transcripts(speech):
    a, b, c = speech
    labels = align([replace(a, text=None), replace(b, text=b.text * 20), replace(c, text=b.text)])
    assert labels[a.id].reason.startswith("no transcript: ")
    assert labels[b.id].reason.startswith("alignment failed: ")
    assert labels[c.id].reason.startswith("poor alignment: ")
    with pytest.raises(s3geom.InputError, match="no transcript"):
        align([replace(a, text=" ")])


def test_a_transcript_that_is_partly_wrong_is_left_out(speech):
    a, b, _ = speech
    words = a.text.split()
    texts = {"half": " ".join(words[: len(words) // 2]), "extra": f"{a.text} {b.text}"}
    labels = align([replace(a, id=name, text=text) for name, text in texts.items()])
    assert all("does not fit the audio" in labels[name].reason for name in texts)


def test_an_unknown_word_takes_its_own_time_and_moves_no_other(speech):
    for one in speech:
        words = one.text.lower().rstrip(".").split()
        longest = max(words, key=len)
        misspelt = replace(one, text=" ".join(words).replace(longest, longest + longest[-1] * 2))
        right, guessed = (align([u], tier="words")[one.id] for u in (one, misspelt))
        starts = [[x.start for x in tier if x.label != "SIL"] for tier in (right, guessed)]
        np.testing.assert_allclose(*starts, atol=0.06)


def test_a_dry_run_says_what_is_left(speech, aligned):
    dry = s3geom.Context(dry=True)
    first = align(speech[:1])
    with pytest.raises(s3geom.UnavailableError, match=r"2 of 3 utterances remain.*0\.0% of"):
        align(speech, dry)
    assert align(speech[:1], dry) == first
    assert len(aligned) == 1


SCRIPT = """
import sys, s3geom
from s3geom_plugins.corpora import s3geom_corpora
from s3geom_plugins.labels.aligner.align import Align
context = s3geom.Context(cores=2)
Align().read(s3geom_corpora()["folder"](root=sys.argv[1]).select(context), context)
"""


def wait_for(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("gave up waiting")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
def test_a_killed_script_leaves_no_workers_and_resumes(aligned, tmp_path):
    root = tmp_path / "corpus"
    for speaker in ("flite-slt", "flite-rms", "flite-awb"):
        shutil.copytree(DEMO / speaker, root / speaker)
    (tmp_path / "script.py").write_text(SCRIPT)
    done = s3geom.Cache().folder / "alignment"
    with subprocess.Popen([sys.executable, tmp_path / "script.py", root]) as parent:
        try:
            wait_for(lambda: any(done.glob("*")) or parent.poll() is not None)
            children = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert len(children) >= 2
    wait_for(lambda: all(map(has_ended, children)))
    kept = len(list(done.iterdir()))
    utterances = listed(root)
    align(utterances)
    assert 0 < len(aligned) == len(utterances) - kept


def test_agreement_with_an_independent_aligner(shared):
    utterances = list(map(measured, listed(shared / "LibriSpeech" / "train-clean-100")))
    assert len(utterances) == 20
    times = [np.arange(0.0125, u.duration - 0.0125, 0.01) for u in utterances]
    frames = np.repeat(np.arange(20), list(map(len, times))), np.concatenate(times)
    names = []
    for source in Align(), TextGrid(path=shared / "textgrids"):
        track = build_track(source, utterances, source.read(utterances, s3geom.Context(cores=1)))
        names.append(np.array([*track.classes, "SPN"])[track.at(*frames)])
    ours, theirs = names
    assert (ours == theirs)[~np.isin(theirs, ["SIL", "SPN"])].mean() >= 0.83


def test_a_long_recording_is_aligned_in_passages(speech, aligned, tmp_path, monkeypatch):
    expected, offset = [], 0
    for utterance, words in zip(speech, align(speech, tier="words").values(), strict=True):
        expected += [(x.start + offset, x.label) for x in words if x.label != "SIL"]
        offset += utterance.duration
    samples = np.concatenate([s3geom.read_audio(utterance) for utterance in speech])
    soundfile.write(tmp_path / "talk.wav", samples, 16000)
    text = " ".join(utterance.text for utterance in speech)
    talk = measured(s3geom.Utterance("talk", tmp_path / "talk.wav", "ann", text=text, whole="talk"))
    monkeypatch.setattr(passages, "_WINDOW", 500)
    monkeypatch.setattr(passages, "_UNSETTLED", 100)
    found = [x for x in align([talk], tier="words")["talk"] if x.label != "SIL"]
    assert aligned.count("talk") > 1
    assert [x.label for x in found] == [label for _, label in expected]
    errors = np.array([x.start for x in found]) - [start for start, _ in expected]
    assert np.median(np.abs(errors)) < 0.015 and np.abs(errors).max() < 0.15
