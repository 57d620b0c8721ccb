"""A LoRA from `tryon train idt`, folded into the built-in model's weights."""

from pathlib import Path

from torch import Tensor, nn

from tryon.errors import TryOnError
from tryon.io import checkpoints


def read_adapter(path: Path, weights: str) -> dict[str, Tensor]:
    """`weights` is the fingerprint of the network that it is for."""
    tensors, settings = checkpoints.load(path, "adapter", "lite")
    if settings["weights"] != weights:
        raise TryOnError(
            f"The adapter {path} was trained on the lite weights {settings['weights']}, and these are {weights}: "
            "give the weights that it was trained on."
        )
    return tensors


def merge_adapter(network: nn.Module, tensors: dict[str, Tensor]) -> None:
    for key, a in tensors.items():
        if ".lora_A." in key:
            b = tensors[key.replace(".lora_A.", ".lora_B.")]
            network.get_parameter(f"{key.split('.lora_A.')[0]}.weight").addmm_(b.float(), a.float())
