"""Scores each case against its real photo, in each of the variants that the paper's tables compare."""

import re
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
from tryon.starts import AnyStart, check_start, with_real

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


def constant_scales(variants: Iterable[str]) -> dict[str, float]:
    """Of the variants of these names, those that only scale the noise, each with its scale."""
    found = (re.fullmatch(rf"{MIN_STEPS} steps(?:, scaled:([\d.]+))?", name) for name in variants)
    return {match[0]: float(match[1] or 1) for match in found if match}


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
        for start in starts.values():
            check_start(start, model.backbone, model.oano)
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
                start = with_real(variant.start, Image.fromarray(photo))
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
