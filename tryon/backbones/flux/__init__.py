"""Frozen FLUX.1-Fill with a two-branch LoRA."""

from collections.abc import Sequence

from tryon.backbones.card import Card
from tryon.instruction import ACCESSORIES, CLOTHES, TASKS, Wearing, build_instruction, with_length


def instruct(outfit: Sequence[Wearing]) -> list[str]:
    """The adapter knows no outer layer. Over a new top, it is worded as an accessory, so as not to replace that."""
    instructions = [build_instruction(wearing.category, with_length(wearing)) for wearing in outfit]
    has_top = any(wearing.category in ("upper", "dress") for wearing in outfit)
    return [
        text.replace(TASKS["upper"], "trying on jacket", 1) if has_top and wearing.category == "outer" else text
        for text, wearing in zip(instructions, outfit, strict=True)
    ]


CARD = Card(
    name="flux",
    description="flux redraws one garment or accessory at a time, in twenty steps on a GPU.",
    licence="`flux` is FLUX.1-Fill-dev, under the FLUX.1 [dev] Non-Commercial License, by default with OmniTry's "
    "LoRA (Apache-2.0).",
    untrained_start="A closed-form start from lite's draft: untrained, and unmeasured on FLUX's real weights. "
    "The lite model has the trained OANO.",
    categories=(*CLOTHES, *ACCESSORIES),
    prompts={},
    steps=20,
    guidance=30.0,
    safety_filter=True,  # its licence asks for one
    preview_seconds=1.0,
    options=("base", "memory", "quantization", "compile", "clean_garment"),
    loader="tryon.backbones.flux.loading",
    trainer="tryon.backbones.flux.trainable",
    needs_gpu=True,
    instruct=instruct,
    step_seconds=0.9,
)
