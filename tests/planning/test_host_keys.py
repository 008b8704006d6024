"""Which of the host's modules and libraries a key holds."""

import shutil
import subprocess
import sys
from pathlib import Path

import toy

import s3geom
from s3geom.planning.keys import NOT_COMPUTING, encoding_code, host_code
from s3geom.storage import code_digests
from s3geom.storage.imports import source_file

ROOT = Path(s3geom.__file__).parent
EDITS = """
from pathlib import Path
from s3geom.planning.keys import encoding_code, host_code
from s3geom.storage import code_digests

code_digests.IMPORTED_AT = float("inf")  # as if each edit were followed by a new process
codes = encoding_code(), host_code()
for file in sorted(Path("s3geom").resolve().rglob("*.py")):
    source, changes = file.read_bytes(), []
    file.write_bytes(source + b"EDITED = 1")
    for code in codes:
        modules = [name for name, path in code.files.items() if path == file]
        changes.append(any(code_digests._running(m, file) != code.sources[m] for m in modules))
    print(file.relative_to(Path.cwd()), *map(int, changes))
    file.write_bytes(source)
for name, moved in [("report/page", 0), ("numerics/geometry", 1), ("engine/accumulator", 2)]:
    with open(f"s3geom/{name}.py", "a") as file:
        file.write("EDITED = 1")
    assert len({encoding_code().digest, host_code().digest} - {c.digest for c in codes}) == moved
"""


def test_an_edit_changes_the_keys_of_what_it_computes(tmp_path):
    shutil.copytree(ROOT, tmp_path / "s3geom", ignore=shutil.ignore_patterns("__pycache__"))
    line = [sys.executable, "-B", "-c", EDITS]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    rows = [row.removeprefix("s3geom/").split() for row in done.stdout.splitlines()]
    frames = {file for file, of_frames, _ in rows if of_frames == "1"}
    values = {file for file, _, of_values in rows if of_values == "1"}

    def under(*starts):
        found = {file for file, *_ in rows if file.startswith(starts)}
        assert all(any(file.startswith(start) for file in found) for start in starts)
        return found

    encoding = under("engine/enc", "engine/forward", "engine/accum", "engine/layer", "data/audio")
    assert encoding | under("storage/store", "numerics/framing", "numerics/products") <= frames
    assert not frames & under("numerics/geometry", "numerics/probe/")
    assert frames | under("numerics/", "contract/", "data/", "engine/measuring") <= values
    assert under("planning/centroid_record") <= values
    assert not values & under("report/", "cli/", "base/progress", "study", "testing/")


def test_only_libraries_that_compute_are_in_the_keys(monkeypatch):
    def keys_with(upgraded):
        monkeypatch.setattr(code_digests, "library_version", lambda name: str(name == upgraded))
        return {encoding_code().digest, host_code().digest}

    before = keys_with(None)
    for library in ("rich", "requests", "vl_convert", "typer", "distributed"):
        assert keys_with(library) == before
    for library in ("torch", "numpy", "soxr", "soundfile"):
        assert not keys_with(library) & before


def test_every_module_that_is_left_out_exists():
    assert [name for name in NOT_COMPUTING if source_file(name) is None] == []


def test_built_ins_without_weights_need_no_torch_when_cached(toy_root):
    upstreams = {"logmel": {}, "cpc_untrained": {"layers": [0]}}
    recipe = toy.recipe(toy_root, plugins=[], upstreams=upstreams)
    assert toy.run(toy_root, recipe).complete
    script = f"import s3geom, sys; assert s3geom.run({recipe}, cache='cache').complete"
    line = [sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules"]
    subprocess.run(line, cwd=toy_root, check=True)
