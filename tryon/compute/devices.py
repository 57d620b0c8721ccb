"""Where to compute, and in which precision."""

import torch

from tryon.errors import TryOnError

MPS_TORCH = "2.13"  # the first whose grid_sample has the border mode there


def default_device() -> torch.device:
    has_mps = torch.backends.mps.is_available() and torch.__version__ >= MPS_TORCH
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu")


def chosen_device(device: str | torch.device | None) -> torch.device:
    chosen = torch.device(device or default_device())
    if chosen.type == "mps" and torch.__version__ < MPS_TORCH:
        raise TryOnError(f"MPS needs torch {MPS_TORCH} or later, not {torch.__version__}: upgrade it, or use the CPU.")
    return chosen


def how_to_get_cuda() -> str:
    if torch.version.cuda:
        return "check that `nvidia-smi` lists a GPU"
    return "with an NVIDIA card, replace this torch, which has no CUDA, from https://pytorch.org/get-started/locally/"


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def precision(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """Run the matrix products of float32 modules in `dtype`."""
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
