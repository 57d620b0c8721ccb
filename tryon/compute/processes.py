"""Work on many files, shared among the processes that `accelerate launch` started. One process does it all."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm import tqdm

from tryon.compute.devices import default_device
from tryon.errors import TryOnError

Item = TypeVar("Item")
Made = TypeVar("Made")


def state() -> PartialState:
    return PartialState(cpu=default_device().type == "cpu")


def is_main() -> bool:
    return state().is_main_process


def once(work: Callable[[], object]) -> None:
    """The main process does it, after all have seen the files as they were, and before any goes on."""
    state().wait_for_everyone()
    if is_main():
        work()
    state().wait_for_everyone()


def each(items: Sequence[Item], work: Callable[[Item], Made], label: str, name: Callable[[Item], object]) -> list[Made]:
    """Every process gets all the results, in order. A refused item is named on standard error, and left out."""
    own, made = range(state().process_index, len(items), state().num_processes), []
    for n in tqdm(own, label, disable=not is_main()):
        try:
            made.append((n, work(items[n])))
        except TryOnError as error:
            tqdm.write(f"Skipped {name(items[n])}: {error}", sys.stderr)
    return [result for _, result in sorted(gather_object(made), key=lambda pair: pair[0])]
