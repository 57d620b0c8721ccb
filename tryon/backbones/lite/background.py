"""The background, continued behind the person."""

import numpy as np

from tryon.imaging import Array, blur, mix, spread


def filled_background(pixels: Array, known: Array) -> Array:
    """Kerbs, steps and skirting boards run level, so each row is filled from its own two sides, mirrored inward."""
    smooth, x = spread(pixels, known), np.arange(known.shape[1])
    soft = blur(smooth, 5)
    left = np.maximum.accumulate(np.where(known, x, -9999), 1)
    right = np.minimum.accumulate(np.where(known, x, 9999)[:, ::-1], 1)[:, ::-1]
    total, weights = np.zeros_like(smooth), np.full(known.shape, 1e-5, np.float32)
    rows = np.arange(len(known))[:, None] * len(x)
    detail = ((pixels - soft) * known[..., None]).clip(-45, 45).reshape(-1, 3)
    for edge in (left, right):
        weight = (1 / (1 + np.abs(edge - x)) ** 2).astype(np.float32)
        total += detail[rows + (2 * edge - x).clip(0, x[-1])] * weight[..., None]
        weights += weight
    return mix(soft + total / weights[..., None], pixels, known.astype(np.float32))
