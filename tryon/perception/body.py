"""Coordinates that follow a body: across and along its trunk and each limb, in torso lengths."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tryon.imaging import Array, Box, Size, smoothed
from tryon.perception.framing import SEEN, SHOULDERS, torso_length
from tryon.perception.heads import ARMS, LEGS, Joint

ARM_BONES, LEG_BONES = (0.56, 0.52), (0.85, 0.8)  # their usual lengths
PELVIS, KNEE, ANKLE = 1.0, 1.85, 2.65  # along the trunk
LEVELS = np.linspace(-1, 3.5, 91, dtype=np.float32)  # along the trunk, for profiles
HIP = 0.16  # from the pelvis


class OnLimb(NamedTuple):
    across: Array  # grows to the picture's right, on a limb that hangs
    along: Array  # from the shoulder or hip
    gap: Array  # to the bones


@dataclass(frozen=True)
class Body:
    joints: Array  # (len(Joint), 2), in a picture's pixels
    torso: float  # in those pixels

    @classmethod
    def of(cls, joints: Array) -> "Body":
        """From perception's joints. One that was not found hangs from the one above it."""
        places, seen, torso = joints[:, :2].astype(np.float32), joints[:, 2] > SEEN, torso_length(joints)
        chain: list[tuple[int, int, float, float]] = [(Joint.PELVIS, Joint.NECK, 0, PELVIS)]
        for side, arm, leg in zip((-1, 1), ARMS, LEGS, strict=True):
            chain += [(arm[0], Joint.NECK, side * SHOULDERS / 2, 0), (leg[0], Joint.PELVIS, side * HIP, 0)]
            chain += [(arm[1], arm[0], side * 0.08, ARM_BONES[0]), (arm[2], arm[1], 0, ARM_BONES[1])]
            chain += [(leg[1], leg[0], 0, LEG_BONES[0]), (leg[2], leg[1], 0, LEG_BONES[1])]
        for joint, parent, *offset in chain:
            if not seen[joint]:
                places[joint] = places[parent] + torso * np.array(offset)
        return cls(places, torso)

    def within(self, box: Box, size: Size) -> "Body":
        """The same body, on a picture of `box` that is `size` large. The picture must keep the box's shape."""
        return Body((box.locate(self.joints) + 1) / 2 * np.array(size, np.float32), self.torso * size[1] / box.height)

    @property
    def shoulders(self) -> float:
        """How far apart they are across the picture, in torso lengths. From the side, the trunk's depth stands in."""
        left, right = self.joints[[Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER], 0].tolist()
        return max(0.4, abs(right - left) / self.torso)

    def on_trunk(self, points: Array) -> tuple[Array, Array]:
        """(..., 2) points as `across` and `along`. The trunk goes on between the legs, and tilts with the shoulders."""
        x, y, slope = self.spine
        offset = points[..., 0] - np.interp(points[..., 1], y, x)
        level = points[..., 1] - offset * np.interp(points[..., 1], y, slope)
        across, along = (points[..., 0] - np.interp(level, y, x)) / self.torso, np.interp(level, y, LEVELS)
        return across.astype(np.float32), along.astype(np.float32)

    def on_arms(self, points: Array) -> list[OnLimb]:
        return [on_limb(self.joints[arm] / self.torso, ARM_BONES, points / np.float32(self.torso)) for arm in ARMS]

    def on_legs(self, points: Array) -> list[OnLimb]:
        return [on_limb(self.joints[leg] / self.torso, LEG_BONES, points / np.float32(self.torso)) for leg in LEGS]

    @cached_property
    def spine(self) -> tuple[Array, Array, Array]:
        """The x, the y and the tilt at each of LEVELS. Legs that are bent or foreshortened still lead downward."""
        legs = self.joints[np.array(LEGS)].mean(0)
        places, levels = (
            np.stack([self.joints[Joint.NECK], self.joints[Joint.PELVIS], *legs[1:]]),
            [0, PELVIS, KNEE, ANKLE],
        )
        usual = np.diff(levels) * self.torso
        steps = np.diff(places[:, 1]).clip(0.7 * usual, 1.3 * usual)
        y = places[0, 1] + np.cumsum([-self.torso, self.torso, *steps, self.torso])
        x = places[0, 0] + np.cumsum([0, *np.diff(places[:, 0]).clip(-0.4 * usual, 0.4 * usual)])
        right, down = self.joints[Joint.RIGHT_SHOULDER] - self.joints[Joint.LEFT_SHOULDER]
        tilt = np.clip(down / max(right, 0.4 * self.torso), -0.4, 0.4) * np.interp(LEVELS, [0.1, 1], [1, 0])
        return smoothed(np.interp(LEVELS, levels, x), 3), np.interp(LEVELS, [-1, *levels, ANKLE + 1], y), tilt


def on_limb(joints: Array, lengths: tuple[float, float], points: Array) -> OnLimb:
    """(3, 2) joints and (..., 2) points, in torso lengths. `along` takes each bone to be of its usual length."""
    bones = np.diff(joints, axis=0)
    outside = np.sign(bones[0, 0] * bones[1, 1] - bones[0, 1] * bones[1, 0])  # of the bend
    found = []
    for n, ((dx, dy), start) in enumerate(zip(bones.tolist(), joints.tolist(), strict=False)):
        x, y, length = points[..., 0] - start[0], points[..., 1] - start[1], max(float(np.hypot(dx, dy)), 1e-3)
        across, along = (x * dy - y * dx) / length, (x * dx + y * dy) / length
        before, past = np.minimum(along, 0), np.maximum(along - length, 0)
        gap, at_bend = np.sqrt(across**2 + (before + past) ** 2), before if n else past
        along = (along - before - past) / length * lengths[n] + n * lengths[0] + before + past - 0.6 * at_bend
        found.append((across, along, gap, at_bend != 0))
    first, second = np.array(found, np.float32)
    gap = np.minimum(first[2], second[2])
    for bone, other in (first, second), (second, first):  # past its end, a bone's own `across` means nothing
        bone[0] = np.where(bone[3], np.where(other[3], outside * gap, other[0]), bone[0])
    share = 0.5 + 0.5 * np.tanh((first[2] - second[2]) / (0.01 + 0.12 * gap))
    across, along = first[:2] + share * (second[:2] - first[:2])
    aside = np.abs(first[0]) + share * (np.abs(second[0]) - np.abs(first[0]))  # a folded limb's two would cancel
    return OnLimb(np.copysign(aside, across), along, gap)


def nearer(limbs: list[OnLimb]) -> OnLimb:
    """Of a left and a right limb; `across` grows outward."""
    left, right = limbs
    return OnLimb(*np.where(left.gap < right.gap, left._replace(across=-left.across), right))
