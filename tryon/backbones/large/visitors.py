"""Transformer blocks that stay in host memory, and visit the GPU in turn.

Diffusers' group offloading prefetches only if it is given a whole model, and so cannot leave some blocks on the card.
"""

from functools import partial

import psutil
import torch
from torch import Tensor, nn

PINNED = 2.5  # host memory that pinning needs free, for each byte: torch rounds each tensor up to a power of two


class Visitors:
    """Each block is copied on a second stream while the one before it computes, and is never copied back."""

    def __init__(self, blocks: list[nn.Module], device: torch.device) -> None:
        self.device, self.streams = device, torch.get_device_module(device)
        self.copying, self.weights = self.streams.Stream(), [list(block.parameters()) for block in blocks]
        size = sum(weight.nbytes for weights in self.weights for weight in weights)
        if device.type == "cuda" and PINNED * size < psutil.virtual_memory().available:
            for weight in (weight for weights in self.weights for weight in weights):
                weight.data = weight.data.pin_memory()
        self.at_home = [[weight.data for weight in weights] for weights in self.weights]
        self.sent: dict[int, list[Tensor]] = {}  # the block that is on its way
        for n, block in enumerate(blocks):
            block.register_forward_pre_hook(partial(self._arrive, n))
            block.register_forward_hook(partial(self._leave, n), always_call=True)

    def _arrive(self, n: int, *_: object) -> None:
        if n not in self.sent:
            self._send(n)
        self.streams.current_stream().wait_stream(self.copying)
        copies, self.sent = self.sent[n], {}
        _point(self.weights[n], copies)
        if n + 1 < len(self.weights):
            self._send(n + 1)

    def _leave(self, n: int, *_: object) -> None:
        _point(self.weights[n], self.at_home[n])

    def _send(self, n: int) -> None:
        """The memory is the computing stream's, so the copy waits until that has finished with whatever held it."""
        self.sent[n] = [torch.empty_like(weight, device=self.device) for weight in self.at_home[n]]
        self.copying.wait_stream(self.streams.current_stream())
        with self.streams.stream(self.copying):
            for copy, weight in zip(self.sent[n], self.at_home[n], strict=True):
                copy.copy_(weight, non_blocking=True)


def _point(weights: list[nn.Parameter], values: list[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.data = value
