"""The corpora that are read from lists: manifests, Kaldi directories and lhotse's files."""

import gzip
import json
import shutil
import sys

import numpy as np
import pytest
import soundfile
from test_corpora import lay_out, select

import s3geom
from s3geom_plugins.corpora import Kaldi, Lhotse, Manifest

NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, (32000, 2)).astype("float32")
KALDI = {
    "wav.scp": "r1 audio/my file.wav\r\n\r\n",
    "segments": "\ufeffa r1 0.5 1.25\nb\tr1  1.5 -1 1\n",
    "utt2spk": "b NA\na 007\n",
    "text": "a two words\nb\n",
    "spk2gender": "007 m\nNA f\n",
    "utt2lang": "a en\n",
    "utt2dur": "a 0.75\n",
}


@pytest.fixture
def manifest(tmp_path):
    return lambda text, **more: select(
        Manifest, path=lay_out(tmp_path, {"m.csv": text}) / "m.csv", **more
    )


@pytest.fixture
def kaldi(tmp_path):
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio/my file.wav", NOISE, 16000, "FLOAT")
    return lambda files, **more: select(Kaldi, root=lay_out(tmp_path / "data/dev", files), **more)


@pytest.mark.parametrize(
    "text",
    [
        "utterance,path,speaker,text,start,end,channel,l1,age\na,x/r.wav,007,Hi,1.125,2.5,1,NA,\n",
        "Study 2\r\nID;File;Speaker ID;Transcript;Start;End;Channel;L1\r\n"
        "a;x\\r.wav;007;Hi;1,125;2,5;1;NA\r\n;;;\r\n",
        "utt_id\twav\tspk\ttext\toffset\tend_time\tchannel\tl1\n"
        "a\tx/r.wav\t007\tHi\t1.125\t2.5\t1.0\tNA",
    ],
)
def test_manifests_as_people_save_them(manifest, tmp_path, text):
    path = tmp_path / "x/r.wav"
    assert manifest(text) == [
        s3geom.Utterance("a", path, "007", "Hi", 1.125, 2.5, 1, "r", {"l1": "NA"})
    ]


def test_manifest_ids_when_none_are_given(manifest, tmp_path):
    assert [u.id for u in manifest("path,speaker\nw/a/1.wav,a\nw/b/2.wav,b")] == ["1", "2"]
    assert [u.id for u in manifest("path,speaker\nw/a/1.wav,a\nw/b/1.wav,b")] == ["a/1", "b/1"]
    text = "path,speaker,start,duration\nr.wav,a,0,1\nr.wav,a,1.5,2"
    assert [(u.id, u.end, u.path) for u in manifest(text, audio_root=tmp_path / "w")] == [
        ("r-00000000", 1, tmp_path / "w/r.wav"),
        ("r-00001500", 3.5, tmp_path / "w/r.wav"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,speaker\n", "no rows"),
        ("path,talker\na.wav,s\n", "no header with the column speaker"),
        ("path,speaker\na.wav,s\nb.wav,\n", "line 3: speaker is empty"),
        ("path,speaker,start\na.wav,s,0:01\n", "line 2: start is '0:01'"),
        ("path,speaker,end\na.wav,s,nan\n", "line 2: end is 'nan'"),
        ("path,speaker,start,end\na.wav,s,,\nb.wav,s,,2\n", "line 3: start is ''"),
        ("path;speaker;start\na.wav;s;1,250\n", "line 2: the comma .* thousands"),
        ("path,speaker,channel\na.wav,s,left\n", "line 2: channel is 'left'"),
        ("id,path,speaker,from\na,r.wav,s,0\nb,r.wav,s,1\n", "line 3: duplicate.*start and end"),
        ("id,path,speaker\na,1.wav,s\na,2.wav,t\n", "duplicate utterance ids: a"),
    ],
)
def test_bad_manifests_name_the_cause(manifest, text, message):
    with pytest.raises(s3geom.InputError, match=message):
        manifest(text)


def test_kaldi_segments(kaldi):
    a, b = kaldi(KALDI)
    assert (a.id, a.speaker, a.text, a.recording) == ("a", "007", "two words", "r1")
    assert (a.metadata, b.metadata, b.text) == (
        {"gender": "m", "lang": "en"},
        {"gender": "f"},
        None,
    )
    np.testing.assert_array_equal(s3geom.read_audio(a), NOISE[8000:20000].mean(1))
    np.testing.assert_array_equal(s3geom.read_audio(b), NOISE[24000:, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"utt2spk": "a 007\nc NA\n"}, "Only one of them has b, c"),
        ({"utt2spk": "a 007\nb\n"}, "utt2spk, line 2: expected 'UTTERANCE SPEAKER'"),
        ({"text": "a x\n\na y\n"}, "text, line 3: duplicate id 'a', as on line 1"),
        ({"segments": "a r1 0 1\nb r2 0 1\n"}, "line 2: the recording 'r2' is not in wav.scp"),
        ({"segments": "a r1 0,5 1\nb r1 0 1\n"}, "line 1: expected 'RECORDING START END'"),
        ({"reco2file_and_channel": "r1 call\n"}, "line 1: expected 'RECORDING FILE SIDE'"),
        ({"wav.scp": "r1 all.ark:17\n"}, "inside a Kaldi archive"),
        ({"audio/my file.wav": ""}, "could be any of.*audio_root"),
    ],
)
def test_bad_kaldi_directories_name_the_cause(kaldi, change, message):
    with pytest.raises(s3geom.InputError, match=message):
        kaldi(KALDI | change)


def test_commands_run_only_when_allowed_and_selected(kaldi, tmp_path):
    scp = "a echo a >> ran; cat audio/*.wav |\nb echo b >> ran; exit 3 |\n"
    files = {"wav.scp": scp, "utt2spk": "a s\nb t\n"}
    with pytest.raises(s3geom.InputError, match=r"wav\.scp gives shell.*run_commands: true"):
        kaldi(files, audio_root=tmp_path)
    allowed = {"audio_root": tmp_path, "run_commands": True}
    with pytest.raises(s3geom.UnavailableError, match="2 commands"):
        Kaldi(root=tmp_path / "data/dev", **allowed).select(s3geom.Context(dry=True))
    assert not (tmp_path / "ran").exists()
    (a,) = kaldi(files, **allowed, include={"speaker": "s"})
    assert (tmp_path / "ran").read_text() == "a\n"
    np.testing.assert_array_equal(s3geom.read_audio(a), NOISE.mean(1))
    with pytest.raises(s3geom.InputError, match=r"exit 3' failed .* status 3"):
        kaldi(files, **allowed)


def test_a_commands_output_is_never_stale(kaldi, tmp_path):
    soundfile.write(tmp_path / "in.wav", NOISE[:, 0], 16000, "FLOAT")
    files = {"wav.scp": "a cat in.wav |\n", "utt2spk": "a s\n"}
    (before,) = kaldi(files, run_commands=True)
    assert kaldi(files, run_commands=True) == [before]
    soundfile.write(tmp_path / "in.wav", NOISE[:, 1], 16000, "FLOAT")
    (after,) = kaldi(files, run_commands=True)
    np.testing.assert_array_equal(s3geom.read_audio(before), NOISE[:, 0])
    np.testing.assert_array_equal(s3geom.read_audio(after), NOISE[:, 1])


@pytest.fixture
def mini(shared):
    if not shutil.which("sox"):
        pytest.skip("this corpus's commands need sox")
    return shared / "formats/lhotse/mini_librispeech"


def test_a_real_kaldi_directory(mini):
    with pytest.raises(s3geom.InputError, match="run_commands"):
        select(Kaldi, root=mini)
    found = {u.id: u for u in select(Kaldi, root=mini, run_commands=True)}
    lines = [line.split() for line in (mini / "segments").read_text().splitlines()]
    assert len(found) == len(lines)
    for name, recording, start, end in lines:
        u = found[name]
        assert (u.recording, u.start, u.end) == (recording, float(start), float(end))
        assert len(s3geom.read_audio(u)) == round(float(end) * 16000)
        assert f"{name} {u.text}\n" in (mini / "text").read_text()
        assert f"{name} {u.speaker}\n" in (mini / "utt2spk").read_text()
        assert f"{u.speaker} {u.metadata['gender']}\n" in (mini / "spk2gender").read_text()


@pytest.mark.parametrize("folder", ["lhotse", "lhotse-b"])
def test_real_lhotse_supervisions(lhotse, mini, folder):
    paths = {name: mini / folder / f"{name}.jsonl.gz" for name in ("recordings", "supervisions")}
    with pytest.raises(s3geom.InputError, match="run_commands"):
        select(Lhotse, **paths)
    found = {u.id: u for u in select(Lhotse, **paths, run_commands=True)}
    lines = gzip.decompress(paths["supervisions"].read_bytes()).splitlines()
    assert len(found) == len(lines)
    for said in map(json.loads, lines):
        u = found[said["id"]]
        assert (u.speaker, u.text, u.recording) == (
            said["speaker"],
            said["text"],
            said["recording_id"],
        )
        assert u.metadata == {"gender": said["gender"]}
        assert len(s3geom.read_audio(u)) == round(said["duration"] * 16000)


def test_a_real_cut_without_supervisions(lhotse, shared, tmp_path):
    context, cuts = s3geom.Context(), shared / "formats/lhotse/libri/cuts_no_feats.json"
    (u,) = Lhotse(cuts=cuts, audio_root=tmp_path).select(context)
    assert u.path == tmp_path / "test/fixtures/libri/libri-1088-134315-0000.wav"
    assert (u.start, u.end, u.speaker) == (0, 10, "recording-1")
    assert "name no speaker" in context.notes[0]


@pytest.fixture
def cut(lhotse, tmp_path):
    soundfile.write(tmp_path / "r.wav", NOISE, 16000, "FLOAT")
    recording = lhotse.Recording.from_file(tmp_path / "r.wav")
    supervisions = [
        lhotse.SupervisionSegment(name, "r", start, 0.5, 1, speaker="s", custom={"age": 7})
        for name, start in [("a", 0.25), ("b", 0.75), ("c", 1.25)]
    ]
    return lhotse.MonoCut("cut", 0, 2, 1, supervisions, recording=recording)


def test_cuts_give_the_samples_that_lhotse_loads(lhotse, cut, tmp_path, monkeypatch):
    path = tmp_path / "cuts.jsonl.gz"
    cut.cut_into_windows(1.0).to_file(path)
    context = s3geom.Context()
    found = Lhotse(cuts=path).select(context)
    assert [(u.id, u.metadata) for u in found] == [("a", {"age": "7"}), ("c", {"age": "7"})]
    assert context.notes == ["Supervisions that lie whole in no cut were left out: b."]
    trimmed = {one.id: one for one in cut.trim_to_supervisions()}
    for u in found:
        np.testing.assert_array_equal(s3geom.read_audio(u), trimmed[u.id].load_audio()[0])
    monkeypatch.setitem(sys.modules, "lhotse", None)
    assert select(Lhotse, cuts=path) == found
    path.write_bytes(b"changed")
    with pytest.raises(s3geom.InputError, match="pip install lhotse"):
        select(Lhotse, cuts=path)


def test_lhotse_refusals(lhotse, cut, tmp_path):
    path = tmp_path / "cuts.jsonl"
    for manifest, message in [
        (lhotse.CutSet([cut.pad(3)]), "mixed, padded"),
        (lhotse.CutSet([cut.perturb_volume(2)]), r"not a plain file \(Volume\)"),
        (lhotse.SupervisionSet(cut.supervisions), "cannot read .* as a CutSet"),
    ]:
        manifest.to_file(path)
        with pytest.raises(s3geom.InputError, match=message):
            select(Lhotse, cuts=path)
    with pytest.raises(ValueError, match="either 'cuts', or both"):
        Lhotse(recordings=path)


def test_lhotse_lines_may_be_blank_and_a_bad_one_is_named(lhotse, cut, tmp_path):
    path = tmp_path / "cuts.jsonl"
    lhotse.CutSet([cut]).to_file(path)
    expected, line = select(Lhotse, cuts=path), path.read_text()
    path.write_text(f"\n{line} \n")
    assert select(Lhotse, cuts=path) == expected
    path.write_text("\n" + line.replace('"duration": 0.5', '"duration": "n/a"'))
    with pytest.raises(s3geom.InputError, match=r"line 2, as a CutSet.*must be numbers"):
        select(Lhotse, cuts=path)


def test_a_supervision_of_a_stereo_cut_keeps_its_channel(lhotse, cut, tmp_path):
    both = lhotse.MultiCut("both", 0, 2, [0, 1], cut.supervisions, recording=cut.recording)
    lhotse.CutSet([both]).to_file(tmp_path / "cuts.jsonl")
    first = select(Lhotse, cuts=tmp_path / "cuts.jsonl")[0]
    np.testing.assert_array_equal(s3geom.read_audio(first), NOISE[4000:12000, 1])
