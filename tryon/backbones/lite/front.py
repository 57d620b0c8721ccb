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
    resize,
    shrink,
    size_of,
)
from tryon.perception.heads import FINE_LABELS, FineLabel, Label
from tryon.perception.matting import Region, regions_of

WISP = 7.0  # working pixels past thick hair, from which its loose strands fade out
SPILL = 14.0  # working pixels into the hair, over which the old clothes may have tinted it
DARK = 12.0  # levels added to a colour, so that black has no hue


def in_front(scene: Scene, layers: Layers, size: Size) -> tuple[Array, Array]:
    """The alpha of what stays in front, in which the face is wholly kept; and the coverage of the hair in that."""
    labels, front = scene.labels[layers.window.overlap(size_of(scene.labels))[0]], layers.front
    window = layers.window.outside(Box(0, 0, *size_of(scene.coverage[0])), size_of(scene.labels))
    face = resize(shrink(labels == FineLabel.FACE, 1).astype(np.float32), size) > 0
    found = regions_of([label for label in Label if (front & among(labels, FINE_LABELS[label])).any()])
    solid = window.cut(scene.coverage[found].sum(0), size) * resize(blur(grow(front, 1.5), 0.5), size)
    # A half-covered pixel holds some of the old clothes' colour, so only sure pixels stay in front.
    solid = (2.4 * blur(solid, 0.35 * size[0] / layers.window.width) - 1.2).clip(0, 1)
    near_hair = (2 - distance_to(front & (labels == FineLabel.HAIR)) / WISP).clip(0, 1)
    hair = window.cut(scene.coverage[Region.HAIR], size) * resize(near_hair, size) * ~face
    return np.maximum.reduce([solid, ((hair - 0.08) / THICK).clip(0, 1), face]), hair


def hair_correction(photo: Array, hair: Array, erased: Array, cover: Array, zoom: float) -> Array:
    """(H, W, 3) levels to add, so that the hair holds nothing of what is `erased` behind it, or now under a `cover`."""
    levels, old = np.zeros(photo.shape, np.int16), (erased > 0.5) & (hair < 0.5)
    near = (1.5 - 1.5 * distance_to(old) / (SPILL * zoom)).clip(0, 1)
    weight = (8 * hair - 0.6).clip(0, 1) * np.maximum(near, 4 * blur(cover, 1.5 * zoom)).clip(0, 1)
    if weight.any():
        found, margin = Box.of(weight > 0), round(SPILL * zoom)
        around = Box(found.left - margin, found.top - margin, found.width + 2 * margin, found.height + 2 * margin)
        at = around.overlap(size_of(photo))[0]
        own = foreground(photo[at], hair[at], 2.5 * zoom)
        if (far := (hair[at] > 0.9) & (near[at] < 0.3)).any():
            own = despilled(own, *(local_mean(photo[at], mask, 4 * zoom) for mask in (far, old[at] & (hair[at] < 0.1))))
        levels[at] = (own - photo[at]) * in_channels(weight[at])
    return levels


def despilled(colours: Array, usual: Array, spilt: Array) -> Array:
    """As light as they are, but with a hue that leans from the `usual` one no way towards the `spilt` one."""
    lightness, hue, own, other = _lightness(colours), *((x + DARK) / _lightness(x) for x in (colours, usual, spilt))
    axis = other - own
    lean = np.einsum("hwc,hwc->hw", hue - own, axis) / (np.einsum("hwc,hwc->hw", axis, axis) + 0.02)
    return (hue - axis * in_channels(lean.clip(0, 1))) * lightness - DARK


def _lightness(colours: Array) -> Array:
    return in_channels(colours @ np.full(3, 1 / 3, np.float32) + DARK)
