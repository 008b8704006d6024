"""A manifest in JSON Lines follows the rules of a table."""

import csv
import json

import pytest

import s3geom
from s3geom_plugins.corpora import Manifest


def read(folder, suffix, rows):
    rows = [{"speaker": "ann", "audio": f"{n}.wav"} | row for n, row in enumerate(rows)]
    path = folder / f"m.{suffix}"
    with path.open("w", newline="") as file:
        if suffix == "csv":
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)
        else:
            file.write("\n".join(map(json.dumps, rows)))
    return Manifest(path=path).select(s3geom.Context())


def test_a_key_that_a_line_has_twice_is_refused(tmp_path):
    path = tmp_path / "m.jsonl"
    path.write_text('{"audio": "a.wav", "speaker": "ann", "speaker": "bob"}')
    with pytest.raises(s3geom.InputError, match="line 1: more than one column stands for speaker"):
        Manifest(path=path).select(s3geom.Context())


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"start": None, "end": 2}], "start is ''"),
        ([{"offset": None, "end": 2}], "start is ''"),
        ([{"start": None, "duration": 2}], "start is ''"),
        ([{"start": 1, "end": None}], "end is ''"),
        ([{"start": 1, "end": 2}, {"end": 2}], "start is ''"),
        ([{"spk": "a", "wav": "b.wav"}], "more than one column stands for path"),
        ([{"begin": 1, "start_time": 2, "end": 3}], "more than one column stands for start"),
        ([{"Speaker": "bob"}], "more than one column stands for speaker"),
    ],
)
def test_both_refuse(tmp_path, suffix, rows, message):
    with pytest.raises(s3geom.InputError, match=rf"line \d: {message}"):
        read(tmp_path, suffix, rows)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_both_accept(tmp_path, suffix):
    rows = [{"Start Time": 1, "end": 2, "spk": "x"}, {"Start Time": None, "end": None}]
    part, whole = read(tmp_path, suffix, rows)
    assert (part.speaker, part.metadata["spk"], part.start, part.end) == ("ann", "x", 1, 2)
    assert (whole.start, whole.end) == (0, None)
