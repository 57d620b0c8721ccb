"""Pictures for the page: small copies, where two results differ, and what OANO did to the noise."""

import cv2
import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw

from tryon.imaging import Array, blur, mix, resize, size_of, thumbnail
from tryon.io.sheets import contact_sheet
from tryon.oano import as_matrix

FULL_SCALE = 64  # levels
STRIP_HEIGHT, GRID_HEIGHT, HEADING = 280, 600, 58
VIEW_SIDE = 1400


def for_screen(picture: Image.Image | Array) -> Image.Image:
    return Image.fromarray(thumbnail(np.asarray(picture), VIEW_SIDE))


def difference(left: Array, right: Array) -> Image.Image:
    """A heat map over a dim copy of the left picture."""
    gap = (cv2.absdiff(left, right).max(-1) / FULL_SCALE).clip(max=1) ** 0.5
    heat = cv2.applyColorMap((255 * gap).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    return Image.fromarray(mix(0.3 * left.mean(-1, keepdims=True), heat, (4 * gap).clip(max=1)).astype(np.uint8))


def most_different(left: Array, right: Array) -> tuple[float, float]:
    """The x and the y, as shares of the picture's sides."""
    gap = blur(cv2.absdiff(left, right).max(-1), 0.015 * max(size_of(left)))
    y, x = np.unravel_index(gap.argmax(), gap.shape) if gap.any() else np.divide(gap.shape, 2)
    return float(x / gap.shape[1]), float(y / len(gap))


def labelled_grid(rows: list[list[tuple[Image.Image, str]]]) -> Image.Image:
    """Each picture under its own two lines of text."""
    first = rows[0][0][0]
    width = round(GRID_HEIGHT * min(1.5, max(0.55, first.width / first.height)))
    sheet = Image.new("RGB", (len(rows[0]) * width, len(rows) * (GRID_HEIGHT + HEADING)), "white")
    for y, row in enumerate(rows):
        top, small = y * (GRID_HEIGHT + HEADING), [for_screen(picture) for picture, _ in row]
        sheet.paste(contact_sheet([small], (width, GRID_HEIGHT)), (0, top + HEADING))
        for x, (_, text) in enumerate(row):
            ImageDraw.Draw(sheet).text((x * width + 4, top + 4), text, "black", font_size=20)
    return sheet


def noises(plain: Array, optimised: Array) -> list[Image.Image]:
    """Both (C, H, W) starts and their difference, all at one scale, in the three channels that changed most."""
    added = optimised - plain
    channels = np.sort(np.argsort(-added.std((1, 2)))[:3])
    scale, pictures = 50 / plain[channels].std(), []
    for field in (plain, optimised, added):
        field = field[channels].transpose(1, 2, 0)
        pixels = (127.5 + scale * field).clip(0, 255).astype(np.uint8)
        width, height = size_of(pixels)
        pictures.append(Image.fromarray(resize(pixels, (4 * width, 4 * height), nearest=True)))
    return pictures


def singular_values(starts: dict[str, Array]) -> pd.DataFrame:
    matrices = {name: as_matrix(torch.from_numpy(x)[None])[0].numpy() for name, x in starts.items()}
    values = {name: np.linalg.svdvals(matrix) for name, matrix in matrices.items()}
    rows = [(n, float(value), name) for name, found in values.items() for n, value in enumerate(found, 1)]
    return pd.DataFrame(rows, columns=["Component", "Singular value", "Start"])


def strips(rows: dict[str, dict[int, Image.Image]], steps: int) -> Image.Image:
    """A named row for each start, with each step's number. A step that the content filter withheld stays blank."""
    last = next(iter(rows.values()))[steps]
    width = round(STRIP_HEIGHT * min(1.5, max(0.5, last.width / last.height)))
    sheet = Image.new("RGB", (steps * width, len(rows) * (STRIP_HEIGHT + HEADING)), "white")
    draw = ImageDraw.Draw(sheet)
    for y, (name, row) in enumerate(rows.items()):
        top = y * (STRIP_HEIGHT + HEADING)
        sheet.paste(contact_sheet([[row.get(n + 1) for n in range(steps)]], (width, STRIP_HEIGHT)), (0, top + HEADING))
        draw.text((4, top + 4), name, "black", font_size=22)
        for n in range(steps):
            label = f"Step {n + 1}" if n + 1 in row else f"Step {n + 1}\nwithheld"
            draw.text((n * width + 4, top + 32), label, "black", font_size=20)
    return sheet
