"""True maps with the garment cut shorter. Its photo does not tell of that, so the network must read the prompt."""

from collections.abc import Iterator

import numpy as np

from tryon.backbones.lite import layout
from tryon.datasets import tables
from tryon.datasets.tables import Row, Table
from tryon.imaging import Array, grow
from tryon.perception.framing import SEEN
from tryon.perception.heads import ARMS
from tryon.training.lite.matching import bareness, example
from tryon.training.lite.prompts import Style
from tryon.training.lite.skeleton import on_body
from tryon.training.lite.targets import Regions, region_channels

SLEEVE_ENDS = {Style.SHORT_SLEEVES: 0.3, Style.ELBOW_SLEEVES: 0.64}  # along the arm, in torso lengths
CROP = 0.58  # along the torso
ARM = ([0.2, 0.55, 0.7, 1.1], [0.088, 0.07, 0.072, 0.048])  # a bare arm's radius along its length


def altered_rows(pairs: Table) -> Iterator[Row]:
    rng, arms_bare = np.random.default_rng(0), bareness(pairs)[:, 0]
    for i in range(tables.length(pairs)):
        dressing, joints = pairs["map"][i].numpy(), pairs["joints"][i]
        body, gaps = (x[0].numpy() for x in on_body(joints[None]))
        regions, limbs = dressing[layout.REGIONS] > 0, dressing[layout.LIMBS] > 0
        changes = {}
        if arms_bare[i] < 0.1 and (joints[ARMS[0] + ARMS[1], 2] > SEEN).all():
            style = list(SLEEVE_ENDS)[rng.integers(2)]
            changes[style] = _with_sleeves_to(SLEEVE_ENDS[style], regions, limbs, body, gaps)
        if pairs["tucked"][i] and rng.random() < 0.6:
            midriff = regions[0] & ~limbs.any(0) & (body[0, ..., 1] > CROP)
            if midriff.sum() > 150:
                changes[Style.CROPPED] = np.stack([regions[0] & ~midriff, regions[1] | midriff, regions[2]])
        for style, changed in changes.items():
            altered = dressing.copy()
            altered[layout.REGIONS] = region_channels(changed)
            yield example(i, i, "upper", style, True, map=altered, tucked=bool(pairs["tucked"][i]))


def _with_sleeves_to(end: float, regions: Regions, limbs: Array, body: Array, gaps: Array) -> Regions:
    along = body[1:, ..., 1]
    cut = regions[0] & (limbs & (along > end)).any(0)
    arm = cut & (gaps < np.interp(along, *ARM)).any(0)
    over_body = np.abs(body[0, ..., 0]) < 0.28
    over_other = over_body & grow(regions[2], 2)
    return np.stack(
        [regions[0] & (~cut | over_body & ~arm & ~over_other), regions[1] | arm, regions[2] | cut & ~arm & over_other]
    )
