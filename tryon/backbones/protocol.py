"""What the pipeline needs from a generative model. Nothing else in the package knows which one it has."""

from typing import Any, Protocol

from torch import Tensor

from tryon.backbones.card import Card, Options
from tryon.imaging import Array
from tryon.perception import Perception
from tryon.request import Frame, Request


class Backbone[Encoded](Protocol):
    """Latents are (streams, channels, rows, columns). The first stream is the person's, or each is a garment's.

    A backbone keeps nothing of a request: all of that is in the value that `encode` returns.
    """

    card: Card
    weights: str  # a fingerprint of the base, then "+" and the adapter's if there is one
    placement: str  # where it computes, in words

    def encode(self, request: Request, /, *outer: Request) -> Encoded:
        """Everything that does not depend on the seed or the steps. `outer` garments come only if its card asks."""

    def noise_shape(self, encoded: Encoded) -> tuple[int, ...]: ...

    def outfit(self, encoded: Encoded) -> Tensor:
        """(streams, D, h, w) features of person and garment, laid out like the latents, for OANO."""

    def latents_of(self, encoded: Encoded, photo: Array) -> Tensor:
        """Those that would decode to a real photo of the person in these garments."""

    def start(self, encoded: Encoded, noise: Tensor, steps: int, draft: Array | None) -> tuple[Tensor, Tensor]:
        """The first latents, and the steps + 1 sigmas that lead from 1 to 0.

        A `draft` asks for the closed-form start. It is a rough try-on, or else the person photo.
        """

    def velocity(self, encoded: Encoded, latents: Tensor, sigma: Tensor) -> Tensor: ...

    def decode(self, encoded: Encoded, latents: Tensor) -> Frame: ...

    def preview(self, encoded: Encoded, latents: Tensor) -> Frame:
        """As `decode`, but it may be rough. Its box may reach past the photo."""


class Loader(Protocol):
    """The module that a card names."""

    def on_disk(self, options: Options) -> bool:
        """Whether `load` would download nothing."""

    def check_card(self, options: Options) -> None:
        """Raise unless this machine's GPU can run the model. Only one whose card has an `offer` is asked."""

    def check(self, options: Options) -> None:
        """Raise, before any download, unless this machine can fetch and hold the model."""

    def load(self, options: Options, perception: Perception) -> Backbone[Any]:
        """On perception's device."""
