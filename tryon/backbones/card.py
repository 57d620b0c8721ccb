"""What a backbone declares about itself, and the options with which one is loaded. Nothing here imports torch."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

File = str | Path | None

QUANTIZATIONS = {"nf4": "bitsandbytes", "fp8": "torchao"}  # each with the package that it needs


@dataclass(frozen=True)
class Card:
    name: str
    description: str
    licence: str
    untrained_start: str  # what the OANO switch does where no OANO is loaded

    categories: tuple[str, ...]
    prompts: Mapping[str, tuple[str, ...]]  # by category, those that it is known to follow

    steps: int
    guidance: float | None  # None if it has no guidance
    safety_filter: bool
    preview_seconds: float  # of sampling, between the app's previews

    options: tuple[str, ...]  # the Options that it takes, beyond those that every backbone does
    loader: str  # a module that is a `Loader`
    trainer: str  # a module with `load(options, perception) -> Trainable`
    needs_gpu: bool  # if so, the built-in model drafts for it, and the app offers both
    reads_perception: bool = False  # it takes perception's features, so both compute in one dtype
    oano: Path | None = None  # an OANO for its own weights
    how_to_get: str = ""  # said when `auto` passes it over


@dataclass(frozen=True)
class Options:
    """The arguments of `TryOn.load`, and two for training a LoRA."""

    device: "str | torch.device | None" = None
    dtype: "torch.dtype | None" = None
    adapter: File = None
    oano_weights: File = None
    safety_filter: bool | File = None
    weights: File = None
    base: File = None
    memory: float | None = None
    quantization: str | None = None
    compile: bool = False
    rank: int | None = None  # the adapter is to be trained, and without one, a new one of this rank
    clean_garment: bool | None = None

    def foreign_to(self, card: Card) -> list[str]:
        """The names of those that are given, and that the backbone does not take."""
        taken = "device", "dtype", "adapter", "oano_weights", "safety_filter", "rank", *card.options
        given = (field.name for field in fields(self) if getattr(self, field.name) not in (None, "", field.default))
        return [name for name in given if name not in taken]
