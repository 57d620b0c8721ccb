"""From garment photos to the requests of one outfit: each is perceived, and they are layered by kind."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import inf
from pathlib import Path

from PIL import Image

from tryon.backbones import BACKBONES
from tryon.backbones.card import Card
from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.instruction import ACCESSORIES, PLACES, Wearing, asks_open, seen_as
from tryon.io.photos import Photo
from tryon.perception.heads import KINDS, Kind
from tryon.request import Person, Request
from tryon.settings import Settings

MAY_BE_OUTER = -8.0  # a logit, summed over two looks
GUESSED = (
    "The garment's kind was not recognised, so it was taken for {!r}. For shoes, a hat, a bag, glasses or jewellery, "
    "set the category."
)


def check_settings(card: Card, settings: Settings, garments: int) -> None:
    """Raise unless that backbone takes them. No photo is needed for this."""
    if settings.guidance is not None and card.guidance is None:
        raise TryOnError(f"The {card.name} model has no guidance setting.", "guidance")
    for category in (each.category for each in settings.wearings(garments) if each.category in ACCESSORIES):
        if category not in card.categories:
            able = " or ".join(name for name, other in BACKBONES.items() if category in other.categories)
            raise TryOnError(
                f"The {card.name} model puts on clothes alone: the category {category!r} needs {able}, on a CUDA GPU.",
                "category",
            )


def names_of(garments: Sequence[Photo]) -> list[str]:
    """For messages. A garment alone needs none."""
    numbered = enumerate(garments, 1)
    names = [f"garment {n}" if isinstance(photo, Image.Image) else repr(Path(photo).name) for n, photo in numbered]
    return names if len(names) > 1 else [""]


def layered(
    card: Card,
    person: Person,
    photos: Sequence[Array],
    wearings: Sequence[Wearing],
    names: Sequence[str],
    guidance: float | None,
) -> tuple[Request, ...]:
    """From the innermost."""
    given = enumerate(zip(photos, wearings, names, strict=True))
    outfit = [replace(_request(person, photo, how, guidance), name=name, number=n) for n, (photo, how, name) in given]
    if unknown := next((request for request in outfit if request.guessed and request.name), None):
        raise TryOnError(f"Of the outfit, {unknown.name} was not recognised as clothes: set the category.", "category")
    outfit = _with_outer_layer(outfit, wearings)
    for first, second in combinations(outfit, 2):
        if (place := PLACES[first.category]) == PLACES[second.category]:
            raise TryOnError(
                f"Two garments would be the {place} of this outfit, {first.name} and {second.name}: "
                "leave one out, or if it is of another kind, set the category.",
                "category",
            )
    return instructed(card, sorted(outfit, key=lambda request: list(PLACES).index(request.category)))


def instructed(card: Card, outfit: Sequence[Request]) -> tuple[Request, ...]:
    """In that backbone's wording."""
    instructions = card.instruct([Wearing(request.category, request.prompt, request.length) for request in outfit])
    return tuple(replace(request, instruction=text) for request, text in zip(outfit, instructions, strict=True))


def _with_outer_layer(outfit: list[Request], wearings: Sequence[Wearing]) -> list[Request]:
    """Many jackets look like shirts. The likeliest is an outer layer if it is worn open, or has a top to go over."""
    tops = [
        request for request in outfit if request.category == "upper" and wearings[request.number].category == "auto"
    ]
    if not tops or any(request.category == "outer" for request in outfit):
        return outfit
    logits = {request.number: request.cutout.outer_logit if request.cutout else -inf for request in tops}
    top = max(tops, key=lambda request: (asks_open(request.prompt), logits[request.number]))
    has_under = sum(PLACES[request.category] == PLACES["upper"] for request in outfit) > 1
    is_outer = asks_open(top.prompt) or (has_under and logits[top.number] > MAY_BE_OUTER)
    note = (
        f"As an outer layer, {top.name or 'this garment'} goes over the top. If it is a top itself, set the category."
    )
    outer = replace(top, category="outer", notes=(*top.notes, note))
    return [outer if request is top and is_outer else request for request in outfit]


def _request(person: Person, photo: Array, wearing: Wearing, guidance: float | None) -> Request:
    category, guessed = wearing.category, False
    cutout = None if category in ACCESSORIES else person.perception.cutout(photo, seen_as(category))
    if category == "auto":
        guessed = cutout is None or cutout.kind not in KINDS[cutout.category]
        category = "upper" if cutout is None else "outer" if cutout.kind == Kind.OUTER else cutout.category
    request = Request(person, photo, cutout, category, guessed, "", guidance, wearing.prompt, wearing.length)
    return replace(request, notes=(GUESSED.format(category),)) if guessed else request
