"""What the old garment hid: background, the person's other clothes and their skin."""

import numpy as np

from tryon.backbones.lite import layout
from tryon.backbones.lite.scene import Scene
from tryon.imaging import Array, blur, distance_to, grow, mix, shrink, spread, together
from tryon.perception.heads import CLOTHES, Label

SHADOW_TINT = np.array([0.8, 1.05, 1.2], np.float32)  # skin reddens in shadow
KNEE = 2.0  # below the neck, in torso lengths: where the shadow under a kneecap lies
LEG = 52  # working pixels
TYPICAL_SKIN = np.array([190, 140, 115], np.float32)  # for a photo that shows none


def underlay(scene: Scene, old: Array, skin: Array, other: Array, cloth: Array, tone: Array) -> Array:
    """`skin`, `other` and `cloth` are depths in pixels, positive inside."""
    clear = ~grow(old, 3)

    def clothed() -> Array:
        if not (other > -1).any():
            return scene.background
        worn = np.isin(scene.labels, CLOTHES) & clear
        return mix(scene.background, _continued_upward(scene.pixels, shrink(worn, 2)), coverage(other))

    return mix(*together(clothed, lambda: _skin(scene, clear, skin, cloth, tone)), coverage(skin))


def coverage(depth: Array) -> Array:
    return (depth / 1.5 + 0.5).clip(0, 1)


def _continued_upward(pixels: Array, known: Array) -> Array:
    """Smooth colour, with the weave and folds of the cloth below mirrored into it."""
    smooth = blur(spread(pixels, known), 5)
    rows = np.arange(len(known))[:, None]
    edge = np.minimum.accumulate(np.where(known, rows, len(known) - 1)[::-1])[::-1]
    source = (2 * edge - rows).clip(max=len(known) - 1)
    detail = ((pixels - smooth) * known[..., None]).clip(-25, 25)
    fading = np.exp((rows - edge) / 60, dtype=np.float32)[..., None]
    return smooth + fading * np.take_along_axis(detail, source[..., None], 0)


def _skin(scene: Scene, clear: Array, skin: Array, cloth: Array, tone: Array) -> Array:
    """The person's own colour, lit by the map, rounded like a limb, and matched to real skin where they meet."""
    real = shrink(scene.labels >= Label.SKIN, 2) & clear
    colour = np.median(scene.pixels[real], 0).astype(np.float32) if real.any() else TYPICAL_SKIN
    colour = colour + 0.08 * (colour.mean() - colour)  # faces and hands are ruddier than limbs
    bare = (skin > 0) | (scene.labels >= Label.SKIN)
    bare &= ~_between_legs(bare & (scene.along > 1.4) & (scene.category != "upper"))
    body = distance_to(~bare & (cloth < 0))
    edge = distance_to(~bare)
    gain = tone + 0.24 - 0.4 * np.exp(-body / 4) - 0.4 * np.exp(-body / 12) - 0.45 * np.exp(-edge / 4)
    gain -= 0.22 * np.exp(-np.square((scene.along - KNEE) / 0.07)) * np.exp(-np.square((edge - 18) / 12))
    painted = layout.lit(colour, blur(gain, 1), SHADOW_TINT)
    real &= scene.labels != Label.FACE
    error = spread((scene.pixels - painted).clip(-50, 50), real)
    grain = blur(np.random.default_rng(0).standard_normal(tone.shape, np.float32), 0.7) * 0.015
    return (painted + error * np.exp(-distance_to(real) / 25)[..., None]) * (1 + grain[..., None])


def _between_legs(legs: Array) -> Array:
    """A line down the middle of the rows that are too wide for one leg."""
    x, widths = np.arange(legs.shape[1]), legs.sum(1, keepdims=True)
    middle = blur((legs @ x)[:, None], 8) / (blur(widths, 8) + 1e-3)
    return (np.abs(x - middle) < 1) & (widths > LEG)
