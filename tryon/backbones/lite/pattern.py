"""A garment's measurements: its scale, where it hangs from, and the middle and width of each piece.

Places are in the pieces' pixels. `along` and lengths are in torso lengths, as on a body.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from tryon.backbones.lite.pieces import SIDE, Pieces
from tryon.backbones.lite.scale import torso_in
from tryon.imaging import Array, smoothed
from tryon.perception import Cutout
from tryon.perception.body import ARM_BONES, LEG_BONES, LEVELS, Body
from tryon.perception.heads import ARMS, LEGS, Kind

SHOULDER_LINE, BUST_LINE, WAIST = -0.175, 0.13, 0.76  # where a garment's upper edge is worn
COLLAR, TALLEST_COLLAR = 0.12, 0.45  # how far one stands above that; and a roll neck or a hood, laid out
SHOULDER_END = 0.72, -0.11  # across a garment's half-width; and where its upper edge lies there, if it has sleeves
DROOP, LIFT = 0.03, 0.16  # the usual sinking of its shoulders when it is worn, and the most that they rise
# A flat bottom's usual half-width at the waistband, and its usual length.
USUAL = {Kind.LEGGED: (0.39, 1.4), Kind.SKIRT: (0.385, 1.0)}
BY_WIDTH = 0.9  # how far its scale follows its width, and not its length
WAISTBAND, CHEST = np.linspace(0.04, 0.16, 5), np.linspace(0.45, 0.7, 5)  # below the upper edge
FILLED = 0.33  # a worn chest's half-width, in fitted maps. A wider one is taken to lie flat, as far as that explains it
FLAT = 0.71  # the least share of a chest's width in its photo that shows on a wearer
ROUNDED = 0.75  # the width of a worn tube from the front, as a share of its width laid flat
Outline = tuple[Array, Array, Array]  # the y, the middle and the half-width of each row that has cloth
LIMB_LEVELS = np.linspace(-0.6, 2.4, 61, dtype=np.float32)


@dataclass(frozen=True)
class Limb:
    """Each array has a row for each of LIMB_LEVELS."""

    middle: Array  # (n, 2)
    normal: Array  # (n, 2)
    half: Array  # (n,)
    length: float


@dataclass(frozen=True)
class Pattern:
    """Each array has a row for each of LEVELS."""

    torso: float  # a torso length, in pixels
    x: Array  # of the trunk's middle
    y: Array
    half: Array  # its half-width
    tilt: Array
    hem: float
    has_legs: bool
    wearer: Body | None  # whose joints gave the scale
    rounded: float  # its worn width, as a share of its width in the photo
    droop: float  # by which the ends of its shoulders sink when it is worn


def measure(pieces: Pieces, cutout: Cutout, category: str) -> Pattern:
    has_legs = category == "lower" and any(limb.any() for limb in pieces.limbs)
    mask = pieces.trunk | pieces.limbs[0] | pieces.limbs[1] if has_legs else pieces.trunk
    rows, middles, halves = outline = _rows(mask)
    if wearer := pieces.wearer:
        torso, (x, y, tilt), rounded = wearer.torso, wearer.spine, 1.0
    else:
        torso, top, worn_at, rounded = _placed(pieces, cutout, category, outline, has_legs)
        y = top + torso * (LEVELS - worn_at)
        upper = rows < top + torso * (0.5 if has_legs else 9)
        lean, start = np.polyfit(rows[upper], middles[upper], 1, w=halves[upper]) if upper.sum() > 2 else (0, SIDE / 2)
        x, tilt = start + np.clip(lean, -0.3, 0.3) * y, np.full_like(y, -0.5 * np.clip(lean, -0.2, 0.2))
    hem = float(np.interp(rows[-1], y, LEVELS))
    held = LEVELS.clip(0.4, max(0.4, min(hem - 0.1, 1.15 if has_legs else 9)))  # not by an armhole, nor a curved hem
    widest = cv2.dilate(halves[:, None], np.ones((max(1, round(0.25 * torso)), 1)))[:, 0]
    half = smoothed(np.interp(np.interp(held, LEVELS, y), rows, widest), 3)
    if wearer and category != "lower":
        x = x + smoothed(np.interp(np.interp(held, LEVELS, y), rows, middles - np.interp(rows, y, x)), 6) * (
            LEVELS / 0.8
        ).clip(0, 1)
    droop = 0 if wearer or category == "lower" else _droop(pieces, x, y, half)
    return Pattern(torso, x, y, half, tilt, hem, has_legs, wearer, rounded, droop)


def measure_limb(mask: Array, side: int, root: Array, pattern: Pattern) -> Limb:
    """`root` is where the shoulder or the hip lies on the garment, and `side` is 0 on the left."""
    points, torso = np.argwhere(mask)[::2, ::-1] + 0.5, pattern.torso
    if wearer := pattern.wearer:
        chain, bones = (LEGS, LEG_BONES) if pattern.has_legs else (ARMS, ARM_BONES)
        joints, reach = wearer.joints[chain[side]], np.cumsum([0, *bones])
        ends = joints[0] - (joints[1] - joints[0]), joints[2] + (joints[2] - joints[1])
        places, levels = np.stack([ends[0], *joints, ends[1]]), [-bones[0], *reach, reach[2] + bones[1]]
        middle = np.column_stack([smoothed(np.interp(LIMB_LEVELS, levels, x), 1.5) for x in places.T])
    else:  # a curve from the root through the piece. A short one tells little of its direction
        r = np.linalg.norm(points - root, axis=1)[:, None] / torso
        usual = np.array([(2 * side - 1) * (0.1 if pattern.has_legs else 0.5), 1]) * torso
        terms = np.vstack([np.hstack([r, r**2]), np.diag([0.06, 0.08]) * len(r) ** 0.5])
        targets = np.vstack([points - root, 0.06 * len(r) ** 0.5 * usual, [0, 0]])
        (straight, bend), within = np.linalg.lstsq(terms, targets, rcond=None)[0], LIMB_LEVELS.clip(0, r.max())
        steps = straight + 2 * within[:, None] * bend
        steps *= torso * (LIMB_LEVELS[1] - LIMB_LEVELS[0]) / (np.linalg.norm(steps, axis=1, keepdims=True) + 1e-6)
        middle = np.cumsum(steps, 0)
        middle += root - middle[np.abs(LIMB_LEVELS).argmin()]
    tangent = np.gradient(middle, axis=0)
    pace = np.linalg.norm(tangent, axis=1, keepdims=True) + 1e-6
    tangent, normal = tangent / pace, tangent[:, ::-1] * (1, -1) / pace
    nearest = np.square(points[:, None] - middle).sum(-1).argmin(1)
    offsets = points - middle[nearest]
    across = (offsets * normal[nearest]).sum(1)
    along = LIMB_LEVELS[nearest] + (offsets * tangent[nearest]).sum(1) / torso
    length = max(0.05, float(np.quantile(along, 0.985)))
    held = LIMB_LEVELS.clip(min(0.35, 0.6 * length), max(length - 0.15, 0.6 * length))
    near = np.abs(along - held[:, None]) <= np.abs(along - held[:, None]).min(1, keepdims=True) + 0.12
    low, high = (smoothed(pick(np.where(near, across, fill), 1), 3) for pick, fill in ((np.min, SIDE), (np.max, -SIDE)))
    aside = ((low + high) / 2).clip(-0.04 * torso, 0.04 * torso) if wearer else (low + high) / 2
    return Limb(middle + normal * aside[:, None], normal, ((high - low) / 2 + 0.5).clip(0.06 * torso), length)


def _droop(pieces: Pieces, x: Array, y: Array, half: Array) -> float:
    """Sleeves pull a garment's shoulders down, on a hanger most, and a wearer's lift them again."""
    if not any(limb.any() for limb in pieces.limbs):
        return DROOP
    share, level = SHOULDER_END
    ends = np.interp(0, LEVELS, x) + np.array([-share, share]) * np.interp(0, LEVELS, half)
    columns = (pieces.trunk | pieces.limbs[0] | pieces.limbs[1])[:, ends.clip(0, SIDE - 1).astype(int)]
    return float(np.clip((level - np.interp(columns.argmax(0), y, LEVELS).mean()) / share, -LIFT, DROOP))


def _rows(mask: Array) -> Outline:
    widths = mask.sum(1)
    rows = np.flatnonzero(widths[: np.flatnonzero(widths > 0.12 * widths.max())[-1] + 1])  # less a string that hangs
    left, right = mask[rows].argmax(1), SIDE - mask[rows, ::-1].argmax(1)
    return rows + 0.5, (left + right) / 2, (right - left) / 2


def _placed(
    pieces: Pieces, cutout: Cutout, category: str, outline: Outline, has_legs: bool
) -> tuple[float, float, float, float]:
    """With no wearer's joints: the `torso`, the y from which it hangs, where on a body that is, and `rounded`."""
    if category == "lower":
        top, rounded = _upper_edge(outline, 0.6), 1.0 if cutout.worn else ROUNDED
        kind = Kind.LEGGED if has_legs else Kind.SKIRT
        return _torso_by_waistband(outline, top, kind, ROUNDED / rounded), top, WAIST, rounded
    (rows, _, halves), torso = outline, torso_in(pieces, cutout, category)
    drop, worn_at = hanging(pieces, torso)
    chest = np.median(np.interp(rows[-1] - drop + torso * CHEST, rows, halves)) / torso
    rounded = 1.0 if cutout.worn else float(np.clip(FILLED / chest, FLAT, 1))
    return torso, rows[-1] - drop, worn_at, rounded


def _upper_edge(outline: Outline, share: float) -> float:
    """The y from which it has this share of its width, which a hanger's hook or a clip has not."""
    rows, _, halves = outline
    return float(rows[np.argmax(halves > share * np.quantile(halves[: len(rows) // 3 + 1], 0.7))])


def _torso_by_waistband(outline: Outline, top: float, kind: Kind, narrower: float) -> float:
    """In pixels. A bottom that is worn in its photo is `narrower` than a flat one."""
    (rows, _, halves), (usual_half, usual_length) = outline, USUAL[kind]
    length = rows[-1] - top + 1
    torso = length / usual_length
    for _ in range(3):
        half = float(np.median(np.interp((top + torso * WAISTBAND).clip(max=rows[-1] - 0.15 * length), rows, halves)))
        torso = (half / (usual_half * narrower)) ** BY_WIDTH * (length / usual_length) ** (1 - BY_WIDTH)
    return torso


def hanging(pieces: Pieces, torso: float) -> tuple[float, float]:
    """The pixels by which a top or a dress hangs from a body, and from where on that. A collar stands higher."""
    rows, middles, halves = outline = _rows(pieces.trunk)
    top = _upper_edge(outline, 0.2)
    half = np.interp(top + 0.55 * torso, rows, halves)
    across = np.abs(np.arange(SIDE) + 0.5 - np.median(middles)) / half
    tops = np.where(pieces.trunk.any(0), pieces.trunk.argmax(0), SIDE)
    sleeved = any(limb.any() for limb in pieces.limbs)
    highest = tops[(across > (0.55 if sleeved else 0.35)) & (across < 0.95)].min(initial=SIDE)
    shoulders = float(np.clip(highest, top, top + torso * (TALLEST_COLLAR if sleeved else COLLAR)))
    neckline = np.median((pieces.alphas[:, across <= across.min() + 0.2, 0] > 0.5).argmax(0))
    is_strapless = neckline < shoulders + 0.04 * torso and np.interp(top + 0.08 * torso, rows, halves) > 0.85 * half
    return rows[-1] - shoulders, BUST_LINE if is_strapless and not sleeved else SHOULDER_LINE
