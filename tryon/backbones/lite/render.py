"""Applies a dressing map to the photo. From back to front: background, other clothes, skin, garment, hair and hands."""

import cv2
import numpy as np

from tryon.backbones import Frame
from tryon.backbones.lite import layout
from tryon.backbones.lite.scene import WORK_SIZE, Scene
from tryon.imaging import Array, Box, blur, distance_to, grow, mix, shrink, size_of, spread
from tryon.perception.heads import Label

DEPTH = layout.EDGE * WORK_SIZE[0] / layout.COLUMNS  # a mask's 1, in working pixels
REACH = 20  # how far from the person a garment may stand out


def render(scene: Scene, dressing: Array) -> Frame:
    """`dressing` is (CHANNELS, ROWS, COLUMNS). Pixels that nothing covers or uncovers stay the photo's own."""
    fields = np.stack([cv2.resize(field, WORK_SIZE, interpolation=cv2.INTER_CUBIC) for field in dressing])
    shares = scene.shares
    labels = shares.argmax(0)
    old = (labels == Label.UPPER) | (labels == Label.DRESS)
    front = shares[[Label.HAIR, Label.FACE, Label.HAND, Label.ACCESSORY]].sum(0)
    behind = (1.25 - 1.5 * blur(front, 0.6)).clip(0, 1) * ~(labels == Label.FACE)
    depth = np.minimum(DEPTH * fields[layout.CLOTH] + 3 * blur(old, 1), REACH - distance_to(labels != Label.BACKGROUND))
    cover = (depth / 1.5 + 0.5).clip(0, 1) * behind
    erased = (blur(grow(old, 2.5), 0.8) * 1.2 - 0.1).clip(0, 1) * behind
    under = _undressed(scene, labels, old, fields)
    return _composite(scene, fields, under, erased, cover)


def _undressed(scene: Scene, labels: Array, old: Array, fields: Array) -> Array:
    clear = ~grow(old, 3)
    picture = spread(scene.pixels, shrink(labels == Label.BACKGROUND, 3) & clear)
    other = shrink(labels == Label.LOWER, 2) & clear
    picture = mix(picture, spread(scene.pixels, other), (DEPTH * fields[layout.OTHER] / 1.5 + 0.5).clip(0, 1))
    real = shrink(labels >= Label.SKIN, 2) & clear
    colour = np.median(scene.pixels[real], 0).astype(np.float32) if real.any() else np.float32([190, 140, 115])
    skin = layout.lit(colour, fields[layout.TONE])
    real &= labels != Label.FACE
    skin += spread(scene.pixels - skin, real) * np.exp(-distance_to(real) / 30)[..., None]
    return mix(picture, skin, (DEPTH * fields[layout.SKIN] / 1.5 + 0.5).clip(0, 1))


def _composite(scene: Scene, fields: Array, under: Array, erased: Array, cover: Array) -> Frame:
    in_photo, in_box = scene.box.overlap(size_of(scene.photo))
    frame = scene.photo[in_photo].copy()
    scale = np.divide(WORK_SIZE, scene.box.size)
    move = np.column_stack([np.diag(scale), (np.array([in_box[1].start, in_box[0].start]) + 0.5) * scale - 0.5])

    def enlarged(field: Array) -> Array:
        return cv2.warpAffine(
            field, move, size_of(frame), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
        )

    at = (fields[layout.COORDINATES].reshape(3, 2, *cover.shape).transpose(0, 2, 3, 1) + 1) * len(scene.cloth) / 2 - 0.5
    layers = [
        cv2.remap(
            scene.cloth, enlarged(np.ascontiguousarray(a)), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        for a in at
    ]
    cloth = layers[0].astype(np.float32)
    for layer, limb in zip(layers[1:], fields[layout.LIMBS], strict=True):
        cloth = mix(cloth, layer, enlarged((DEPTH * limb / 3 + 0.5).clip(0, 1)))
    cloth = layout.lit(cloth, enlarged(fields[layout.SHADING]))
    picture = mix(mix(frame.astype(np.float32), enlarged(under), enlarged(erased)), cloth, enlarged(cover))
    return Frame(
        picture.round().clip(0, 255).astype(np.uint8), Box(in_photo[1].start, in_photo[0].start, *size_of(frame))
    )
