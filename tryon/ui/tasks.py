"""A line for each model. A task runs on a thread of the app's own, so that it does not depend on a connection."""

import logging
from collections.abc import Callable, Mapping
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
    line: str
    stopped: bool = False
    begun: bool = False
    context: Context = field(default_factory=copy_context)  # ZeroGPU reads there whose quota to use


class Tasks:
    """In order, within each line."""

    def __init__(self, widths: Mapping[str, int]) -> None:
        """`widths` says how many tasks of each line may be under way at once."""
        self.widths, self.lines = widths, {name: list[Task]() for name in widths}
        self.changed, self.closed = Condition(), False
        for name, width in widths.items():
            for _ in range(width):
                Thread(target=self._serve, args=(self.lines[name],), daemon=True).start()

    def add(self, task: Task) -> None:
        with self.changed:
            if len(self.lines[task.line]) >= MAX_WAITING + self.widths[task.line]:
                raise TryOnError("The server is busy with other visitors: try again in a minute.")
            self.lines[task.line].append(task)
            self.changed.notify_all()

    def ahead_of(self, task: Task) -> int:
        with self.changed:
            line = self.lines[task.line]
            return 0 if task.begun or task not in line else sum(not other.stopped for other in line[: line.index(task)])

    def stop(self, task: Task) -> None:
        with self.changed:
            task.stopped = True
            if not task.begun and task in self.lines[task.line]:
                self.lines[task.line].remove(task)

    def close(self) -> None:
        with self.changed:
            self.closed = True
            for task in [task for line in self.lines.values() for task in line]:
                self.stop(task)
            self.changed.notify_all()

    def _serve(self, line: list[Task]) -> None:
        while self._serve_one(line):
            pass

    def _serve_one(self, line: list[Task]) -> bool:
        with self.changed:
            self.changed.wait_for(lambda: self.closed or not all(task.begun for task in line))
            if self.closed:
                return False
            task = next(task for task in line if not task.begun)
            task.begun = True
        try:
            task.context.run(task.work, task)
        except Exception:
            log.exception("A run failed.")
        with self.changed:
            line.remove(task)
        return True
