"""Which labels a recording gets does not depend on which others a study selects."""

import random
from itertools import product
from pathlib import Path

import pytest

import s3geom
from s3geom_plugins.corpora import Manifest
from s3geom_plugins.labels import s3geom_label_sources

SOURCES = s3geom_label_sources()
REFUSED = "refused"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def lay_out(audio, labels):
    """Recording n of ``audio``, which gives each file's speaker, is called un."""
    rows = [f"u{n},{file},{speaker}\n" for n, (file, speaker) in enumerate(audio.items())]
    write("m.csv", "utterance,path,speaker\n" + "".join(rows))
    for file in audio:
        write(file)
    for file in labels:
        write(file, f"0 1 {file}\n")


def labels_of(selection, use="htk", **options):
    """Each selected utterance's first label or None, or REFUSED for an error."""
    context = s3geom.Context()
    utterances = Manifest(path="m.csv", **selection).select(context)
    try:
        found = SOURCES[use](**options).read(utterances, context)
    except s3geom.InputError:
        return REFUSED
    return {u: None if isinstance(x, s3geom.Missing) else x[0].label for u, x in found.items()}


def only(*names):
    return {"include": {"utterance": list(names)}}


@pytest.mark.parametrize(
    ("audio", "label", "path"),
    [
        ("wav/ann/{}/a.wav", "labs/ann/s1/a.lab", "labs"),
        ("wav/{}/ann/a.wav", "labs/s1/ann/a.lab", "labs"),
        ("wav/{}/ann/a.wav", "labs/s1/ann/a.lab", "labs/s1"),
        ("wav/{}/ann/a.wav", "wav/s1/ann/a.lab", "wav/s1"),
        ("{}/wav/a.wav", "s1/lab/a.lab", "s1/lab"),
        ("{}/wav/a.wav", "s1/lab/a.lab", None),
    ],
)
def test_a_session_does_not_get_anothers_labels(audio, label, path):
    lay_out({audio.format(session): "ann" for session in ("s1", "s2")}, [label])
    assert labels_of(only("u1"), path=path) == REFUSED
    assert labels_of(only("u0"), path=path) == {"u0": label}
    assert labels_of({}, path=path) == {"u0": label, "u1": None}
    draws = [labels_of({"max_per_speaker": 1, "seed": seed}, path=path) for seed in range(6)]
    assert set(map(str, draws)) == {REFUSED, str({"u0": label})}


def test_a_name_that_fits_an_unselected_recording_too_is_refused():
    rows = [f"u{n},{file}/a.wav,ann,{n},{n + 1}\n" for n, file in enumerate(["s1", "s1", "s2"])]
    write("m.csv", "utterance,path,speaker,start,end\n" + "".join(rows))
    write("a.ctm", "a 1 0 3 x\n")
    for name in ("u0", "u1", "u2"):
        context = s3geom.Context()
        utterances = Manifest(path="m.csv", **only(name)).select(context)
        with pytest.raises(s3geom.InputError, match="fits both"):
            SOURCES["ctm"](path="a.ctm").read(utterances, context)


@pytest.mark.parametrize("other", ["2/1", "1/1", "2/2"])
@pytest.mark.parametrize("speaker", ["ann", "1"])
def test_folders_of_the_same_names_in_another_order_do_not_fit(other, speaker):
    lay_out(
        {"wav/1/2/a.wav": speaker, "wav/3/4/a.wav": "bob"},
        [f"labs/{other}/a.lab", "labs/3/4/a.lab"],
    )
    assert labels_of({}, path="labs") == {"u0": None, "u1": "labs/3/4/a.lab"}


def test_a_ctm_of_one_side_does_not_label_the_other_side_alone():
    write("m.csv", "utterance,path,speaker,channel\nu0,call.wav,ann,0\nu1,call.wav,bob,1\n")
    write("a.ctm", "call A 0 1 x\n")
    assert labels_of(only("u0"), "ctm", path="a.ctm") == {"u0": "x"}
    assert labels_of(only("u1"), "ctm", path="a.ctm") == REFUSED


def test_resampled_copies_get_the_labels_beside_their_originals():
    labels = ["old/ann/a.lab", "old/bob/a.lab"]
    lay_out({"16k/ann/a.wav": "ann", "16k/bob/a.wav": "bob"}, labels)
    write("old/ann/a.wav"), write("old/bob/a.wav")
    assert labels_of({}, path="old") == {"u0": labels[0], "u1": labels[1]}
    assert labels_of(only("u1"), path="old") == {"u1": labels[1]}


def test_an_unselected_recordings_folder_may_be_absent():
    lay_out({"wav/ann/a.wav": "ann"}, ["wav/ann/a.lab"])
    write("m.csv", Path("m.csv").read_text() + "u1,gone/bob/b.wav,bob\nu2,gone/x/c.wav,cy\n")
    assert labels_of(only("u0")) == {"u0": "wav/ann/a.lab"}


@pytest.mark.parametrize("seed", range(30))
def test_in_mirrored_folders_each_gets_its_own_labels_or_none(seed):
    rng = random.Random(seed)
    names = rng.sample(["/".join(parts) for parts in product("12", "12", "ab")], rng.randint(2, 8))
    labelled = rng.sample(names, rng.randint(1, len(names)))
    lay_out({f"wav/{name}.wav": name[0] for name in names}, [f"labs/{n}.lab" for n in labelled])
    together = labels_of({}, path="labs")
    for number, name in enumerate(names):
        own = f"labs/{name}.lab" if name in labelled else None
        assert together[f"u{number}"] == own
        assert labels_of(only(f"u{number}"), path="labs") == (
            {f"u{number}": own} if own else REFUSED
        )
