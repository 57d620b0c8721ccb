"""The labels' polygons: x, y, x, y and so on, in thousandths of the photo's width and height."""

import cv2
import numpy as np

from tryon.imaging import Array, Size


def filled(polygon: list[int], size: Size) -> Array:
    corners = (np.reshape(polygon, (-1, 2)) * size / 1000).round().astype(np.int32)
    return cv2.fillPoly(np.zeros(size[::-1], np.uint8), [corners], (1,)) > 0
