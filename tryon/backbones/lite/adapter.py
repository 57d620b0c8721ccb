"""A LoRA from `tryon train idt` for the built-in model."""

from pathlib import Path

from peft import LoraConfig, LoraModel
from torch import Tensor, nn

from tryon.errors import TryOnError
from tryon.io import checkpoints

# The attention and MLP branches: of the IDT block, and of each of the transformer's.
ADAPTED = r"idt\.(qkv|mlp\.0|project)|.*blocks\.\d+\.(attn\.(to_[qkv]|to_out\.0|add_[kv]_proj)|ff\..*(proj|2)|proj_.*)"


def read_adapter(path: Path, weights: str) -> dict[str, Tensor]:
    """`weights` is the fingerprint of the network that it is for."""
    tensors, settings = checkpoints.load(path, "adapter", "lite")
    if settings["weights"] != weights:
        raise TryOnError(
            f"The adapter {path} was trained on the lite weights {settings['weights']}, and these are {weights}: "
            "give the weights that it was trained on."
        )
    return tensors


def attach(network: nn.Module, tensors: dict[str, Tensor], rank: int = 16) -> LoraModel:
    """Add PEFT layers that hold the `tensors`. With none, the LoRA is a new one of that `rank`."""
    rank = min(next(iter(tensors.values())).shape) if tensors else rank
    adapted = LoraModel(network, LoraConfig(r=rank, lora_alpha=rank, target_modules=ADAPTED), "default")
    for name, tensor in tensors.items():
        network.get_parameter(name).data.copy_(tensor)
    return adapted
