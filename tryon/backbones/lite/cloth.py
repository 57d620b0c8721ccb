"""The garment photo as a texture, with its backdrop and inside painted over so that they do not show in the result."""

import numpy as np

from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.pieces import SIDE
from tryon.backbones.lite.texture import mirrored
from tryon.imaging import Array, blur, distance_to, grow, mix, resize, shrink, spread
from tryon.perception import Cutout

RIM, RIM_IF_WORN = 1.2, 2.2  # pixels at the outline, which hold some of the backdrop's colour, or of hair and skin


def continued_cloth(photo: Array, cutout: Cutout, garment: Garment, torso: float) -> Array:
    """The garment's window, with its pattern mirrored and then faded out past the outline.

    It is about as large as it will be drawn, on a person whose torso is `torso` pixels long.
    """
    side = int(np.clip(SIDE * torso / garment.pattern.torso, SIDE / 2, max(SIDE, cutout.box.width)))
    pixels = cutout.box.cut(photo, (side, side))
    small, mask = resize(pixels, (SIDE, SIDE)), cutout.alpha > 0.5
    inside = shrink(mask, RIM_IF_WORN if cutout.worn else RIM) & (garment.pieces.inside < 0.7)
    inside |= mask & ~(grow(inside, 3) | (garment.pieces.inside >= 0.7)) | (mask & ~inside.any())  # straps are all edge
    smooth = resize(spread(small, inside), (side, side))
    alpha = (2 * resize(blur(inside, 0.6), (side, side)) - 1).clip(0, 1)

    around = mix(
        smooth,
        mirrored(mix(smooth, pixels, alpha), inside),
        resize((1.5 - distance_to(inside) / 16).clip(0, 1), (side, side)),
    )
    return mix(around, pixels, alpha).round().astype(np.uint8)
