"""The prompts that the built-in model trains with. Each says what the true map shows."""

import torch
from torch import Tensor

from tryon.backbones.lite.text import TextEncoder
from tryon.instruction import CATEGORIES, build_instruction
from tryon.training import tables
from tryon.training.tables import Table

WORDINGS = (
    ("untucked", "worn loose", "leave it untucked", "hanging over the waistband", "not tucked in", "full length"),
    (
        "tucked in",
        "tuck it in",
        "tucked into the trousers",
        "neatly tucked",
        "tucked into the waistband",
        "worn tucked",
    ),
    ("", "natural fit", "keep the face", "a realistic photo", "as in the product photo", "casual look"),
)
SAID, IDLE = 0.35, 0.1  # how often the prompt describes the target, and how often it says nothing useful


class Prompts:
    def __init__(self) -> None:
        texts = [
            build_instruction(category, prompt) for category in CATEGORIES for group in WORDINGS for prompt in group
        ]
        self.encoded = TextEncoder(torch.device("cpu"))(texts)

    def describe(self, category: Tensor, tucked: Tensor) -> Table:
        """Encoded instructions, most of them with an empty prompt."""
        chance, per_group = torch.rand(len(category)), len(WORDINGS[0])
        group = torch.where(chance < SAID, tucked.long(), 2)
        wording = torch.randint(per_group, category.shape) * (chance < SAID + IDLE)
        return tables.take(self.encoded, (category * len(WORDINGS) + group) * per_group + wording)
