"""Selection, and the corpora that are read from a folder's layout."""

import hashlib
import random
import shutil
from collections import Counter
from pathlib import Path

import loopback
import pytest

import s3geom
from s3geom_plugins.corpora import Folder, LibriSpeech, Timit, librispeech

DEMO = Path(__file__).parents[3] / "recipes" / "demo-corpus"
UTTERANCES = [
    s3geom.Utterance(f"{speaker}{n}", DEMO / f"{n}.wav", speaker, metadata={"sex": sex})
    for speaker, sex in [("007", "M"), ("84", "F"), ("NA", "F")]
    for n in range(10)
]


class Given(s3geom.Corpus):
    given: list = UTTERANCES

    def utterances(self, context):
        return self.given


def select(kind=Given, **options):
    return kind(**options).select(s3geom.Context())


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def test_include_needs_every_field_and_exclude_any():
    kept = select(include={"sex": "F", "speaker": ["007", 84]}, exclude={"utterance": 840})
    assert [u.id for u in kept] == [f"84{n}" for n in range(1, 10)]
    assert {u.speaker for u in select(exclude={"sex": "M", "speaker": "NA"})} == {"84"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": {"speeker": "84"}}, "corpus.include: unknown field.*mean 'speaker'"),
        ({"exclude": {"sex": "f"}}, "corpus.exclude.sex: unknown sex 'f'. Did you mean 'F'"),
        ({"include": {"sex": "M", "speaker": "84"}}, "leave none of the 30"),
        ({"given": []}, "no utterances"),
        ({"given": UTTERANCES + UTTERANCES[:1]}, "duplicate utterance ids: 0070"),
    ],
)
def test_bad_selections_are_refused(options, message):
    with pytest.raises(s3geom.InputError, match=message):
        select(**options)


def test_the_cap_depends_on_the_seed_alone():
    three = select(max_per_speaker=3)
    assert Counter(u.speaker for u in three) == {"007": 3, "84": 3, "NA": 3}
    assert three == sorted(three, key=lambda u: (u.speaker, u.id))
    assert select(max_per_speaker=3, given=random.Random(0).sample(UTTERANCES, 30)) == three
    assert select(max_per_speaker=3, exclude={"speaker": "007"}) == three[3:]
    assert {u.id for u in three} < {u.id for u in select(max_per_speaker=4)}
    assert select(max_per_speaker=3, seed=1) != three


@pytest.fixture
def libri(tmp_path):
    files = {
        "SPEAKERS.TXT": ";ID |SEX| SUBSET\n60 | M | dev-clean | 20.18 | |CBW|Simon\n",
        "dev-clean/60/7/60-7-0001.flac": "audio",
        "dev-clean/60/7/._60-7-0001.flac": "",
        "dev-clean/60/7/60-7.trans.txt": "60-7-0001 IT'S HERE\n60-7-0002 NOT HERE\n",
        "test-clean/61/8/61-8-0000.flac": "audio",
    }
    return lay_out(tmp_path / "data/LibriSpeech", files)


@pytest.mark.parametrize("where", [".", "..", "dev-clean"])
def test_librispeech_from_any_of_its_folders(libri, where):
    (u,) = select(LibriSpeech, root=libri / where)
    assert (u.id, u.speaker, u.text) == ("60-7-0001", "60", "IT'S HERE")
    assert u.metadata == {"chapter": "7", "sex": "M", "subset": "dev-clean"}


def test_librispeech_subsets(libri):
    assert len(select(LibriSpeech, root=libri, subset=["dev-clean", "test-clean"])) == 2
    for options, message in [
        ({"root": libri, "subset": "dev_clean"}, "Did you mean 'dev-clean'"),
        ({"subset": "dev_clean"}, "Did you mean 'dev-clean'"),
        ({"root": libri / "test-clean"}, "Set corpus.subset=test-clean"),
        ({"root": libri / "nowhere"}, "holds no folder named dev-clean"),
    ]:
        with pytest.raises(s3geom.InputError, match=message):
            select(LibriSpeech, **options)


def test_librispeech_is_downloaded_once(libri, tmp_path, monkeypatch):
    archive = Path(shutil.make_archive(tmp_path / "all", "gztar", libri.parent)).read_bytes()
    with loopback.serve() as server:
        monkeypatch.setattr(librispeech, "URL", server.offer("dev-clean.tar.gz", archive))
        with pytest.raises(s3geom.UnavailableError, match=r"wrong checksum.*corpus\.root"):
            select(LibriSpeech)
        monkeypatch.setitem(librispeech.SHA256, "dev-clean", hashlib.sha256(archive).hexdigest())
        (u,) = select(LibriSpeech)
        assert (u.path.read_text(), u.metadata["sex"]) == ("audio", "M")
        assert select(LibriSpeech) == [u]
        assert len(server.requests) == 2


def test_real_librispeech(shared):
    found = select(LibriSpeech, root=shared / "LibriSpeech")
    assert set(Counter(u.speaker for u in found).values()) == {8}
    assert Counter(u.metadata["sex"] for u in found) == {"F": 160, "M": 160}
    for u in found:
        assert f"{u.id} {u.text}\n" in next(u.path.parent.glob("*.trans.txt")).read_text()


def test_folder_reads_transcripts_and_skips_hidden_files(tmp_path):
    files = {
        "007/day 1/a.1.WAV": "",
        "007/day 1/a.1.TXT": "\ufeffTwo\r\nlines.\r\n",
        "007/._a.wav": "",
        ".trash/x.wav": "",
        "NA/b.mp3": "",
        "NA/b.lab": "0 2500000 sil\n",
        "NA/c.flac": "",
        "NA/c.lab": "plain words",
        "NA/d.ogg": "",
        "NA/d.txt": "é".encode("latin-1"),
        "NA/e.wma": "",
    }
    context = s3geom.Context()
    found = Folder(root=lay_out(tmp_path, files)).select(context)
    assert [(u.id, u.speaker, u.text, u.metadata["folder"]) for u in found] == [
        ("a.1", "007", "Two lines.", "007/day 1"),
        ("b", "NA", None, "NA"),
        ("c", "NA", "plain words", "NA"),
        ("d", "NA", None, "NA"),
    ]
    assert "NA/e.wma" in context.notes[0] and "d.txt is not UTF-8" in context.notes[1]


def test_folder_ids_are_paths_when_names_repeat(tmp_path):
    root = lay_out(tmp_path, {"c/a/1.wav": "", "c/a/2.wav": "", "elsewhere/x/1.wav": ""}) / "c"
    (root / "b").symlink_to(tmp_path / "elsewhere")
    (root / "a/loop").symlink_to(root)
    assert [u.id for u in select(Folder, root=root)] == ["a/1", "a/2", "b/x/1"]
    assert [u.id for u in select(Folder, root=root, include={"speaker": "b"})] == ["b/x/1"]


def test_folder_refusals(tmp_path):
    root = lay_out(tmp_path, {"a/1.wav": "", "a/1.flac": ""})
    assert [u.path.name for u in select(Folder, root=root, pattern="*.flac")] == ["1.flac"]
    for options, message in [
        ({"root": root}, r"duplicate.*1\.flac.*1\.wav"),
        ({"root": root / "a"}, "in no speaker's folder"),
        ({"root": root / "b"}, "cannot list.*No such file"),
        ({"root": root, "pattern": "*.mp3"}, "holds no WAV"),
    ]:
        with pytest.raises(s3geom.InputError, match=message):
            select(Folder, **options)


def test_the_demo_corpus_is_small_and_whole():
    found = select(Folder, root=DEMO)
    assert list(Counter(u.speaker for u in found).values()) == [8] * 10
    assert len({u.text for u in found} - {None}) == 80
    assert 180 < sum(len(s3geom.read_audio(u)) for u in found) / 16000 < 240
    assert sum(file.stat().st_size for file in DEMO.rglob("*.*")) < 3e6


def test_timit_in_either_letter_case(tmp_path):
    files = {
        "TIMIT/TRAIN/DR1/FCJF0/SA1.WAV": "",
        "TIMIT/TRAIN/DR1/FCJF0/SA1.WAV.wav": "",
        "TIMIT/TRAIN/DR1/FCJF0/SA1.PHN": "0 3050 h#\n",
        "TIMIT/TRAIN/DR1/FCJF0/SA1.TXT": "0 46797 A dark suit.\n",
        "TIMIT/test/dr8/mjln0/sx99.wav": "",
        "TIMIT/DOC/SA1.WAV": "",
    }
    first, second = select(Timit, root=lay_out(tmp_path, files))
    assert (first.id, first.path.name, first.text) == ("FCJF0_SA1", "SA1.WAV", "A dark suit.")
    assert second.fields() == {
        "utterance": "mjln0_sx99",
        "speaker": "mjln0",
        "sex": "M",
        "dialect": "DR8",
        "subset": "test",
        "sentence": "SX99",
        "sentence_type": "SX",
    }
    with pytest.raises(s3geom.InputError, match="holds no audio laid out like"):
        select(Timit, root=tmp_path / "TIMIT/DOC")
