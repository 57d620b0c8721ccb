"""Mattes without labels. Where two even colours meet, a pixel's place between them says how much of it each covers."""

import numpy as np

from tryon.imaging import Array, blur, distance_to, in_channels, resize, spread
from tryon.perception.matting import Region

BAND, HAIR_BAND = 7.0, 16.0  # pixels to each side of the head's outline, within which the real one may run
CELL = 4  # pixels that share their regions' colours
NOISE = 3.0  # levels
CONTRAST = 35.0  # levels: the least distance between two colours that are keyed
SURE, UNKEYED = 0.8, 0.15


def keyed(pixels: Array, probs: Array) -> tuple[Array, Array]:
    """From (H, W, len(Region)) coarse probabilities: the coverage, and (H, W) how far to trust it.

    An edge that cannot be keyed stays as it was given, and counts for little.
    """
    own, regions = probs.argmax(-1), np.arange(len(Region))
    gaps = np.dstack([distance_to(own == region) for region in regions])
    other = np.where(own[..., None] == regions, np.inf, gaps).argmin(-1)
    is_hair = (own == Region.HAIR) | (other == Region.HAIR)
    depth = _of(gaps, other) / np.where(is_hair, HAIR_BAND, BAND)
    rival = _of(probs, other) ** 3
    share, known = rival / (rival + _of(probs, own) ** 3), (depth > 0.6) & (probs.max(-1) > SURE)

    y, x = band = np.nonzero(depth < 1)
    moments = np.stack([_moments(pixels, (own == region) * depth.clip(0, 1) ** 4) for region in regions])
    near, far = (moments[which[band], y // CELL, x // CELL] for which in (own, other))
    along, start, end, can_key = _between(pixels[band], near, far)
    soft = (along - start) / (end - start).clip(0.1)
    hard = (along - np.clip(0.5, start, end)) * 2 + 0.5
    key = np.where(is_hair[band], soft, hard)
    key = key.clip(0, 1) * (1 + (key - 1).clip(-1, 0) * depth[band] ** 2)  # further in, only a clear colour counts
    share[band], known[band] = np.where(can_key, key, share[band]), known[band] | can_key

    one_hot = np.eye(len(Region), dtype=np.float32)
    return one_hot[own] + share[..., None] * (one_hot[other] - one_hot[own]), np.where(known, 1, np.float32(UNKEYED))


def _between(colours: Array, near: Array, far: Array) -> tuple[Array, Array, Array, Array]:
    """Each of (N, 3) colours, from 0 at the mean of the `near` moments to 1 at the `far` ones (Fisher's discriminant).

    Also where the near region's own colours end and the far one's start, and whether those are apart.
    """
    axis, offset = far[:, :3] - near[:, :3], colours - near[:, :3]
    scatters = [
        x[:, 3:].reshape(-1, 3, 3) - x[:, :3, None] * x[:, None, :3] + NOISE**2 * np.eye(3) for x in (near, far)
    ]
    direction = np.linalg.solve(scatters[0] + scatters[1], axis[..., None])[..., 0]
    direction /= np.vecdot(direction, axis)[:, None] + 1e-6
    deviations = [np.sqrt(np.einsum("ni,nij,nj->n", direction, x, direction).clip(0)) for x in scatters]
    start, end = 0.03 + 1.2 * deviations[0], 0.97 - 1.2 * deviations[1]
    return np.vecdot(offset, direction), start, end, (np.linalg.norm(axis, axis=1) > CONTRAST) & (end - start > 0.42)


def _of(values: Array, region: Array) -> Array:
    return np.take_along_axis(values, region[..., None], -1)[..., 0]


def _moments(pixels: Array, weight: Array) -> Array:
    """(H / CELL, W / CELL, 12): a region's local mean colour and mean products, continued past its `weight`."""
    size = -(-pixels.shape[1] // CELL), -(-len(pixels) // CELL)
    weighted = pixels * in_channels(weight)
    sums = np.dstack([resize(x, size) for x in (weighted, *(weighted * pixels[..., [n]] for n in range(3)))])
    support = blur(resize(weight.astype(np.float32), size), 1.5)
    return spread(blur(sums, 1.5) / (support[..., None] + 1e-9), support)
