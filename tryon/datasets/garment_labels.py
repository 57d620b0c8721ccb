"""The parts of some of the sets' garments."""

from pathlib import Path

import cv2
import numpy as np

from tryon.datasets.targets import one_of
from tryon.imaging import Array, size_of
from tryon.perception.heads import Part

# Model-labelled, by photo: named polygons, the hindmost first, in thousandths of the photo's width and height.
# PARTS has every part but the body. FAULTS has only what SAM wrongly keeps, or nothing if its mask is past mending.
PARTS, FAULTS = (Path(__file__).with_name(f"{name}.json") for name in ("parts", "faults"))
BACKDROP = one_of(0)


def part_of(*parts: Part) -> np.int16:
    return one_of(*(1 + part for part in parts))


CLOTH = part_of(*Part)


def drawn(polygons: list[list], targets: Array) -> Array:
    for name, *points in polygons:
        corners = (np.reshape(points, (-1, 2)) * size_of(targets) / 1000).round().astype(np.int32)
        cv2.fillPoly(targets, [corners], (int(BACKDROP if name == "FOREIGN" else part_of(Part[name])),))
    return targets
