"""The light on the new garment, and its shadow: log gains in the unit of layout.SHADING, at the working size."""

import numpy as np

from tryon.backbones.lite.scene import Scene
from tryon.imaging import Array, blur
from tryon.perception.heads import Label

EXPOSURE = 0.05  # the most by which the garment as a whole may be lighter or darker than in its photo
SHADING = 0.4  # the map's shading is soft, and at full strength it makes cloth look airbrushed


def on_cloth(scene: Scene, shading: Array, cloth: Array, limbs: Array) -> Array:
    """`cloth` and `limbs` are depths in pixels. A thin shadow parts each sleeve or leg from what is beside it."""
    light = SHADING * shading + scene.folds - 0.5 * _shadow(1 - scene.behind)
    start, depth = (1.1, 0.8) if scene.category == "lower" else (0.25, 0.22)  # from the crotch, or the armpit
    apart = ((scene.along - start) / 0.15).clip(0, 1)
    for limb in limbs:
        light -= apart * depth * np.exp(-np.abs(limb + 1) / 2.5)
    # The overall exposure is only a guess, and a shopper needs the garment's own colour.
    exposure = np.median(light[cloth >= min(0, cloth.max())])
    return light - exposure + np.clip(exposure, -EXPOSURE, EXPOSURE)


def under_cloth(scene: Scene, cover: Array, figure: Array) -> Array:
    """The new garment's shadow on skin and other clothes. `figure` is all of the dressed person."""
    shaded = figure & (scene.labels != Label.HAIR) & (scene.labels != Label.FACE)
    return (0.03 - 0.8 * _shadow(cover)).clip(max=0) * blur(shaded, 1) * shaded * scene.behind


def _shadow(cover: Array) -> Array:
    return blur(np.pad(cover, ((2, 0), (0, 0)), "edge")[:-2], 2.5)
