"""Scores each case against its real photo, in each of the variants that the paper's tables compare."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from tryon.compute import processes
from tryon.compute.timer import Timer
from tryon.datasets.triplets import Triplet, opened
from tryon.evaluation import measures
from tryon.evaluation.measures import Seen
from tryon.evaluation.standard import StandardMetrics
from tryon.imaging import Array, thumbnail
from tryon.oano import OANO
from tryon.pipeline import Prepared, TryOn
from tryon.settings import MIN_STEPS

DISTANCE, DINO_KID = "DINOv2 distance", "DINOv2 KID"


@dataclass(frozen=True)
class Variant:
    name: str
    model: TryOn
    steps: int
    oano: bool
    instruction: bool = True
    plotted: bool = True


@dataclass(frozen=True)
class Scored:
    """One case. The dictionaries are by variant."""

    name: str
    category: str
    scores: dict[str, dict[str, float]]  # by metric
    features: dict[str, dict[str, Tensor]]  # by network, for the metrics that compare whole sets
    real: dict[str, Tensor]
    pictures: list[Array]  # small: the input, the garment, the first two variants and the real photo


class Ablations:
    def __init__(
        self, model: TryOn, steps: Iterable[int], starts: dict[str, OANO | None], metrics: Sequence[str] = ()
    ) -> None:
        """The first variant is the whole method. `starts` are other OANOs, and None is the closed-form start."""
        self.model, self.standard = model, StandardMetrics(metrics, model.device)
        on = "OANO" if model.oano else "closed-form start"
        self.variants = [
            Variant(f"{count} steps" + f", {on}" * oano, model, count, oano)
            for count in sorted({MIN_STEPS, *steps})
            for oano in (True, False)
        ]
        self.variants.append(Variant(f"{MIN_STEPS} steps, {on}, no instruction", model, MIN_STEPS, True, False, False))
        for name, oano in starts.items():
            other = TryOn(model.backbone, model.perception, oano, model.drafter, model.safety_filter)
            self.variants.append(Variant(f"{MIN_STEPS} steps, {name}", other, MIN_STEPS, True, plotted=False))

    def of_triplets(self, triplets: list[Triplet]) -> list[Scored]:
        def scored(numbered: tuple[int, Triplet]) -> Scored:
            seed, triplet = numbered
            return self.score(triplet.name, *opened(self.model, triplet), seed)

        return processes.each(list(enumerate(triplets)), scored, "triplets", lambda numbered: numbered[1].name)

    def score(self, name: str, prepared: Prepared, photo: Array, seed: int) -> Scored:
        request, perception, standard = prepared.request, self.model.perception, self.standard
        real, scores, features, shown = Seen.of(photo, perception), {}, {}, []
        for variant in self.variants:
            given = prepared
            if not variant.instruction:
                given = self.model.encode(replace(request, instruction=""), Timer(self.model.device))
            picture = np.array(variant.model.generate(given, variant.steps, variant.oano, seed).image)
            made = Seen.of(picture, perception)
            distance = measures.paired_distance(real, made, request.category)
            scores[variant.name] = {DISTANCE: distance} | standard.between(photo, picture)
            features[variant.name] = {"dino": made.cls_token} | standard.features(picture)
            shown.append(picture)
        pictures = [thumbnail(picture, 320) for picture in (request.person.pixels, request.garment, *shown[:2], photo)]
        return Scored(
            name, request.category, scores, features, {"dino": real.cls_token} | standard.features(photo), pictures
        )
