"""What the host lends to corpora, label sources and upstreams while they read or fetch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from joblib import cpu_count

from s3geom.base.progress import Progress
from s3geom.contract.option_trees import named_paths
from s3geom.contract.options import Options
from s3geom.contract.track import Track
from s3geom.storage.cache import Cache
from s3geom.storage.code_digests import class_code
from s3geom.storage.downloads import download
from s3geom.storage.key_inputs import KeyInputs
from s3geom.storage.stamps import FileWatch


@dataclass
class Context:
    """The cache, the progress bars and the limits of one run."""

    cache: Cache = field(default_factory=Cache)
    offline: bool = False
    """Contact no host. What is not already here raises ``UnavailableError``."""
    dry: bool = False
    """Set by ``s3geom check``. Instead of slow work, raise ``UnavailableError`` describing it."""
    cores: int = field(default_factory=cpu_count)
    progress: Progress = field(default_factory=Progress)
    notes: list[str] = field(default_factory=list)
    """Append a sentence here to have it printed in the report."""
    tracks: Mapping[str, Track] = field(default_factory=dict)
    """For a label source: each label that its options name, over the utterances it is given."""
    listed: list[Any] = field(default_factory=list, repr=False)
    """For a label source: each ``Utterance`` that the corpus lists, selected or not.

    ``Corpus.select`` fills this in. Their audio is unchecked, and may not exist.
    """

    def download(self, url: str, sha256: str | None = None, *, unpack: bool = False) -> Path:
        """The file at ``url``, or the folder it unpacks to, downloaded once into the cache.

        Without ``sha256``, a later download must match the first. Raises ``UnavailableError`` if
        it cannot be had, and on an offline or dry run if it is not here yet.
        """
        return download(
            url, sha256, unpack, self.cache, self.progress, offline=self.offline, dry=self.dry
        )


def lent_to(plugin: Options, context: Context) -> Context:
    """The context for a corpus or a label source, which makes cache keys of its own.

    It stores nothing once the plugin's code, or a file among its options, has changed. Folders
    are not watched, since one may hold a whole corpus.
    """
    files = FileWatch(path for path in named_paths(plugin) if path.is_file())
    inputs = KeyInputs(files, [class_code(type(plugin))])
    return replace(context, cache=context.cache.watching(inputs))
