"""Checkpoints on the Hugging Face Hub: from its local cache, or downloaded into it and verified."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import s3geom
from s3geom_plugins.upstreams.huggingface import adapter, hub_errors, snapshot

_TIMEOUT = 10  # seconds to wait for the Hub's answer about a file
_ASKED = "hub"  # the part of s3geom's cache that notes which commits were asked for an adapter
_SHA256 = re.compile("[0-9a-f]{64}")


def published_sha256(file: Path) -> str | None:
    """The cache keeps a large file under the checksum that the Hub publishes for it."""
    name = file.readlink().name if file.is_symlink() else ""
    return name if _SHA256.fullmatch(name) else None


def is_hub_name(name: str) -> bool:
    """Whether the text has the form of a model's name, such as owner/model."""
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return True


@dataclass(frozen=True)
class HubModel:
    """A model on the Hub, and which of its files are wanted besides its configuration."""

    name: str
    model_types: tuple[str, ...]
    """A model of any other is refused before its weights are downloaded."""
    revision: str | None = None
    with_weights: bool = True
    with_preprocessor: bool = True
    may_be_adapter: bool = True
    """False for a model that is known to have no adapter, about which the Hub is never asked."""

    def cached(self) -> Path | None:
        """The folder in the local cache, if every wanted file is there. Contacts no host."""
        config = self._in_cache(adapter.CONFIG) or self._in_cache(snapshot.CONFIG)
        if config is None or not self._has_weights(config):
            return None
        first, second = snapshot.PREPROCESSORS
        is_settled = self._was_asked_for(first) or self._in_cache(second)
        return config.parent if is_settled or not self.with_preprocessor else None

    def fetch(self, context: s3geom.Context, remedy: str) -> Path:
        """The folder in the local cache, downloading what it lacks.

        Raises ``UnavailableError``, whose message ends with ``remedy``.
        """
        folder = self.cached()
        can_ask = not (context.offline or context.dry)
        if folder and can_ask and self._may_lack_adapter(folder, context):
            with suppress(s3geom.UnavailableError):  # the cache will do, and ``notes`` says so
                return replace(self, revision=folder.name)._download(context, remedy)
            folder = self.cached()
        if folder:
            return folder
        lack = f"{self.name} is not in the Hugging Face cache"
        if replace(self, with_preprocessor=False).cached():
            lack = f"the Hugging Face cache has {self.name} without {snapshot.PREPROCESSORS[0]}"
            remedy = "set normalize to that file's do_normalize (false if it has none)"
        if context.offline:
            raise s3geom.UnavailableError(
                f"{lack}, and this run is offline. Run once without --offline, or {remedy}."
            )
        if context.dry:
            raise s3geom.UnavailableError(f"{lack}: it will be downloaded.")
        return self._download(context, remedy)

    def notes(self, folder: Path, context: s3geom.Context) -> list[str]:
        """What a reader of the report must know of the folder that ``fetch`` gave."""
        if not self._may_lack_adapter(folder, context):
            return []
        return ["Cached weights were used. The Hub could not be asked if the model has an adapter."]

    def _may_lack_adapter(self, folder: Path, context: s3geom.Context) -> bool:
        """Other programs fill the cache without asking the Hub for an adapter."""
        if not (self.may_be_adapter and self.with_weights) or self._was_asked_for(adapter.CONFIG):
            return False
        return not context.cache.get(_ASKED, s3geom.digest(self.name, folder.name))

    def _cache_answer(self, name: str) -> object:
        """A file's path, or None if it is unknown, or else a mark that the Hub does not have it."""
        from huggingface_hub import try_to_load_from_cache

        if not is_hub_name(self.name):
            raise s3geom.InputError(
                f"'{self.name}' is neither a folder nor a Hugging Face name such as owner/model."
            )
        return try_to_load_from_cache(self.name, name, revision=self.revision)

    def _in_cache(self, name: str) -> Path | None:
        answer = self._cache_answer(name)
        return Path(answer) if isinstance(answer, str) else None

    def _was_asked_for(self, name: str) -> bool:
        return self._cache_answer(name) is not None

    def _has_weights(self, config: Path) -> bool:
        """Whether the wanted weights lie beside this configuration, a model's or an adapter's."""
        if config.name == adapter.CONFIG:
            return adapter.weight_file(config.parent) is not None
        return not self.with_weights or bool(snapshot.complete_weights(config.parent))

    def _download(self, context: s3geom.Context, remedy: str) -> Path:
        try:
            return hub_errors.with_retries(lambda: self._download_once(context), context)
        except s3geom.InputError:
            raise
        except Exception as error:  # the client's errors share no base class
            cause, advice = hub_errors.explain(error)
            raise s3geom.UnavailableError(
                f"cannot download {self.name} from Hugging Face ({cause}). {advice}, or {remedy}."
            ) from error

    def _download_once(self, context: s3geom.Context) -> Path:
        configs = [adapter.CONFIG, snapshot.CONFIG] if self.may_be_adapter else [snapshot.CONFIG]
        config = self._first(configs, self.revision)
        commit = config.parent.name
        if config.name == snapshot.CONFIG:
            snapshot.read_config(config, self.model_types, self.name)
        with suppress(hub_errors.AbsentError):
            self._first(snapshot.PREPROCESSORS, commit)
        if not self._has_weights(config):
            context.progress.say(f"Downloading {self.name}")
            formats = adapter.WEIGHTS if config.name == adapter.CONFIG else snapshot.WEIGHTS
            for shard in snapshot.weight_files(self._first(formats, commit)):
                if not shard.is_file():
                    self._first([shard.name], commit)
        if self.may_be_adapter:  # the client's cache notes an absence only if the Hub is no mirror
            context.cache.put(_ASKED, s3geom.digest(self.name, commit), True)
        return config.parent

    def _first(self, names: Sequence[str], revision: str | None) -> Path:
        """Download the first of these files that the Hub has. The cache notes those it lacks."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

        for name in names:
            url = hf_hub_url(self.name, name, revision=revision)
            published = None
            # Without a network this fails at once, where the download would go on trying.
            with hub_errors.unless_absent():
                published = get_hf_file_metadata(url, timeout=_TIMEOUT).etag
            with hub_errors.unless_absent():
                file = Path(hf_hub_download(self.name, name, revision=revision))
                _verify(file, published or "")
                return file
        raise hub_errors.AbsentError(f"it has no {' or '.join(names)}")


def _verify(file: Path, published: str) -> None:
    """Delete the file and raise if its checksum is wrong: SHA-256, or git's for a small file."""
    large = _SHA256.fullmatch(published)
    if not large and not re.fullmatch("[0-9a-f]{40}", published):
        return
    state = hashlib.sha256() if large else hashlib.sha1(b"blob %d\0" % file.stat().st_size)
    with file.open("rb") as stream:
        found = hashlib.file_digest(stream, lambda: state).hexdigest()
    if found != published:
        file.resolve().unlink()
        file.unlink(missing_ok=True)
        raise OSError(f"{file.name} has checksum {found}, not the published {published}")
