import os

import pytest

from s3geom.base.progress import Progress
from s3geom.storage import file_digests
from s3geom.storage.cache import Cache
from s3geom.storage.stamps import FileWatch


@pytest.fixture
def folder(tmp_path):
    for name in ("watched", "other"):
        (tmp_path / name / "inner").mkdir(parents=True)
        (tmp_path / name / "inner/file").write_text(name)
        (tmp_path / name / "link").symlink_to("inner/file")
    (tmp_path / "watched/inner/loop").symlink_to("..")
    return tmp_path / "watched"


def rewrite(folder):
    status = (folder / "inner/file").stat()
    (folder / "inner/file").write_text("watched")
    os.utime(folder / "inner/file", ns=(status.st_atime_ns, status.st_mtime_ns))


def add_and_remove(folder):
    (folder / "inner/new").touch()
    (folder / "inner/new").unlink()


def move_away_and_back(folder):
    folder.rename(folder.with_name("away")).rename(folder)


def link_again(folder):
    (folder / "link").unlink()
    (folder / "link").symlink_to("inner/file")


@pytest.mark.parametrize("change", [rewrite, add_and_remove, move_away_and_back, link_again])
def test_a_change_that_is_undone_is_noticed(folder, change):
    watch = FileWatch([folder, folder.with_name("other")])
    change(folder)
    assert watch.changed() == [folder]


def test_reading_and_hidden_files_are_no_change(folder):
    watch = FileWatch([folder])
    (folder / "link").read_text()
    (folder / "__pycache__").mkdir()
    (folder / "inner/.DS_Store").touch()
    assert watch.changed() == []


def test_what_was_read_during_an_edit_is_not_remembered(folder, tmp_path, monkeypatch):
    def read(file):
        file.write_text("edited")

    monkeypatch.setattr(file_digests, "_SETTLED_NS", -(10**9))
    cache, files = Cache(tmp_path / "cache"), [folder / "inner/file"]
    FileWatch(files)  # which waits until a write would get a new stamp
    file_digests.remembered(files, lambda file: (file,), read, "Reading", cache, Progress(True))
    assert not list(cache.folder.glob("stamps/*"))


@pytest.mark.parametrize(
    ("name", "change"), [("inner/file", rewrite), ("link", rewrite), ("link", link_again)]
)
def test_a_change_to_a_single_file_or_link_is_noticed(folder, name, change):
    watch = FileWatch([folder / name])
    assert watch.changed() == []
    change(folder)
    assert watch.changed() == [folder / name]
