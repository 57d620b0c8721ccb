"""Whether this machine can run a large model. It is asked before any download."""

from collections.abc import Callable
from pathlib import Path

import psutil
import torch

from tryon.backbones.card import Options
from tryon.backbones.large.base import Base, check_disk
from tryon.backbones.large.placement import GB, MemoryPlan
from tryon.compute.devices import chosen_device, how_to_get_cuda
from tryon.errors import TryOnError

AMPERE = (8, 0)  # the first with fused attention in bfloat16
OTHERS = 2 * GB  # what never leaves the card: the VAE, perception, the content filter and CUDA itself


def dtype_of(options: Options) -> torch.dtype:
    return options.dtype or (torch.bfloat16 if chosen_device(options.device).type == "cuda" else torch.float32)


def check_machine(base: Base, options: Options, working: float, more_bytes: Callable[[], int] = lambda: 0) -> None:
    """Raise unless it can fetch the base and `more_bytes`, and hold the model with its `working` memory.

    Without CUDA, only a `device` asks for the download.
    """
    device, dtype, title = chosen_device(options.device), dtype_of(options), base.layout.title
    MemoryPlan.of(options, working).check(device)
    if device.type == "cuda":
        check_card(title, options, working)
    elif not (options.device or Path(base.name).is_dir() or base.local()):
        raise TryOnError(f"{title} needs a CUDA GPU, and none is in use: {how_to_get_cuda()}, or use the lite model.")
    missing, weights = base.missing_bytes() + more_bytes(), dtype.itemsize * base.count()
    if device.type != "cuda" and weights > (free := psutil.virtual_memory().available):
        raise TryOnError(
            f"Without a CUDA GPU, {title} needs {weights / 1e9:.0f} GB of memory, and {free / 1e9:.0f} GB are free: "
            f"{how_to_get_cuda()}, or use the lite model."
        )
    if device.type == "cuda" and not options.quantization:
        room = torch.cuda.get_device_properties(device).total_memory - working * dtype.itemsize - OTHERS
        if weights - room > (total := psutil.virtual_memory().total):
            raise TryOnError(
                f"This GPU leaves {(weights - room) / GB:.0f} GB of {title}'s weights in host memory, and the machine "
                f"has {total / GB:.0f} GB: use a smaller model."
            )
    check_disk(title, missing)


def check_card(title: str, options: Options, working: float) -> None:
    device, dtype = chosen_device(options.device), dtype_of(options)
    card = torch.cuda.get_device_properties(device)
    if dtype == torch.bfloat16 and torch.cuda.get_device_capability(device) < AMPERE:
        raise TryOnError(
            f"{title} needs an RTX 30, an A10 or a later GPU, and the {card.name} has no fused attention in bfloat16: "
            "use the lite model."
        )
    if card.total_memory < (needed := working * dtype.itemsize + OTHERS):
        raise TryOnError(
            f"{title} needs a GPU of {needed / GB:.1f} GB, and the {card.name} has {card.total_memory / GB:.1f}: "
            "use a smaller model."
        )
