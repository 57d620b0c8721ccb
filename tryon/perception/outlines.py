"""The person head's labels, moved onto the photo's own edges."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tryon.imaging import Array, blur, resize, size_of
from tryon.perception.heads import Label

GROUPS = (
    [Label.BACKGROUND],
    [Label.HAIR],
    [Label.UPPER, Label.DRESS],
    [Label.LOWER],
    [Label.ACCESSORY],
    [Label.SKIN, Label.FACE, Label.HAND],
)


def sharpened(probs: Array, pixels: Array) -> Array:
    """(h, w, labels) probabilities as (labels, H, W), weighted by how well each pixel fits the label's local colour."""
    size, small = size_of(pixels), (probs.shape[1] // 2, probs.shape[0] // 2)
    colours = pixels.astype(np.float32)
    local = resize(colours, small)
    moments = np.dstack([local, resize(np.einsum("hwc,hwc->hw", colours, colours), small)])
    result = np.empty((len(Label), *pixels.shape[:2]), np.float32)

    def weigh(group: list[Label]) -> None:
        sure = resize(probs[..., group].sum(-1), small) ** 6
        mean = blur(moments * sure[..., None], 2.5) / (blur(sure, 2.5)[..., None] + 1e-8)
        mean[..., 3] = (mean[..., 3] - np.square(mean[..., :3]).sum(-1)).clip(0) / 3 + 30  # a variance
        mean = resize(mean, size)
        gap = colours - mean[..., :3]
        variance = mean[..., 3]
        fit = (1 + np.einsum("hwc,hwc->hw", gap, gap) / (3 * variance)) ** -3 / (variance * np.sqrt(variance))
        for label in group:
            result[label] = np.square(resize(np.ascontiguousarray(probs[..., label]), size)) * (fit + 2e-7)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(weigh, GROUPS))
    return result / result.sum(0)
