"""Contact sheets."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from tryon.imaging import Array, Size


def contact_sheet(rows: Sequence[Sequence[Array | Image.Image | None]], cell: Size = (192, 256)) -> Image.Image:
    sheet = Image.new("RGB", (cell[0] * max(map(len, rows)), cell[1] * len(rows)), "white")
    for y, row in enumerate(rows):
        for x, picture in enumerate(row):
            if picture is not None:
                tile = Image.fromarray(np.asarray(picture).astype(np.uint8))
                sheet.paste(ImageOps.pad(tile, cell, Image.Resampling.LANCZOS, "white"), (x * cell[0], y * cell[1]))
    return sheet
