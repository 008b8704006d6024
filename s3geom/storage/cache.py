"""Checksummed cache entries, written atomically, that several runs can share."""

import copy
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from s3geom.base.digests import file_digest
from s3geom.storage.key_inputs import KeyInputs
from s3geom.storage.stamps import Stamp, stamp

FORMAT = 1
_CHECKSUMS = "checksums.json"


class Cache:
    """Each entry is a folder, ``root/s3geom-v1/kind/key``, that appears whole or not at all.

    ``root`` is by default ``$S3GEOM_CACHE``, or else the user's cache folder. ``kind`` is a folder
    name of your choice, and ``key`` is the ``digest`` of all that the entry depends on.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as root:
    ...     Cache(root).put("counts", "a-key", {"words": 3})
    ...     Cache(root).get("counts", "a-key")
    {'words': 3}
    """

    def __init__(self, root: Path | str | None = None) -> None:
        chosen = root or os.environ.get("S3GEOM_CACHE") or platformdirs.user_cache_path("s3geom")
        self.root = Path(chosen).expanduser().resolve()
        self.folder = self.root / f"s3geom-v{FORMAT}"
        self.owner = uuid.uuid4().hex
        self._verified: dict[Path, dict[str, Stamp | None]] = {}
        self._inputs = KeyInputs()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_verified": {}}

    def watching(self, inputs: KeyInputs) -> "Cache":
        """The same cache, which raises instead of making an entry once ``inputs`` have changed."""
        view = copy.copy(self)
        view._inputs = inputs
        return view

    @property
    def scratch(self) -> Path:
        """This run's unfinished files."""
        return self.folder / "runs" / self.owner

    def has(self, kind: str, key: str) -> bool:
        """Whether the entry is there. Only ``open`` checks its content."""
        return (self.folder / kind / key).is_dir()

    def open(self, kind: str, key: str) -> Path | None:
        """The entry's folder, or None. An entry that fails its checksums is removed."""
        entry = self.folder / kind / key
        if not entry.is_dir():
            return None
        with suppress(FileNotFoundError, IsADirectoryError, ValueError):
            # An entry holds only files. Folders are added by notebooks and file servers.
            files = [file for file in entry.iterdir() if not file.is_dir()]
            state = {file.name: stamp(file) for file in files}
            if self._verified.get(entry) == state:
                return entry
            if json.loads((entry / _CHECKSUMS).read_bytes()) == _checksums(files):
                self._verified[entry] = state
                return entry
        self.remove(entry)
        return None

    @contextmanager
    def create(self, kind: str, key: str) -> Iterator[Path]:
        """An empty folder, whose files become the entry if the block ends without an error."""
        draft, entry = self.scratch / uuid.uuid4().hex, self.folder / kind / key
        draft.mkdir(parents=True)
        try:
            yield draft
            self._inputs.require_unchanged()
            (draft / _CHECKSUMS).write_text(json.dumps(_checksums(draft.iterdir())))
            entry.parent.mkdir(exist_ok=True)
            try:
                draft.rename(entry)
            except OSError:
                if not entry.is_dir():  # otherwise another run has just made the same entry
                    raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def remove(self, entry: Path) -> None:
        """Take an entry away in one step, so that no reader sees half of it."""
        removed = self.folder / "runs" / f"removed-{uuid.uuid4().hex}"
        with suppress(FileNotFoundError):
            entry.rename(removed)
        shutil.rmtree(removed, ignore_errors=True)

    def get(self, kind: str, key: str) -> Any:
        """The JSON value that ``put`` stored, or None."""
        entry = self.open(kind, key)
        return None if entry is None else json.loads((entry / "value.json").read_bytes())

    def put(self, kind: str, key: str, value: Any) -> None:
        """Store a JSON value. An entry that is already there is kept."""
        with self.create(kind, key) as draft:
            (draft / "value.json").write_text(json.dumps(value))


def _checksums(files: Iterable[Path]) -> dict[str, str]:
    return {file.name: file_digest(file) for file in files if file.name != _CHECKSUMS}
