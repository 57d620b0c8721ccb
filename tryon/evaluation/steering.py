"""Whether prompts steer the result, in wording that the built-in model was not trained on."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from tryon.errors import TryOnError
from tryon.evaluation.measures import Seen
from tryon.pipeline import TryOn
from tryon.sheets import save_sheets

LOOSE_AND_TUCKED = (
    ("wear the shirt untucked", "wear the shirt tucked in"),
    ("untucked, relaxed style", "tucked in, office style"),
    ("let it hang loose", "tuck it into my jeans"),
    ("with the hem left out over my pants", "with the hem tucked inside my pants"),
)
PAIRS = 40


def evaluate(model: TryOn, pairs: list[tuple[Path, Path]], folder: Path) -> dict[str, float]:
    longer, pictures = [], []
    for i, (person, _) in enumerate(tqdm(pairs[:PAIRS], "prompts")):
        garment, prompts = pairs[(i + 1) % len(pairs)][1], LOOSE_AND_TUCKED[i % len(LOOSE_AND_TUCKED)]
        try:
            results = [model(person, garment, "upper", prompt, seed=i) for prompt in prompts]
        except TryOnError:
            continue
        loose, tucked = (Seen.of(np.array(result.image), model.perception) for result in results)
        longer.append(loose.hem > tucked.hem)
        pictures.append([loose.pixels, tucked.pixels])
    save_sheets(pictures, folder / "prompts")
    return {"untucked is longer": float(np.mean(longer))} if longer else {}
