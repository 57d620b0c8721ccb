"""The plain way to hang a garment on a body, from its measurements and the joints. The flow says how it differs."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite.layout import COLUMNS, ROWS
from tryon.backbones.lite.pattern import COLLAR, LIMB_LEVELS, SHOULDER_LINE, WAIST, Limb, Pattern, measure, measure_limb
from tryon.backbones.lite.pieces import SIDE, Pieces, cut_into_pieces
from tryon.imaging import Array, Box, pixel_centres, smoothed
from tryon.perception import Cutout
from tryon.perception.body import ANKLE, HIP, LEG_BONES, LEVELS, PELVIS, Body, OnLimb
from tryon.perception.framing import SHOULDERS
from tryon.perception.heads import ARMS, LEGS

# A usual body's half-widths, along each part.
TRUNK = ([0.35, 0.7, 1.05, 1.3, 1.85], [0.305, 0.275, 0.34, 0.345, 0.27])
ARM = ([0.1, 0.56, 0.75, 1.08], [0.105, 0.085, 0.08, 0.06])
LEG = ([0.25, 0.85, 1.1, 1.65], [0.175, 0.115, 0.115, 0.07])
# A limb's measured length and its worn one. What is nearly long enough was made to reach the wrist or the ankle.
SLEEVE, TROUSER_LEG = ([0, 0.7, 0.93, 1.3], [0, 0.7, 1.09, 1.14]), ([0, 0.9, 1.25, 2.4], [0, 0.9, 1.68, 1.8])
HEM = [0.8, 1.65, ANKLE + 0.12], [1.42, 1.65, ANKLE + 0.12]  # likewise, for a flat skirt
MINI = 1.38  # the highest hem of a skirt or a dress
FLOOR = ANKLE + 0.2  # past which no garment is lengthened
RAISED = [22, 55], [0, 1]  # an arm's elevation, and how far its sleeve then turns whole about the shoulder
CURVE = 0.7  # how far flat cloth turns away at a tube's sides
NECK = 0.11  # its half-width


@dataclass(frozen=True)
class Garment:
    """All that draping needs of a cut-out."""

    pieces: Pieces
    pattern: Pattern
    limbs: tuple[Limb | None, Limb | None]
    sides: tuple[int, int]  # which of them each of the wearer's limbs gets
    category: str  # one of the three that perception knows
    length: float = 1.0  # as a multiple of its own
    is_outer: bool = False
    is_open: bool = False

    @classmethod
    def of(cls, cutout: Cutout, category: str) -> "Garment":
        pieces = cut_into_pieces(cutout, category)
        pattern = measure(pieces, cutout, category)
        limbs, worn = [], _worn(pattern, np.interp(LEVELS, *TRUNK))
        for side, mask in enumerate(pieces.limbs):
            across, along = (HIP, PELVIS) if pattern.has_legs else (SHOULDERS / 2, 0)
            root = _on_trunk(pattern, np.array([(2 * side - 1) * across]), np.array([along]), worn)[0]
            limbs.append(measure_limb(mask, side, root, pattern) if mask.any() else None)
        behind_neck = np.abs(np.arange(SIDE) - np.interp(0, LEVELS, pattern.x)) < NECK * pattern.torso
        above = np.arange(SIDE)[:, None] < np.interp(SHOULDER_LINE, LEVELS, pattern.y)
        alphas = pieces.alphas * ~(pieces.hood & behind_neck & above)[..., None]
        sides = _sides(pieces, pattern)
        return cls(
            replace(pieces, alphas=alphas[..., [0, 1 + sides[0], 1 + sides[1]]]),
            pattern,
            (limbs[0], limbs[1]),
            sides,
            category,
        )

    @property
    def alphas(self) -> Tensor:
        """(1, 3, SIDE, SIDE)"""
        return torch.from_numpy(self.pieces.alphas).permute(2, 0, 1)[None]

    @property
    def hem(self) -> float:
        """Where it is worn, for a garment without legs."""
        own = self.pattern.hem
        if self.category == "lower" and not self.pattern.wearer:
            own = float(np.interp(own, *HEM))
        elif self.category != "upper":
            own = float(np.clip(own, MINI, HEM[1][-1]))
        return min(self.lengthened(own), max(own, FLOOR))

    def lengthened(self, end: float) -> float:
        """Where a place along the trunk comes to lie, at the garment's `length`."""
        return end + (self.length - 1) * (end - (WAIST if self.category == "lower" else SHOULDER_LINE))


def drape(garment: Garment, body: Body, points: Array, hem: float | None = None) -> Array:
    """(h, w, 2) points give (layout.DRAPE, h, w). `hem` sets another length, for a garment without legs."""
    pattern, (across, along) = garment.pattern, body.on_trunk(points)
    levels: Array = LEVELS  # of the garment, at each of the body's
    if not pattern.has_legs:
        start, hem = min(WAIST if hem or garment.category == "lower" else 0, pattern.hem - 0.1), hem or garment.hem
        levels = np.interp(LEVELS, [-2, start, hem, hem + 4], [-2, start, pattern.hem, pattern.hem + 4])
    if not pattern.wearer:  # a hood falls back in folds, and so does what is taller than a collar
        levels = levels + 1.2 * np.minimum(levels - SHOULDER_LINE + COLLAR * (not garment.pieces.hood.any()), 0)
    worn_at, worn = np.interp(along, LEVELS, levels), _worn(pattern, np.interp(LEVELS, levels, _room(body, pattern)))
    if pattern.wearer and garment.category != "lower":  # its shoulders come to lie on these, however each is turned
        on_shoulders = pattern.half / pattern.torso * body.shoulders / pattern.wearer.shoulders
        worn += (on_shoulders - worn) * np.interp(LEVELS, [0.05, 0.45], [1, 0])
    layers = [_on_trunk(pattern, across, worn_at, worn)]
    limbs, chains = (body.on_legs(points), LEGS) if pattern.has_legs else (body.on_arms(points), ARMS)
    for side, (source, on_limb, chain) in enumerate(zip(garment.sides, limbs, chains, strict=True)):
        sewn = layers[0] if source == side else _on_trunk(pattern, -across, worn_at, worn)
        outward = (2 * side - 1) * (points[..., 0] - body.joints[chain[0], 0]) / body.torso
        free = (on_limb.along - 0.15) / 0.4 if pattern.has_legs else on_limb.along / 0.3 + outward.clip(-0.02) / 0.1
        raised = 0 if pattern.has_legs else np.interp(_elevation(body, chain), *RAISED)
        free, limb = (free.clip(0) + raised).clip(max=1)[..., None], garment.limbs[source]
        mirrored = on_limb if source == side else on_limb._replace(across=-on_limb.across)
        layers.append(
            sewn + free**2 * (3 - 2 * free) * (_on_limb(limb, garment, mirrored, source) - sewn) if limb else sewn
        )
    coordinates = (np.dstack(layers) / SIDE * 2 - 1).clip(-2.5, 2.5)
    levels = np.dstack([along, *(limb.along for limb in limbs)]).clip(-1, 3)
    return np.moveaxis(np.dstack([coordinates, levels]), -1, 0).astype(np.float32)


def drape_in(box: Box, garment: Garment, joints: Array, hem: float | None = None) -> Array:
    """On the map's cells, for a window round a person. `joints` are perception's."""
    points = pixel_centres((COLUMNS, ROWS)) * np.divide(box.size, (COLUMNS, ROWS)) + (box.left, box.top)
    return drape(garment, Body.of(joints), points.astype(np.float32), hem)


def _elevation(body: Body, arm: list[int]) -> float:
    """In degrees, of its upper bone from hanging."""
    right, down = body.joints[arm[1]] - body.joints[arm[0]]
    return float(np.degrees(np.arctan2(abs(right), down)))


def _sides(pieces: Pieces, pattern: Pattern) -> tuple[int, int]:
    """A sleeve that the photo hides is the mirror image of the other, unless that shoulder is meant to be bare."""
    areas = [limb.sum() / pattern.torso**2 for limb in pieces.limbs]
    side = int(np.argmax(areas))
    middle, shoulders = (round(np.interp(0, LEVELS, at)) for at in (pattern.x, pattern.y))
    above = pieces.trunk[: max(0, shoulders)]
    other = (above[:, max(0, middle) :] if side == 0 else above[:, : max(0, middle)]).sum()
    has_shoulder = pattern.wearer is not None or other > 0.2 * above.sum()  # a wearer's hair may hide it
    is_hidden = areas[side] > 0.04 and areas[1 - side] < 0.3 * areas[side] and has_shoulder
    return (side, side) if is_hidden and not pattern.has_legs else (0, 1)


def _room(body: Body, pattern: Pattern) -> Array:
    """The half-width that cloth must enclose at each of LEVELS: the trunk, and under a skirt both legs."""
    room = np.interp(LEVELS, *TRUNK) * np.clip(body.shoulders / SHOULDERS, 0.7, 1.2) ** np.interp(
        LEVELS, [0.3, 1], [0.8, 0.35]
    )
    if pattern.has_legs:
        return room
    apart = np.abs(np.diff(body.joints[np.array(LEGS), 0], axis=0))[0] / body.torso / 2
    legs = np.interp(LEVELS - PELVIS, np.cumsum([0, *LEG_BONES]), apart) + np.interp(LEVELS - PELVIS, *LEG)
    return smoothed(np.maximum(room, legs * (LEVELS > 1.2)), 2)


def _worn(pattern: Pattern, room: Array) -> Array:
    """The half-width of the garment's body at each of LEVELS, once it encloses the `room`."""
    return _roomy(pattern.rounded * pattern.half / pattern.torso, room) * np.interp(LEVELS, [0, 0.4], [0.9, 1])


def _on_trunk(pattern: Pattern, across: Array, along: Array, worn: Array) -> Array:
    share, curve = across / np.interp(along, LEVELS, worn), CURVE * (1 - pattern.rounded)
    bulge = 1 - np.minimum(share**2, 1)
    offset = share * (1 - curve * bulge) * np.interp(along, LEVELS, pattern.half)
    droop = pattern.droop * (1 - bulge) * (1 - along / 0.4).clip(0, 1)
    along = along - 0.15 * curve * (bulge - 0.6) * along.clip(0, 1) - droop
    x, y, tilt = (np.interp(along, LEVELS, values) for values in (pattern.x, pattern.y, pattern.tilt))
    return np.stack([x + offset, y + tilt * offset + pattern.torso * (along - along.clip(*LEVELS[[0, -1]]))], -1)


def _on_limb(limb: Limb, garment: Garment, on_limb: OnLimb, side: int) -> Array:
    """A loose limb stands out on its outer side, and is pressed against the body on its inner one."""
    pattern = garment.pattern
    lengths, radii = (TROUSER_LEG, LEG) if pattern.has_legs else (SLEEVE, ARM)
    length = limb.length if pattern.wearer else float(np.interp(limb.length, *lengths))
    if pattern.has_legs:
        length = float(np.clip(garment.lengthened(PELVIS + length) - PELVIS, 0.6 * length, max(length, FLOOR - PELVIS)))
    on_garment, on_body = ([-9, min(0.25, 0.5 * limb.length), end, end + 9] for end in (limb.length, length))
    along = np.interp(on_limb.along, on_body, on_garment)
    room = np.interp(np.interp(LIMB_LEVELS, on_garment, on_body), *radii)
    outer = _roomy(pattern.rounded * limb.half / pattern.torso, room)
    inner = outer + (0.9 * room - outer) * np.interp(LIMB_LEVELS, [0.4, 0.9], [1, 0.4])
    middle, worn = (np.interp(along, LIMB_LEVELS, x / 2) for x in ((2 * side - 1) * (outer - inner), outer + inner))
    offset = (on_limb.across - middle) / worn * np.interp(along, LIMB_LEVELS, limb.half)
    axes = zip(limb.middle.T, limb.normal.T, strict=True)
    return np.stack(
        [np.interp(along, LIMB_LEVELS, at) + offset * np.interp(along, LIMB_LEVELS, n) for at, n in axes], -1
    )


def _roomy(own: Array, room: Array) -> Array:
    """The larger of the two, without a kink."""
    return np.logaddexp(80 * own, 80 * room) / 80
