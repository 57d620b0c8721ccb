"""What training needs from a backbone, beyond what the pipeline needs. The objectives know nothing else of it."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from tryon.backbones.protocol import Backbone
from tryon.imaging import Array
from tryon.perception import Perception
from tryon.request import Request
from tryon.settings import MAX_PROMPT

Table = dict[str, Tensor]  # a row for each case

INSTRUCTION_BYTES = 4 * MAX_PROMPT + 80  # the longest prompt in UTF-8, and a task


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int  # for each process
    learning_rate: float
    whole_batch: bool = False  # the batch size is instead that of all processes together


class Trainable(Protocol):
    backbone: Backbone[Any]
    perception: Perception
    lora_recipe: Recipe
    checkpointing: bool  # by default
    pass_size: int  # the most cases that one forward pass takes

    def case(self, request: Request, encoded: Any, real: Array) -> Table:
        """The photos as tensors, with the `target` latents that would give the `real` photo."""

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


def instruction_column(instruction: str) -> Table:
    """As padded bytes, so that it is stored and batched with a case's other tensors."""
    return {"instruction": torch.tensor([list(instruction.encode().ljust(INSTRUCTION_BYTES))], dtype=torch.uint8)}


def instructions_in(batch: Table) -> list[str]:
    return [bytes(row).decode().rstrip(" ") for row in batch["instruction"].tolist()]


def lora_weights(network: nn.Module) -> dict[str, nn.Parameter]:
    """Those of its PEFT layers, made to learn, in float32."""
    weights = {name: weight for name, weight in network.named_parameters() if ".lora_" in name}
    for weight in weights.values():
        weight.data = weight.data.float()
        weight.requires_grad_()
    return weights
