"""Where tasks run: here in this process. ``cluster.py`` has the other place."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, TypeVar

from s3geom.base.errors import S3geomError, explain, is_disk_full

Key = TypeVar("Key")


class Runner:
    """Runs tasks one after another, each on all the cores."""

    in_process = True

    def for_each(self, work: Callable[[str], None], upstreams: Iterable[str]) -> None:
        """Do the work of each upstream. On a cluster, several are under way at once."""
        for name in upstreams:
            work(name)

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        """Let other upstreams go on until this holds. Here no other is under way."""

    def share(self, value: Any) -> Any:
        """A stand-in for a large argument that many tasks take."""
        return value

    def map(
        self, function: Callable[..., Any], tasks: Mapping[Key, tuple[Any, ...]]
    ) -> Generator[tuple[Key, Any]]:
        """Each task's key with its result or its exception. Closing this cancels the rest."""
        for key, arguments in tasks.items():
            yield key, attempt(function, *arguments)


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run one task, in full precision. Gives its result or its exception.

    The exception has no traceback, whose frames would keep the task's memory alive. So an
    unexpected one is put into words here, while it is known where it arose.
    """
    from s3geom.numerics.torch_state import full_precision

    try:
        with full_precision():
            return function(*arguments)
    except (Exception, SystemExit) as error:
        if isinstance(error, S3geomError) or is_disk_full(error):
            return error.with_traceback(None)
        return S3geomError(explain(error))
