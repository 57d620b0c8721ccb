"""Muon for the inner weight matrices and AdamW for the rest, with a state that is only tensors."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer

WEIGHT_DECAY = 0.05


class KernelMuon(Muon):
    """Torch's Muon takes only matrices, so it is given each convolution kernel as an (out, in * k * k) view."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        self.pairs = [(weight, weight.detach().view(len(weight), -1)) for weight in weights]
        super().__init__([view for _, view in self.pairs], weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: Any = None) -> Any:
        for weight, view in self.pairs:
            view.data = weight.detach().view(view.shape)  # moving a model between devices replaces its storage
            view.grad = None if weight.grad is None else weight.grad.reshape(view.shape)
            weight.grad = None
        return super().step(closure)


def optimisers_for(model: nn.Module) -> list[Optimizer]:
    def is_inner(name: str, weight: Tensor) -> bool:
        """Modulation layers see one vector for each example, which gives Muon little to work on."""
        return weight.ndim > 1 and min(len(weight), weight[0].numel()) >= 32 and "norm" not in name

    learning = [(name, weight) for name, weight in model.named_parameters() if weight.requires_grad]
    inner = [weight for name, weight in learning if is_inner(name, weight)]
    rest = [weight for name, weight in learning if not is_inner(name, weight)]
    adam = partial(AdamW, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
    return [optimiser(weights) for optimiser, weights in ((KernelMuon, inner), (adam, rest)) if weights]


def optimiser_state(optimisers: list[Optimizer]) -> dict[str, Tensor]:
    return {
        f"optimiser{number}.{index}.{name}": tensor
        for number, optimiser in enumerate(optimisers)
        for index, state in optimiser.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def restore_optimisers(optimisers: list[torch.optim.Optimizer], tensors: Mapping[str, Tensor]) -> None:
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            if key.startswith(f"optimiser{number}."):
                _, index, name = key.split(".")
                state[int(index)][name] = tensor.clone()
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
