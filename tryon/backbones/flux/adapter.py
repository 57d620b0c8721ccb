"""The two-branch LoRA: one branch for the person's stream and one for the garment's, at scale 1."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import mode

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file
from torch import Tensor, nn

from tryon.errors import TryOnError
from tryon.io import checkpoints

PERSON, GARMENT = "vtryon_lora", "garment_lora"
KEY = re.compile(rf"(?P<layer>.+)\.lora_(?P<half>[AB])\.(?P<branch>{PERSON}|{GARMENT})\.weight")
RANK = 16
NOT_ADAPTED = ("context_embedder", "time_text_embed", "norm_out")
Branch = dict[str, tuple[Tensor, Tensor]]  # a layer's name: its A (rank, in) and B (out, rank)
Adapter = dict[str, Branch]


def read_adapter(path: Path, transformer: nn.Module) -> Adapter:
    """`transformer` may be weightless."""
    tensors = checkpoints.load(path, "adapter", "flux")[0] if checkpoints.settings_of(path) else load_file(path)
    return parse_adapter(tensors, transformer, f"The adapter {path.name}")


def new_adapter(transformer: nn.Module, rank: int = RANK) -> Adapter:
    """One that changes nothing yet, on the layers that OmniTry's covers."""
    layers = {
        n: m for n, m in transformer.named_modules() if isinstance(m, nn.Linear) and not n.startswith(NOT_ADAPTED)
    }
    return {
        branch: {
            name: (torch.randn(rank, layer.in_features) / layer.in_features**0.5, torch.zeros(layer.out_features, rank))
            for name, layer in layers.items()
        }
        for branch in (PERSON, GARMENT)
    }


def parse_adapter(tensors: Mapping[str, Tensor], transformer: nn.Module, name: str = "The adapter") -> Adapter:
    """Both branches, on the same layers: a pair that one of them lacks is zero. Any key that does not fit is named."""

    def refuse(keys: list[str], fault: str) -> None:
        if keys:
            more = f" and {len(keys) - 5} more" if len(keys) > 5 else ""
            raise TryOnError(f"{name} has {fault}: {', '.join(sorted(keys)[:5])}{more}.")

    linears = {path: layer for path, layer in transformer.named_modules() if isinstance(layer, nn.Linear)}
    keys = {key: match for key in tensors if (match := KEY.fullmatch(key)) and match["layer"] in linears}
    refuse(
        [key for key in tensors if key not in keys], f"unknown keys (it needs LAYER.lora_A.{PERSON}.weight and so on)"
    )
    refuse([b for b in (PERSON, GARMENT) if all(match["branch"] != b for match in keys.values())], "no weights for")
    rank = mode(min(tensor.shape, default=0) for tensor in tensors.values())

    def shape(layer: str, half: str) -> tuple[int, int]:
        return (rank, linears[layer].in_features) if half == "A" else (linears[layer].out_features, rank)

    wanted = {key: shape(match["layer"], match["half"]) for key, match in keys.items()}
    misshapen = [f"{k} is {tuple(tensors[k].shape)}, not {wanted[k]}" for k in keys if tensors[k].shape != wanted[k]]
    refuse(misshapen, "misshapen keys")
    partners = [key_of(m["layer"], "B" if m["half"] == "A" else "A", m["branch"]) for m in keys.values()]
    refuse([key for key in partners if key not in tensors], "half a pair, and lacks")

    adapter: Adapter = {PERSON: {}, GARMENT: {}}
    for branch, layer in product(adapter, sorted({match["layer"] for match in keys.values()})):
        a, b = (tensors.get(key_of(layer, half, branch), torch.zeros(shape(layer, half))) for half in "AB")
        adapter[branch][layer] = a, b
    return adapter


def key_of(layer: str, half: str, branch: str) -> str:
    return f"{layer}.lora_{half}.{branch}.weight"


def attach(transformer: nn.Module, adapter: Adapter) -> None:
    """Add both branches as PEFT adapters."""
    for name, branch in adapter.items():
        rank = len(next(iter(branch.values()))[0])
        config = LoraConfig(r=rank, lora_alpha=rank, target_modules="|".join(map(re.escape, branch)))
        vars(transformer).pop("peft_config", None)  # else PEFT warns that a second adapter may be a mistake
        inject_adapter_in_model(config, transformer, name, low_cpu_mem_usage=True)
        for path, (a, b) in branch.items():
            layer = transformer.get_submodule(path)
            assert isinstance(layer, LoraLayer)
            base = layer.get_base_layer().weight
            for half, weight in ((layer.lora_A, a), (layer.lora_B, b)):
                half[name].weight = nn.Parameter(weight.to(base.device, base.dtype), requires_grad=False)


@dataclass
class Switch:
    """Which stream the merged layers serve."""

    is_garment: bool = False


class Merged(nn.Module):
    """A layer with the person's branch folded into its weights, and the garment's kept as its difference from that."""

    def __init__(self, layer: LoraLayer, switch: Switch) -> None:
        super().__init__()
        self.base, self.switch = layer.get_base_layer(), switch
        a, b = layer.lora_A[PERSON].weight, layer.lora_B[PERSON].weight
        merged = torch.addmm(self.base.weight.float(), b.float(), a.float())
        self.base.weight = nn.Parameter(merged.to(a.dtype), requires_grad=False)
        self.down = nn.Parameter(torch.cat([layer.lora_A[GARMENT].weight, a]), requires_grad=False)
        self.up = nn.Parameter(torch.cat([layer.lora_B[GARMENT].weight, -b], 1), requires_grad=False)

    def forward(self, x: Tensor) -> Tensor:
        y = self.base(x)
        if not self.switch.is_garment:
            return y
        return y.flatten(0, -2).addmm_(x.flatten(0, -2) @ self.down.T, self.up.T).view(y.shape)


def merge(module: nn.Module, switch: Switch) -> None:
    """Replace each PEFT layer in `module`."""
    for name, layer in list(module.named_modules()):
        if isinstance(layer, LoraLayer):
            module.set_submodule(name, Merged(layer, switch))
