"""What a prompt asks of the built-in model beside its flow, and what the user is told of one that does nothing."""

from collections.abc import Sequence

from tryon.backbones.lite import CARD
from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.pieces import is_bodysuit
from tryon.instruction import asks_open, build_instruction
from tryon.request import Request


def is_open(request: Request) -> bool:
    return request.category == "outer" and asks_open(request.prompt)


def flow_instructions(outfit: Sequence[Request], garments: Sequence[Garment]) -> list[str]:
    """A prompt that an outer layer shares with the top is meant for the top. Without one, a bodysuit is tucked in."""
    under = {request.prompt for request in outfit if request.category in ("upper", "dress")}

    def instruction(request: Request, garment: Garment) -> str:
        if request.category == "outer" and request.prompt in under:
            return build_instruction("outer")
        if (
            request.category == "upper"
            and not request.prompt.strip()
            and is_bodysuit(garment.pieces.alphas[..., 0] > 0.5)
        ):
            return build_instruction("upper", "tucked in")
        return request.instruction

    return list(map(instruction, outfit, garments))


def notes_on(outfit: Sequence[Request], changed: Sequence[bool]) -> tuple[str, ...]:
    """`changed` says for which garments the flow followed the prompt. One that several share need suit only one."""
    followed = {request.prompt for request, yes in zip(outfit, changed, strict=True) if yes or is_open(request)}
    return tuple(
        f"The prompt changed nothing for {request.name or 'this garment'}. For its category, lite has learnt "
        + ", ".join(f'"{prompt}"' for prompt in CARD.prompts[request.category])
        + "."
        for request in outfit
        if request.prompt.strip() and request.prompt not in followed
    )
