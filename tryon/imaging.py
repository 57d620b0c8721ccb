"""Array operations on pictures. Pictures are (H, W, C) and masks (H, W); sizes are (width, height)."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

Array = np.ndarray
Size = tuple[int, int]


def size_of(picture: Array) -> Size:
    return picture.shape[1], picture.shape[0]


def resize(picture: Array, size: Size, nearest: bool = False) -> Array:
    averages = size[0] < picture.shape[1] and picture[0, 0].size <= 4  # OpenCV averages no more channels
    smooth = cv2.INTER_AREA if averages else cv2.INTER_LINEAR
    return cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST_EXACT if nearest else smooth)


def thumbnail(picture: Array, side: int) -> Array:
    """At most `side` pixels each way."""
    scale = min(1, side / max(size_of(picture)))
    return resize(picture, (max(1, round(scale * picture.shape[1])), max(1, round(scale * len(picture)))))


def blur(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture.astype(np.float32, copy=False), (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def pixel_centres(size: Size, step: float = 1.0) -> Array:
    """(rows, columns, 2): the x and y of each cell of a grid of `size`, whose cells are `step` pixels wide."""
    return (np.moveaxis(np.indices(size[::-1], np.float32)[::-1], 0, -1) + 0.5) * np.float32(step)


def read_at(picture: Array, at: Array, interpolation: int = cv2.INTER_LINEAR) -> Array:
    """At (H, W, 2) places, with the first pixel's centre at 0. Past its edges, the picture repeats its border."""
    return cv2.remap(picture, at, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def smoothed(values: Array, sigma: float) -> Array:
    """`blur`, for a row of numbers."""
    return blur(values[:, None], sigma)[:, 0]


def distance_to(mask: Array) -> Array:
    """Pixels to the nearest true pixel."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5).clip(max=sum(mask.shape))


def grow(mask: Array, radius: float) -> Array:
    return distance_to(mask) <= radius


def shrink(mask: Array, radius: float) -> Array:
    return distance_to(~mask) > radius


def signed_distance(mask: Array) -> Array:
    """Pixels to the outline: positive inside, negative outside."""
    return np.where(mask, distance_to(~mask) - 0.5, 0.5 - distance_to(mask))


def largest_region(mask: Array) -> Array:
    count, regions, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return regions == 1 + stats[1:, cv2.CC_STAT_AREA].argmax() if count > 1 else mask


def large_regions(mask: Array, share: float) -> Array:
    """The regions of at least this share of the largest one's area."""
    return without_specks(mask, round(share * largest_region(mask).sum()))


def touching(mask: Array, seeds: Array) -> Array:
    """The regions of `mask` that hold one of `seeds`."""
    _, regions = cv2.connectedComponents(mask.astype(np.uint8))
    return mask & np.isin(regions, np.unique(regions[seeds]))


def without_specks(mask: Array, area: int) -> Array:
    _, regions, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return mask & (stats[:, cv2.CC_STAT_AREA] >= area)[regions]


def spread(picture: Array, known: Array) -> Array:
    """Continue the (H, W, C) picture smoothly from where `known` is 1 into where it is 0 (push-pull)."""

    def fill(weighted: Array, weight: Array) -> Array:
        mean = weighted / np.maximum(weight, 1e-6)[..., None]
        if max(weight.shape) == 1:
            return mean
        half = (weight.shape[1] + 1) // 2, (weight.shape[0] + 1) // 2
        coarse = fill(cv2.pyrDown(weighted).reshape(half[1], half[0], -1), cv2.pyrDown(weight))
        around = resize(coarse, size_of(weight)).reshape(mean.shape)
        return mix(around, mean, np.minimum(4 * weight, 1))

    weight = known.astype(np.float32)
    return fill(picture.astype(np.float32) * weight[..., None], weight)


def mix(back: Array, front: Array, alpha: Array) -> Array:
    """`front` over `back`; exactly `back` where alpha is 0."""
    channels = np.broadcast_shapes(np.shape(back), np.shape(front), (1,))[-1]
    return back + (front - back) * in_channels(alpha, channels)


def foreground(picture: Array, alpha: Array, sigma: float) -> Array:
    """The colours of what covers `alpha` of each pixel, without what shows through it (Forte and Pitié, 2021)."""
    pixels, share = picture.astype(np.float32), in_channels(alpha)
    back = local_mean(pixels, np.square(1 - 3 * alpha.clip(max=1 / 3)), sigma)
    front = local_mean(back + (pixels - back) / share.clip(0.5), np.square(2 * alpha.clip(0.5) - 1), sigma)
    return (front + share * (pixels - back - (front - back) * share)).clip(0, 255)


def local_mean(picture: Array, weight: Array, sigma: float) -> Array:
    """Over about `sigma` pixels, and continued past where there is `weight`."""
    size = max(1, round(picture.shape[1] / sigma)), max(1, round(len(picture) / sigma))
    total, support = resize(picture * in_channels(weight), size), resize(weight.astype(np.float32), size)
    return resize(spread(total / in_channels(support + 1e-6), support), size_of(picture))


def in_channels(field: Array, count: int = 3) -> Array:
    """(H, W) as (H, W, count). NumPy is several times slower at broadcasting over so short an axis."""
    return cv2.merge([field.astype(np.float32, copy=False)] * count).reshape(*field.shape, count)


@dataclass(frozen=True)
class Box:
    """A window on a picture, in pixels. It may reach past the picture's edges."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(round(x - width / 2), round(y - height / 2), max(1, round(width)), max(1, round(height)))

    @classmethod
    def of(cls, mask: Array) -> "Box":
        return cls(*cv2.boundingRect(mask.astype(np.uint8)))

    def fitted(self, size: Size, zoom: float = 1.0) -> "Box":
        """The smallest window shaped like `size` that holds this one, times `zoom`."""
        scale = zoom * max(self.width / size[0], self.height / size[1])
        return Box.around(self.left + self.width / 2, self.top + self.height / 2, scale * size[0], scale * size[1])

    def outside(self, frame: "Box", size: Size) -> "Box":
        """The inverse of `within`."""
        x, y = frame.width / size[0], frame.height / size[1]
        middle = frame.left + x * (self.left + self.width / 2), frame.top + y * (self.top + self.height / 2)
        return Box.around(*middle, x * self.width, y * self.height)

    @property
    def size(self) -> Size:
        return self.width, self.height

    def within(self, frame: "Box", size: Size) -> "Box":
        """The same window on a picture of `frame` that is `size` large."""
        x, y = size[0] / frame.width, size[1] / frame.height
        middle = self.left + self.width / 2 - frame.left, self.top + self.height / 2 - frame.top
        return Box.around(x * middle[0], y * middle[1], x * self.width, y * self.height)

    def overlap(self, size: Size) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        """The part shared with a picture of `size`: as an index of the picture, and of the box."""
        x0, y0 = max(self.left, 0), max(self.top, 0)
        x1, y1 = min(self.left + self.width, size[0]), min(self.top + self.height, size[1])
        in_box = slice(y0 - self.top, y1 - self.top), slice(x0 - self.left, x1 - self.left)
        return (slice(y0, y1), slice(x0, x1)), in_box

    def cut(self, picture: Array, size: Size, border: int = cv2.BORDER_REPLICATE) -> Array:
        """The window's content at `size`. Past the picture's edges, the edge pixels repeat."""
        part = picture[self.overlap(size_of(picture))[0]]
        if size_of(part) == self.size:
            return resize(part, size)
        # A window may be far larger than the picture, so that shrinks before it is padded.
        padded = min(self.width, 4 * size[0]), min(self.height, 4 * size[1])
        place = Box(max(self.left, 0), max(self.top, 0), *size_of(part)).within(self, padded)
        left, top = min(max(place.left, 0), padded[0] - place.width), min(max(place.top, 0), padded[1] - place.height)
        margins = top, padded[1] - top - place.height, left, padded[0] - left - place.width
        return resize(cv2.copyMakeBorder(resize(part, place.size), *margins, border), size)

    def locate(self, points: Array) -> Array:
        """(..., 2) picture pixels as box coordinates, which run from -1 to 1."""
        return ((points - (self.left, self.top)) / self.size * 2 - 1).astype(np.float32)


def together[First, Second](first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Both at once. OpenCV and NumPy leave a core idle on pictures this small, and release the interpreter."""
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()
