"""Scores a model on paired photos: each person gets the next one's garment, whose real photo is the yardstick."""

from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from tryon.errors import TryOnError
from tryon.evaluation import measures
from tryon.evaluation.measures import Seen
from tryon.photos import read_pixels
from tryon.pipeline import TryOn
from tryon.result import Result
from tryon.sheets import save_sheets

VARIANTS = {"6 steps, OANO": (6, True), "6 steps": (6, False), "30 steps": (30, False)}


def evaluate(model: TryOn, pairs: list[tuple[Path, Path]], folder: Path, paired: bool = False) -> dict[str, float]:
    """Write contact sheets to `folder`. `paired` adds the paired distance of each of VARIANTS."""
    real = [Seen.of(read_pixels(person), model.perception) for person, _ in tqdm(pairs, "real photos")]
    cases: list[tuple[Seen, Seen, Seen]] = []  # before, after, and the garment's real wearer
    distances: dict[str, list[float]] = {name: [] for name in VARIANTS if paired}
    pictures = []
    for i, (person, own) in enumerate(tqdm(pairs, "swaps")):
        j = (i + 1) % len(pairs)
        try:
            swap = model.prepare(person, pairs[j][1], "upper")
            result = model.generate(swap, seed=i)
            if paired:
                dressed = model.generate(swap, steps=30, oano=False, seed=i).image
                back = model.prepare(dressed, own, "upper")
                for name, (steps, oano) in VARIANTS.items():
                    distances[name].append(
                        measures.paired_distance(real[i], _seen(model.generate(back, steps, oano, i), model))
                    )
        except TryOnError as error:
            tqdm.write(f"{person.name}: {error}")
            continue
        cases.append((real[i], _seen(result, model), real[j]))
        pictures.append([real[i].pixels, swap.request.garment, cases[-1][1].pixels])
    if len(cases) < 2:
        raise TryOnError("Evaluation needs at least two pairs that the model accepts.")

    save_sheets(pictures, folder / "swaps")
    scores = {"pairs": len(cases), "refused": len(pairs) - len(cases)} | _scores(cases)
    scores["realism"] = measures.realism(*(torch.stack([case[n].summary for case in cases]) for n in (0, 1)))
    scores |= {f"paired distance, {name}": float(np.mean(values)) for name, values in distances.items()}
    for tone in ("light", "medium", "dark"):
        if len(group := [case for case in cases if case[0].skin_tone == tone]) > 2:
            scores |= {
                f"{tone} skin, {name}": score for name, score in ({"pairs": len(group)} | _scores(group)).items()
            }
    return scores


def _seen(result: Result, model: TryOn) -> Seen:
    return Seen.of(np.array(result.image), model.perception)


def _scores(cases: list[tuple[Seen, Seen, Seen]]) -> dict[str, float]:
    unlike = [
        measures.ghost(before, after) for before, after, wearer in cases if measures.colour_gap(before, wearer) > 60
    ]
    befores, afters, wearers = zip(*cases, strict=True)
    return {
        **({"ghost": float(np.mean(unlike))} if unlike else {}),
        "spill": float(np.mean(list(map(measures.spill, befores, afters)))),
        "colour": float(np.median(list(map(measures.colour_gap, afters, wearers)))),
        "sleeves": float(np.corrcoef([s.bareness for s in afters], [s.bareness for s in wearers])[0, 1]),
    }
