import os
from pathlib import Path

import pytest

import s3geom
from s3geom_plugins.labels.formats import ctm, parsed, table

FILES = {
    "ctm": "a 1 0.1 0.2 AA\nb 1 0 0.5 é\na 1 0.3 0.4 B\n",
    "table": "id,start,duration,phone,word\na,0.1,0.2,AA,x\nb,0,0.5,é,y\na,0.3,0.4,B,z\n",
}
SOURCES = {"ctm": (ctm.Ctm, ctm, "_parse_ctm"), "table": (table.Table, table.Table, "_parse")}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(parsed, "_WORTH_KEEPING", 0)
    utterances = [s3geom.Utterance(name, Path(f"/{name}.wav"), "ann", duration=1) for name in "ab"]

    def labels(source):
        found = source.read(utterances, s3geom.Context(s3geom.Cache(tmp_path / "cache")))
        return {name: list(intervals) for name, intervals in found.items()}

    return labels


@pytest.mark.parametrize("kind", FILES)
def test_a_large_file_is_parsed_once_for_each_content(kind, read, tmp_path, monkeypatch):
    cls, owner, parser = SOURCES[kind]
    path = tmp_path / "labels.txt"
    path.write_text(FILES[kind], "utf-8")
    expected = {"a": [(0.1, 0.1 + 0.2, "AA"), (0.3, 0.3 + 0.4, "B")], "b": [(0, 0.5, "é")]}
    assert read(cls(path=path)) == expected
    with monkeypatch.context() as patch:
        patch.setattr(owner, parser, None)
        assert read(cls(path=path)) == expected

    before = path.stat()
    path.write_text(FILES[kind].replace("AA", "IY"), "utf-8")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(cls(path=path))["a"][0].label == "IY"


def test_a_file_that_changes_while_it_is_parsed_is_not_kept(read, tmp_path, monkeypatch):
    path, parse = tmp_path / "labels.ctm", ctm._parse_ctm
    path.write_text(FILES["ctm"], "utf-8")

    def parse_after_an_edit(path):
        path.write_text(FILES["ctm"].replace("AA", "IY"), "utf-8")
        return parse(path)

    with monkeypatch.context() as patch:
        patch.setattr(ctm, "_parse_ctm", parse_after_an_edit)
        read(ctm.Ctm(path=path))
    path.write_text(FILES["ctm"], "utf-8")
    assert read(ctm.Ctm(path=path))["a"][0].label == "AA"


def test_a_channel_in_both_cases_is_one_channel(read, tmp_path):
    path = tmp_path / "labels.ctm"
    path.write_text("a A 0 0.5 AA\na a 0.5 0.5 IY\nb A 0 1 S\n")
    assert read(ctm.Ctm(path=path))["a"] == [(0, 0.5, "AA"), (0.5, 1, "IY")]


def test_each_column_of_a_table_has_its_own_entry(read, tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text(FILES["table"], "utf-8")
    labels = [read(table.Table(path=path, column=name))["b"][0].label for name in ("phone", "word")]
    assert labels == ["é", "y"]
