"""What stays in front of the new garments: the face, hands and bags, and the hair strand by strand."""

import numpy as np

from tryon.backbones.lite.guides import among
from tryon.backbones.lite.painting import Layers
from tryon.backbones.lite.scene import THICK, Scene
from tryon.imaging import (
    Array,
    Box,
    Size,
    blur,
    distance_to,
    foreground,
    grow,
    in_channels,
    local_mean,
    mix,
    resize,
    shrink,
    size_of,
)
from tryon.perception.heads import FINE_LABELS, FineLabel
from tryon.perception.matting import LABELS, Region

WISP = 7.0  # working pixels past thick hair, from which its loose strands fade out
SPILL = 14.0  # working pixels into the hair, over which the old clothes may have tinted it
DARK = 12.0  # levels added to a colour, so that black has no hue


def in_front(scene: Scene, layers: Layers, size: Size) -> tuple[Array, Array]:
    """The alpha of what stays in front, in which the face is wholly kept; and the coverage of the hair in that."""
    labels, front = scene.labels[layers.window.overlap(size_of(scene.labels))[0]], layers.front
    window = layers.window.outside(Box(0, 0, *size_of(scene.coverage[0])), size_of(scene.labels))
    face = resize(shrink(labels == FineLabel.FACE, 1).astype(np.float32), size) > 0
    solid = np.zeros(size[::-1], np.float32)
    for region, group in LABELS.items():
        if (own := front & among(labels, [fine for label in group for fine in FINE_LABELS[label]])).any():
            solid += window.cut(scene.coverage[region], size) * resize(blur(grow(own, 1.5), 0.5), size)
    # A half-covered pixel holds some of the old clothes' colour, so only sure pixels stay in front.
    solid = (2.4 * blur(solid, 0.35 * size[0] / layers.window.width) - 1.2).clip(0, 1)
    near_hair = (2 - distance_to(front & (labels == FineLabel.HAIR)) / WISP).clip(0, 1)
    hair = window.cut(scene.coverage[Region.HAIR], size) * resize(near_hair, size) * ~face
    return np.maximum.reduce([solid, ((hair - 0.08) / THICK).clip(0, 1), face]), hair


def hair_correction(photo: Array, hair: Array, erased: Array, cover: Array, zoom: float) -> Array:
    """(H, W, 3) levels to add, so that the hair holds nothing of what is `erased` behind it, or now under a `cover`."""
    levels, old = np.zeros(photo.shape, np.int16), (erased > 0.5) & (hair < 0.5)
    unmixed = (8 * hair - 0.6).clip(0, 1) * (3 * blur(np.maximum(erased, cover), zoom)).clip(0, 1)
    near = (1.5 - 1.5 * distance_to(old) / (SPILL * zoom)).clip(0, 1)
    tinted = near * np.maximum(unmixed, ((hair - THICK) / (1 - THICK)).clip(0))
    if (changed := unmixed + tinted > 0).any():
        found, margin = Box.of(changed), round(SPILL * zoom)
        around = Box(found.left - margin, found.top - margin, found.width + 2 * margin, found.height + 2 * margin)
        at = around.overlap(size_of(photo))[0]
        pixels = photo[at].astype(np.float32)
        own = mix(pixels, foreground(pixels, hair[at], 2.5 * zoom), unmixed[at])
        if (far := (hair[at] > 0.9) & (near[at] < 0.3)).any():
            usual, spilt = (local_mean(pixels, mask, 4 * zoom) for mask in (far, old[at] & (hair[at] < 0.1)))
            own = mix(own, despilled(own, usual, spilt), tinted[at])
        levels[at] = own - pixels
    return levels


def despilled(colours: Array, usual: Array, spilt: Array) -> Array:
    """As light as they are, but with a hue that leans from the `usual` one no way towards the `spilt` one."""
    lightness, hue, own, other = _lightness(colours), *((x + DARK) / _lightness(x) for x in (colours, usual, spilt))
    axis = other - own
    lean = np.einsum("hwc,hwc->hw", hue - own, axis) / (np.einsum("hwc,hwc->hw", axis, axis) + 0.02)
    is_hair = (3 - lightness / _lightness(usual)).clip(0, 1)  # what is far lighter is a gap in it
    is_coloured = (np.ptp(other, axis=-1) / 0.25 - 0.4).clip(0, 1)  # grey cloth tints nothing
    return (hue - axis * in_channels(lean.clip(0, 1) * is_coloured) * is_hair) * lightness - DARK


def _lightness(colours: Array) -> Array:
    return in_channels(colours @ np.full(3, 1 / 3, np.float32) + DARK)
