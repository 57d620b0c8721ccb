"""Contact sheets."""

from collections.abc import Sequence
from pathlib import Path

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


def save_sheets(cases: Sequence[Sequence[Array]], stem: Path) -> None:
    """STEM-00.png and so on, each with four rows of three cases."""
    for start in range(0, len(cases), 12):
        rows = [[p for case in cases[n : n + 3] for p in case] for n in range(start, min(start + 12, len(cases)), 3)]
        contact_sheet(rows, (240, 320)).save(f"{stem}-{start // 12:02}.png")
