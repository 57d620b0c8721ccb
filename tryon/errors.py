"""The one exception that users are meant to see, and how a batch goes on after it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass


class TryOnError(ValueError):
    """A request that cannot be served. The message is one plain sentence that names the cause.

    `about` is the argument to change, such as "person" or "category", where there is one.
    """

    def __init__(self, message: str, about: str | None = None) -> None:
        super().__init__(message)
        self.about = about


@dataclass(frozen=True)
class Refused[Item]:
    item: Item
    message: str
    about: str | None


def each_alone[Item, Made](
    items: Iterable[Item], work: Callable[[Item], Iterable[Made]]
) -> Iterator[Made | Refused[Item]]:
    """All that `work` gives for each item. One that is refused is reported in its place, and the others go on."""
    for item in items:
        try:
            yield from work(item)
        except TryOnError as error:
            yield Refused(item, str(error), error.about)
