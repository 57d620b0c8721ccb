"""Texture, continued past an outline. The painter paints smooth colour, and the photo's own detail goes on top."""

import cv2
import numpy as np

from tryon.imaging import Array, blur, distance_to, in_channels, pixel_centres, resize, size_of, spread

# In pairs of pixels: the steps that a shift map chooses from. Most are level, as the lines of streets and rooms are.
STEPS = np.array(
    [(side * x, 0) for x in (4, 7, 10, 14, 18, 23, 29, 36, 44, 54, 66) for side in (-1, 1)]
    + [(x, side * y) for x, y in ((0, 6), (0, 12), (-14, 14), (14, 14)) for side in (-1, 1)]
)
MISSING = 30.0  # levels: what it costs to step to a pixel that is not known
FALLBACK = 0.01  # the odds of the guide, beside the best step's
FEATHER, SEAM = 2.5, 8.0  # pairs of pixels over which a copy fades out, and over which it is matched to the real ones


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


def continued(guide: Array, known: Array, wanted: Array) -> tuple[Array, Array]:
    """The `guide`, with copies of what is `known` where it is `wanted`; and (H, W, 2) steps to their finer detail.

    Each region takes the steps under which the real pixels round it repeat (a shift map), so that kerbs, stairs and
    bricks run on. Steps that are as good are blended, and where none leads to a known pixel, the guide stays.
    """
    size = max(1, guide.shape[1] // 2), max(1, len(guide) // 2)
    small, is_wanted = resize(guide, size), resize(wanted.astype(np.float32), size)
    is_known = np.floor(resize(known.astype(np.float32), size) + 0.01)
    ring = is_known * (blur(is_wanted, 2.5) > 0.02)
    copies, present = _shifted(small), _shifted(is_known * (2 * blur(is_known, FEATHER) - 1).clip(0))
    odds = _odds(small, copies, _shifted(is_known), ring + 0.15 * is_wanted)
    weights = [resize(each, size) * there for each, there in zip(odds, present, strict=True)]
    total = sum((copy * in_channels(weight) for copy, weight in zip(copies, weights, strict=True)), FALLBACK * small)
    blend = total / in_channels(np.sum(weights, 0) + FALLBACK)
    blend += spread(small - blend, ring) * in_channels(np.exp(-distance_to(ring > 0) / SEAM))
    steps = resize(2 * STEPS[np.argmax(weights, 0)].astype(np.float32), size_of(guide), nearest=True)
    return cv2.resize(blend, size_of(guide), interpolation=cv2.INTER_CUBIC), steps


def _shifted(picture: Array) -> list[Array]:
    """Read at each of the STEPS, and 0 past its edges."""
    reach, (width, height) = int(np.abs(STEPS).max()), size_of(picture)
    padded = cv2.copyMakeBorder(picture, *[reach] * 4, cv2.BORDER_CONSTANT)
    return [padded[y : y + height, x : x + width] for x, y in STEPS + reach]


def _odds(picture: Array, copies: list[Array], present: list[Array], weight: Array) -> Array:
    """(len(STEPS), h, w), on coarser cells: 1 for the copy that is most like the picture round each cell."""
    cells = max(1, picture.shape[1] // 4), max(1, len(picture) // 4)
    gaps = [cv2.cvtColor(cv2.absdiff(picture, copy), cv2.COLOR_RGB2GRAY) for copy in copies]
    sums = [
        resize((MISSING + (gap - MISSING) * there) * weight, cells) for gap, there in zip(gaps, present, strict=True)
    ]
    stacked = np.dstack([*sums, resize(weight, cells)])
    around = blur(stacked, 1.5) + 0.7 * blur(stacked, 5)
    costs = 2 + around[..., :-1] / (around[..., -1:] + 1e-6) * np.where(STEPS[:, 1], 1.4, 1)
    return np.ascontiguousarray(np.moveaxis((costs.min(-1, keepdims=True) / costs) ** 9, -1, 0), np.float32)
