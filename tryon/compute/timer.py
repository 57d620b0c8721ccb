"""The stages of a request: each is timed, and one that exhausts the GPU ends in a sentence."""

import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tryon.errors import TryOnError


class Timer:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.seconds: dict[str, float] = {}  # by stage

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        except torch.OutOfMemoryError as error:
            traceback.clear_frames(error.__traceback__)  # they hold the failed stage's tensors
            torch.cuda.empty_cache()
            raise TryOnError(
                "The GPU ran out of memory: close other programs that use it, try a smaller person photo, "
                "or load the model again so that it plans for the memory that is free."
            ) from None
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        self._add(name, time.perf_counter() - start)

    def take_over(self, other: "Timer") -> "Timer":
        """Move the other's seconds here, so that work which is reused counts in only the first result."""
        for name, seconds in other.seconds.items():
            self._add(name, seconds)
        other.seconds = dict.fromkeys(other.seconds, 0.0)
        return self

    def _add(self, name: str, seconds: float) -> None:
        self.seconds[name] = self.seconds.get(name, 0) + seconds
