"""A recording counts once, and a name is spelt one way."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import toy

import s3geom
from s3geom.base.spellings import near_twins
from s3geom.data.loading import read_corpus, read_dataset
from s3geom_plugins.labels.metadata import Metadata

DEMO = Path(__file__).parents[2] / "recipes" / "demo-corpus"


class Given(s3geom.Corpus):
    listed: list

    def utterances(self, context):
        return self.listed


def load(utterances, field="speaker", **options):
    """The dataset, and why each other utterance was left out."""
    context = s3geom.Context()
    selection = read_corpus(Given(listed=utterances, **options), context)
    settings = {"mask": None, "min_frames": 1, "max_hours": None, "seed": 0}
    dataset = read_dataset({"label": Metadata(field=field)}, selection, context, **settings)
    return dataset, selection.left_out


@pytest.fixture
def write(tmp_path):
    def write(name, samples, rate=16000, speaker="ann", **options):
        soundfile.write(tmp_path / name, samples, rate)
        return s3geom.Utterance(name, tmp_path / name, speaker, **options)

    return write


@pytest.fixture(scope="module")
def speech():
    samples, rate = soundfile.read(DEMO / "flite-slt/flite-slt-1.ogg")
    return (soxr.resample(samples, rate, 16000) * 20000).astype(np.int16)


def test_copies_in_any_format_count_once(write, speech):
    wave = speech / 2**15
    copies = [
        write("same.flac", speech),
        write("stereo.wav", np.c_[speech, speech]),
        write("segment.wav", np.r_[speech[::-1][:8000], speech], start=0.5),
        write("quiet.wav", wave / 3),
        write("lossy.mp3", np.r_[np.zeros(1105), wave]),
        write("b.ogg", wave),
        write("resampled.wav", soxr.resample(wave, 16000, 44100), 44100),
    ]
    utterances = [*copies, write("first.wav", speech[::-1]), write("one.wav", speech)]
    dataset, left_out = load(utterances, max_left_out=0)
    assert [u.id for u in dataset.utterances] == ["first.wav", "one.wav"]
    assert set(left_out) == {u.id for u in copies}
    assert all("same recording as 'one.wav'" in reason for reason in left_out.values())
    assert set(load(utterances, keep_near_copies=True)[1]) == {u.id for u in copies[:3]}


def test_other_takes_and_edits_are_not_copies(write, speech):
    rng = np.random.default_rng(0)
    wave = speech / 2**15
    edited, peak = wave.copy(), np.abs(wave).argmax()
    edited[peak - 600 : peak + 600] *= -1
    utterances = [
        write("a.wav", wave),
        write("noisy.wav", wave + rng.normal(0, wave.std() / 30, len(wave))),
        write("edited.ogg", edited),
        write("same-contour.ogg", wave * np.repeat(rng.choice([-1, 1], 999), 320)[: len(wave)]),
    ]
    assert load(utterances)[1] == {}


def test_copies_with_two_speakers_are_all_left_out_and_count_as_lost(write, speech):
    utterances = [write("a.wav", speech), write("b.flac", speech, speaker="bob")]
    utterances.append(write("c.wav", speech[::-1]))
    with pytest.raises(s3geom.InputError, match=r"'a.wav' \(speaker 'ann'\), 'b.flac' .*'bob'"):
        load(utterances)
    assert set(load(utterances, max_left_out=0.5)[1]) == {"a.wav", "b.flac"}


def test_the_labelled_copy_is_kept_and_no_value_moves(toy_root):
    recipe = toy.recipe(toy_root, metrics={"isoscore": {}})
    clean = toy.run(toy_root, recipe)
    for path in list(toy_root.glob("audio/*/*.wav")):
        shutil.copy(path, path.with_stem(path.stem.replace("-", "")))
    copied = toy.run(toy_root, recipe)
    assert copied.table["value"].equals(clean.table["value"])
    assert len(copied.run["data"]["left_out"]) == 16


@pytest.mark.parametrize(
    "names",
    [
        ("North", "north"),
        ("a b", "a  b"),
        ("New York", "new_york"),
        ("P 01", "p01"),
        ("é", "e\u0301"),
    ],
)
def test_near_twins(names):
    assert near_twins([*names, "other"]) == " and ".join(map(repr, sorted(names)))


def test_different_names_are_not_twins():
    assert not near_twins(["1-11", "11-1", "111", "-1", "1", "A", "A-", "A+", "má", "mà", "01"])


def test_near_twins_are_refused_only_in_a_field_that_is_used(write, speech):
    utterances = [
        write("a.wav", speech, metadata={"accent": "North"}),
        write("b.wav", speech[::-1], metadata={"accent": "north"}),
    ]
    assert len(load(utterances)[0].utterances) == 2
    for use in ({"field": "accent"}, {"include": {"accent": "North"}}):
        with pytest.raises(s3geom.InputError, match=r"'North' and 'north'.*exact_fields"):
            load(utterances, **use)
    dataset, _ = load(utterances, "accent", exact_fields=["accent"])
    assert dataset.track("label").classes == ("North", "north")


def test_speakers_that_differ_only_in_case(write, speech):
    utterances = [write("a.wav", speech, speaker="aB"), write("b.wav", speech[::-1], speaker="Ab")]
    with pytest.raises(s3geom.InputError, match=r"'Ab' and 'aB'.*exact_fields: \[speaker\]"):
        load(utterances)
    assert load(utterances, exact_fields=["speaker"])[0].track("label").classes == ("Ab", "aB")


def test_near_twins_in_the_field_of_a_split(toy_root):
    rows = [
        f"{path},{path.parent.name},{'Day' if path.stem.endswith('0') else 'day'}\n"
        for path in toy_root.glob("audio/*/*.wav")
    ]
    (toy_root / "list.csv").write_text("path,speaker,session\n" + "".join(rows))
    corpus = {"use": "manifest", "path": str(toy_root / "list.csv")}
    probe = {"label": "phone", "split": "within_speaker", "group_by": "session"}
    with pytest.raises(s3geom.InputError, match="'Day' and 'day'"):
        toy.run(toy_root, toy.recipe(toy_root, corpus=corpus, metrics={"probe": probe}))


def test_long_recordings_are_copies_only_if_their_waveforms_agree(write):
    rng = np.random.default_rng(0)
    levels = np.repeat(rng.uniform(0, 0.1, 125 * 4), 2000)
    one, other = (soxr.resample(rng.normal(0, levels), 8000, 16000) for _ in range(2))
    copy = np.append(np.zeros(800), soxr.resample(one, 16000, 8000))
    files = [write("a.wav", one), write("b.wav", other), write("copy.wav", copy, 8000)]
    dataset, left_out = load(files)
    assert {u.whole for u in dataset.utterances} == {"a.wav", "b.wav"}
    assert list(left_out) == ["copy.wav"]
