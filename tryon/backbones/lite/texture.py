"""Fine texture for what the painter fills in: it paints smooth colour, and the photo's own grain goes on top."""

import numpy as np

from tryon.imaging import Array, blur, in_channels


def mirrored_detail(pixels: Array, known: Array, sigma: float) -> Array:
    """What is finer than `sigma` in the `known` pixels, mirrored along each row into the rest.

    Kerbs, steps and skirting boards run level, so a row's own two sides suit it best.
    """
    weight, x = in_channels(known), np.arange(known.shape[1])
    detail = ((pixels - blur(pixels * weight, sigma) / (blur(weight, sigma) + 1e-6)) * weight).clip(-45, 45).reshape(-1, 3)
    left = np.maximum.accumulate(np.where(known, x, -9999), 1)
    right = np.minimum.accumulate(np.where(known, x, 9999)[:, ::-1], 1)[:, ::-1]
    rows, nearness = np.arange(len(known))[:, None] * len(x), [1 / (1.0 + np.abs(edge - x)) ** 3 for edge in (left, right)]
    sides = [detail[rows + (2 * edge - x).clip(0, x[-1])] * in_channels(near / (sum(nearness) + 1e-9)) for edge, near in zip((left, right), nearness, strict=True)]
    return sides[0] + sides[1]
