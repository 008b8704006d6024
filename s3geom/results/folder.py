"""Replacing the results in a folder that may also hold the user's own files.

run.json lists the files that s3geom wrote, and no others are ever touched. A save is drafted in a
hidden folder, and one rename makes it count. Its files then move into place, run.json last. If
that is cut short, ``locate`` still finds all of them and the next save finishes the move.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from s3geom.base.digests import digest, file_digest
from s3geom.base.errors import InputError, some

FORMAT = 4
RUN = "run.json"
_DRAFT, _READY, _LOCK = ".s3geom-draft", ".s3geom-ready", ".s3geom-lock"
_SUBFOLDERS = ("arrays", "figures")
_RESERVED = re.compile(
    r"run\.json|report\.html|(results|correlations|seeds)\.csv"
    r"|arrays/(upstream-[\w-]+|replicates)\.npz"
    r"|figures/(table\.tex|(figure[123]|figure2-trained|centroids|layers-\d+|sweep-[\w-]+)\.(pdf|png))",
    re.IGNORECASE,
)


def slug(name: str) -> str:
    """Part of a file name: safe everywhere, and distinct also where case is ignored."""
    plain = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:60]
    return name if plain == name != "" else f"{plain}-{digest(name)[:8]}"


def locate(folder: Path, name: str) -> Path:
    """Where the latest save's copy of a file is."""
    waiting = folder / _READY / name
    return waiting if waiting.is_file() else folder / name


def read_run(file: Path) -> dict[str, Any]:
    """The content of a run.json, in this format or an earlier one."""
    try:
        run = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read as the record of a run: {error}.") from error
    if not (isinstance(run, dict) and "s3geom" in run and isinstance(run.get("format"), int)):
        raise InputError(f"{file} was not written by s3geom.")
    if run["format"] > FORMAT:
        raise InputError(
            f"{file} has format {run['format']}, from s3geom {run['s3geom']}, and this version "
            f"reads formats up to {FORMAT}. Upgrade s3geom."
        )
    return run


def earlier_run(folder: Path) -> dict[str, Any]:
    """The record of the results in place, listing only files that s3geom could have written."""
    if not (folder / RUN).exists():
        return {"files": {}}
    try:
        run = read_run(folder / RUN)
    except InputError as error:
        raise InputError(f"{error} To write results, choose another --out.") from error
    files = run.get("files", {})
    return run | {"files": {name: files[name] for name in files if _RESERVED.fullmatch(name)}}


def check_out(folder: Path | str) -> None:
    """Refuse a folder that cannot be written, or where someone else's files would be lost."""
    folder = Path(folder).expanduser()
    for place in (folder, *(folder / name for name in _SUBFOLDERS)):
        nearest = next(p for p in (place, *place.absolute().parents) if os.path.lexists(p))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder. Move it, or choose another --out.")
        if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is not writable. Choose another --out.")
    ours = {RUN, *earlier_run(folder)["files"]}
    if (folder / _READY / RUN).is_file():
        waiting = set(_names(folder / _READY))
        ours |= set(earlier_run(folder / _READY)["files"]) - waiting
    foreign = [
        name
        for name in _names(folder)
        if _RESERVED.fullmatch(name) and (name not in ours or (folder / name).is_dir())
    ]
    if foreign:
        raise InputError(
            f"{folder} holds files that s3geom did not write and might overwrite: "
            f"{some(foreign)}. Move them, or choose another --out."
        )


def replace(folder: Path, write: Callable[[Path], dict[str, Any]]) -> None:
    """Put in ``folder`` the files that ``write`` drafts, and the record it returns as run.json."""
    check_out(folder)
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / _DRAFT
    with FileLock(folder / _LOCK):
        _publish(folder)
        shutil.rmtree(draft, ignore_errors=True)
        try:
            for name in _SUBFOLDERS:
                (draft / name).mkdir(parents=True)
            run = {"format": FORMAT} | write(draft)
            run["files"] = {name: file_digest(draft / name) for name in _files(draft)}
            text = json.dumps(run, indent=1, ensure_ascii=False, allow_nan=False)
            (draft / RUN).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
            check_out(folder)
            draft.rename(folder / _READY)
        except OSError as error:
            raise InputError(
                f"cannot write results in {folder}: {error}. Make room, or choose another --out."
            ) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        _publish(folder)


def _publish(folder: Path) -> None:
    ready = folder / _READY
    if (ready / RUN).is_file():
        old, new = earlier_run(folder), earlier_run(ready)
        for name in old["files"].keys() - new["files"].keys():
            file = folder / name
            if file.is_file() and file_digest(file) == old["files"][name]:
                file.unlink()
        for name in _SUBFOLDERS:
            (folder / name).mkdir(exist_ok=True)
        for name in sorted(_files(ready), key=lambda name: name == RUN):
            shutil.move(ready / name, folder / name)
    shutil.rmtree(ready, ignore_errors=True)


def _names(folder: Path) -> Iterator[str]:
    for prefix in ("", *(f"{name}/" for name in _SUBFOLDERS)):
        yield from sorted(prefix + entry.name for entry in (folder / prefix).glob("*"))


def _files(folder: Path) -> Iterable[str]:
    return [name for name in _names(folder) if (folder / name).is_file()]
