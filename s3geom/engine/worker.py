"""What a Dask worker does around each task."""

import ctypes
import os
import pickle
import platform
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, util
from importlib.machinery import ModuleSpec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from s3geom.base import tracebacks
from s3geom.base.digests import digest
from s3geom.base.errors import S3geomError, UnavailableError, explain, is_disk_full, some
from s3geom.engine import devices
from s3geom.engine.runners import attempt
from s3geom.storage.code_digests import Code, received
from s3geom.storage.imports import package_of
from s3geom.storage.object_digests import Describer
from s3geom.storage.store import LostEntryError

Files = dict[str, tuple[str, bytes]]
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


@dataclass(frozen=True, eq=False)
class Setup:
    """What a worker must have for one run."""

    scratch: Path
    plugin_files: Files
    """The recipe's own plugin files: the path and source of each module."""
    code: Sequence[Code]
    """The code and the libraries that compute values, as the client has them."""
    threads: int | None
    loaded: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)
    """The loose modules that plugins import late: each one's source, and its pickled state."""
    packaged: dict[tuple[str, str], str] = field(default_factory=dict)
    """For each plugin class of an installed package, by module and name: its ``state_of``."""
    debug: bool = field(default_factory=lambda: tracebacks.is_debugging)


def state_of(module: str, name: str) -> str:
    """A digest of a plugin class, with the globals and attributes that its code reads."""
    cls = attrgetter(name)(import_module(module))
    return digest(Describer([package_of(module)]).describe(cls))


_state_as_imported = cache(state_of)


class _ReceivedFilesImporter:
    """Imports a recipe's plugin files from the source that the client sent."""

    def __init__(self) -> None:
        self.files: Files = {}

    def install(self, files: Files) -> None:
        """Take these files in place of any earlier ones. Each run executes them anew."""
        for name in {*received, *files}:
            sys.modules.pop(name, None)
        self.files = files
        received.clear()
        received.update({name: source for name, (_, source) in files.items()})
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name in self.files:
            path = Path(self.files[name][0])
            folders = [str(path.parent)] if path.name == "__init__.py" else None
            loader: Any = self
            return util.spec_from_file_location(
                name, path, loader=loader, submodule_search_locations=folders
            )
        if any(other.startswith(f"{name}.") for other in self.files):
            return ModuleSpec(name, None, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path, source = self.files[module.__name__]
        exec(compile(source, path, "exec"), vars(module))


_importer = _ReceivedFilesImporter()
_one_at_a_time = threading.Lock()  # a process holds one model, and a task uses all its cores
_prepared: list[Path] = []  # the scratch folder of the run that this worker is ready for


def run_task(setup: Setup, *packed: bytes) -> Any:
    """Call a pickled function on pickled arguments. Gives its result, or a plain exception."""

    def call() -> Any:
        if _prepared != [setup.scratch]:
            _prepare(setup)
        function, *arguments = map(pickle.loads, packed)
        return function(*arguments)

    with _one_at_a_time, tracebacks.debugging(setup.debug):
        outcome = attempt(call)
    if not isinstance(outcome, BaseException) or is_disk_full(outcome):
        return outcome
    known = isinstance(outcome, LostEntryError | UnavailableError)
    return outcome if known else S3geomError(explain(outcome))


def _prepare(setup: Setup) -> None:
    if not setup.scratch.is_dir():
        raise S3geomError(
            f"a worker cannot see the cache folder {setup.scratch.parents[2]}. "
            "Pass --cache DIR on a file system that all workers share."
        )
    _prepared.clear()
    _importer.install(setup.plugin_files)
    received.update({name: source for name, (source, _) in setup.loaded.items()})
    differing = sorted({name for code in setup.code for name in code.changed()})
    if differing:
        raise S3geomError(
            f"a worker runs other code than this process in {some(differing, 3)}. "
            "Install the same versions, and restart whatever started before the change."
        )
    sys.modules.update({name: pickle.loads(state) for name, (_, state) in setup.loaded.items()})
    for (module, name), state in setup.packaged.items():
        if _state_as_imported(module, name) != state:
            raise S3geomError(
                f"a global or class attribute that {module}.{name} reads has been changed since "
                "it was imported, and workers cannot see that. Make it an option of the plugin, or "
                "run without workers."
            )
    _take_share(setup.threads)
    _keep_freed_memory()
    _prepared[:] = [setup.scratch]


def _keep_freed_memory() -> None:
    """Undo Dask's MALLOC_TRIM_THRESHOLD_, under which every tensor is paged in from the system.

    These are the thresholds that glibc reaches by itself when that variable is not set.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def _take_share(threads: int | None) -> None:
    """Divide a host's cores and GPUs among its workers."""
    import torch
    from distributed import get_worker
    from distributed.utils import sync
    from joblib import cpu_count
    from threadpoolctl import threadpool_limits

    me = get_worker()
    # Not through a client, which would print a traceback if its worker were stopped early.
    everyone = sync(me.loop, me.scheduler.ncores)
    host = me.address.rpartition(":")[0]
    peers = sorted({me.address, *(a for a in everyone if a.rpartition(":")[0] == host)})
    allotted = int(os.environ.get("SLURM_CPUS_PER_TASK", 0))
    threads = threads or allotted or max(cpu_count() // len(peers), 1)
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    gpus = torch.cuda.device_count()
    if gpus:
        place = me.name if isinstance(me.name, int) else peers.index(me.address)
        devices.own_gpu = f"cuda:{place % gpus}"
