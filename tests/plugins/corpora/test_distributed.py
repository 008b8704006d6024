"""Well-known corpora in the layouts in which they are distributed, and tables of speakers."""

import json
import os
import random
from pathlib import Path

import pytest
from test_corpora import Given, lay_out, select

import s3geom
from s3geom_plugins.corpora import CmuArctic, Folder, L2Arctic, Manifest, Vctk
from s3geom_plugins.labels import Festival, Htk


def texts(utterances):
    return {u.id: u.text for u in utterances}


def first_labels(source, utterances):
    found = source.read(utterances, s3geom.Context())
    return [None if isinstance(x, s3geom.Missing) else x[0].label for x in found.values()]


@pytest.fixture
def vctk(tmp_path):
    files = {
        "speaker-info.txt": "ID  AGE  GENDER  ACCENTS  REGION COMMENTS \n"
        "225  31  F    Welsh    North  Wales\ns5  40  M  Irish (no text)\n",
        "README.txt": "About",
        "txt/p225/p225_001.txt": "One.\n",
        "labs/p225/p225_001.lab": "0 1 a\n",
    }
    for name in ("p225/p225_001", "p225/p225_002", "s5/s5_001"):
        files |= {f"wav48_silence_trimmed/{name}_mic{n}.flac": "" for n in "12"}
    return lay_out(tmp_path, files)


def test_vctk(vctk):
    found = select(Vctk, root=vctk, microphone="mic2")
    assert texts(found) == {"p225_001_mic2": "One.", "p225_002_mic2": None, "s5_001_mic2": None}
    fields = [[u.fields().get(name) for name in ("age", "accent", "region")] for u in found[1:]]
    assert fields == [["31", "Welsh", "North Wales"], ["40", "Irish", None]]
    assert first_labels(Htk(path=vctk), found) == ["a", None, None]


def test_vctk_as_a_plain_folder(vctk):
    found = select(Folder, root=vctk, pattern="*_mic1.flac")
    assert [(u.speaker, u.text) for u in found] == [("p225", "One."), ("p225", None), ("s5", None)]
    context = s3geom.Context()
    both = Folder(root=vctk).select(context)
    assert not any(u.text for u in both) and "fits both" in context.notes[0]
    with pytest.raises(s3geom.InputError, match=r"fits both.*'pattern'"):
        first_labels(Htk(path=vctk), both)


def test_cmu_arctic(tmp_path):
    for speaker in ("bdl", "aew"):
        files = {"wav/a1.wav": "", "orig/a1.wav": "", "pm_lab/a1.lab": "#\n1 125 0\n"}
        files |= {"lab/a1.lab": f"#\n1 125 {speaker}\n", "etc/txt.done.data": '( a1 "Hi, you." )\n'}
        lay_out(tmp_path / f"cmu_us_{speaker}_arctic", files)
    found = select(CmuArctic, root=tmp_path)
    assert [(u.speaker, u.text, u.metadata.get("gender")) for u in found] == [
        ("aew", "Hi, you.", None),
        ("bdl", "Hi, you.", "M"),
    ]
    for path in (None, tmp_path):
        assert first_labels(Festival(path=path, subfolder="lab"), found) == ["aew", "bdl"]
        with pytest.raises(s3geom.InputError, match=r"pm_lab.*'subfolder'"):
            first_labels(Festival(path=path), found)


def test_l2_arctic(tmp_path):
    files = {"README.md": "Text\n|Speaker|Gender|Native Language|\n|---|\n|ABA|M|Arabic|2|\n"}
    for name in ("ABA/{}/a1", "ABA/{}/a2", "SKA/{}/a1", "suitcase_corpus/{}/aba"):
        files |= {name.format("wav") + ".wav": "", name.format("transcript") + ".txt": name}
    root = lay_out(tmp_path, files | {"ABA/annotation/a2.TextGrid": ""})
    found = select(L2Arctic, root=root, include={"native_language": "Arabic"})
    assert [(u.speaker, u.text, u.metadata["annotated"]) for u in found] == [
        ("ABA", "ABA/{}/a1", "no"),
        ("ABA", "ABA/{}/a2", "yes"),
        ("ABA", "suitcase_corpus/{}/aba", "no"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_no_utterance_gets_another_ones_labels(tmp_path, seed):
    """Each label file holds the name of its own audio. Some files and recordings are missing."""
    rng = random.Random(seed)
    audio, labels = rng.choice(
        [
            ("c/{s}/wav/{n}.wav", "c/{s}/lab/{n}.lab"),
            ("c/{s}/{d}/wav/{n}.wav", "c/{s}/{d}/lab/{n}.lab"),
            ("c/{s}/{d}/{n}.wav", "c/{s}/{d}/{n}.lab"),
            ("c/{s}/{d}/{n}.wav", "labs/{s}/{d}/{n}.lab"),
            ("c/wav/{s}/{n}_mic1.wav", "c/txt/{s}/{n}.lab"),
        ]
    )
    expected, kept = {}, rng.choice([0.3, 0.8])
    names = [{"s": s, "d": d, "n": n} for s in ("ann", "bob") for d in "xy" for n in "123"]
    for name in {audio.format(**name): name for name in names}.values():
        path, has_labels = audio.format(**name), not expected or rng.random() < kept
        lay_out(
            tmp_path, {path: ""} | ({labels.format(**name): f"0 1 {path}"} if has_labels else {})
        )
        expected[tmp_path / path] = path if has_labels else None
    found = select(Folder, root=tmp_path / "c", max_per_speaker=rng.choice([1, 2, 6]), seed=seed)
    source = Htk(path=rng.choice([tmp_path, None]) if "{s}/lab" in labels else tmp_path)
    given = source.gather(found, s3geom.Context())
    own = {u.path: given[u.id] for u in found}
    own = {path: None if isinstance(x, s3geom.Missing) else x[0].label for path, x in own.items()}
    assert own == {u.path: expected[u.path] for u in found}


def test_a_shorter_name_is_not_a_stand_in_for_a_missing_file(tmp_path):
    files = {"ann/a_1.wav": "", "ann/a_2.wav": "", "ann/a_1.txt": "one", "ann/a.txt": "about"}
    files |= {"bob/b.wav": "", "ann/b.txt": "ann's, whose audio is gone"}
    found = select(Folder, root=lay_out(tmp_path, files))
    assert texts(found) == {"a_1": "one", "a_2": None, "b": None}


def test_a_transcript_with_the_audios_very_name_comes_first(tmp_path):
    files = {"ann/a.wav": "", "ann/a.english.txt": "yes", "ann/a.lab": "oui"}
    assert texts(select(Folder, root=lay_out(tmp_path, files))) == {"a": "oui"}


def test_a_transcript_beside_a_recording_is_its_own_and_no_others(tmp_path):
    files = {"ann/a.wav": "", "ann/a.lab": "oui", "ann/english/a.txt": "yes"}
    files |= {"ann/day1/b.wav": "", "ann/day2/b.mp3": "", "ann/day2/b.txt": "day two"}
    found = select(Folder, root=lay_out(tmp_path, files), pattern="*.wav")
    assert texts(found) == {"a": "oui", "b": None}


@pytest.mark.parametrize(
    "others",
    [
        ["bob/day1/b.wav", "bob/day2/b.mp3", "bob/day2/b.lab"],
        ["bob/b.wav", "bob/b_words.lab"],
        ["bob/b_mic1.wav", "bob/b.lab"],
    ],
)
def test_a_missing_label_file_has_no_stand_in_near_the_audio(tmp_path, others):
    files = dict.fromkeys(["ann/a.wav", "ann/a.lab", *others], "0 1 a")
    found = select(Folder, root=lay_out(tmp_path, files), pattern="*.wav")
    assert first_labels(Htk(), found) == ["a", None]


def test_labels_beside_another_recording_are_taken_only_from_a_folder_apart(tmp_path):
    names = ["ann/a.wav", "ann/a.lab", "bob/day1/b.wav", "bob/day2/b.mp3", "bob/day2/b.lab"]
    root = lay_out(tmp_path, dict.fromkeys(names, "0 1 a"))
    found = select(Folder, root=root, pattern="*.wav")
    assert first_labels(Htk(path=root), found) == ["a", None]
    assert first_labels(Htk(path=root / "bob/day2"), found[1:]) == ["a"]


def test_a_longer_name_is_passed_over_if_another_recording_has_it(tmp_path):
    names = ["ann/a.wav", "ann/a_trimmed.wav", "ann/a_trimmed.lab"]
    root = lay_out(tmp_path, dict.fromkeys(names, "0 1 a"))
    found = select(Folder, root=root, pattern="a.wav")
    with pytest.raises(s3geom.InputError, match="no label"):
        first_labels(Htk(), found)
    (root / "ann/a_trimmed.wav").unlink()
    assert first_labels(Htk(), found) == ["a"]


def test_a_numbered_take_does_not_get_the_labels_of_its_name(tmp_path):
    files = dict.fromkeys(["ann/story_1.wav", "ann/story_2.wav", "ann/story.lab"], "0 1 a")
    found = select(Folder, root=lay_out(tmp_path, files), max_per_speaker=1)
    with pytest.raises(s3geom.InputError, match="no label"):
        first_labels(Htk(), found)


@pytest.mark.parametrize(("corpus", "name"), [(CmuArctic, "cmu_us_{}_arctic"), (L2Arctic, "{}")])
def test_an_arctic_that_is_unpacked_one_folder_down(tmp_path, corpus, name):
    lay_out(tmp_path, {f"ARCTIC/{name.format(s)}/wav/a1.wav": "" for s in ("bdl", "slt")})
    assert [u.speaker for u in select(corpus, root=tmp_path)] == ["bdl", "slt"]


def test_one_speakers_sessions_are_not_taken_for_speakers(tmp_path):
    root = lay_out(tmp_path, {"ann/day1/1.wav": "", "ann/day2/2.wav": ""})
    assert {u.speaker for u in select(Folder, root=root)} == {"ann"}


def test_a_name_that_is_not_utf8_is_escaped(tmp_path):
    name = os.fsdecode(b"Ren\xe9/caf\xe9")
    try:
        lay_out(tmp_path, {f"{name}.wav": "", f"{name}.lab": "0 1 a\n"})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    (u,) = select(Folder, root=tmp_path)
    assert (u.id, u.speaker, u.path.exists()) == ("caf%E9", "Ren%E9", True)
    assert first_labels(Htk(), [u]) == ["a"]


def manifest(folder, text, name="m.tsv", **options):
    return select(Manifest, path=lay_out(folder, {name: text}) / name, **options)


def test_common_voice(tmp_path):
    sentences = ['"So it begins', "plain", 'and ends"', '"Go," he said']
    rows = "".join(f"c{i}\t{i}.mp3\t{text}\t2\t\n" for i, text in enumerate(sentences))
    lay_out(tmp_path, {"clips/0.mp3": ""})
    found = manifest(tmp_path, "client_id\tpath\tsentence\tup_votes\tage\n" + rows)
    assert [u.text for u in found] == sentences and found[0].path.exists()


def test_loose_quotes_swallow_no_row_that_lacks_its_last_cells(tmp_path):
    text = 'speaker,path,text,age,gender\nc,1.mp3,"So it\nc,2.mp3,ends"\n'
    assert texts(manifest(tmp_path, text.replace(",", "\t"))) == {"1": '"So it', "2": 'ends"'}
    with pytest.raises(s3geom.InputError, match=r"line 2: .*runs on"):
        manifest(tmp_path, text, "m.csv")


def test_an_offset_beside_an_onset_is_the_end(tmp_path):
    (u,) = manifest(tmp_path, "path,speaker,Onset,Offset,duration\n~a.wav,ann,1,1.5,500\n")
    assert (u.path.name, u.start, u.end) == ("~a.wav", 1, 1.5)
    (u,) = manifest(tmp_path, "path,speaker,offset,duration\na.wav,ann,1,0.5\n")
    assert (u.start, u.end) == (1, 1.5)
    line = json.dumps({"path": "a.wav", "speaker": "ann", "onset": 1, "offset": 1.5})
    (u,) = manifest(tmp_path, line, "m.jsonl")
    assert (u.start, u.end) == (1, 1.5)


def test_nemo(tmp_path):
    lines = [
        {"audio_filepath": "r.wav", "offset": 1.5, "duration": 2, "text": "é", "speaker": 7},
        {"audio_filepath": "r.wav", "duration": 1, "speaker": 7, "lang": "fr"},
        {"audio_filepath": "s.wav", "offset": 0, "duration": None, "speaker_id": "x"},
    ]
    found = manifest(tmp_path, "\n\n".join(map(json.dumps, lines)), "m.json")
    assert [(u.id, u.speaker, u.text, u.start, u.end, u.metadata.get("lang")) for u in found] == [
        ("r-00000000", "7", None, 0, 1, "fr"),
        ("r-00001500", "7", "é", 1.5, 3.5, None),
        ("s", "x", None, 0, None, None),
    ]
    text = '{"audio_filepath": "r.wav", "duration": 1.2, "label": "ann"}'
    (whole,) = manifest(tmp_path, text, speaker_column="label")
    assert (whole.speaker, whole.end) == ("ann", None)


def test_fairseq(tmp_path):
    lay_out(tmp_path, {"m.wrd": "ONE\n\n", "audio/x": ""})
    text = "audio\n84/1/84-1-0.flac\t16000\n9\\2\\9-2-0.flac\t32000\n"
    assert [(u.speaker, u.text, u.path) for u in manifest(tmp_path, text)] == [
        ("84", "ONE", tmp_path / "audio/84/1/84-1-0.flac"),
        ("9", None, tmp_path / "audio/9/2/9-2-0.flac"),
    ]
    assert [u.speaker for u in manifest(tmp_path, text, speaker_pattern=r"/(\d)/")] == ["1", "2"]
    text = "id\taudio\tn_frames\ttgt_text\tspeaker\tsrc_text\nu\ta.wav\t9\tJa\ts\tYes\n"
    assert texts(manifest(tmp_path, text)) == {"u": "Yes"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".\ntrain/ann/1.wav\t9\ntest/bob/2.wav\t9\n", "corpus.speaker_pattern"),
        ("/no/such\nann/1.wav\t9\nbob/2.wav\t9\n", "corpus.audio_root"),
        (".\nann/1.wav\t9\nbob/2.wav\n", "line 3: expected a file, a tab"),
        ("id\taudio\tn_frames\nu\tall.zip:8:90\t9\n", "within an archive"),
        ('{"audio_filepath": "a.wav", "text": "hi"}\n', "column speaker. It has: path, text"),
        ('{"audio_filepath": "a.wav"}\n{"audio_filepath":\n', "line 2: expected one whole JSON"),
        ('{"audio_filepath": "a.wav", "offset": "0:01"}\n', "line 1: start is '0:01'"),
        ('{"audio_filepath": "a\\u0000.wav"}\n', "line 1: .* zero byte"),
        ('{"text": "hi"}\n', "line 1: path is empty"),
    ],
)
def test_bad_manifests_of_other_tools(tmp_path, text, message):
    with pytest.raises(s3geom.InputError, match=message):
        manifest(tmp_path, text)


def test_a_speaker_table_gives_fields_to_any_corpus(tmp_path):
    table = lay_out(tmp_path, {"s.csv": "Who\nID;First language;Sex\n007;NA;\n84;ga;F\n9;x;M\n"})
    context = s3geom.Context()
    found = Given(speaker_table=table / "s.csv", exclude={"first_language": "ga"}).select(context)
    assert {(u.speaker, u.metadata.get("first_language"), u.metadata["sex"]) for u in found} == {
        ("007", "NA", "M"),
        ("NA", None, "F"),
    }
    assert context.notes == ["These speakers have no row in s.csv, nor its fields: NA."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speaker,age\n84,1\n84,2\n", "line 3: .* on line 2 too"),
        ("speaker,age\n84,1\n7,2\n", "'007' and '7'"),
        ("speaker,age\n84,1\nna,2\n", "'NA' and 'na'"),
        ("speaker,age\np84,1\n", "none of the corpus's speakers"),
        ("speaker,sex\n84,M\n", "sex is 'M', but the corpus gives this speaker 'F'"),
    ],
)
def test_bad_speaker_tables(tmp_path, text, message):
    with pytest.raises(s3geom.InputError, match=message):
        select(speaker_table=lay_out(tmp_path, {"s.csv": text}) / "s.csv")


def test_a_plugins_own_speaker_table_is_left_to_it():
    class Own(Given):
        speaker_table: Path | None = None

    assert len(select(Own, speaker_table="in-its-own-format.xml")) == 30
