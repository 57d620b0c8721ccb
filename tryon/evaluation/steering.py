"""Whether prompts steer the result, in wording that the built-in model was not trained on."""

from functools import partial
from pathlib import Path

import numpy as np

from tryon.compute import processes
from tryon.datasets.sources import Sources
from tryon.errors import TryOnError
from tryon.evaluation.dyeing import dyed, worn_dye
from tryon.evaluation.measures import Seen
from tryon.imaging import pixel_centres, size_of
from tryon.io.sheets import save_sheets
from tryon.perception.body import Body, nearer
from tryon.pipeline import TryOn

LOOSE_AND_TUCKED = (
    ("wear the shirt untucked", "wear the shirt tucked in"),
    ("untucked, relaxed style", "tucked in, office style"),
    ("let it hang loose", "tuck it into my jeans"),
    ("with the hem left out over my pants", "with the hem tucked inside my pants"),
)
PAIRS, CASES = 40, 12
# For each suggested prompt: another wording, and between which levels of the trunk or the arm the cloth must then end.
HEMS = {
    "tucked in": ("with its hem tucked into my jeans", 0.6, 1.05),
    "cropped": ("turn it into a cropped top", 0.4, 0.72),
}
CUFFS = {
    "short sleeves": ("the version with shorter sleeves", 0.15, 0.5),
    "sleeves rolled up": ("with both sleeves rolled to the elbows", 0.5, 0.85),
}
LENGTHS = {
    "mini length": ("as a mini dress", 1.3, 1.7),
    "knee length": ("so that it ends at my knees", 1.7, 2.1),
    "midi length": ("a midi cut, to the middle of the calf", 2.1, 2.45),
    "ankle length": ("long enough to reach my ankles", 2.45, 3.0),
}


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


def followed(model: TryOn, sources: Sources, limit: int | None = None) -> dict[str, float]:
    """The share of street photos in which each prompt does what it says, of those in which that takes a change."""
    sleeved = [path for path, _ in sources.home() if path.parent.name in ("longsleeve", "shirt")]
    dresses = [path for path, category in sources.home() if category == "dress"]
    done = []
    for category, garments in (("upper", sleeved), ("dress", dresses)):
        cases = list(zip(sources.street(), garments, strict=False))[: limit or CASES]
        done += processes.each(cases, partial(_checks, model, category), "prompts", lambda case: case[0].name)
    checks = {name: [case[name] for case in done if name in case] for name in HEMS | CUFFS | LENGTHS}
    return {f"prompt followed, {name}": float(np.mean(found)) for name, found in checks.items() if found}


def _checks(model: TryOn, category: str, case: tuple[Path, Path]) -> dict[str, bool]:
    person, garment = model.look(case[0]), dyed(case[1], category, model.perception)
    if not person.subject:
        raise TryOnError("No person was found.")
    body, points = (
        Body.of(model.perception.full_length(person.pixels, person.subject).joints),
        pixel_centres(size_of(person.pixels)),
    )
    (across, along), arm = body.on_trunk(points), nearer(body.on_arms(points))
    on_bone = arm.gap < 0.03

    def ends(prompt: str) -> tuple[float, float]:
        """The hem and the cuffs."""
        cloth = worn_dye(person, model(person, garment, category, prompt, seed=0))
        covered = cloth[on_bone][np.argsort(arm.along[on_bone])]
        cuff = np.sort(arm.along[on_bone])[
            np.cumsum(covered - 0.4).argmax()
        ]  # the step that best parts sleeve from skin
        return float(along[cloth & (np.abs(across) < 0.15)].max(initial=0)), float(cuff)

    plain, groups = ends(""), (HEMS, CUFFS) if category == "upper" else (LENGTHS,)
    return {
        name: low < ends(wording)[n] < high
        for n, group in enumerate(groups)
        for name, (wording, low, high) in group.items()
        if plain[n] > high or (group is LENGTHS and plain[n] < low)
    }
