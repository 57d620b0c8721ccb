"""Made-up old clothes. A photo is taken for a try-on's result, and these say what the photo before would have hidden.

Their outline says little of the body's, as a real coat's does. Lengths are in torso lengths, on the coarse grid.
"""

from typing import NamedTuple

import cv2
import numpy as np

from tryon.backbones.lite.guides import COARSE, depth_in
from tryon.backbones.lite.scene import TORSO
from tryon.imaging import Array, Size, pixel_centres, size_of
from tryon.perception.body import ARM_BONES, Body, OnLimb, nearer

CELL = COARSE / TORSO
FITS = ((0.4, 0.0, 0.012), (0.38, 0.035, 0.025), (0.22, 0.085, 0.03))  # odds, ease and its spread: tight to bulky
COATS = 0.4  # the share of old tops that reach below the hips
HANGING = 0.55  # the share of old clothes that hang straight, whatever the hips under them
CUFFS = (0.1, 0.35, 0.75, 1.05, 1.1, 1.1, 1.15, 1.2, 1.6)  # along the arm; the last hides the hand, as a pocket does
BARE_ARM = ([0, 0.56, 1.08], [0.1, 0.075, 0.05])  # radii along each
BARE_LEG = ([0, 0.85, 1.65], [0.18, 0.11, 0.06])
BARE_TRUNK = ([-0.15, 0, 0.3, 0.7, 1.05, 1.2], [0.1, 0.3, 0.3, 0.27, 0.33, 0])


class Places(NamedTuple):
    across: Array
    along: Array
    arm: OnLimb
    leg: OnLimb

    @classmethod
    def of(cls, body: Body, size: Size) -> "Places":
        points = pixel_centres(size, COARSE)
        return cls(*body.on_trunk(points), nearer(body.on_arms(points)), nearer(body.on_legs(points)))


class OldClothes(NamedTuple):
    """Each field is a depth, positive inside."""

    figure: Array  # the person, in them
    body: Array  # the stretch of the trunk and legs that they cover
    sleeves: Array  # likewise, of the arms
    is_outer: bool


def old_clothes(places: Places, figure: Array, category: str, rng: np.random.Generator) -> OldClothes:
    """`figure` is the share of each cell that the person covers in the photo."""
    across, along, arm, leg = places
    along, size = along + 0.025 * smooth_noise(size_of(figure), 8, rng), size_of(figure)
    is_coat = category == "upper" and rng.random() < COATS
    hem = rng.uniform(*(1.3, 2.4) if is_coat else (0.85, 1.35) if category == "upper" else (1.5, 3.3))
    start = rng.uniform(0.6, 1.0) if category == "lower" else rng.uniform(-0.3, -0.12)
    body = np.minimum(along - start, hem - along + rng.normal(0, 0.15) * across)
    if category != "lower" and rng.random() < 0.6:  # a neckline
        wide, deep, roundness = rng.uniform(0.1, 0.22), rng.uniform(0.15, 0.5), rng.uniform(1, 2.5)
        opening = np.abs(across / wide) ** roundness + ((along + 0.15).clip(0) / deep) ** roundness
        body = np.minimum(body, wide * (opening ** (1 / roundness) - 1))
    if is_coat and rng.random() < 0.6:  # it hangs open
        gape = rng.uniform(0.02, 0.15) + rng.uniform(0, 0.1) * (along - 1)
        body = np.minimum(body, np.maximum(np.abs(across - rng.normal(0, 0.05)) - gape, 0.8 - along))
    cuff = rng.choice(CUFFS) + rng.normal(0, 0.06) if category != "lower" else -9
    sleeves = np.minimum(cuff - arm.along + rng.normal(0, 0.3) * arm.across, 0.3 - arm.gap).clip(-1)

    fit = rng.choice(len(FITS), p=[0, 0.4, 0.6] if is_coat else [odds for odds, *_ in FITS])
    depth = CELL * depth_in(figure)
    if rng.random() < 0.65:  # they were closer to the body than a wide skirt or sleeve of the photo's
        slack = np.interp(along, [1.1, 1.4], [0.1, rng.uniform(0, 0.06)])
        depth = np.where(along > 0.3, np.minimum(depth, _bare(places) + slack), depth)
    eased = depth + FITS[fit][1] + FITS[fit][2] * smooth_noise(size, rng.uniform(5, 14), rng)
    if is_coat or (hem > 1.4 and rng.random() < 0.5):  # it flares
        half = 0.3 + FITS[fit][1] + rng.uniform(0.02, 0.25) * (along - 0.7)
        eased = np.maximum(eased, np.minimum(half - np.abs(across), along - 0.7))
    on_arm = (arm.gap < 0.15) & (arm.along > 0.2) & (arm.along < sum(ARM_BONES) + 0.3)
    covered = (np.maximum(np.where(on_arm, -1, body), sleeves) / 0.04 + 0.5).clip(0, 1)
    is_outer = category != "lower" and rng.random() < (0.05, 0.3, 0.85)[fit]
    return OldClothes(depth + covered * (eased - depth), body, sleeves, is_outer)


def loosened(figure: Array, places: Places, rng: np.random.Generator) -> Array:
    """The depth in clothes that stand further off than the fitting is told, by another amount at each place.

    With one ease all round, the painter would read it at the shoulders, and draw the hips and arms that far within.
    """
    across, along, arm, _ = places
    on_arm, size = (1.5 - arm.gap / 0.2).clip(0, 1) * (arm.along / 0.3).clip(0, 1), size_of(figure)
    trunk, sleeves = rng.exponential((0.035, 0.045)).clip(max=0.16)
    ease = (trunk + on_arm * (sleeves - trunk)) * np.exp(0.5 * smooth_noise(size, 11, rng)) * (along > -0.2)
    straight = rng.uniform(0.33, 0.6) + rng.normal(0, 0.06) * (along - 1) - np.abs(across - rng.normal(0, 0.05))
    hanging = np.minimum(straight, along - rng.uniform(0.1, 0.6)) if rng.random() < HANGING else -1
    return np.maximum(figure + ease, hanging)


def misfit(places: Places, rng: np.random.Generator) -> Array:
    """(h, w, 2), in cells: how far a warped garment is from where it is really worn."""
    size, amount = size_of(places.across), rng.uniform(0.4, 1.3)
    noise = [0.02 * smooth_noise(size, 22, rng) + 0.008 * smooth_noise(size, 9, rng) for _ in range(2)]
    wider = rng.normal(-0.02, 0.12) + 0.08 * np.interp(places.along, np.linspace(-0.5, 3, 7), rng.normal(size=7))
    on_arm = (1.5 - places.arm.gap / 0.12).clip(0, 1) * (places.arm.along / 0.4).clip(0, 1)
    sideways = wider * places.across.clip(-0.4, 0.4) * (1 - on_arm) + 0.015 * rng.normal()
    lower = 0.035 * rng.normal() * (1 - places.along / 0.8).clip(0, 1)
    return (np.dstack([noise[0] + sideways, noise[1] + lower]) * amount / CELL).astype(np.float32)


def smooth_noise(size: Size, period: float, rng: np.random.Generator) -> Array:
    """Of about unit spread, and alike over `period` pixels."""
    knots = rng.standard_normal([int(side / period) + 2 for side in size[::-1]], np.float32)
    return cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)


def _bare(places: Places) -> Array:
    """The depth in a body of usual build."""
    across, along, arm, leg = places
    trunk = np.interp(along, *BARE_TRUNK) - np.abs(across)
    return np.maximum.reduce(
        [trunk, np.interp(arm.along, *BARE_ARM) - arm.gap, np.interp(leg.along, *BARE_LEG) - leg.gap]
    )
