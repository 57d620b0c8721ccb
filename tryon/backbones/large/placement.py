"""Fits a model to the GPU. What has no room there stays in host memory, and visits the GPU one block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from math import inf

import torch
from diffusers.hooks import apply_group_offloading
from torch import nn

from tryon.backbones.card import QUANTIZATIONS, Options
from tryon.backbones.large.visitors import Visitors
from tryon.errors import TryOnError

GB = 2**30
RESIDENT = "wholly on its device"


@dataclass(frozen=True)
class MemoryPlan:
    memory: float | None = None  # GB of GPU memory to plan for; None means what is free
    quantization: str | None = None
    compile: bool = False
    working: float = 2.85 * GB  # for each byte of the dtype: activations, shared keys and values, and two visitors

    @classmethod
    def of(cls, options: Options, working: float) -> "MemoryPlan":
        return cls(options.memory, options.quantization, options.compile, working)

    def check(self, device: torch.device) -> None:
        if self.memory is not None and not self.memory > 0:
            raise TryOnError(f"The memory must be a number of GB above 0, not {self.memory}.")
        if self.quantization is None:
            return
        if self.quantization not in QUANTIZATIONS:
            raise TryOnError(f"The quantization must be one of {', '.join(QUANTIZATIONS)}, not {self.quantization!r}.")
        if self.quantization == "fp8" and (device.type != "cuda" or torch.cuda.get_device_capability(device) < (8, 9)):
            raise TryOnError("fp8 needs an RTX 40, L40, H100 or later GPU.")
        if not find_spec(package := QUANTIZATIONS[self.quantization]):
            raise TryOnError(f"{self.quantization} needs another package: pip install {package}")

    def room(self, device: torch.device, dtype: torch.dtype) -> float:
        """Bytes that weights may take on the device."""
        room = inf if self.memory is None else self.memory * GB
        if device.type == "cuda":
            torch.cuda.empty_cache()
            room = min(room - torch.cuda.memory_reserved(device), torch.cuda.mem_get_info(device)[0])
        return room - self.working * dtype.itemsize


def place(
    models: list[nn.Module],
    blocks: list[nn.Module],
    text_blocks: list[nn.Module],
    device: torch.device,
    plan: MemoryPlan,
    merge: Callable[[nn.Module], None] = lambda block: None,
) -> str:
    """Move the `models`, with as many of the transformer's `blocks` as fit. Returns where they are, in words.

    `merge` folds an adapter into a block. The text encoder runs seldom, so its blocks come last.
    """
    for model in models:
        move_all_but(model, blocks + text_blocks, device)
    room, visitors = plan.room(device, next(blocks[0].parameters()).dtype), []
    for block in blocks:
        merge(block.to(device))
        if room < size_in_bytes(block):
            visitors.append(block.cpu())
            continue
        if plan.quantization:
            _quantize(block, plan.quantization)
        if plan.compile:
            block.compile(fullgraph=True)
        room -= size_in_bytes(block)
    if room < sum(map(size_in_bytes, text_blocks)):
        group = nn.ModuleDict({"blocks": nn.ModuleList(text_blocks)})
        apply_group_offloading(group, device, num_blocks_per_group=1, low_cpu_mem_usage=True)
    else:
        nn.ModuleList(text_blocks).to(device)
    if not visitors:
        return RESIDENT
    Visitors(visitors, device)
    return f"{len(visitors)} of {len(blocks)} blocks offloaded to host memory, which is slower"


def move_all_but(module: nn.Module, blocks: list[nn.Module], device: torch.device) -> None:
    if not any(part in blocks for part in module.modules()):
        module.to(device)
    elif module not in blocks:
        for child in module.children():
            move_all_but(child, blocks, device)


def size_in_bytes(module: nn.Module) -> int:
    """An fp8 weight poses as its old dtype, and keeps its bytes in `qdata`."""
    return sum(getattr(weight, "qdata", weight).nbytes for weight in module.parameters())


def _quantize(block: nn.Module, kind: str) -> None:
    """Only the frozen layers: an unmerged LoRA keeps its precision."""
    layers = {name: m for name, m in block.named_modules() if isinstance(m, nn.Linear)}
    if kind == "fp8":
        from torchao.quantization import Float8DynamicActivationFloat8WeightConfig, PerRow, quantize_

        config = Float8DynamicActivationFloat8WeightConfig(granularity=PerRow(), set_inductor_config=False)
        quantize_(block, config, lambda _, name: name in layers and "norm" not in name)  # those see a single vector
        return
    from bitsandbytes.nn import Linear4bit, Params4bit

    for name, layer in layers.items():
        small = Linear4bit(
            layer.in_features,
            layer.out_features,
            layer.bias is not None,
            compute_dtype=layer.weight.dtype,
            quant_type="nf4",
            device="meta",
        )
        small.weight, small.bias = Params4bit(layer.weight.data, quant_type="nf4", module=small), layer.bias
        block.set_submodule(name, small.to(layer.weight.device))
