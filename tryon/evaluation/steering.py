"""Whether prompts steer the result, in wording that the built-in model was not trained on."""

from pathlib import Path

import numpy as np

from tryon.compute import processes
from tryon.evaluation.measures import Seen
from tryon.io.sheets import save_sheets
from tryon.pipeline import TryOn

LOOSE_AND_TUCKED = (
    ("wear the shirt untucked", "wear the shirt tucked in"),
    ("untucked, relaxed style", "tucked in, office style"),
    ("let it hang loose", "tuck it into my jeans"),
    ("with the hem left out over my pants", "with the hem tucked inside my pants"),
)
PAIRS = 40


def evaluate(model: TryOn, pairs: list[tuple[Path, Path]], folder: Path) -> dict[str, float]:
    def both(i: int) -> list[Seen]:
        person, garment = model.look(pairs[i][0]), pairs[(i + 1) % len(pairs)][1]
        results = [
            model(person, garment, "upper", prompt, seed=i) for prompt in LOOSE_AND_TUCKED[i % len(LOOSE_AND_TUCKED)]
        ]
        return [Seen.of(np.array(result.image), model.perception) for result in results]

    done = processes.each(range(min(PAIRS, len(pairs))), both, "prompts", lambda i: pairs[i][0].name)
    if processes.is_main():
        save_sheets([[seen.pixels for seen in pair] for pair in done], folder / "prompts")
    return {"untucked is longer": float(np.mean([loose.hem > tucked.hem for loose, tucked in done]))} if done else {}
