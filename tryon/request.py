"""What a backbone is given, and the frame that it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tryon.compute.timer import Timer
from tryon.imaging import Array, Box
from tryon.perception import Cutout, Perception, Subject


@dataclass(frozen=True, eq=False)
class Person:
    """A person photo, read and perceived. It can be dressed in any number of garments."""

    pixels: Array  # (H, W, 3) bytes, upright and sRGB
    subject: Subject | None  # what perception found; a backbone that cannot do without it refuses
    perception: Perception
    timer: Timer
    _states: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def state[State](self, make: Callable[["Person"], State]) -> State:
        """What a stage works out from the person alone. It is made once, and serves all their garments."""
        if make not in self._states:
            self._states[make] = make(self)
        return self._states[make]


@dataclass(frozen=True)
class Request:
    """One garment. An outfit is several on one person, from the innermost."""

    person: Person
    garment: Array
    cutout: Cutout | None
    category: str
    guessed: bool  # the category was left to perception, which saw no top, bottom or dress
    instruction: str
    guidance: float | None
    prompt: str = ""
    length: float = 1.0
    name: str = ""  # for messages, if it is one of several
    number: int = 0  # its place among them, as they were given
    notes: tuple[str, ...] = ()  # sentences for the user, about what was guessed of it


@dataclass(frozen=True)
class Frame:
    """A generated picture, at any resolution, of one part of the person photo."""

    pixels: Array  # (h, w, 3) bytes
    box: Box  # the part, which lies within the photo
    redrawn: bool = False  # the frame covers the photo, and even what did not change was drawn anew
    notes: tuple[str, ...] = ()  # sentences for the user
    on_head: bool = False  # what is new may lie over the face


def instruction_of(outfit: Sequence[Request]) -> str:
    return "; ".join(request.instruction for request in outfit if request.instruction)
