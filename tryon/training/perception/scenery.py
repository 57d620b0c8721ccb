"""Things to put around a person or a garment: backdrops, shop pages, hangers, and poor light."""

import string
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from tryon.imaging import (
    Array,
    Box,
    Size,
    blur,
    mix,
    pixel_centres,
    resize,
    shrink,
    size_of,
    thumbnail,
)
from tryon.io.photos import read_pixels


def any_photo(paths: list[Path], rng: Generator) -> Array:
    return read_pixels(paths[rng.integers(len(paths))])


def tiled(paths: list[Path], size: Size, rng: Generator) -> Array:
    """A backdrop, tiled from the corner of one of these photos."""
    photo = np.rot90(any_photo(paths, rng), int(rng.integers(4)))
    corner = np.ascontiguousarray(photo[: int(0.14 * min(photo.shape[:2])), : int(0.2 * min(photo.shape[:2]))])
    corner = resize(corner, (int(max(size) * rng.uniform(0.2, 0.6)), int(max(size) * rng.uniform(0.2, 0.5))))
    return Box(0, 0, *size).cut(corner, size, cv2.BORDER_REFLECT)


def outdoors(paths: list[Path], size: Size, rng: Generator) -> Array:
    """A backdrop, from the strips beside the people in these street photos."""
    strips = [resize(any_photo(paths, rng), (2 * size[1] // 3, size[1]))[:, : max(1, size[1] // 8)] for _ in range(3)]
    return Box(0, 0, *size).cut(np.hstack([x for s in strips for x in (s, s[:, ::-1])]), size, cv2.BORDER_WRAP)


def swatch(paths: list[Path], size: Size, rng: Generator) -> Array:
    """A pattern, as of a bedspread or a rug: the middle of one of these photos, enlarged and repeated."""
    pieces = [resize(any_photo(paths, rng), (192, 256))[80:180, 65:127] for _ in range(2)]
    piece = np.rot90(max(pieces, key=lambda piece: piece.std((0, 1)).sum()), int(rng.integers(4)))
    extent = (np.multiply(size_of(piece), max(size) * rng.uniform(0.003, 0.012)) + 1).astype(int).tolist()
    return Box(0, 0, *size).cut(resize(np.ascontiguousarray(piece), tuple(extent)), size, cv2.BORDER_REFLECT)


def plain(size: Size, rng: Generator) -> Array:
    """A studio's backdrop: white, off-white, or a faintly uneven light colour."""
    if rng.random() < 0.6:
        return np.full((*size[::-1], 3), min(255, int(rng.integers(235, 275))), np.uint8)
    colour = rng.uniform(170, 250) + rng.normal(0, 5, 3) + rng.normal(0, 5, (3, 3, 1))
    return resize(colour.clip(0, 255).astype(np.uint8), size)


def page(paths: list[Path], size: Size, rng: Generator) -> Array:
    """A shop's page, with text, buttons and small pictures."""
    level = 255 if rng.random() < 0.8 else 25
    picture = np.full((*size[::-1], 3), level, np.uint8)
    for _ in range(rng.integers(8, 20)):
        x, y = (rng.random(2) * size).astype(int).tolist()
        if (choice := rng.random()) < 0.6:
            words = "".join(rng.choice(list(string.ascii_letters + " " * 10 + "$0159"), rng.integers(5, 30)))
            cv2.putText(picture, words, (x - 50, y), 0, max(size) * rng.uniform(6e-4, 14e-4), (255 - level,) * 3)
        elif choice < 0.85:
            far = x + int(max(size) * rng.uniform(0.04, 0.4)), y + int(max(size) * rng.uniform(0.02, 0.07))
            cv2.rectangle(picture, (x, y), far, rng.integers(0, 255, 3).tolist(), int(rng.choice([-1, 1])))
        else:
            small = thumbnail(any_photo(paths, rng), int(max(size) * rng.uniform(0.06, 0.13)))
            in_picture, in_box = Box(x, y, *size_of(small)).overlap(size)
            picture[in_picture] = small[in_box]
    return picture


def hanger(mask: Array, clips: bool, rng: Generator) -> tuple[Array, Array]:
    """The alpha of a hanger or a mannequin for this garment: the part behind it, and the part in front."""
    box, (behind, front) = Box.of(mask), np.zeros((2, *mask.shape), np.uint8)
    top = Box.of(mask[: box.top + max(2, box.height // 7)])
    origin, unit = np.array([top.left + top.width / 2, box.top]), max(top.width, 0.3 * box.height)

    def line(layer: Array, points: Array | list[tuple[float, float]], width: float) -> None:
        at = (origin + unit * np.array(points)).round().astype(np.int32)
        cv2.polylines(layer, [at], False, (255,), max(1, round(width * unit)), cv2.LINE_AA)

    if not clips and rng.random() < 0.25:
        line(behind, [(0, -rng.uniform(0.05, 0.15)), (0, 0.3)], rng.uniform(0.2, 0.28))
        line(behind, [(0, 0.3), (0, 9)], 0.05)
        return behind / np.float32(255), front / np.float32(255)
    rise, turn, width = rng.uniform(-0.01, 0.09), np.linspace(1.57, -3.3, 14), rng.uniform(0.015, 0.06)
    hook = 0.07 * np.column_stack([np.cos(turn) * rng.choice([-1, 1]), np.sin(turn)]) - (0, rise + 0.16)
    line(behind, np.vstack([(0, -rise), hook]), rng.uniform(0.008, 0.025))
    if clips:
        reach = rng.uniform(0.42, 0.62)
        line(behind if rng.random() < 0.6 else front, [(-reach, -rise), (reach, -rise)], width)
        for x in rng.uniform(0.3, 0.45) * np.array([-1, 1]):
            line(front, [(x, -rise - 0.04), (x, 0.06)], 0.06)
    else:
        line(behind, [(-0.4, 0.13 - rise), (0, -rise), (0.4, 0.13 - rise)], width)
    return behind / np.float32(255), front / np.float32(255)


def all_over(size: Size, rng: Generator) -> Array:
    """A mask of stripes or dots, or of an animal's or a leaf's irregular ones."""
    if rng.random() < 0.5:
        waves = np.cos(pixel_centres(size) * 2 * np.pi / np.exp(rng.uniform(2, 4.3)) + rng.uniform(0, 7, 2))
        return (waves[..., int(rng.random() < 0.7)] if rng.random() < 0.6 else waves.prod(-1)) > rng.uniform(-0.6, 0.7)
    knots = (np.divide(size, rng.uniform(4, 14) * rng.choice([1, 1, 4], 2)) + 2).astype(int)
    noise = cv2.resize(rng.standard_normal(knots[::-1], np.float32), size, interpolation=cv2.INTER_CUBIC)
    return np.abs(noise) < rng.uniform(0.2, 0.8) if rng.random() < 0.4 else noise > rng.uniform(-0.6, 0.7)


def motif(mask: Array, rng: Generator) -> Array:
    """The alpha of a print all over the garment; or of a blot, a band or a word, well inside it."""
    if rng.random() < 0.65:
        pattern = all_over(size_of(mask), rng) & shrink(mask, 3 * (rng.random() < 1 / 3))
        return blur(pattern, 0.6) * min(1, rng.uniform(0.85, 1.1))
    drawn, box = np.zeros(mask.shape, np.uint8), Box.of(mask)
    x, y = round(box.left + box.width * rng.uniform(0.4, 0.6)), round(box.top + box.height * rng.uniform(0.3, 0.6))
    across, down = (box.width * rng.uniform(0.05, 0.25, 2)).astype(int).tolist()
    if (choice := rng.random()) < 0.25:
        cv2.ellipse(drawn, (x, y), (across, down), 0, 0, 360, (1,), -1)
    elif choice < 0.45:
        cv2.rectangle(drawn, (x - 2 * across, y - down // 2), (x + 2 * across, y + down // 2), (1,), -1)
    else:
        word = "".join(rng.choice(list(string.ascii_uppercase), rng.integers(2, 7)))
        scale = box.width * rng.uniform(0.35, 0.55) / (20 * len(word))
        at, weight = (x - round(10 * scale * len(word)), y), max(1, round(scale * rng.uniform(1.5, 5)))
        cv2.putText(drawn, word, at, int(rng.choice([0, 2, 4])), scale, (1,), weight)
    return blur(drawn * shrink(mask, rng.uniform(5, 15)), 0.6)


def dyed(pixels: Array, mask: Array, colour: Array, contrast: float) -> Array:
    """The masked cloth in another colour or pattern, with `contrast` times its own light and shade."""
    new = shaded(colour, pixels, mask, contrast).clip(0, 255)
    return mix(pixels.astype(np.float32), new, blur(mask, 0.6)).astype(np.uint8)


def shaded(colour: Array, pixels: Array, mask: Array, contrast: float) -> Array:
    """The colour, with `contrast` times the light and shade of the `pixels` about their median in the `mask`."""
    light = np.log(pixels.mean(-1, dtype=np.float32) + 25)
    relief = (contrast * (light - np.median(light[mask]))).clip(-0.9, 0.3)
    return (colour + np.float32(25)) * np.exp(relief)[..., None] - 25


def photographed(pixels: Array, rng: Generator) -> Array:
    """In other light, sometimes dim or without colour, and sometimes soft or compressed."""
    gain = (rng.uniform(0.15, 0.5) if rng.random() < 0.07 else rng.uniform(0.8, 1.15)) * rng.uniform(0.94, 1.06, 3)
    curve = (255 * gain * np.linspace(0, 1, 256)[:, None] ** rng.uniform(0.75, 1.3)).clip(0, 255)
    pixels = cv2.LUT(pixels, curve.astype(np.uint8)[None]) if rng.random() < 0.75 else pixels
    if rng.random() < 0.03:
        pixels = pixels[..., [1, 1, 1]]
    if rng.random() < 0.1:
        pixels = blur(pixels, rng.uniform(0.5, 1.1)).astype(np.uint8)
    if rng.random() < 0.2:
        _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])
        pixels = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return pixels
