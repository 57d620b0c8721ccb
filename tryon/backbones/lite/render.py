"""Applies a dressing map to the photo. From back to front: the underlay, the garment, then hair and hands."""

import cv2
import numpy as np

from tryon.backbones.lite import layout, lighting
from tryon.backbones.lite.cloth import Fabric
from tryon.backbones.lite.scene import WORK_WIDTH, Scene
from tryon.backbones.lite.settling import hemmed, levelled, removed, settled
from tryon.backbones.lite.underlay import coverage, underlay
from tryon.imaging import Array, Box, blur, grow, in_channels, size_of
from tryon.perception.heads import Label
from tryon.request import Frame

DEPTH = layout.EDGE * WORK_WIDTH / layout.COLUMNS  # a mask's 1, in working pixels


def render(scene: Scene, fabric: Fabric, dressing: Array) -> Frame:
    """`dressing` is (CHANNELS, ROWS, COLUMNS). Pixels that nothing covers or uncovers stay the photo's own."""
    size = size_of(scene.old)
    fields = np.stack([cv2.resize(blur(field, 0.7), size, interpolation=cv2.INTER_CUBIC) for field in dressing])
    cloth, skin, other = DEPTH * fields[layout.REGIONS]
    old = removed(scene, cloth, other)
    cloth, other = levelled(scene, cloth, other, fields[layout.LIMBS])
    cloth, skin, other = settled(scene, old, hemmed(scene, cloth, fields[1], fields[layout.LIMBS]), skin, other)
    under = underlay(scene, old, skin, other, cloth, fields[layout.TONE])
    erased = (1.2 * blur(grow(old, 2.5), 0.8) - 0.1).clip(0, 1) * scene.behind
    at = layout.in_pixels(np.dstack([fields[0], fields[1]]), fabric.straps)
    bare = np.where(old, coverage(skin), scene.labels == Label.SKIN) * (scene.along < 0.5)
    straps = cv2.remap(fabric.straps, at, None, cv2.INTER_LINEAR) * blur(bare, 0.7)
    cover = np.maximum(coverage(cloth), straps) * scene.behind

    kept = (scene.labels != Label.BACKGROUND) & ~old
    figure = (cloth > 0) | kept | (old & (np.maximum(skin, other) > 0))
    light = lighting.on_cloth(scene, fields[layout.SHADING], cloth, DEPTH * fields[layout.LIMBS])
    return _composite(scene, fabric, fields, under, erased, cover, light, lighting.under_cloth(scene, cover, figure))


def _composite(
    scene: Scene, fabric: Fabric, fields: Array, under: Array, erased: Array, cover: Array, light: Array, shadow: Array
) -> Frame:
    """Enlarge the working fields to the photo's resolution, over just the part of it that changes."""
    in_photo, _ = scene.box.overlap(size_of(scene.photo))
    frame = scene.photo[in_photo].copy()
    box = Box(in_photo[1].start, in_photo[0].start, *size_of(frame))
    scale = np.divide(size_of(cover), scene.box.size)
    origin = np.subtract((box.left, box.top), (scene.box.left, scene.box.top))
    x, y, width, height = cv2.boundingRect(grow(erased + cover - shadow > 0, 2).astype(np.uint8))
    start = (np.floor((x, y) / scale) - origin).clip(0, box.size).astype(int)
    end = (np.ceil((x + width, y + height) / scale) - origin).clip(0, box.size).astype(int)
    part = frame[start[1] : end[1], start[0] : end[0]]
    if not part.size:
        return Frame(frame, box)
    move = np.column_stack([np.diag(scale), (origin + start + 0.5) * scale - 0.5])

    def enlarged(field: Array) -> Array:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(field, move, size_of(part), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def layer(x: Array, y: Array, window: tuple[slice, slice] = np.s_[:, :]) -> Array:
        at = enlarged(layout.in_pixels(np.dstack([x, y]), fabric.pixels))[window]
        return cv2.remap(fabric.pixels, at, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def lit(pixels: Array, gain: Array, flare: float = 0) -> Array:
        raised = cv2.add(pixels, (flare,) * 3, dtype=cv2.CV_32F)
        raised *= in_channels(enlarged(np.exp(gain / layout.GAIN)))
        return cv2.subtract(raised, (flare,) * 3, dtype=cv2.CV_8U)

    body, *limbs = fields[layout.COORDINATES].reshape(3, 2, *cover.shape)
    cloth = layer(body[0], body[1])
    for limb, mask in zip(limbs, fields[layout.LIMBS], strict=True):
        alpha = enlarged(coverage(DEPTH * mask / 2) * grow(cover > 0, 2))
        x, y, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
        if width:
            window = np.s_[y : y + height, x : x + width]
            cloth[window] = _over(cloth[window], layer(limb[0], limb[1], window), alpha[window])
    undressed = _over(part, enlarged(under.round().clip(0, 255).astype(np.uint8)), enlarged(erased))
    part[:] = _over(lit(undressed, shadow), lit(cloth, light, layout.FLARE), enlarged(cover))
    return Frame(frame, box)


def _over(back: Array, front: Array, alpha: Array) -> Array:
    """`mix` for bytes, which is what a photo of many megapixels has room and time for."""
    alpha = alpha.astype(np.float32, copy=False)
    return cv2.blendLinear(front, back, alpha, 1 - alpha)
