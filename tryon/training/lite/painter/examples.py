"""Examples for the painter: a photo's own garment is the new one, and made-up old clothes are the hole."""

from dataclasses import replace
from itertools import permutations

import cv2
import numpy as np

from tryon.backbones.lite import guides
from tryon.backbones.lite.guides import (
    COARSE,
    LABELS,
    TIP,
    WRIST,
    Layer,
    Span,
    among,
    coarse,
    coarse_size,
    padded,
)
from tryon.backbones.lite.painter import FLARE
from tryon.backbones.lite.scene import TORSO
from tryon.backbones.lite.undressing import IN_FRONT, TOPS
from tryon.imaging import (
    Array,
    blur,
    distance_to,
    grow,
    pixel_centres,
    read_at,
    resize,
    shrink,
    signed_distance,
    size_of,
    without_specks,
)
from tryon.perception.body import ARM_BONES, Body, OnLimb
from tryon.perception.heads import ARMS, GARMENTS, MIRRORED_JOINTS, FineLabel
from tryon.training.lite.painter.data import WINDOW
from tryon.training.lite.painter.old_clothes import (
    CELL,
    OldClothes,
    Places,
    loosened,
    misfit,
    old_clothes,
    smooth_noise,
)

CROP = (160, 192)
UNKNOWN = 255  # a pixel's layer, where no loss is taken
REPLACED = {"upper": TOPS, "lower": [FineLabel.BOTTOM], "dress": GARMENTS[:-1]}
INTEREST = np.array([1, 9, 6, 0.5], np.float32)  # of each Layer, when a crop is chosen
# How far perception misplaces each Joint under old clothes, in torso lengths. A hand or a shoe tells where a limb ends.
JITTER = np.array([0, 0, *2 * [0.015, 0.025, 0.035], 0, 0.015, 0.015, *2 * [0.012, 0.03]])[:, None]
HIDDEN = 0.15  # the share of a bone that clothes cover past the cuff, if it is behind the body
Example = dict[str, Array]


def varied(pixels: Array, labels: Array, joints: Array, rng: np.random.Generator) -> tuple[Array, Array, Body]:
    """Mirrored, wider, of darker skin and in other light, at random: the photos are mostly of slim, pale women."""
    scale = np.exp(rng.uniform(-0.1, 0.08)) * np.array([rng.choice([1, 1, 1, 1.12, 1.25]), 1])
    width, height = (max(1, round(side / COARSE)) * COARSE for side in scale * size_of(labels))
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


def example_of(pixels: Array, labels: Array, body: Body, rng: np.random.Generator) -> Example:
    """The whole figure for the fitting, and a crop for the painting."""
    cells, category = coarse_size(labels), _category(labels, rng)
    places, seen = Places.of(body, cells), replace(body, joints=_jittered(body, rng))
    points = pixel_centres(cells, COARSE)
    worn, limbs = without_specks(among(labels, REPLACED[category]), 60), seen.on_arms(points)
    bones = guides.bone_maps(limbs, seen.on_legs(points), *seen.on_trunk(points))
    old = old_clothes(places, coarse(labels != FineLabel.BACKGROUND), category, rng)
    hole, hidden, front = _hole(labels, worn, places, old, category, rng)

    layers = np.full(labels.shape, UNKNOWN, np.uint8)
    for layer, group in LABELS.items():
        layers[among(labels, group)] = layer
    layers[worn], layers[~hole | (labels == FineLabel.LEGWEAR)] = Layer.CLOTH, UNKNOWN
    skin = coarse(among(labels, [FineLabel.ARM, FineLabel.HAND])) > 0.5
    clothes, true_arms = coarse(among(labels, GARMENTS)), body.on_arms(points)
    spans = [_span(arm, other, skin & (category != "lower")) for arm, other in permutations(true_arms)]
    is_behind = np.array([hidden_bones(arm, cuff, clothes) for arm, (cuff, _) in zip(true_arms, spans, strict=True)])
    spans = [(cuff + rng.normal(0, 0.04), end + rng.normal(0, 0.06)) for cuff, end in spans]
    bare = guides.bare_arms(limbs, spans, is_behind, clothes > 0.5, places.across)
    near, in_front = distance_to(worn), _enlarged(guides.by_hidden_bone(true_arms, is_behind)) < 0.5
    on_trunk = _enlarged(np.minimum(0.27 - np.abs(places.across), places.along - 0.25)) > 0
    behind_arms = (labels == FineLabel.ARM) & (shrink(near < 16, 16) | (on_trunk & (near < 20)))
    whole = worn | (behind_arms & in_front)
    cloth = _frayed(whole | (_under_bare_arms(labels, worn, bare, places, rng) & in_front), rng) & hole
    stubs, (colour, is_plain) = _stubs(labels, hole, rng), _colour(pixels, worn)
    fills = guides.coarse_guides(pixels, labels, hole, bones, bare, colour)

    (y, x), small = _corner(layers, rng), (CROP[0] // COARSE, CROP[1] // COARSE)
    crop = np.s_[COARSE * y : COARSE * y + CROP[1], COARSE * x : COARSE * x + CROP[0]]
    asked = np.full(CROP[::-1], UNKNOWN, np.uint8)
    asked[: len(layers[crop]), : layers[crop].shape[1]] = layers[crop]
    painting = {
        "fine": padded(guides.fine_guides(*(x[crop] for x in (pixels, labels, hole, cloth, stubs))), 1, CROP),
        "coarse": padded(fills[y : y + small[1], x : x + small[0]], 1, small),
        "pixels": padded(pixels[crop], 1, CROP),
        "layers": asked,
        "colour": colour,
        "is_plain": np.array(is_plain),
    }

    behind = front & (labels != FineLabel.FACE) & (near < distance_to(~front & ~whole))
    kept = np.where(hole, np.uint8(FineLabel.BACKGROUND), labels)
    outline, bulky = (old.figure / CELL + 0.5).clip(0, 1), coarse(hidden & ~front) * old.is_outer
    if category == "upper" and not old.is_outer and rng.random() < 0.6:  # a shorter top showed the hips as they are
        below = (places.along > rng.uniform(0.7, 1)) & (places.arm.gap > 0.1)
        hips = shrink(among(labels, GARMENTS), rng.uniform(0, 3)) & (_enlarged(below) > 0.5) & hole
        kept[hips], outline = FineLabel.BOTTOM, np.where(below, coarse(kept != FineLabel.BACKGROUND), outline)
        outline = np.maximum(outline, coarse(hips))
    return _misfitted(coarse(whole | behind), misfit(places, rng), outline, outline * bulky, kept, bones) | painting


def _jittered(body: Body, rng: np.random.Generator) -> Array:
    """Now and then by far. Under a sleeve, an elbow is found too near the trunk, and a wrist too far from its hand."""
    joints = body.joints + rng.standard_t(4, body.joints.shape) * JITTER * rng.uniform(0, 1.3) * TORSO
    for inward, (_, elbow, wrist) in zip((1, -1), ARMS, strict=True):
        joints[elbow, 0] += inward * rng.exponential(0.012) * TORSO
        joints[wrist] += min(rng.exponential(0.07), 0.3) * (joints[elbow] - joints[wrist])
    return joints.astype(np.float32)


def _enlarged(cells: Array) -> Array:
    return resize(cells.astype(np.float32), (COARSE * cells.shape[1], COARSE * len(cells)))


def _hole(
    labels: Array, worn: Array, places: Places, old: OldClothes, category: str, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """What is to be painted, what the `old` clothes hid, and what stays in front of them."""
    arms, sleeves = labels == FineLabel.ARM, _enlarged(old.sleeves) > 0
    front = among(labels, IN_FRONT) & ~(sleeves & (labels == FineLabel.HAND))
    if category == "lower":
        front |= arms | (among(labels, REPLACED["upper"]) & (_enlarged(places.along) < rng.uniform(0.6, 2)))
    body = _enlarged(old.body) > 0
    if category == "upper":  # tights under a hidden skirt would pass for trousers that bulge at the hips
        body &= np.arange(len(labels))[:, None] < _hem_over_legwear(labels) - 0.15 * TORSO
    covered = sleeves | (body & ~(arms & (_enlarged(places.arm.along) > 0.1)))
    hidden = covered & ((labels != FineLabel.BACKGROUND) | (_enlarged(loosened(old.figure, places, rng)) > 0))
    hole = grow(hidden | worn, rng.uniform(2.5, 6)) & ~shrink(front | (arms & ~covered), rng.uniform(0, 1.5))
    is_gown = category != "upper" and rng.random() < 0.3  # or wide trousers, which hide some of the shoes too
    shoes = shrink(labels == FineLabel.SHOES, rng.uniform(1, 8)) & ~(hidden & is_gown)
    return hole & ~shoes & (labels != FineLabel.FACE), hidden, front


def _stubs(labels: Array, hole: Array, rng: np.random.Generator) -> Array:
    """The skin in the hole that the old clothes would only have shaded."""
    skin = among(labels, LABELS[Layer.SKIN])
    reach = rng.uniform(0, 10) * np.where(labels == FineLabel.LEG, rng.choice([1, 4]), 1)
    return skin & (distance_to(skin & ~hole & (labels != FineLabel.FACE)) < reach)


def _hem_over_legwear(labels: Array) -> float:
    """The row at which the legs' clothes change from one garment to another; infinite if they do not."""
    legs = np.nonzero(among(labels[::COARSE, ::COARSE], [FineLabel.LEGWEAR]))[0]
    return COARSE * float(np.quantile(legs, 0.03)) if len(legs) > 0.1 * (TORSO / COARSE) ** 2 else np.inf


def _under_bare_arms(labels: Array, worn: Array, bare: Array, places: Places, rng: np.random.Generator) -> Array:
    """A warped garment is as wide as its photo says, so it may run under any part of an arm that hangs beside it."""
    beside = worn & (_enlarged(bare) > -0.05)
    reach = rng.uniform(0, 36) + 4 * smooth_noise(size_of(worn), 50, rng)
    is_past_cuff = (_enlarged(bare) > 0.3) & (_enlarged(places.along) > rng.uniform(0.15, 0.5))
    return among(labels, [FineLabel.ARM, FineLabel.HAND]) & is_past_cuff & (distance_to(beside) < reach)


def _corner(layers: Array, rng: np.random.Generator) -> Array:
    """The row and the column of a crop's first coarse cell."""
    cells = layers[COARSE // 2 :: COARSE, COARSE // 2 :: COARSE]
    odds = np.where(cells == UNKNOWN, 1e-6, INTEREST[cells % len(Layer)]).astype(np.float64)
    chosen = np.array(np.unravel_index(rng.choice(cells.size, p=odds.ravel() / odds.sum()), cells.shape))
    crop = np.array(CROP[::-1]) // COARSE
    return (chosen - crop * rng.uniform(0.3, 0.7, 2)).astype(int).clip(0, (cells.shape - crop).clip(0))


def _misfitted(true: Array, flow: Array, *others: Array) -> Example:
    """The `true` cloth, moved so that the `flow` puts it back. The `others` are the rest of the fitting's guides."""
    at = pixel_centres(size_of(true)) - 0.5
    moved = read_at(true, at - read_at(flow, at - read_at(flow, at - flow)))
    example = {"guides": guides.fitting_guides(moved, *others), "flow": flow}
    example |= {"outline": guides.soft_outline(true), "weight": blur(true, 2)}
    size = WINDOW[0] // COARSE, WINDOW[1] // COARSE
    return {name: padded(x, 1, size).astype(np.float32) for name, x in example.items()}


def _category(labels: Array, rng: np.random.Generator) -> str:
    """One that the person wears. A top and a bottom together may stand for a dress."""
    areas = np.bincount(labels.ravel(), minlength=len(FineLabel))
    top, bottom = areas[REPLACED["upper"]].sum(), areas[FineLabel.BOTTOM]
    if areas[FineLabel.DRESS] > 0.25 * (top + bottom):
        return "dress"
    legs = areas[FineLabel.LEG] > 0.15 * TORSO**2
    odds = np.array([0.25, 0.5, 0.25] if legs else [0.75, 0.2, 0.05] if areas[FineLabel.SHOES] else [0.95, 0.03, 0.02])
    odds = odds * [top > 0, bottom > 0, 1]
    return str(rng.choice(list(REPLACED), p=odds / odds.sum()))


def _span(arm: OnLimb, other: OnLimb, skin: Array) -> Span:
    """The stretch that best parts the bare arm from the covered. It may show only beside its bone."""
    levels = np.arange(0, WRIST + 0.25, 0.04)
    own = (arm.gap < 0.12) & (arm.gap < other.gap + 0.03)
    cells, on_skin = (np.histogram(arm.along[mask], levels)[0] for mask in (own, own & skin))
    bare = np.where(cells > 2, (on_skin > 0.22 * cells) - 0.4, 0)
    if bare.max() <= 0:
        return WRIST, TIP
    sums = np.cumsum([0, *bare])
    last = int(np.argmax(sums - np.minimum.accumulate(sums)))
    return levels[sums[: last + 1].argmin()], levels[last] if sums[-1] < sums[last] - 2 else TIP


def hidden_bones(arm: OnLimb, cuff: float, clothes: Array) -> list[bool]:
    """Whether the upper arm and the forearm are behind the body: `clothes` then cover them past the cuff."""
    bare = (arm.gap < 0.045) & (arm.along > max(cuff + 0.06, 0.25)) & (arm.along < WRIST - 0.1)
    bones = bare & (arm.along < ARM_BONES[0]), bare & (arm.along >= ARM_BONES[0])
    return [bool(clothes[bone].sum() > HIDDEN * max(int(bone.sum()), 8)) for bone in bones]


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
