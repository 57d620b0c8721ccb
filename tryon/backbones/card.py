"""What a backbone declares about itself, and the options with which one is loaded. Nothing here imports torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from tryon.instruction import Wearing, tasks_and_prompts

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
    instruct: Callable[[Sequence[Wearing]], list[str]] = tasks_and_prompts  # the text for each garment of an outfit
    whole_outfits: bool = False  # if not, an outfit takes a pass for each garment
    step_seconds: float = 0.1  # on ZeroGPU, for each garment: an estimate, by which time is reserved
    offer: str = ""  # what `auto` says when it finds a GPU that suits this backbone, and no weights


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
