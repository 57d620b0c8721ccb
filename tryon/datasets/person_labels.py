"""What the sets say of their people, in the heads' labels."""

from pathlib import Path

import numpy as np

from tryon.datasets import poses
from tryon.datasets.polygons import filled
from tryon.datasets.sources import notes
from tryon.datasets.targets import ANY, one_of, only
from tryon.imaging import Array, grow, shrink, size_of
from tryon.perception.heads import FINE_LABELS, GARMENTS, FineLabel, Label

UNKNOWN = 255
FACING = Path(__file__).with_name("facing.json")  # model-labelled: the training photos of a "back" or a "side"
# Model-labelled, by photo: polygons that correct earlier heads' labels, as in `garment_labels`; null if past mending.
# A name with a star relabels only the clothes within it.
CORRECTIONS = Path(__file__).with_name("corrections.json")
BACKGROUND, CLOTH = one_of(FineLabel.BACKGROUND), one_of(*GARMENTS)
STREET_CLASSES = {
    BACKGROUND: "null",
    one_of(FineLabel.HAIR): "hair",
    one_of(FineLabel.OUTER): "blazer cape cardigan coat jacket",
    one_of(FineLabel.TOP): "blouse bra intimate shirt sweatshirt t-shirt tie top",
    one_of(FineLabel.OUTER, FineLabel.TOP): "hoodie jumper scarf sweater vest",
    one_of(FineLabel.OUTER, FineLabel.BOTTOM): "suit",
    one_of(FineLabel.BOTTOM): "jeans panties pants shorts skirt",
    one_of(FineLabel.DRESS): "bodysuit dress romper",
    one_of(FineLabel.LEGWEAR): "socks stockings tights",
    one_of(FineLabel.BOTTOM, FineLabel.LEGWEAR): "leggings",
    one_of(FineLabel.SHOES): "boots clogs flats heels loafers pumps sandals shoes sneakers wedges",
    one_of(FineLabel.CARRIED): "bag purse wallet",
    one_of(FineLabel.ACCESSORY): "earrings glasses hat sunglasses",
    one_of(FineLabel.HAND): "gloves",
    poses.SKIN: "skin bracelet ring watch",
}
TARGETS = {name: target for target, names in STREET_CLASSES.items() for name in names.split()}


def street_targets(masks: dict[str, Array]) -> Array:
    """Leggings are legwear under a skirt, and else the bottom. A belt belongs to the garment below it."""
    covered = masks.keys() & {"dress", "skirt", "shorts", "pants", "romper"}
    known = TARGETS | {"leggings": one_of(FineLabel.LEGWEAR if covered else FineLabel.BOTTOM)}
    targets = np.select(list(masks.values()), [known.get(name, ANY & ~BACKGROUND) for name in masks])
    if "belt" in masks:
        rows = np.where(masks["belt"], len(targets) - 1, np.arange(len(targets))[:, None])
        below = np.take_along_axis(targets, np.minimum.accumulate(rows[::-1])[::-1], 0)
        targets = np.where(masks["belt"], np.where(only(below, CLOTH), below, CLOTH), targets)
    return targets


def corrected(targets: Array, polygons: list[list] | None) -> Array:
    """A polygon is a pixel or two out, so beside its edge the old label will do too."""
    if polygons is None:
        return np.where(targets == BACKGROUND, BACKGROUND, ANY)
    for name, *points in polygons:
        inside, label = filled(points, size_of(targets)), name.rstrip("*")
        target = poses.SKIN if label == "SKIN" else one_of(FineLabel[label])
        new = np.where(targets & CLOTH, targets & ~CLOTH | target, targets) if name.endswith("*") else target
        targets = np.where(shrink(inside, 1.5), new, np.where(grow(inside, 1.5), targets | new, targets))
    return targets


def grouped(targets: Array) -> Array:
    """(H, W) values of Label, or UNKNOWN where the target leaves that open. All skin is SKIN."""
    groups = [one_of(*FINE_LABELS[label]) for label in list(Label)[: Label.SKIN]] + [poses.SKIN]
    return np.select([only(targets, group) for group in groups], range(len(groups)), UNKNOWN).astype(np.uint8)


def faces_away(photo: Path) -> float:
    """1 for a person seen from behind, and 0 from the front. From the side it is `poses.UNKNOWN`."""
    return {"back": 1.0, "side": poses.UNKNOWN}.get(notes(FACING).get(photo.stem, "front"), 0.0)


def tags_of(photo: Path) -> list[str]:
    return notes(photo.parents[1] / "tags.json").get(photo.stem, [])
