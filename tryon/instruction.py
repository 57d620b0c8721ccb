"""The categories of what can be tried on, and the text that a model reads for each."""

import re
from collections.abc import Sequence
from typing import NamedTuple

CATEGORIES = ("upper", "lower", "dress")  # those that perception and the training sets know
CLOTHES = (*CATEGORIES, "outer")

# The wording on which the public FLUX try-on adapter was trained; the built-in model learns the same.
TASKS = {"upper": "replacing the top cloth", "lower": "replacing the bottom cloth", "dress": "replacing the dress"}
ACCESSORIES = {"shoes": "replacing the shoe"} | {
    name: f"trying on {name}"
    for name in ("necklace", "bracelet", "ring", "earrings", "glasses", "sunglasses", "hat", "bag")
}
ON_THE_HEAD = ("earrings", "glasses", "sunglasses", "hat")
# The place that each category takes in an outfit, from the innermost.
PLACES = {"lower": "bottom", "upper": "top or dress", "dress": "top or dress", "outer": "outer layer"}
PLACES |= {name: "glasses" if name == "sunglasses" else name for name in ACCESSORIES}

OPEN = r"\b(open(ed)?\b|un-?(button|zip|done|fasten))"
DETAIL = r"\b(neck|collar|cuff|sleeve|shoulder|toe|back\b|buttons?\b)"  # of which "open" may also be said
SHUT = r"\b(closed|shut|buttoned|zipped|fastened|done up)"
NOT = r"(\b(not|never|no)|n['’]t)(\s+\w+){0,2}?\s+"


class Wearing(NamedTuple):
    """How one garment is to be worn."""

    category: str
    prompt: str = ""
    length: float = 1.0  # as a multiple of its own


def seen_as(category: str) -> str:
    """An outer layer is cut out and hung as a top is."""
    return "upper" if category == "outer" else category


def asks_open(prompt: str) -> bool:
    """Whether a garment is to be worn with its front open."""
    clauses = re.split(r"[,;.]|\b(?:and|with|over)\b", re.sub(NOT + OPEN, "", prompt.lower()))
    return any(re.search(f"{OPEN}|{NOT}{SHUT}", clause) and not re.search(DETAIL, clause) for clause in clauses)


def build_instruction(category: str, prompt: str = "") -> str:
    """The category's task, then the prompt if there is one."""
    return ", ".join(filter(None, [(TASKS | ACCESSORIES)[seen_as(category)], " ".join(prompt.split())]))


def tasks_and_prompts(outfit: Sequence[Wearing]) -> list[str]:
    return [build_instruction(category, prompt) for category, prompt, _ in outfit]


def with_length(wearing: Wearing) -> str:
    """The prompt, for a model that can be told a length only in words."""
    degree = "much" if abs(wearing.length - 1) > 0.15 else "slightly"
    hem = "" if wearing.length == 1 else f"with a {degree} {'longer' if wearing.length > 1 else 'shorter'} hem"
    return ", ".join(filter(None, [" ".join(wearing.prompt.split()), hem]))
