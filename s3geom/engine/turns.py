"""Several upstreams under way at once, each on a thread that mostly waits for the workers.

Only one of those threads runs at a time, and it gives up its turn only in ``wait_until``. So what
they share needs no other lock, and can change only across that call.
"""

import threading
from collections.abc import Callable, Iterable

_POLL_SECONDS = 0.5  # since nobody is told when a worker joins


class _Stopped(BaseException):
    """Unwinds a thread whose run has been interrupted, or has failed in another thread."""


class Turns:
    """The threads of one run."""

    def __init__(self) -> None:
        self._turn = threading.Condition()
        self._errors: list[BaseException] = []
        self._running = 0

    def overlap(
        self, work: Callable[[str], None], names: Iterable[str], most: Callable[[], int]
    ) -> None:
        """Start ``work`` on each name in order, with up to ``most()`` under way at once.

        The first error, or Ctrl-C, stops them all, and is raised once they have stopped.
        """
        with self._turn:
            try:
                for name in names:
                    while self._running >= most() and not self._errors:
                        self._turn.wait(_POLL_SECONDS)
                    if self._errors:
                        break
                    threading.Thread(target=self._run, args=(work, name), daemon=True).start()
                    self._running += 1
                self._turn.wait_for(lambda: not self._running)
            except BaseException as error:
                self._errors.append(error)
                self._turn.notify_all()
                self._turn.wait_for(lambda: not self._running)
        if self._errors:
            raise self._errors[0]

    def _run(self, work: Callable[[str], None], name: str) -> None:
        with self._turn:
            try:
                self.wait_until(lambda: True)
                work(name)
            except BaseException as error:
                self._errors.append(error)
            finally:
                self._running -= 1
                self._turn.notify_all()

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        """Let the other threads run until this holds."""
        with self._turn:
            self._turn.notify_all()  # this thread may have changed what another waits for
            self._turn.wait_for(lambda: self._errors or is_ready())
            if self._errors:
                raise _Stopped

    def wake(self) -> None:
        """From any other thread: something that ``wait_until`` waits for may have happened."""
        with self._turn:
            self._turn.notify_all()
