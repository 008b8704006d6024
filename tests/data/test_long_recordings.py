"""Long recordings, made of tones whose times are known. Here, long is over 6 s."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import toy

import s3geom
from s3geom.data.cuts import choose_pieces, covered, usable
from s3geom.data.loading import read_corpus, read_dataset
from s3geom.recipe.building import build_recipe
from s3geom.recipe.document import read_document
from s3geom_plugins.metrics.abx.items import items_of_file
from s3geom_plugins.metrics.frame_geometry.pwcca import Pwcca
from s3geom_plugins.metrics.probes import splits

RATE = 16000
SPEAKER = {"use": "metadata", "field": "speaker"}


def phrases(rng, start, stop):
    """Runs of phones with pauses between them, at times that are on no grid."""
    rows, time = [], start
    while time < stop - 1.5:
        for _ in range(rng.integers(4, 10)):
            end = round(time + rng.uniform(0.06, 0.15), 3)
            rows.append((time, end, str(rng.choice(list(toy.PHONES)))))
            time = end
        time = round(time + rng.uniform(0.15, 0.4), 3)
    return rows


def write(path, seconds, tiers):
    """A recording in which each phone is a tone, and its TextGrid."""
    rng = np.random.default_rng(list(path.name.encode()))
    t = np.arange(seconds * RATE) / RATE
    wave = rng.normal(0, 0.001, len(t))
    lines = ['"ooTextFile"', '"TextGrid"', f"0 {seconds} <exists> {len(tiers)}"]
    for name, rows in tiers.items():
        lines.append(f'"IntervalTier" "{name}" 0 {seconds} {len(rows)}')
        for start, end, phone in rows:
            lines.append(f'{start} {end} "{phone}"')
            part = slice(round(start * RATE), round(end * RATE))
            wave[part] += 0.2 * np.sin(2 * np.pi * toy.PHONES[phone] * t[part])
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave, RATE)
    path.with_suffix(".TextGrid").write_text("\n".join(lines))


def recipe(root, labels=None, **corpus):
    return {
        "corpus": {"use": "folder", "root": str(root), "max_seconds": 6, "piece_seconds": 4}
        | corpus,
        "labels": {"speaker": SPEAKER, "phone": {"use": "textgrid"}} if labels is None else labels,
        "upstreams": {"logmel": {}},
        "metrics": {"isoscore": {}},
    }


def load(root, labels=None, **corpus):
    return load_recipe(recipe(root, labels, **corpus))


def load_recipe(given):
    built, context = build_recipe(read_document(given, ())), s3geom.Context()
    selection = read_corpus(built.corpus, context, built.labels.values())
    options = {"mask": None, "min_frames": 1, "max_hours": None, "seed": 0}
    return read_dataset(built.labels, selection, context, **options), " ".join(context.notes)


def tokens(dataset, speaker=None):
    """The phones of the pieces, timed from the start of their files."""
    track = dataset.track("phone")
    owners, starts = track.steps()
    rows = []
    for step in np.flatnonzero(track.is_speech(track.codes)):
        piece = dataset.utterances[owners[step]]
        start = piece.start + starts[step]
        end = start + track.lengths(dataset.seconds)[step]
        if speaker in (None, piece.speaker):
            rows.append((round(start, 3), round(end, 3), track.classes[track.codes[step]]))
    return sorted(rows)


def speakers(dataset):
    return sorted({utterance.speaker for utterance in dataset.utterances})


@pytest.fixture
def talks(tmp_path):
    """Two recordings of each of two speakers."""
    rng = np.random.default_rng(0)
    for name in ("ann/a1", "ann/a2", "bob/b1", "bob/b2"):
        write(tmp_path / f"audio/{name}.wav", 10, {"phones": phrases(rng, 0.3, 10)})
    return tmp_path / "audio"


def interview(path, first, second, form="{} - phones"):
    rng = np.random.default_rng(list(path.name.encode()))
    rows = phrases(rng, 0.2, 8), phrases(rng, 5.5, 14)
    write(path, 14, {form.format(first): rows[0], form.format(second): rows[1]})
    return rows


def test_every_phone_is_kept_whole_and_cuts_fall_in_silence(tmp_path):
    rng = np.random.default_rng(1)
    rows = phrases(rng, 0.3, 12) + phrases(rng, 18, 30)
    write(tmp_path / "ann/talk.wav", 30, {"phones": rows})
    dataset, notes = load(tmp_path)
    assert tokens(dataset) == rows
    assert dataset.seconds.max() <= 4 and 20 < dataset.seconds.sum() < 25  # less the long pause
    assert "1 recording was cut into" in notes and "silences of 'phone'" in notes
    whole, _ = soundfile.read(tmp_path / "ann/talk.wav", dtype="float32")
    for piece in dataset.utterances:
        assert (piece.whole, piece.recording) == ("talk", "talk")
        assert not any(start < piece.start < end for start, end, _ in rows)
        expected = whole[round(piece.start * RATE) : round(piece.end * RATE)]
        np.testing.assert_array_equal(s3geom.read_audio(piece), expected)


def test_without_timed_labels_cuts_fall_where_it_is_quiet(tmp_path):
    rows = phrases(np.random.default_rng(2), 0.3, 30)
    write(tmp_path / "ann/talk.wav", 30, {"phones": rows})
    dataset, notes = load(tmp_path, {"speaker": SPEAKER})
    assert dataset.seconds.sum() == pytest.approx(30) and dataset.seconds.max() <= 4
    assert not any(start < u.start < end for start, end, _ in rows for u in dataset.utterances)
    assert "at quiet stretches" in notes


def test_a_long_segment_is_cut_in_the_time_of_its_file(tmp_path):
    rows = phrases(np.random.default_rng(3), 5.2, 20)
    write(tmp_path / "talk.wav", 20, {"phones": rows})
    (tmp_path / "list.csv").write_text("id,path,speaker,start,end\npart,talk.wav,ann,5,20\n")
    given = recipe(tmp_path) | {"corpus": {"use": "manifest", "path": str(tmp_path / "list.csv")}}
    given["corpus"] |= {"max_seconds": 6}
    assert tokens(load_recipe(given)[0]) == rows


@pytest.mark.parametrize(
    ("form", "tier"),
    [("{} - phones", "phones"), ("phones@{}", "phones"), ("{} (ph)", "{speaker} (ph)")],
)
def test_speakers_are_cut_apart_and_overlaps_left_out(tmp_path, form, tier):
    ann, bob = interview(tmp_path / "all/one.wav", "Ann", "Bob", form)
    dataset, notes = load(tmp_path, {"phone": {"use": "textgrid", "tier": tier}})
    assert speakers(dataset) == ["Ann", "Bob"] and "by speaker (Ann, Bob)" in notes
    for name, own, other in [("Ann", ann, bob), ("Bob", bob, ann)]:
        for piece in (u for u in dataset.utterances if u.speaker == name):
            assert all(
                min(piece.end, end) - max(piece.start, start) < 0.011 for start, end, _ in other
            )
        clear = [
            row for row in own if not other[0][0] - 0.1 < row[1] or row[0] > other[-1][1] + 0.1
        ]
        found = tokens(dataset, name)
        assert set(clear) <= set(found) and len(clear) > 20 and len(found) < len(own)


def test_speech_in_nobodys_tier_is_nobodys(tmp_path):
    rng = np.random.default_rng(4)
    ann, stranger, bob = (phrases(rng, start, start + 5) for start in (0.2, 5.2, 10.2))
    tiers = {"phones": ann + stranger + bob, "Ann - words": ann, "Bob - words": bob}
    write(tmp_path / "all/one.wav", 15, tiers)
    labels = {"phone": {"use": "textgrid"}, "word": {"use": "textgrid", "tier": "words"}}
    dataset, _ = load(tmp_path, labels)
    assert (tokens(dataset, "Ann"), tokens(dataset, "Bob")) == (ann, bob)


def test_an_interviewer_who_speaks_alone_does_not_get_the_guests_fields(tmp_path):
    alone = {"Host - phones": phrases(np.random.default_rng(5), 0.2, 8)}
    write(tmp_path / "ann/preamble.wav", 8, alone)
    interview(tmp_path / "ann/talk.wav", "ann", "Host")
    (tmp_path / "s.csv").write_text("speaker,sex\nann,F\n")
    dataset, _ = load(tmp_path, speaker_table=str(tmp_path / "s.csv"))
    found = {(u.speaker, u.metadata["sex"]) for u in dataset.utterances}
    assert found == {("ann", "F"), ("Host", "")}


def test_a_name_means_one_person_unless_it_is_a_placeholder(tmp_path):
    for name in ("one", "two"):
        interview(tmp_path / f"all/{name}.wav", "Ann", "B")
    assert speakers(load(tmp_path)[0]) == ["Ann", "one B", "two B"]
    assert speakers(load(tmp_path, tier_names="corpus")[0]) == ["Ann", "B"]
    assert len(speakers(load(tmp_path, tier_names="recording")[0])) == 4


@pytest.mark.parametrize("folders", [("all", "all"), ("Bob", "Cy")])
def test_filters_and_the_table_of_speakers_reach_those_of_tiers(tmp_path, folders):
    root, table = tmp_path / "audio", tmp_path / "speakers.csv"
    interview(root / folders[0] / "one.wav", "Ann", "Bob")
    interview(root / folders[1] / "two.wav", "Ann", "Cy")
    table.write_text("speaker,role\nAnn,host\nBob,guest\nCy,guest\n")
    dataset, _ = load(root, speaker_table=str(table))
    roles = {(u.speaker, u.metadata["role"]) for u in dataset.utterances}
    assert roles == {("Ann", "host"), ("Bob", "guest"), ("Cy", "guest")}
    for choice in [
        {"exclude": {"speaker": "Ann"}},
        {"exclude": {"role": "host"}},
        {"include": {"role": "guest"}},
    ]:
        assert speakers(load(root, speaker_table=str(table), **choice)[0]) == ["Bob", "Cy"]
    with pytest.raises(s3geom.InputError, match=r"Anne.*Ann"):
        load(root, exclude={"speaker": "Anne"})


def test_pieces_of_a_recording_share_a_side_and_a_unit(talks, tmp_path):
    dataset, _ = load(talks)
    (tmp_path / "split.csv").write_text("utterance,side\na1,train\na2,test\nb1,test\nb2,train\n")
    for split in [
        splits.within_speaker(dataset, None),
        splits.from_file(dataset, tmp_path / "split.csv"),
    ]:
        places = set(zip(dataset.wholes, split.sides, split.units, strict=True))
        assert len(places) == len(set(split.units)) == 4 < len(dataset.utterances)
        assert split.unit == "recording" and set(split.sides) == {splits.TRAIN, splits.TEST}


def test_one_recording_for_each_speaker_cannot_be_split_within_speakers(talks):
    dataset, _ = load(talks, include={"utterance": ["a1", "b1"]})
    with pytest.raises(s3geom.InputError, match=r"more than one recording.*group_by: utterance"):
        splits.within_speaker(dataset, None)
    assert len(set(splits.within_speaker(dataset, "utterance").sides)) == 2


def test_interviews_may_lie_in_one_folder(tmp_path):
    interview(tmp_path / "one.wav", "Ann", "Bob")
    for name in ("cy", "di"):
        write(
            tmp_path / f"{name}.wav",
            8,
            {"phones": phrases(np.random.default_rng([*name.encode()]), 0.3, 8)},
        )
    with pytest.raises(s3geom.InputError, match="speaker_from: file"):
        load(tmp_path)
    assert speakers(load(tmp_path, speaker_from="file")[0]) == ["Ann", "Bob", "cy", "di"]


def test_pwcca_refuses_a_label_with_one_recording_for_each_class(talks):
    dataset, _ = load(talks, speaker_from="file")
    with pytest.raises(s3geom.InputError, match="several recordings of each class"):
        Pwcca(label="speaker").check(dataset)


def test_those_who_share_a_recording_share_a_side(tmp_path):
    for name, pair in {"one": ("Ann", "Bob"), "two": ("Cy", "Di")}.items():
        interview(tmp_path / f"all/{name}.wav", *pair)
    split = splits.across_speaker(load(tmp_path)[0], None)
    assert split.record["test_speakers"] in (["Ann", "Bob"], ["Cy", "Di"])
    alone = splits.across_speaker(load(tmp_path, include={"utterance": "one"})[0], None)
    assert len(alone.record["test_speakers"]) == 1 and "both sides" in alone.message


def test_a_study_of_long_recordings(talks, tmp_path):
    metrics = {
        "accuracy": {"use": "probe", "label": "phone", "split": "within_speaker"},
        "leaky": {"use": "probe", "label": "phone", "split": "frames"},
        "pwcca": {"label": "phone"},
    }
    results = toy.run(tmp_path, recipe(talks) | {"metrics": metrics}, out=tmp_path / "out")
    accuracy = results.table.set_index("metric").loc["accuracy"]
    assert accuracy.value > 0.9
    page = (tmp_path / "out/report.html").read_text()
    assert "4 recordings were cut" in page and "test recordings, not 2" in page
    assert "test recordings, not 4" in page
    checked = results.run["metrics"]["pwcca"]["checked"]
    assert len({name.split("-")[0] for name in checked["test_utterances"]}) == 1


def test_an_item_file_is_timed_from_the_start_of_its_recordings(talks, tmp_path):
    rows = phrases(np.random.default_rng(0), 0.3, 10)  # those of a1
    lines = [f"a1 {start} {end} {phone} x x ann\n" for start, end, phone in [*rows, (1, 9, "s")]]
    header = "#file onset offset #phone prev-phone next-phone speaker\n"
    (tmp_path / "a.item").write_text(header + "".join(lines))
    dataset, _ = load(talks)
    owners = np.repeat(np.arange(len(dataset.seconds)), np.rint(dataset.seconds * 100).astype(int))
    times = np.concatenate(
        [u.start + (np.arange(round(u.duration * 100)) + 0.5) / 100 for u in dataset.utterances]
    )
    frames = SimpleNamespace(framing=SimpleNamespace(rate=100), utterances=owners)
    first, stop = items_of_file(dataset, tmp_path / "a.item").rows(frames)
    found = np.c_[times[first], times[stop - 1]][stop > first]
    np.testing.assert_allclose(found, [row[:2] for row in rows], atol=0.01)
    assert np.sum(stop == first) == 1


@pytest.mark.parametrize("seed", range(20))
def test_pieces_cover_what_is_kept_once_and_none_is_too_long(seed):
    rng = np.random.default_rng(seed)
    size, most = 3000, rng.uniform(0.5, 15)
    own, other = (np.sort(rng.uniform(0, 60, n)).reshape(-1, 2).T for n in (200, 8))
    speech, others = covered(own, size), covered(other, size)
    kept = usable(speech, others)
    assert not (kept & (others | usable(others, speech))).any()
    assert kept[speech & ~others].all()
    pieces = list(choose_pieces(rng.normal(size=size), kept, speech, [own], most))
    assert all(one[1] <= following[0] for one, following in pairwise(pieces))
    used = covered(np.array(pieces).reshape(-1, 2).T * 0.02, size)
    assert all(0.1 < (stop - first) * 0.02 <= most for first, stop in pieces)
    lost = np.flatnonzero(np.diff(kept & ~used, prepend=False, append=False)).reshape(-1, 2)
    assert not (used & ~kept).any() and (np.diff(lost) * 0.02 <= 0.1).all()
