"""Frozen FLUX.1-Fill with a two-branch LoRA."""

from tryon.backbones.card import Card
from tryon.instruction import CATEGORIES

CARD = Card(
    name="flux",
    description="flux redraws the clothes photorealistically, and takes seconds on a GPU.",
    licence="`flux` is FLUX.1-Fill-dev, under the FLUX.1 [dev] Non-Commercial License, by default with OmniTry's "
    "LoRA (Apache-2.0).",
    untrained_start="A closed-form start from lite's draft: untrained, and unmeasured on FLUX's real weights. "
    "The lite model has the trained OANO.",
    categories=CATEGORIES,
    prompts={},
    steps=20,
    guidance=30.0,
    safety_filter=True,  # its licence asks for one
    preview_seconds=1.0,
    options=("base", "memory", "quantization", "compile", "clean_garment"),
    loader="tryon.backbones.flux.loading",
    trainer="tryon.backbones.flux.trainable",
    needs_gpu=True,
    how_to_get="For photoreal results on a CUDA GPU (a 34 GB download): tryon serve --model flux",
)
