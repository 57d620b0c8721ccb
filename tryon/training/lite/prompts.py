"""The prompts that the built-in model trains with. Each says what the true map shows."""

from enum import IntEnum

import torch
from torch import Tensor

from tryon.backbones.lite.text import TextEncoder
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.instruction import CATEGORIES, build_instruction


class Style(IntEnum):
    PLAIN = 0
    LOOSE = 1
    TUCKED = 2
    CROPPED = 3
    SHORT_SLEEVES = 4
    ELBOW_SLEEVES = 5
    MINI = 6
    KNEE = 7
    MIDI = 8
    LONG = 9


WORDINGS = {
    Style.PLAIN: "natural fit|keep the face|a realistic photo|as in the product photo|casual look|for a party|"
    "high quality|in daylight|smart and neat|the blue one|cotton|do not change the background|"
    "in red|make it green|open|unbuttoned|zipped up|with a belt|add a hat|with sunglasses|oversized|slim fit|tighter|"
    "baggy|leather|striped|on a beach|hood up|for the office|smiling|a size larger|vintage style|inside out|elegant",
    Style.LOOSE: "untucked|worn loose|leave it untucked|hanging over the waistband|not tucked in|full length|"
    "hem hanging out|over the hips|loose over the trousers|do not tuck it|left out|covering the belt",
    Style.TUCKED: "tucked in|tuck it in|tucked into the trousers|neatly tucked|tucked into the waistband|worn tucked|"
    "hem tucked away|inside the trousers|tucked into the skirt|fully tucked|belt showing|tucked under the belt",
    Style.CROPPED: "cropped|as a crop top|crop it|showing the midriff|bare midriff|cut above the waist|"
    "cropped short|belly showing|above the navel|with a cropped hem|bare stomach|crop top length",
    Style.SHORT_SLEEVES: "short sleeves|short-sleeved|with short sleeves|cut the sleeves short|T-shirt sleeves|"
    "shorten the sleeves|cap sleeves|sleeves above the elbow|shorter sleeves|short sleeve|summer sleeves|bare elbows",
    Style.ELBOW_SLEEVES: "sleeves rolled up|rolled sleeves|roll up the sleeves|elbow-length sleeves|sleeves pushed up|"
    "three-quarter sleeves|bare forearms|to the elbow|half sleeves|rolled-up sleeves|cuffs turned up|3/4 sleeves",
    Style.MINI: "mini|mini length|short|mid-thigh|well above the knee|a short hem|thigh length|shorter|very short|"
    "cut to the thigh|as shorts|showing the legs",
    Style.KNEE: "knee length|to the knee|knee-length|ending at the knees|hem at the knee|around the knee|knee high|"
    "down to the knees|cut at the knee|just at the knees|bermuda length|level with the knee",
    Style.MIDI: "midi|midi length|calf length|mid-calf|below the knee|to the calves|hem at the calf|tea length|"
    "capri length|down to the shins|three-quarter length|halfway down the shin",
    Style.LONG: "maxi|ankle length|long|floor length|to the ankles|maxi length|a long hem|down to the feet|longer|"
    "full length|to the floor|covering the legs",
}
FRAMES = ("{}", "{}, please", "wear it {}", "make it {}")
SAID, IDLE = 0.25, 0.25  # how often the prompt describes a target that needs no telling, and how often it is idle


class Prompts:
    def __init__(self) -> None:
        phrases = [[frame.format(p) for frame in FRAMES for p in WORDINGS[style].split("|")] for style in Style]
        self.counts = torch.tensor([len(group) for group in phrases])
        prompts = ["", *(prompt for group in phrases for prompt in group)]
        self.per_category = len(prompts)
        self.encoded = TextEncoder(torch.device("cpu"))([build_instruction(c, p) for c in CATEGORIES for p in prompts])

    def describe(self, category: Tensor, style: Tensor, told: Tensor) -> Table:
        """Encoded instructions. Many have an empty prompt, unless the target needs to be `told`."""
        chance = torch.rand(len(category)) * ~told
        style = style * (chance < SAID)
        count = torch.where(torch.rand(len(category)) < 0.4, self.counts[style] // len(FRAMES), self.counts[style])
        wording = (self.counts.cumsum(0) - self.counts)[style] + (torch.rand(len(category)) * count).long()
        return tables.take(self.encoded, category * self.per_category + (1 + wording) * (chance < SAID + IDLE))
