"""The dressing map: the built-in model's latent, which says how the person looks once dressed.

It holds no colour of the garment or the person, so the same layout serves tops, bottoms and dresses.
The garment has three layers: its body, and a left and a right limb (sleeves, or trouser legs).
Masks are signed distances in units of EDGE, clipped to -1..1, so they enlarge to a clean outline.
"""

import numpy as np

from tryon.imaging import Array, signed_distance

ROWS, COLUMNS = 128, 96
GARMENT_SIDE = 128
EDGE = 3.0

COORDINATES = slice(0, 6)  # for each layer, the x and y in the garment's window, in -1..1
LIMBS = slice(6, 8)  # masks: where the left and the right limb lie in front of the body
CLOTH = 8  # mask: the new garment, continued behind hair, hands and bags
SKIN = 9  # mask: bare skin
OTHER = 10  # mask: the person's other clothes
REGIONS = slice(8, 11)  # those three
SHADING = 11  # light on the garment, as a log gain
TONE = 12  # light on the skin, as a log gain over the person's median skin colour
CHANNELS = 13

MIRRORED = [0, 1, 4, 5, 2, 3, 7, 6, 8, 9, 10, 11, 12]  # the channels of a mirror image; x also changes sign
GAIN = 3.0  # log gains are stored times this, for a spread like the other channels'
FLARE = 20.0  # levels added before a gain applies, so that black cloth shows light too


def as_channel(mask: Array) -> Array:
    return (signed_distance(mask) / EDGE).clip(-1, 1)


def light_of(pixels: Array) -> Array:
    """The brightness whose differences SHADING and TONE store."""
    return GAIN * np.log(pixels.mean(-1, dtype=np.float32) + FLARE)


def lit(pixels: Array, gain: Array, tint: Array | float = 1.0) -> Array:
    """`tint` scales the gain for each colour channel."""
    return (pixels + FLARE) * np.exp(gain[..., None] * tint / GAIN) - FLARE


def in_pixels(coordinates: Array, window: Array) -> Array:
    """COORDINATES as pixel indices of a square picture of the garment's window."""
    return (coordinates + 1) * len(window) / 2 - 0.5
