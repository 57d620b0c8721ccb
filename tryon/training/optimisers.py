"""Muon for the inner weight matrices and AdamW for the rest, with a state that is only tensors."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from tryon.compute.devices import fastest_dtype

WEIGHT_DECAY = 0.05
QUINTIC = 3.4445, -4.775, 2.0315  # the coefficients of Jordan and others (2024)


class Muon(Optimizer):
    """Steps along the orthogonalised Nesterov momentum, sized as AdamW's steps are. A kernel counts as (out, rest).

    Torch's own takes no kernels, and always works in bfloat16, which takes seconds a step on a CPU without it.
    """

    def __init__(self, weights: list[nn.Parameter], momentum: float) -> None:
        super().__init__(weights, {"lr": 1e-3, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            gradient, rate = weight.grad.flatten(1), group["lr"]
            mean = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(gradient))
            update = orthogonalised(gradient.lerp(mean.lerp_(gradient, 1 - group["momentum"]), group["momentum"]))
            weight.mul_(1 - rate * WEIGHT_DECAY).sub_(
                update.reshape_as(weight), alpha=0.2 * rate * max(update.shape) ** 0.5
            )


def orthogonalised(matrix: Tensor) -> Tensor:
    """With singular values near 1, by five Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = (matrix / matrix.norm().clamp(min=1e-7)).to(fastest_dtype(matrix.device))
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2]), x, beta=QUINTIC[0])
    return x


def optimisers_for(model: nn.Module, momentum: float) -> list[Optimizer]:
    def is_inner(name: str, weight: Tensor) -> bool:
        """Modulation layers see one vector for each example, which gives Muon little to work on."""
        return weight.ndim > 1 and min(len(weight), weight[0].numel()) >= 32 and "norm" not in name

    learning = [(name, weight) for name, weight in model.named_parameters() if weight.requires_grad]
    inner = [weight for name, weight in learning if is_inner(name, weight)]
    rest = [weight for name, weight in learning if not is_inner(name, weight)]
    muon = partial(Muon, momentum=momentum)
    adam = partial(AdamW, betas=(min(momentum, 0.9), 0.98), weight_decay=0.0, fused=True)
    return [optimiser(weights) for optimiser, weights in ((muon, inner), (adam, rest)) if weights]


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
