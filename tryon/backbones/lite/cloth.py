"""The garment photo as a texture, with its backdrop painted over so that it does not show in the result."""

from dataclasses import dataclass

import cv2
import numpy as np

from tryon.imaging import Array, blur, grow, mix, resize, shrink, spread
from tryon.perception import Cutout


@dataclass(frozen=True)
class Fabric:
    pixels: Array  # the garment's window, its colours continued past its outline
    straps: Array  # a soft mask, in the same window


def prepare_fabric(garment: Array, cutout: Cutout, category: str, height: int) -> Fabric:
    """`height` is the person's window's, in the photo's pixels."""
    side = min(cutout.box.width, round(0.7 * height))  # about as large as it will be drawn
    return Fabric(continued_cloth(garment, cutout, side), straps(cutout) * (category != "lower"))


def continued_cloth(garment: Array, cutout: Cutout, side: int) -> Array:
    """The garment's window at side x side, with its pattern mirrored and then faded out past the outline."""
    pixels = cutout.box.cut(garment, (side, side))
    small, mask = resize(pixels, cutout.alpha.shape), cutout.alpha > 0.5
    inside = shrink(mask, 1.5)
    inside = inside if inside.any() else mask
    smooth = resize(spread(small, shrink(inside, 1)), (side, side))
    alpha = (2 * resize(blur(inside, 0.6), (side, side)) - 1).clip(0, 1)

    gap, nearest = cv2.distanceTransformWithLabels(
        (~inside).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    step = np.argwhere(inside)[nearest - 1] - np.moveaxis(np.indices(inside.shape), 0, -1)
    step = resize(blur(2.5 * step[..., ::-1] * side / len(inside), 1), (side, side))
    step += np.moveaxis(np.indices((side, side), np.float32)[::-1], 0, -1)
    mirrored = cv2.remap(mix(smooth, pixels, alpha), step, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    around = mix(smooth, mirrored, resize((1.5 - gap / 10).clip(0, 1), (side, side)))
    return mix(around, pixels, alpha).round().astype(np.uint8)


def straps(cutout: Cutout) -> Array:
    """Straps are thinner than the map can draw. Each is run on past both its ends, to reach shoulder and neckline."""
    mask = cutout.alpha > 0.5
    thin = mask & ~grow(shrink(mask, 5), 6.5)
    found = np.zeros(mask.shape, np.uint8)
    _, _, stats, _ = cv2.connectedComponentsWithStats(thin.astype(np.uint8))
    for x, y, width, height, area in stats[1:]:
        is_hanger = abs(x + width / 2 - len(mask) / 2) < 12
        if height > max(8, 1.2 * width) and y < 0.15 * len(mask) and not is_hanger:
            rows, columns = np.nonzero(thin[y : y + height, x : x + width])
            line = np.polynomial.Polynomial.fit(y + rows, x + columns, 1)
            ends = [(round(16 * line(row)), 16 * int(row)) for row in (y - 25, y + height + 20)]
            cv2.line(found, *ends, (255,), max(1, int(0.6 * area / height)), cv2.LINE_AA, 4)
    return found / np.float32(255)
