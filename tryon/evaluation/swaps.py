"""Scores a model on paired photos: each person gets the next one's garment, whose real photo is the yardstick."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tryon.compute import processes
from tryon.errors import TryOnError
from tryon.evaluation import close_ups, measures
from tryon.evaluation.ablations import Ablations, Scored
from tryon.evaluation.measures import Seen
from tryon.evaluation.report import FEWEST
from tryon.imaging import Array, thumbnail
from tryon.io.photos import read_pixels
from tryon.io.sheets import save_sheets
from tryon.pipeline import TryOn
from tryon.settings import MAX_STEPS

Swap = tuple[Seen, Seen, Seen]  # before, after, and the garment's real wearer


def evaluate(
    model: TryOn, pairs: list[tuple[Path, Path]], folder: Path, ablations: Ablations | None = None
) -> tuple[dict[str, float], list[Scored]]:
    """Write contact sheets to `folder`. For the `ablations`, each person gets their top back, as they wore it."""

    @lru_cache(2)
    def real(i: int) -> Seen:
        return Seen.of(read_pixels(pairs[i][0]), model.perception)

    def swap(i: int) -> tuple[Swap, Array, Scored | None, Tensor]:
        (person, own), j, scored = pairs[i], (i + 1) % len(pairs), None
        prepared = model.prepare(person, pairs[j][1], "upper")
        photos = prepared.request.person.pixels, np.array(model.generate(prepared, seed=i).image)
        after = Seen.of(photos[1], model.perception)
        crops = [
            close_ups.cls_tokens(*both, model.perception, i) for both in zip(photos, (real(i), after), strict=True)
        ]
        if ablations:
            dressed = model.generate(prepared, steps=MAX_STEPS, oano=False, seed=i).image
            back = model.prepare(dressed, own, "upper", "tucked in" if real(i).is_tucked else "")
            scored = ablations.score(person.stem, back, prepared.request.person.pixels, i)
        return (real(i), after, real(j)), thumbnail(prepared.request.garment, 320), scored, torch.stack(crops)

    done = processes.each(range(len(pairs)), swap, "swaps", lambda i: pairs[i][0].name)
    if len(cases := [case for case, *_ in done]) < 2:
        raise TryOnError("Evaluation needs at least two pairs that the model accepts.")
    if processes.is_main():
        save_sheets([[case[0].pixels, garment, case[1].pixels] for case, garment, *_ in done], folder / "swaps")
    scores = {"pairs": len(cases), "refused": len(pairs) - len(cases)} | _scores(cases)
    if len(cases) >= FEWEST:
        scores["realism"] = measures.realism(*(torch.stack([case[n].cls_token for case in cases]) for n in (0, 1)))
        scores["close-ups told apart"] = close_ups.told_apart(*torch.stack([crops for *_, crops in done], 1))
    for tone in ("light", "medium", "dark"):
        if len(group := [case for case in cases if case[0].skin_tone == tone]) > 2:
            scores |= {
                f"{tone} skin, {name}": score for name, score in ({"pairs": len(group)} | _scores(group)).items()
            }
    return scores, [scored for _, _, scored, _ in done if scored]


def _scores(cases: list[Swap]) -> dict[str, float]:
    unlike = [(before, after) for before, after, wearer in cases if measures.colour_gap(before, wearer) > 60]
    _, afters, wearers = zip(*cases, strict=True)

    def ghost(levels: int) -> float:
        return float(np.mean([measures.ghost(old.pixels, new.pixels, old.top, levels=levels) for old, new in unlike]))

    spills = [measures.spill(old.pixels, new.pixels, old.figure, old.head) for old, new, _ in cases]
    return ({"ghost": ghost(10), "ghost, never repainted": ghost(1)} if unlike else {}) | {
        "spill": float(np.mean(spills)),
        "colour": float(np.median(list(map(measures.colour_gap, afters, wearers)))),
        "sleeves": float(np.corrcoef([s.bareness for s in afters], [s.bareness for s in wearers])[0, 1]),
    }
