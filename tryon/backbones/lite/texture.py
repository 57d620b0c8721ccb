"""Texture, continued past an outline. The painter paints smooth colour, and the photo's own detail goes on top."""

import cv2
import numpy as np

from tryon.imaging import Array, blur, in_channels, pixel_centres, resize, size_of

# In pairs of pixels: the steps that a shift map chooses from.
STEPS = np.array(
    [(side * x, 0) for x in (4, 7, 10, 14, 18, 23, 29, 36, 44) for side in (-1, 1)]
    + [(x, side * y) for x, y in ((0, 6), (0, 12), (-14, 14), (14, 14)) for side in (-1, 1)]
)
MISSING = 45.0  # levels: what it costs to step to a pixel that is not known


def detail_of(pixels: Array, known: Array, sigma: float) -> Array:
    """What is finer than `sigma` pixels where the mask is `known`, and 0 elsewhere. The mask may be smaller."""
    size, weight = size_of(pixels), in_channels(known)
    sigma *= len(known) / len(pixels)
    smooth = blur(resize(pixels, size_of(known)) * weight, sigma) / (blur(weight, sigma) + 1e-6)
    return ((pixels - resize(smooth, size)) * resize(weight, size, nearest=True)).clip(-60, 60)


def mirrored(picture: Array, known: Array) -> Array:
    """Reflected in the nearest edge of the mask, which may be smaller."""
    if not known.any():
        return picture
    _, nearest = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    step = np.argwhere(known)[nearest - 1] - np.moveaxis(np.indices(known.shape), 0, -1)
    step = resize(blur(2.3 * step[..., ::-1] * len(picture) / len(known), 1), size_of(picture))
    at = step + pixel_centres(size_of(picture)) - 0.5
    return cv2.remap(picture, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def shift_map(guide: Array, known: Array, wanted: Array) -> Array:
    """(H, W, 2): the step from each pixel to `known` ones that look like the `guide` round it.

    Whole regions take one step, so that bricks and leaves stay whole. The `guide` holds only where it is `known` or
    `wanted`. Most steps are level, as kerbs, stairs and skirting boards are.
    """
    (width, height), cells = ((max(1, guide.shape[1] // n), max(1, len(guide) // n)) for n in (2, 8))
    small, is_known, is_wanted = (resize(x.astype(np.float32), (width, height)) for x in (guide, known, wanted))
    reach = int(np.abs(STEPS).max())
    source, present = (cv2.copyMakeBorder(x, *[reach] * 4, cv2.BORDER_CONSTANT) for x in (small, is_known))
    weight, costs = is_wanted + 2 * is_known * (blur(is_wanted, 2) > 0.02), []
    for x, y in STEPS:
        moved = np.s_[reach + y : reach + y + height, reach + x : reach + x + width]
        gap = cv2.cvtColor(cv2.absdiff(small, source[moved]), cv2.COLOR_RGB2GRAY)
        costs.append(resize((MISSING + (gap - MISSING) * present[moved]) * weight, cells) * (1.3 if y else 1))
    around = blur(np.dstack(costs), 1.5) + 2 * blur(np.dstack(costs), 4)
    best = resize(around, (width, height)).argmin(-1)
    return resize(2 * STEPS[best].astype(np.float32), size_of(guide), nearest=True)
