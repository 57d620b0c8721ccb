"""What training needs from a backbone, beyond what the pipeline needs. The objectives know nothing else of it."""

from typing import Any, Protocol

from torch import Tensor, nn

from tryon.datasets.tables import Table
from tryon.imaging import Array
from tryon.pipeline import Prepared, TryOn


class Trainee(Protocol):
    model: TryOn
    pass_size: int  # the most cases that one forward pass takes

    def case(self, prepared: Prepared, real: Array) -> Table:
        """The request as tensors, with the `target` latents that would give the `real` photo."""

    def encoded(self, batch: Table) -> Any:
        """What the backbone's `encode` would return for these cases, with gradients."""

    def errors(self, clean: Tensor, target: Tensor, sigma: Tensor | None = None) -> dict[str, Tensor]:
        """Named losses of latents that were predicted at `sigma`, or else sampled."""

    def pictures(self, batch: Table, encoded: Any, latents: Tensor) -> list[Array]:
        """One for each case."""

    def recompute_blocks(self) -> None:
        """Turn gradient checkpointing on."""

    def lora(self) -> dict[str, nn.Parameter]:
        """The adapter's weights, under the names that its file gives them."""

    @property
    def adapter_settings(self) -> dict[str, Any]:
        """What an adapter's file records."""


def lora_weights(network: nn.Module) -> dict[str, nn.Parameter]:
    """Those of its PEFT layers, made to learn, in float32."""
    weights = {name: weight for name, weight in network.named_parameters() if ".lora_" in name}
    for weight in weights.values():
        weight.data = weight.data.float()
        weight.requires_grad_()
    return weights
