"""The line for the model. A task runs on a thread of the app's own, so that it does not depend on a connection."""

import logging
from collections.abc import Callable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from threading import Condition, Thread

from tryon.errors import TryOnError

MAX_WAITING = 32

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Task:
    """`work` returns soon after `stopped` is set."""

    work: Callable[["Task"], None]
    stopped: bool = False
    context: Context = field(default_factory=copy_context)  # ZeroGPU reads there whose quota to use


class Tasks:
    """One at a time, in order."""

    def __init__(self) -> None:
        self.line: list[Task] = []  # the first is under way
        self.changed, self.closed = Condition(), False
        Thread(target=self._serve, daemon=True).start()

    def add(self, task: Task) -> None:
        with self.changed:
            if len(self.line) > MAX_WAITING:
                raise TryOnError("The server is busy with other visitors: try again in a minute.")
            self.line.append(task)
            self.changed.notify()

    def ahead_of(self, task: Task) -> int:
        with self.changed:
            return sum(not other.stopped for other in self.line[: self.line.index(task)]) if task in self.line else 0

    def stop(self, task: Task) -> None:
        with self.changed:
            task.stopped = True
            if task in self.line[1:]:
                self.line.remove(task)

    def close(self) -> None:
        with self.changed:
            self.closed = True
            for task in list(self.line):
                self.stop(task)
            self.changed.notify()

    def _serve(self) -> None:
        while self._serve_one():
            pass

    def _serve_one(self) -> bool:
        with self.changed:
            self.changed.wait_for(lambda: self.line or self.closed)
            if self.closed:
                return False
            task = self.line[0]
        try:
            task.context.run(task.work, task)
        except Exception:
            log.exception("A run failed.")
        with self.changed:
            self.line.pop(0)
        return True
