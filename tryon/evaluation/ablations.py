"""Scores each case against its real photo, in each of the variants that the paper's tables compare."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tryon.compute import processes
from tryon.compute.timer import Timer
from tryon.datasets.triplets import Triplet, opened
from tryon.evaluation import close_ups, measures
from tryon.evaluation.measures import Seen
from tryon.evaluation.standard import StandardMetrics
from tryon.imaging import Array, thumbnail
from tryon.pipeline import Prepared, TryOn
from tryon.settings import MAX_SEED, MIN_STEPS
from tryon.starts import AnyStart, Inversion

DISTANCE, DINO_KID, TOLD_APART = "DINOv2 distance", "DINOv2 KID", "Close-ups told apart"
SCALES = (0, 0.25, 0.5, 0.75)  # of the noise, beside plain noise's 1
SEED_STRIDE = 1_000_003  # between a case's seeds. Its first is its number


@dataclass(frozen=True)
class Variant:
    name: str
    steps: int
    start: AnyStart
    instruction: bool = True
    plotted: bool = False


@dataclass(frozen=True)
class Scored:
    """One case. The dictionaries are by variant."""

    name: str
    category: str
    by_seed: dict[int, dict[str, dict[str, float]]]  # then by variant, and by metric
    features: dict[str, dict[str, Tensor]]  # of the first seed's picture: by network, for the metrics of whole sets
    real: dict[str, Tensor]
    pictures: list[Array]  # small: the input, the garment, the first two variants and the real photo

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        """The means over the seeds."""
        seeds = list(self.by_seed.values())
        return {v: {m: float(np.mean([s[v][m] for s in seeds])) for m in row} for v, row in seeds[0].items()}


def constant_scales() -> dict[str, float]:
    """By their variants' names."""
    return {f"{MIN_STEPS} steps, scaled:{scale}": scale for scale in SCALES} | {f"{MIN_STEPS} steps": 1}


class Ablations:
    def __init__(
        self,
        model: TryOn,
        steps: Iterable[int],
        starts: Mapping[str, AnyStart],
        metrics: Sequence[str] = (),
        seeds: int = 1,
    ) -> None:
        """The first variant is the whole method. `starts` are others to compare, beside the constant scales."""
        self.model, self.standard, self.seeds = model, StandardMetrics(metrics, model.device), seeds
        on = "OANO" if model.oano else "closed-form start"
        self.variants = [
            Variant(f"{count} steps{label}", count, start, plotted=True)
            for count in [MIN_STEPS, *sorted(set(steps) - {MIN_STEPS})]
            for label, start in ((f", {on}", "oano"), ("", "noise"))
        ]
        self.variants.append(Variant(f"{MIN_STEPS} steps, {on}, no instruction", MIN_STEPS, "oano", False))
        others = {f"scaled:{scale}": f"scaled:{scale}" for scale in SCALES} | dict(starts)
        self.variants += [Variant(f"{MIN_STEPS} steps, {name}", MIN_STEPS, start) for name, start in others.items()]

    def of_triplets(self, triplets: list[Triplet]) -> list[Scored]:
        def scored(numbered: tuple[int, Triplet]) -> Scored:
            number, triplet = numbered
            return self.score(triplet.name, *opened(self.model, triplet), number)

        return processes.each(list(enumerate(triplets)), scored, "triplets", lambda numbered: numbered[1].name)

    def score(self, name: str, prepared: Prepared, photo: Array, number: int) -> Scored:
        request, real = prepared.request, Seen.of(photo, self.model.perception)
        unprompted = self.model.encode([replace(request, instruction="")], Timer(self.model.device))
        by_seed: dict[int, dict[str, dict[str, float]]] = {}
        features, shown = {}, []
        for seed in ((number + n * SEED_STRIDE) & MAX_SEED for n in range(self.seeds)):
            for variant in self.variants:
                is_inversion = isinstance(variant.start, str) and variant.start == "inversion"
                start = Inversion(Image.fromarray(photo)) if is_inversion else variant.start
                given = prepared if variant.instruction else unprompted
                picture = np.array(self.model.generate(given, variant.steps, seed=seed, start=start).image)
                made = Seen.of(picture, self.model.perception)
                scores = {DISTANCE: measures.paired_distance(real, made, request.category)}
                by_seed.setdefault(seed, {})[variant.name] = scores | self.standard.between(photo, picture)
                if variant.name not in features:
                    features[variant.name] = self._features(picture, made, number)
                    shown.append(thumbnail(picture, 320))
        pictures = [thumbnail(picture, 320) for picture in (request.person.pixels, request.garment, *shown[:2], photo)]
        return Scored(name, request.category, by_seed, features, self._features(photo, real, number), pictures)

    @torch.inference_mode()
    def _features(self, picture: Array, seen: Seen, number: int) -> dict[str, Tensor]:
        features = {"dino": seen.cls_token} | self.standard.features(picture)
        if "close-ups" in self.standard.names:
            features["close-ups"] = close_ups.cls_tokens(picture, seen, self.model.perception, number)
        return features
