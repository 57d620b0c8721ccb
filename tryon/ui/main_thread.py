"""Runs the model on the thread that loaded it.

Each thread that calls torch gets OpenMP threads of its own. Once those outnumber the cores they stop spinning between
operations, and a try-on on a CPU takes twice as long.
"""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any


class MainThread:
    def __init__(self) -> None:
        self.asked: SimpleQueue[tuple[Iterator[Any], Future[Any]]] = SimpleQueue()
        self.serving = False

    def relay[Item](self, items: Iterator[Item]) -> Iterator[Item]:
        """The same items, none of which is None. Unless `serve` is running, the caller's thread makes them."""
        while (item := self._next(items)) is not None:
            yield item

    def serve(self) -> None:
        """Until Ctrl-C."""
        self.serving = True
        try:
            while True:
                with suppress(Empty):  # on Windows, only a timeout lets Ctrl-C through
                    _answer(*self.asked.get(timeout=0.5))
        finally:
            self.serving = False

    def _next[Item](self, items: Iterator[Item]) -> Item | None:
        if not self.serving:
            return next(items, None)
        answer: Future[Item | None] = Future()
        self.asked.put((items, answer))
        while self.serving:
            if wait([answer], 0.5).done:
                return answer.result()
        raise CancelledError


def _answer(items: Iterator[Any], answer: Future[Any]) -> None:
    try:
        answer.set_result(next(items, None))
    except Exception as error:
        answer.set_exception(error)
