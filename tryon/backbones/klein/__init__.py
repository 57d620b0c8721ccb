"""Frozen FLUX.2-klein-4B, an editing model that is distilled for few steps. It is told what to change in words."""

from collections.abc import Sequence

from tryon.backbones.card import Card
from tryon.instruction import ACCESSORIES, CLOTHES, Wearing, with_length

# The person is image 1. Each names what is replaced, or else the whole outfit changes.
TASKS = {
    "upper": "replace only the top in image 1 with the top from image {}",
    "lower": "replace only the trousers, shorts or skirt in image 1 with the garment from image {}",
    "dress": "replace the clothes in image 1 with the dress from image {}",
    "outer": "add the coat or jacket from image {} over the clothes in image 1, in place of any other coat",
    "shoes": "replace only the shoes in image 1 with the shoes from image {}",
}
TASKS |= {name: f"add the {name} from image {{}} to the person in image 1" for name in ACCESSORIES if name not in TASKS}
KEEP = ". Leave the face, pose, other clothes and background unchanged."


def instruct(outfit: Sequence[Wearing]) -> list[str]:
    tasks = [
        ", ".join(filter(None, [TASKS[wearing.category].format(n), with_length(wearing).rstrip(".")]))
        for n, wearing in enumerate(outfit, 2)
    ]
    tasks[0] = tasks[0][0].upper() + tasks[0][1:]
    return [*tasks[:-1], tasks[-1] + KEEP]


CARD = Card(
    name="klein",
    description="klein redraws a whole outfit at once, with shoes and accessories, in six steps on a GPU.",
    licence="`klein` is FLUX.2-klein-4B, under Apache-2.0, with perception weights under CC BY-NC 4.0.",
    untrained_start="A closed-form start from lite's draft: untrained, and unmeasured on klein's real weights. "
    "The lite model has the trained OANO.",
    categories=(*CLOTHES, *ACCESSORIES),
    prompts={},
    steps=6,
    guidance=None,
    safety_filter=True,
    preview_seconds=1.0,
    options=("base", "memory", "quantization", "compile"),
    loader="tryon.backbones.klein.loading",
    trainer="tryon.backbones.klein.trainable",
    needs_gpu=True,
    instruct=instruct,
    whole_outfits=True,
    step_seconds=0.6,
    offer="This GPU can run klein, which needs no account and a 16 GB download: tryon serve --model klein",
)
