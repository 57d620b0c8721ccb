"""Texture, continued past an outline. The painter paints smooth colour, and the photo's own detail goes on top."""

import cv2
import numpy as np

from tryon.imaging import Array, blur, in_channels, pixel_centres, resize, size_of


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


def mirrored_along_rows(picture: Array, known: Array) -> Array:
    """Likewise, from each row's own two sides: kerbs, steps and skirting boards run level."""
    x, (width, height), sides, weights = np.arange(known.shape[1], dtype=np.float32), size_of(picture), [], []
    left = np.maximum.accumulate(np.where(known, x, -9999), 1)
    right = np.minimum.accumulate(np.where(known, x, 9999)[:, ::-1], 1)[:, ::-1]
    at = pixel_centres((width, height)) - 0.5
    for edge in (left - 0.5, right + 0.5):
        step = resize(2 * (edge - x) * width / len(x), (width, height), nearest=True)
        sides.append(
            cv2.remap(picture, at[..., 0] + step, at[..., 1].copy(), cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        )
        weights.append(np.abs(edge - x) ** -3)
    share = resize(weights[0] / (weights[0] + weights[1]), (width, height))
    return cv2.blendLinear(sides[0], sides[1], share, 1 - share)
