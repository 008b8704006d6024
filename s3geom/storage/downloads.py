"""Downloads that happen once, are verified, and appear whole or not at all."""

import hashlib
import json
import re
import shutil
import tarfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from s3geom.base.digests import digest, file_digest
from s3geom.base.errors import InputError, UnavailableError, readable_size
from s3geom.base.progress import Progress
from s3geom.storage.cache import Cache
from s3geom.storage.file_digests import file_digests
from s3geom.storage.stamps import stamp

TIMEOUT = 20.0
"""Seconds of silence after which a server is given up on."""

_RECEIPT = "s3geom-download.json"
_REMEDY = "Try again later, or fetch it yourself and give its path in the recipe."
_BINARY = re.compile(r"\.(pt|pth|ckpt|bin|safetensors|np[yz]|zip|tar|t?gz|bz2|xz)$")
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|body|\?xml)", re.IGNORECASE)
_TEXT = re.compile(rb"[\t\n\r -~]*")


class _Refused(Exception):
    """Why what the server sent cannot be used."""


def download(
    url: str,
    sha256: str | None,
    unpack: bool,
    cache: Cache,
    progress: Progress,
    *,
    offline: bool,
    dry: bool,
) -> Path:
    """The file at ``url``, or the folder that it unpacks to, fetched once into the cache.

    Without a published ``sha256``, the hash of the first download is recorded, and any later
    one must match it. Raises ``UnavailableError``.
    """
    name = PurePosixPath(urlsplit(url).path).name.strip(".") or "download"
    entry = cache.root / "downloads" / f"{name}-{digest(url, sha256, unpack)[:12]}"
    result = entry / "files" if unpack else entry / "files" / name
    if _intact(entry, cache, progress):
        return result
    if dry:
        raise UnavailableError(f"{url} has to be downloaded first; s3geom run does that.")
    if offline:
        raise UnavailableError(
            f"{url} is not in the cache, and this run is offline. Run once without --offline, "
            "or fetch it yourself and give its path in the recipe."
        )
    entry.mkdir(parents=True, exist_ok=True)
    with FileLock(entry / "lock"):
        # Another run may have fetched it while this one waited.
        if not _intact(entry, cache, progress):
            draft = entry / "partial"
            shutil.rmtree(draft, ignore_errors=True)
            try:
                (draft / "files").mkdir(parents=True)
                file = draft / "archive" / name if unpack else draft / "files" / name
                actual = _fetch(url, file, progress)
                _verify(file, actual, sha256, entry)
                if unpack:
                    progress.say(f"Unpacking {name}")
                    _unpack(file, draft / "files")
                _publish(draft, entry, {"url": url, "sha256": actual})
            except (_Refused, OSError) as error:
                raise UnavailableError(f"cannot download {url}: {error}. {_REMEDY}") from error
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return result


def downloaded_sha256(path: Path) -> str:
    """The SHA-256 of the download that gave ``path``. For an unpacked file, the archive's.

    Raises ``InputError`` if ``path`` did not come from ``Context.download``.
    """
    for folder in path.parents:
        receipt = _receipt(folder)
        if receipt:
            return receipt["sha256"]
    raise InputError(f"{path} did not come from Context.download.")


def _fetch(url: str, file: Path, progress: Progress) -> str:
    """Write the body to ``file``, and give its SHA-256."""
    import requests
    from urllib3.exceptions import HTTPError, ReadTimeoutError

    file.parent.mkdir(exist_ok=True)
    state = hashlib.sha256()
    as_stored = {"Accept-Encoding": "identity"}
    try:
        with requests.get(url, headers=as_stored, stream=True, timeout=TIMEOUT) as response:
            if response.status_code != 200:
                raise _Refused(f"the server answered {response.status_code} {response.reason}")
            size = response.raw.length_remaining
            if size and size > shutil.disk_usage(file.parent).free:
                raise _Refused(f"it needs {readable_size(size)}, more than is free in the cache")
            bar = progress.bar(f"Downloading {file.name}", size)
            with file.open("wb") as out, bar as advance:
                for block in response.raw.stream(1 << 18, decode_content=False):
                    out.write(block)
                    state.update(block)
                    advance(len(block))
    except (requests.Timeout, ReadTimeoutError) as error:
        raise _Refused(f"it stalled: the server sent nothing for {TIMEOUT:g} s") from error
    except requests.RequestException as error:
        raise _Refused(f"the server cannot be reached ({type(error).__name__})") from error
    except HTTPError as error:
        raise _Refused("it was truncated: the connection ended early") from error
    return state.hexdigest()


def _verify(file: Path, actual: str, published: str | None, entry: Path) -> None:
    expected = published or _receipt(entry).get("sha256")
    if expected and actual == expected.lower():
        return
    with file.open("rb") as stream:
        head = stream.read(512)
    if not head:
        raise _Refused("the server sent an empty file")
    if _MARKUP.match(head) or (_BINARY.search(file.name) and _TEXT.fullmatch(head)):
        raise _Refused("the server sent an error page or other text in place of the file")
    if head.startswith(b"PK\x03\x04") and not zipfile.is_zipfile(file):  # as checkpoints are
        raise _Refused("it was truncated: the end of the file is missing")
    if published:
        raise _Refused(f"wrong checksum: its SHA-256 is {actual}, not the published {published}")
    if expected:
        raise _Refused(
            f"wrong checksum: its SHA-256 is {actual}, but was {expected} on first use "
            f"(to accept the new file, delete {entry})"
        )


def _unpack(archive: Path, folder: Path) -> None:
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)  # which drops ".." and leading slashes from names
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(folder, filter="data")
    except tarfile.FilterError as error:
        raise _Refused(f"the archive is unsafe: {error}") from error
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise _Refused("the archive is truncated or corrupt") from error


def _publish(draft: Path, entry: Path, receipt: dict[str, Any]) -> None:
    receipt["files"] = {
        file.relative_to(draft).as_posix(): [stamp(file), file_digest(file)]
        for file in (draft / "files").rglob("*")
        if file.is_file()
    }
    (draft / _RECEIPT).write_text(json.dumps(receipt))
    with suppress(FileNotFoundError):
        (entry / "files").rename(draft / "damaged")
    (draft / "files").rename(entry / "files")
    (draft / _RECEIPT).replace(entry / _RECEIPT)


def _intact(entry: Path, cache: Cache, progress: Progress) -> bool:
    """Whether every file is as it arrived. Only those that look changed are read."""
    receipt = _receipt(entry)
    doubtful = {
        entry / name: content
        for name, (then, content) in receipt.get("files", {}).items()
        if stamp(entry / name) != tuple(then)
    }
    try:
        found = file_digests(list(doubtful), cache, progress)
    except FileNotFoundError:
        return False
    return bool(receipt) and found == list(doubtful.values())


def _receipt(entry: Path) -> dict[str, Any]:
    try:
        return json.loads((entry / _RECEIPT).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
