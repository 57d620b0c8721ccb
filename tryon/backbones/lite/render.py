"""Applies a dressing map to the photo. From back to front: the underlay, the garment, then hair and hands."""

import cv2
import numpy as np

from tryon.backbones import Frame
from tryon.backbones.lite import layout, lighting
from tryon.backbones.lite.cloth import Fabric
from tryon.backbones.lite.scene import WORK_WIDTH, Scene
from tryon.backbones.lite.settling import hemmed, removed, settled
from tryon.backbones.lite.underlay import coverage, underlay
from tryon.imaging import Array, Box, blur, grow, mix, size_of
from tryon.perception.heads import Label

DEPTH = layout.EDGE * WORK_WIDTH / layout.COLUMNS  # a mask's 1, in working pixels


def render(scene: Scene, fabric: Fabric, dressing: Array) -> Frame:
    """`dressing` is (CHANNELS, ROWS, COLUMNS). Pixels that nothing covers or uncovers stay the photo's own."""
    size = size_of(scene.old)
    fields = np.stack([cv2.resize(blur(field, 0.7), size, interpolation=cv2.INTER_CUBIC) for field in dressing])
    cloth, skin, other = DEPTH * fields[layout.REGIONS]
    old = removed(scene, cloth, other)
    cloth, skin, other = settled(scene, old, *hemmed(scene, cloth, skin, fields[1], fields[layout.LIMBS]), other)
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

    def layer(x: Array, y: Array) -> Array:
        at = enlarged(layout.in_pixels(np.dstack([x, y]), fabric.pixels))
        return cv2.remap(fabric.pixels, at, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)

    body, *limbs = fields[layout.COORDINATES].reshape(3, 2, *cover.shape)
    cloth = layer(*body)
    for limb, mask in zip(limbs, fields[layout.LIMBS], strict=True):
        cloth = mix(cloth, layer(*limb), enlarged(coverage(DEPTH * mask / 2)))
    cloth = layout.lit(cloth, enlarged(light))
    undressed = mix(part.astype(np.float32), enlarged(under), enlarged(erased))
    undressed *= enlarged(np.exp(shadow / layout.GAIN))[..., None]
    part[:] = mix(undressed, cloth, enlarged(cover)).round().clip(0, 255)
    return Frame(frame, box)
