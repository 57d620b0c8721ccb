"""The built-in model: it generates a dressing map, by which the garment is warped and painted into the photo."""

from pathlib import Path

from tryon.backbones.card import Card
from tryon.instruction import CLOTHES

LENGTHS = ("mini length", "knee length", "midi length", "ankle length")

CARD = Card(
    name="lite",
    description="lite lays the garment photo's own pixels on the person in about a second, and needs no GPU quota.",
    licence="`lite` is a small model after the FDM-MFVT method, with weights under CC BY-NC 4.0.",
    untrained_start="A closed-form start, which is untrained: no OANO is loaded for these weights.",
    categories=CLOTHES,
    prompts={
        "upper": ("tucked in", "untucked", "cropped", "short sleeves", "sleeves rolled up"),
        "lower": LENGTHS,
        "dress": LENGTHS,
        "outer": ("open", "cropped", "sleeves rolled up"),
    },
    steps=6,
    guidance=None,
    safety_filter=False,
    preview_seconds=0.3,
    options=("weights",),
    loader="tryon.backbones.lite.loading",
    trainer="tryon.training.lite.trainable",
    needs_gpu=False,
    reads_perception=True,
    whole_outfits=True,
    oano=Path(__file__).parents[2] / "weights" / "oano.safetensors",
)
