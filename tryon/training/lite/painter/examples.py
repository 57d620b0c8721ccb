"""Examples for the painter: a photo's own garment is the new one, and made-up old clothes are the hole."""

import cv2
import numpy as np

from tryon.backbones.lite import guides
from tryon.backbones.lite.guides import CLOTHES, COARSE, LABELS, Layer, among, coarse, coarse_size, padded
from tryon.backbones.lite.painter import FLARE
from tryon.backbones.lite.scene import TORSO
from tryon.backbones.lite.undressing import IN_FRONT, TOPS
from tryon.imaging import (
    Array,
    blur,
    distance_to,
    grow,
    pixel_centres,
    resize,
    shrink,
    signed_distance,
    size_of,
    without_specks,
)
from tryon.perception.body import Body, OnLimb
from tryon.perception.heads import MIRRORED_JOINTS, FineLabel
from tryon.training.lite.painter.data import WINDOW
from tryon.training.lite.painter.old_clothes import CELL, Places, misfit, old_clothes, smooth_noise

CROP = 160
UNKNOWN = 255  # a pixel's layer, where no loss is taken
GARMENTS = {"upper": TOPS, "lower": [FineLabel.BOTTOM], "dress": CLOTHES[:-1]}
INTEREST = np.array([1, 9, 3, 1], np.float32)  # of each Layer, when a crop is chosen
Example = dict[str, Array]


def varied(pixels: Array, labels: Array, joints: Array, rng: np.random.Generator) -> tuple[Array, Array, Body]:
    """Mirrored, wider, of darker skin and in other light, at random: the photos are mostly of slim, pale women."""
    scale = np.exp(rng.uniform(-0.1, 0.08)) * np.array([rng.choice([1, 1, 1, 1.12, 1.25]), 1])
    width, height = (max(CROP, round(side / COARSE) * COARSE) for side in scale * size_of(labels))
    joints = (joints * np.divide((width, height), size_of(labels))).astype(np.float32)
    pixels, labels = (
        cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC),
        resize(labels, (width, height), nearest=True),
    )
    if rng.random() < 0.5:
        pixels, labels, joints = pixels[:, ::-1], labels[:, ::-1], (joints * (-1, 1) + (width, 0))[MIRRORED_JOINTS]
    left = max(0, width - WINDOW[0]) // 2
    pixels, labels = (np.ascontiguousarray(x[: WINDOW[1], left : left + WINDOW[0]]) for x in (pixels, labels))
    gain = (np.exp(rng.normal(0, 0.04, 3)) * min(1, rng.uniform(0.65, 1.5))).astype(np.float32)
    if rng.random() < 0.25:
        darker = rng.uniform(0.1, 0.6) * np.array([0.9, 1.05, 1.1], np.float32)
        gain = gain * (1 - blur(among(labels, LABELS[Layer.SKIN]), 1)[..., None] * darker)
    return (pixels * gain).clip(0, 255).astype(np.uint8), labels, Body((joints - (left, 0)).astype(np.float32), TORSO)


def examples(
    pixels: Array, labels: Array, body: Body, crops: int, rng: np.random.Generator
) -> tuple[list[Example], list[Example]]:
    """So many `crops` for the painting, after as many examples for the fitting."""
    size, category = size_of(labels), _category(labels, rng)
    places, bones = Places.of(body, coarse_size(labels)), guides.bone_maps(body, coarse_size(labels))
    worn, figure = without_specks(among(labels, GARMENTS[category]), 60), labels != FineLabel.BACKGROUND
    old = old_clothes(places, coarse(figure), category, rng)

    def enlarged(depth: Array) -> Array:
        return resize(depth.astype(np.float32), size)

    arms, front = labels == FineLabel.ARM, among(labels, IN_FRONT)
    if category == "lower":
        front |= arms | (among(labels, GARMENTS["upper"]) & (enlarged(places.along) < rng.uniform(0.6, 2)))
    covered = (enlarged(old.sleeves) > 0) | ((enlarged(old.body) > 0) & ~(arms & (enlarged(places.arm.along) > 0.1)))
    looser = rng.uniform(-0.02, 0.07) * (
        1 + 0.7 * smooth_noise(size_of(old.figure), 7, rng)
    )  # than any that the fitting sees
    hidden = covered & (figure | (enlarged(old.figure + looser.clip(0) * (places.along > -0.2)) > 0))
    hole = grow(hidden | worn, rng.uniform(2.5, 6)) & ~shrink(front | (arms & ~covered), rng.uniform(0, 1.5))
    hole &= ~shrink(labels == FineLabel.SHOES, rng.uniform(1, 8)) & (labels != FineLabel.FACE)

    layers = np.full(labels.shape, UNKNOWN, np.uint8)
    for layer, group in LABELS.items():
        layers[among(labels, group)] = layer
    layers[worn], layers[~hole | (labels == FineLabel.LEGWEAR)] = Layer.CLOTH, UNKNOWN
    on_trunk = enlarged(np.minimum(0.27 - np.abs(places.across), places.along - 0.25)) > 0
    near = distance_to(worn)
    whole = worn | (arms & (shrink(near < 16, 16) | (on_trunk & (near < 20))))  # it goes on behind the arms
    cloth = _frayed(whole, rng) & hole
    colour, is_plain = _colour(pixels, worn)
    limbs, skin = (
        body.on_arms(pixel_centres(coarse_size(labels), COARSE)),
        coarse(arms | (labels == FineLabel.HAND)) > 0.5,
    )
    cuffs = [_cuff(limb, skin & (category != "lower")) + rng.normal(0, 0.04) for limb in limbs]
    fills = guides.coarse_guides(pixels, labels, hole, bones, guides.bare_limbs(limbs, cuffs), colour)

    found = []
    cells = layers[COARSE // 2 :: COARSE, COARSE // 2 :: COARSE]
    odds = np.where(cells == UNKNOWN, 1e-6, INTEREST[cells % len(Layer)]).astype(np.float64)
    for cell in rng.choice(cells.size, crops, p=odds.ravel() / odds.sum()):
        corner = np.unravel_index(cell, cells.shape) + rng.integers(-30, -9, 2)
        y, x = corner.clip(0, np.subtract(cells.shape, CROP // COARSE))
        crop = np.s_[COARSE * y : COARSE * y + CROP, COARSE * x : COARSE * x + CROP]
        found.append({
            "fine": guides.fine_guides(pixels[crop], labels[crop], hole[crop], cloth[crop]),
            "coarse": fills[y : y + CROP // COARSE, x : x + CROP // COARSE],
            "pixels": pixels[crop],
            "layers": layers[crop],
            "colour": colour,
            "is_plain": np.array(is_plain),
        })  # fmt: skip

    behind = front & (labels != FineLabel.FACE) & (near < distance_to(~front & ~whole))
    kept = np.where(hole, np.uint8(FineLabel.BACKGROUND), labels)
    outline, bulky = (old.figure / CELL + 0.5).clip(0, 1), coarse(hidden & ~front) * old.is_outer
    if category == "upper" and not old.is_outer and rng.random() < 0.6:  # a shorter top showed the hips as they are
        below = (places.along > rng.uniform(0.7, 1)) & (places.arm.gap > 0.1)
        hips = shrink(among(labels, CLOTHES), rng.uniform(0, 3)) & (enlarged(below) > 0.5) & hole
        kept[hips], outline = FineLabel.BOTTOM, np.where(below, coarse(kept != FineLabel.BACKGROUND), outline)
        outline = np.maximum(outline, coarse(hips))
    true = coarse(whole | behind)
    return [_misfitted(true, misfit(places, rng), outline, outline * bulky, kept, bones) for _ in range(crops)], found


def _misfitted(true: Array, flow: Array, *others: Array) -> Example:
    """The `true` cloth, moved so that the `flow` puts it back. The `others` are the rest of the fitting's guides."""
    at = pixel_centres(size_of(true)) - 0.5
    moved = _read(true, at - _read(flow, at - _read(flow, at - flow)))
    example = {"guides": guides.fitting_guides(moved, *others), "flow": flow}
    example |= {"outline": guides.soft_outline(true), "weight": blur(true, 2)}
    size = WINDOW[0] // COARSE, WINDOW[1] // COARSE
    return {name: padded(x, 1, size).astype(np.float32) for name, x in example.items()}


def _category(labels: Array, rng: np.random.Generator) -> str:
    """One that the person wears. A top and a bottom together may stand for a dress."""
    areas = np.bincount(labels.ravel(), minlength=len(FineLabel))
    top, bottom = areas[GARMENTS["upper"]].sum(), areas[FineLabel.BOTTOM]
    if areas[FineLabel.DRESS] > 0.25 * (top + bottom):
        return "dress"
    legs = areas[FineLabel.LEG] > 0.15 * TORSO**2
    odds = np.array([0.25, 0.5, 0.25] if legs else [0.75, 0.2, 0.05] if areas[FineLabel.SHOES] else [0.95, 0.03, 0.02])
    odds = odds * [top > 0, bottom > 0, 1]
    return str(rng.choice(list(GARMENTS), p=odds / odds.sum()))


def _cuff(arm: OnLimb, skin: Array) -> float:
    """How far along the arm its sleeve ends: the place that best parts the covered bone from the bare."""
    on_bone = arm.gap < 0.04
    along, bare = arm.along[on_bone], skin[on_bone]
    if not bare.any():
        return 1.1
    order = np.argsort(along)
    return float(along[order][np.argmin(np.cumsum(bare[order] - 0.4))])


def _frayed(cloth: Array, rng: np.random.Generator) -> Array:
    """As a warped cut-out is: ragged here and there, with cracks between its parts."""
    size = size_of(cloth)
    rough = (smooth_noise(size, 40, rng) + rng.uniform(-0.5, 1)).clip(0, 1.5)
    depth = signed_distance(cloth) + rough * (0.8 * smooth_noise(size, 4, rng) + 1.1 * smooth_noise(size, 12, rng))
    cracks = np.zeros(cloth.shape, np.uint8)
    for start in rng.random((rng.integers(14), 2)) * size:
        ends = np.array([start, start + rng.normal(0, (8, 20))]).round().astype(int).tolist()
        cv2.line(cracks, *ends, (1,), int(rng.integers(1, 3)))
    return (depth > 0) & (cracks == 0)


def _colour(pixels: Array, worn: Array) -> tuple[Array, bool]:
    """The garment's, and whether it has no other: all that varies in it is then light."""
    inside = pixels[::2, ::2][shrink(worn[::2, ::2], 1.5)].astype(np.float32)
    if len(inside) < 50:
        return np.zeros(3, np.float32), False
    colour = np.median(inside, 0)
    gain = (inside.mean(1, keepdims=True) + FLARE) / (colour.mean() + FLARE)
    tint = np.abs(inside + FLARE - gain * (colour + FLARE)).max(1)
    is_plain = np.quantile(np.abs(np.log(gain)), 0.94) < 0.65 and np.quantile(tint, 0.95) < 10 + 0.2 * np.ptp(colour)
    return colour, bool(is_plain)


def _read(field: Array, at: Array) -> Array:
    return cv2.remap(field, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
