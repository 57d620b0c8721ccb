"""Contact sheets and tables."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tryon.imaging import Array, Size

MARKUP = re.compile(r"[\\|<>*`]|(?<=\])\(")
FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")


def contact_sheet(rows: Sequence[Sequence[Array | Image.Image | None]], cell: Size = (192, 256)) -> Image.Image:
    sheet = Image.new("RGB", (cell[0] * max(map(len, rows)), cell[1] * len(rows)), "white")
    for y, row in enumerate(rows):
        for x, picture in enumerate(row):
            if picture is not None:
                tile = Image.fromarray(np.asarray(picture).astype(np.uint8))
                sheet.paste(ImageOps.pad(tile, cell, Image.Resampling.LANCZOS, "white"), (x * cell[0], y * cell[1]))
    return sheet


def save_sheets(cases: Sequence[Sequence[Array]], stem: Path, across: int = 3) -> None:
    """STEM-00.png and so on, each with four rows of cases."""
    rows = [[picture for case in cases[n : n + across] for picture in case] for n in range(0, len(cases), across)]
    for n in range(0, len(rows), 4):
        contact_sheet(rows[n : n + 4], (240, 320)).save(f"{stem}-{n // 4:02}.png")


def markdown_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Cells stay text: a file name in one cannot add a column or markup."""
    lines = [[MARKUP.sub(r"\\\g<0>", " ".join(cell.split())) for cell in row] for row in (heads, *rows)]
    lines.insert(1, ["---"] * len(heads))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def csv_table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Text stays text: a name that a spreadsheet would take for a formula gets an apostrophe first."""
    csv.writer(text := io.StringIO()).writerows(
        [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row]
        for row in (heads, *rows)
    )
    return text.getvalue()
