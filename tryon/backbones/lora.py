"""A LoRA from `tryon train idt` for a backbone whose adapter has one branch."""

from pathlib import Path

from peft import LoraConfig, LoraModel
from torch import Tensor, nn

from tryon.errors import TryOnError
from tryon.io import checkpoints


def read_adapter(path: Path, backbone: str, weights: str) -> dict[str, Tensor]:
    """`weights` is the fingerprint of the network that it is for."""
    tensors, settings = checkpoints.load(path, "adapter", backbone)
    if settings["weights"] != weights:
        raise TryOnError(
            f"The adapter {path} was trained on the {backbone} weights {settings['weights']}, and these are {weights}: "
            "give the weights that it was trained on."
        )
    return tensors


def attach(network: nn.Module, layers: str, tensors: dict[str, Tensor], rank: int = 16) -> LoraModel:
    """Adapt the `layers`, a pattern of names, with the `tensors`. With none, the LoRA is a new one of that `rank`."""
    rank = min(next(iter(tensors.values())).shape) if tensors else rank
    adapted = LoraModel(network, LoraConfig(r=rank, lora_alpha=rank, target_modules=layers), "default")
    for name, tensor in tensors.items():
        network.get_parameter(name).data.copy_(tensor)
    return adapted
