"""What the pipeline needs from a generative model. Nothing else in the package knows which one it has."""

from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from torch import Tensor

from tryon.imaging import Array, Box
from tryon.perception import Cutout, Subject

Encoded = TypeVar("Encoded")


@dataclass(frozen=True)
class Request:
    person: Array  # (H, W, 3) bytes, upright and sRGB
    garment: Array
    subject: Subject | None  # what perception found; a backbone that cannot do without it refuses
    cutout: Cutout | None
    category: str
    guessed: bool  # the category was left to perception, which saw no top, bottom or dress
    instruction: str
    guidance: float | None
    memo: dict[Any, Any] = field(default_factory=dict)  # shared by requests for one person: work to do only once


@dataclass(frozen=True)
class Frame:
    """A generated picture, at any resolution, of one part of the person photo."""

    pixels: Array  # (h, w, 3) bytes
    box: Box  # the part, which lies within the photo
    redrawn: bool = False  # the frame covers the photo, and even what did not change was drawn anew


class Backbone(Protocol[Encoded]):
    """Latents are (streams, channels, rows, columns). The first stream is the person's.

    A backbone keeps nothing of a request: all of that is in the value that `encode` returns.
    """

    name: str
    weights: str  # a fingerprint of the base, then "+" and the adapter's if there is one
    placement: str  # where it computes, in words
    default_steps: int
    default_guidance: float | None  # None if the model has no guidance

    def encode(self, request: Request) -> Encoded:
        """Everything that does not depend on the seed or the steps."""

    def noise_shape(self, encoded: Encoded) -> tuple[int, ...]: ...

    def outfit(self, encoded: Encoded) -> Tensor:
        """(streams, D, h, w) features of person and garment, laid out like the latents, for OANO."""

    def start(self, encoded: Encoded, noise: Tensor, steps: int, draft: Array | None) -> tuple[Tensor, Tensor]:
        """The first latents, and the steps + 1 sigmas that lead from them to 0.

        A `draft` asks for the closed-form start. It is a rough try-on, or else the person photo.
        """

    def velocity(self, encoded: Encoded, latents: Tensor, sigma: Tensor) -> Tensor: ...

    def decode(self, encoded: Encoded, latents: Tensor) -> Frame: ...

    def preview(self, encoded: Encoded, latents: Tensor) -> Frame:
        """As `decode`, but it may be rough. Its box may reach past the photo."""
