"""Work on many files, shared among the processes that `accelerate launch` started. One process does it all."""

import sys
from collections.abc import Callable, Sequence

from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm import tqdm

from tryon.compute.devices import default_device
from tryon.errors import Refused, each_alone


def state() -> PartialState:
    return PartialState(cpu=default_device().type == "cpu")


def is_main() -> bool:
    return state().is_main_process


def once(work: Callable[[], object]) -> None:
    """The main process does it, after all have seen the files as they were, and before any goes on."""
    state().wait_for_everyone()
    state().on_main_process(work)()
    state().wait_for_everyone()


def each[Item, Made](
    items: Sequence[Item], work: Callable[[Item], Made], label: str, name: Callable[[Item], object]
) -> list[Made]:
    """Every process gets all the results, in order. A refused item is named on standard error, and left out."""
    made = []
    with state().split_between_processes(list(items)) as own:
        for outcome in each_alone(tqdm(own, label, disable=not is_main()), lambda item: [work(item)]):
            if isinstance(outcome, Refused):
                tqdm.write(f"Skipped {name(outcome.item)}: {outcome.message}", sys.stderr)
            else:
                made.append(outcome)
    return gather_object(made)
