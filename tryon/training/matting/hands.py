"""Made-up hands. The head sees spread fingers as a mitten, so keying finds few of the gaps between them."""

import cv2
import numpy as np
from numpy.random import Generator

from tryon.imaging import Array, Size, blur, distance_to, grow, mix, resize, shrink, size_of
from tryon.perception.matting import Region
from tryon.training.matting.data import Keyed

FINE = 3  # times the picture's size, at which they are drawn
FINGERS = np.array([(-1.9, -2.5, 3.2), (-1.5, -0.6, 4.3), (-0.5, -0.2, 4.8), (0.5, 0.2, 4.5), (1.5, 0.7, 3.6)])
PALE, DARK = np.array([235, 190, 168]), np.array([95, 55, 38])


def with_hand(picture: Keyed, probs: Array, rng: Generator) -> tuple[Keyed, Array]:
    """The picture with a forearm and a hand over it, and the `probs` that the head might give."""
    size, width = size_of(picture.pixels), rng.uniform(4, 9.5)
    mask = _hand(size, width, rng)
    alpha, depth = blur(resize(mask.astype(np.float32), size), 0.45), resize(distance_to(~mask), size) / FINE
    relief = blur((depth / (0.5 * width)).clip(0, 1), 0.7)
    light = 1 - rng.uniform(0, 0.4) * (1 - relief) + np.dstack(np.gradient(relief)) @ rng.normal(0, 0.35, 2)
    light = light + rng.uniform(0, 0.2) * blur(rng.standard_normal(size[::-1]), 1.5)
    skin = (PALE + rng.random() ** 1.5 * (DARK - PALE) + rng.normal(0, 5, 3)) * light[..., None]
    shadow = np.roll(blur(alpha, 2), rng.integers(-2, 3, 2).tolist(), (0, 1)) * rng.uniform(0, 0.4)
    pixels = mix(picture.pixels * (1 - shadow[..., None]), skin, alpha).clip(0, 255).astype(np.uint8)

    reach, one_hot = rng.uniform(0.3, 1.5) * width, np.eye(len(Region), dtype=np.float32)[Region.SKIN]
    mitten = shrink(grow(alpha > 0.5, reach), reach + rng.uniform(-1, 1))
    seen = blur(np.maximum(mitten * rng.uniform(0.5, 1), alpha * rng.uniform(0.7, 1)), rng.uniform(1.5, 3.5))
    coverage, weight = mix(picture.coverage, one_hot, alpha), np.maximum(picture.weight, alpha)
    return Keyed(pixels, coverage, weight), mix(probs, one_hot, resize(seen, size_of(probs)))


def _hand(size: Size, width: float, rng: Generator) -> Array:
    """A mask at FINE times the size. FINGERS has each one's root, fanning and length, in a finger's `width`."""
    drawn, turn = np.zeros((FINE * size[1], FINE * size[0]), np.uint8), np.exp(2j * np.pi * rng.random())
    knuckles, side, fanning = complex(*rng.uniform(0.3, 0.7, 2) * size), rng.choice([-1, 1]), rng.uniform(0, 0.6)

    def stroke(points: list[complex], thickness: float) -> None:
        at = FINE * (knuckles + turn * width * np.array([x.real + 1j * side * x.imag for x in points]))
        line = np.column_stack([at.real, at.imag]).round().astype(np.int32)
        cv2.polylines(drawn, [line], False, (1,), round(FINE * width * thickness))

    stroke([-1.3 + 0j, -3 + 0j], 4)
    stroke([-4 + 0j, -40 + 12j * rng.normal()], 3)
    for n, (root, fan, length) in enumerate(FINGERS):
        start, angle = 1j * root - 2.8 * (n == 0), max(fanning, 0.25 * (n == 0)) * fan + rng.normal(0, 0.07)
        bones = length * rng.uniform(0.35, 0.55) * np.exp(1j * (angle + np.array([0, rng.normal(0, 0.2)])))
        stroke([start, start + bones[0]], 1)
        stroke([start + bones[0], start + bones.sum()], 0.82)
    return drawn > 0
