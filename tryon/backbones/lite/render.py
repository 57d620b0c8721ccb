"""Applies a dressing map to the photo. From back to front: the underlay, the garment, then hair and hands."""

import cv2
import numpy as np

from tryon.backbones import Frame
from tryon.backbones.lite import layout
from tryon.backbones.lite.scene import CLOTHES, SPECK, WORK_SIZE, Scene
from tryon.backbones.lite.underlay import coverage, underlay
from tryon.imaging import Array, Box, blur, distance_to, grow, mix, signed_distance, size_of
from tryon.perception.heads import Label

DEPTH = layout.EDGE * WORK_SIZE[0] / layout.COLUMNS  # a mask's 1, in working pixels
REACH = 20  # how far from the person a garment may stand out


def render(scene: Scene, dressing: Array) -> Frame:
    """`dressing` is (CHANNELS, ROWS, COLUMNS). Pixels that nothing covers or uncovers stay the photo's own."""
    fields = np.stack([cv2.resize(blur(field, 0.7), WORK_SIZE, interpolation=cv2.INTER_CUBIC) for field in dressing])
    cloth, skin, other = DEPTH * fields[[layout.CLOTH, layout.SKIN, layout.OTHER]]
    # The overall exposure is only a guess, and a shopper needs the garment's own colour.
    exposure = np.median(fields[layout.SHADING][cloth >= min(0, cloth.max())])
    fields[layout.SHADING] -= exposure - np.clip(exposure, -0.05, 0.05)
    old = _removed(scene, cloth, other)
    cloth, skin, other = _snapped(scene, old, cloth, skin, other)
    under = underlay(scene, old, skin, other, cloth, fields[layout.TONE])
    erased = (1.2 * blur(grow(old, 2.5), 0.8) - 0.1).clip(0, 1) * scene.behind
    at = layout.in_pixels(np.dstack([fields[0], fields[1]]), scene.straps)
    bare = np.where(old, coverage(skin), scene.labels == Label.SKIN)
    straps = cv2.remap(scene.straps, at, None, cv2.INTER_LINEAR) * blur(bare, 0.7)
    return _composite(scene, fields, under, erased, np.maximum(coverage(cloth), straps) * scene.behind)


def _removed(scene: Scene, cloth: Array, other: Array) -> Array:
    """The old garment, unless it is a dress or long coat: below the new hem, that stays."""
    hem = np.flatnonzero((cloth[:, WORK_SIZE[0] // 3 : -WORK_SIZE[0] // 3] > 0).mean(1) > 0.7).max(initial=0)
    below = np.arange(WORK_SIZE[1])[:, None] > hem - 12
    is_dress = (below & (scene.labels == Label.DRESS)).sum() > 0.4 * (below & scene.old).sum()
    leaves_window = scene.old[-1].mean() > 0.1 and scene.box.top + scene.box.height < len(scene.photo)
    if not (is_dress or leaves_window):
        return scene.old
    past_hands = np.arange(WORK_SIZE[1])[:, None] > 0.85 * WORK_SIZE[1]
    return scene.old & ~(below & (grow(other > 0, 12) | past_hands))


def _snapped(scene: Scene, old: Array, cloth: Array, skin: Array, other: Array) -> tuple[Array, Array, Array]:
    """The map is a few pixels out here and there. Settle those pixels by what the photo shows."""
    bare, background = scene.labels >= Label.SKIN, scene.labels == Label.BACKGROUND
    from_outline = distance_to(background)
    if (np.isin(scene.labels, CLOTHES) & ~old).sum() < SPECK:  # no other clothes show, so the garment goes on
        cloth, other = np.maximum(cloth, np.minimum(other + 6, from_outline)), np.full_like(other, -DEPTH)
    # Deep in the figure nothing turns into background: the nearest of the three takes the gap.
    lift = np.minimum(-np.maximum.reduce([cloth, skin, other]) + 2, 1.5 * (from_outline - 9)).clip(0) * blur(old, 2)
    cloth, skin, other = cloth + lift, skin + lift, other + lift
    # A sleeve covers the whole width of a real arm, and a painted arm or neck meets the real one.
    on_skin = np.minimum(2 * blur(grow(bare, 2), 2), 1)
    cloth = cloth + on_skin * (-np.maximum(skin, other) - 1).clip(0, 8)
    wrist = blur(scene.labels == Label.HAND, 9) + 0.5 * blur(scene.labels == Label.SKIN, 6)
    skin = np.maximum(skin + 45 * np.minimum(wrist, 0.3), -DEPTH)
    skin = np.maximum(skin, np.minimum(skin + 3, cloth + 4))
    # What the old garment hid is slimmer and smoother than it was.
    within = blur(signed_distance(~background), 5) - 3 * (1 - np.minimum(4 * blur(bare, 6), 1))
    skin, other = np.minimum(skin, within), np.minimum(other + 2, within)
    cloth = np.minimum(cloth + 2 * blur(old, 2), REACH - distance_to(~background))
    return blur(cloth, 1.5), blur(skin, 2), blur(other, 2)


def _composite(scene: Scene, fields: Array, under: Array, erased: Array, cover: Array) -> Frame:
    """Enlarge the working fields to the photo's resolution, over just the part of it that changes."""
    in_photo, _ = scene.box.overlap(size_of(scene.photo))
    frame = scene.photo[in_photo].copy()
    box = Box(in_photo[1].start, in_photo[0].start, *size_of(frame))
    scale = np.divide(WORK_SIZE, scene.box.size)
    origin = np.subtract((box.left, box.top), (scene.box.left, scene.box.top))
    x, y, width, height = cv2.boundingRect(grow(erased + cover > 0, 2).astype(np.uint8))
    start = (np.floor((x, y) / scale) - origin).clip(0, box.size).astype(int)
    end = (np.ceil((x + width, y + height) / scale) - origin).clip(0, box.size).astype(int)
    part = frame[start[1] : end[1], start[0] : end[0]]
    if not part.size:
        return Frame(frame, box)
    move = np.column_stack([np.diag(scale), (origin + start + 0.5) * scale - 0.5])

    def enlarged(field: Array) -> Array:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(field, move, size_of(part), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def layer(x: Array, y: Array) -> Array:
        at = enlarged(layout.in_pixels(np.dstack([x, y]), scene.cloth))
        return cv2.remap(scene.cloth, at, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)

    body, *limbs = fields[layout.COORDINATES].reshape(3, 2, *cover.shape)
    cloth = layer(*body)
    for limb, mask in zip(limbs, fields[layout.LIMBS], strict=True):
        cloth = mix(cloth, layer(*limb), enlarged(coverage(DEPTH * mask / 2)))
    cloth = layout.lit(cloth, enlarged(fields[layout.SHADING] + scene.folds))
    undressed = mix(part.astype(np.float32), enlarged(under), enlarged(erased))
    part[:] = mix(undressed, cloth, enlarged(cover)).round().clip(0, 255)
    return Frame(frame, box)
