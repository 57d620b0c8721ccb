"""Photos on canvases of whole tokens, prepared as the FLUX.1 adapter's training photos were."""

import numpy as np
from PIL import Image

from tryon.imaging import Array, Size

MAX_AREA = 1024 * 1024
TOKEN = 16  # pixels


def canvas_size(photo: Size, area: int = MAX_AREA) -> Size:
    """The photo's size, shrunk to at most the `area` and cut down to whole tokens."""
    scale = min(1, (area / (photo[0] * photo[1])) ** 0.5)
    width, height = (max(1, int(side * scale) // TOKEN) * TOKEN for side in photo)
    return width, height


def person_canvas(photo: Array, size: Size) -> Array:
    return np.array(Image.fromarray(photo).resize(size, Image.Resampling.BILINEAR))


def garment_canvas(photo: Array, size: Size) -> Array:
    """The garment at its own proportions, as large as fits, centred on white."""
    garment, canvas = Image.fromarray(photo), Image.new("RGB", size, "white")
    scale = min(canvas.width / garment.width, canvas.height / garment.height)
    width, height = (max(1, int(side * scale)) for side in garment.size)
    corner = (canvas.width - width) // 2, (canvas.height - height) // 2
    canvas.paste(garment.resize((width, height), Image.Resampling.BILINEAR), corner)
    return np.array(canvas)
