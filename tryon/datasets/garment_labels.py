"""The parts of some of the sets' garments."""

from pathlib import Path

import numpy as np

from tryon.datasets.polygons import filled
from tryon.datasets.targets import one_of
from tryon.imaging import Array, size_of
from tryon.perception.heads import Part

# Model-labelled, by photo: named polygons, the hindmost first.
# PARTS has every part but the body. FAULTS has only what SAM wrongly keeps, or nothing if its mask is past mending.
# OUTLINES has one polygon, without a name, round each garment on which SAM and the heads disagree.
PARTS, FAULTS, OUTLINES = (Path(__file__).with_name(f"{name}.json") for name in ("parts", "faults", "outlines"))
# Model-labelled too: how far along the trunk, in torso lengths, the hem of a top or a dress is worn.
HEMS = Path(__file__).with_name("hems.json")
BACKDROP = one_of(0)


def part_of(*parts: Part) -> np.int16:
    return one_of(*(1 + part for part in parts))


CLOTH = part_of(*Part)


def drawn(polygons: list[list], targets: Array) -> Array:
    for name, *points in polygons:
        targets[filled(points, size_of(targets))] = BACKDROP if name == "FOREIGN" else part_of(Part[name])
    return targets
