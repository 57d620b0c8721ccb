"""Texture, continued past an outline. The painter paints smooth colour, and the photo's own detail goes on top."""

import cv2
import numpy as np

from tryon.imaging import Array, blur, distance_to, grow, in_channels, pixel_centres, resize, size_of, spread

# In pairs of pixels: the steps that a shift map chooses from. Most are level, as the lines of streets and rooms are.
STEPS = np.array(
    [(side * x, 0) for x in (4, 7, 10, 14, 18, 23, 29, 36, 44, 54, 66) for side in (-1, 1)]
    + [(x, side * y) for x, y in ((0, 6), (0, 12), (-14, 14), (14, 14)) for side in (-1, 1)]
)
MISSING = 30.0  # levels: what it costs to step to a pixel that is not known
FALLBACK = 0.01  # the odds of the guide, beside the best step's
JOINT, FADE = 4.5, 30.0  # pixels over which colours are compared at a join, and over which their step fades out
PATCH, COPIES = 3, 14  # the pixels to which a quilt's steps are rounded, and the most copies in one
FEATHER, SEAM = 2.5, 8.0  # pairs of pixels over which a copy fades out, and over which it is matched to the real ones


def detail_of(pixels: Array, known: Array, sigma: float) -> Array:
    """What is finer than `sigma` pixels where the mask is `known`, and 0 elsewhere. The mask may be smaller."""
    size, weight = size_of(pixels), in_channels(known)
    sigma *= len(known) / len(pixels)
    smooth = blur(resize(pixels, size_of(known)) * weight, sigma) / (blur(weight, sigma) + 1e-6)
    return ((pixels - resize(smooth, size)) * resize(weight, size, nearest=True)).clip(-120, 120)


def evened(detail: Array, known: Array) -> Array:
    """Less what stands out from the rest of the `known` mask: a rip or a patch of sun would be seen to repeat."""
    strength = blur(np.abs(resize(detail, size_of(known))).max(-1), 3)
    usual = 1.4 * np.median(strength[known]) + 3
    return detail * in_channels(resize(np.minimum(1, usual / (strength + 1e-6)) ** 2, size_of(detail)))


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


def joined(painted: Array, is_painted: Array, real: Array, is_real: Array) -> Array:
    """The `painted` colours, with a gain that meets the `real` ones where the two masks lie near each other."""
    size = max(1, real.shape[1] // 4), max(1, len(real) // 4)
    sides = (real, is_real & grow(is_painted, JOINT)), (painted, is_painted & grow(is_real, JOINT))
    own, other = (blur(resize(np.dstack([x * in_channels(mask), mask]), size), 1.2) for x, mask in sides)
    steps = np.log((own[..., :3] / (own[..., 3:] + 1e-6) + 20) / (other[..., :3] / (other[..., 3:] + 1e-6) + 20))
    meets = (np.minimum(own[..., 3], other[..., 3]) > 0.04) & (np.ptp(steps, axis=-1) < 0.3)  # a glove is no skin
    gain = spread(steps.clip(-0.4, 0.4), meets) * in_channels(np.exp(-4 * distance_to(meets) / FADE))
    return (painted + 20) * resize(np.exp(gain), size_of(real)) - 20


def quilted(known: Array, wanted: Array) -> list[tuple[Array, Array]]:
    """A few large copies of what is `known` that cover what is `wanted`: each one's step (x, y), and its alpha.

    Each covers as much as it can of what is left. Steps up and down come first, as seams and pleats run that way.
    """
    size = max(1, known.shape[1] // PATCH), max(1, len(known) // PATCH)
    source, left = np.floor(resize(known.astype(np.float32), size) + 0.01), resize(wanted.astype(np.float32), size)
    (width, height), copies = size, []
    padded, steps = np.pad(source, [(height, height), (width, width)]), pixel_centres((2 * width + 1, 2 * height + 1))
    steps -= np.float32([width + 0.5, height + 0.5])
    merit = np.exp(-np.abs(steps) @ np.float32([0.035, 0.006]))
    for _ in range(COPIES):
        gains = cv2.matchTemplate(padded, left, cv2.TM_CCORR) * merit
        y, x = np.unravel_index(gains.argmax(), gains.shape)
        if gains[y, x] < 1:
            break
        there = padded[y : y + height, x : x + width]
        alpha = there * (2 * blur(there, 0.8) - 0.8).clip(0, 1)
        copies.append((steps[y, x] * np.divide(size_of(known), size), alpha))
        left *= 1 - alpha
    return copies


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
