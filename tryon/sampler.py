"""Flow-matching sampling: x = (1 - sigma) * clean + sigma * noise, walked from sigma 1 to 0."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from tryon.errors import TryOnError

Velocity = Callable[[Tensor, Tensor], Tensor]  # (latents, sigma) -> noise - clean


@dataclass(frozen=True)
class Step:
    latents: Tensor  # after the step
    clean: Tensor  # what the model then took the result to be


def seeded_noise(shape: tuple[int, ...], seed: int) -> Tensor:
    """Drawn in float32 on the CPU, so that a seed means the same on every device."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def shifted(time: Tensor, shift: float) -> Tensor:
    """Times in 0..1 as sigmas. A larger shift spends more of the time at high noise."""
    return shift * time / (1 + (shift - 1) * time)


def schedule(steps: int, shift: float) -> Tensor:
    """steps + 1 sigmas, from 1 down to 0."""
    return shifted(torch.linspace(1, 0, steps + 1), shift)


def euler_steps(velocity: Velocity, latents: Tensor, sigmas: Tensor) -> Iterator[Step]:
    for sigma, following in pairwise(sigmas.to(latents.device)):
        direction = velocity(latents, sigma)
        clean = latents - sigma * direction
        latents = latents + (following - sigma) * direction
        yield Step(latents, clean)


def sample(velocity: Velocity, latents: Tensor, sigmas: Tensor) -> Tensor:
    *_, last = euler_steps(velocity, latents, sigmas)
    return last.latents


def finite(latents: Tensor) -> Tensor:
    if not latents.isfinite().all():
        raise TryOnError("The model's numbers overflowed: load it with dtype=torch.float32.")
    return latents


def invert(velocity: Velocity, latents: Tensor, sigmas: Tensor, rounds: int = 3) -> Tensor:
    """The latents at sigmas[0] from which the sampler reaches `latents` at sigmas[-1], which must be above 0.

    Each Euler step is undone by fixed-point iteration. One round of it is the flow's form of DDIM inversion.
    """
    for following, sigma in pairwise(sigmas.flip(0).to(latents.device)):
        earlier = latents
        for _ in range(rounds):
            earlier = latents - (following - sigma) * velocity(earlier, sigma)
        latents = earlier
    return latents
