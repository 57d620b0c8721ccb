"""The arms of a try-on: which bones pass behind the body, and where an arm goes whose hand the old clothes hid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tryon.backbones.lite.guides import among, coarse
from tryon.backbones.lite.scene import TORSO, Scene
from tryon.backbones.lite.undressing import IN_FRONT, TOPS
from tryon.imaging import Array
from tryon.perception.body import ARM_BONES
from tryon.perception.heads import ARMS, FineLabel, Joint

HAND = 0.24  # torso lengths round a wrist, in which its hand lies
NEAR = 0.05  # from a wrist to the skin of its hand
TURNED = 0.15  # how far the nose and the pelvis lie beside the neck, together, if the body is turned that way
ELBOW, WRIST = (0.43, 0.52), (0.13, 0.93)  # across and along the trunk, with the hand behind the back


def posed(scene: Scene, categories: Sequence[str]) -> Scene:
    """No hand can be painted. So one that was in an old sleeve or its pocket goes behind the back."""
    if categories == ["lower"]:
        return scene
    taken_off = TOPS if {"upper", "dress"} & set(categories) else [FineLabel.OUTER]
    joints, behind = scene.body.joints.copy(), scene.behind.copy()
    for side, (_, elbow, wrist) in enumerate(ARMS):
        if _is_far(scene, side):
            behind[side] |= True, joints[wrist, 1] - joints[elbow, 1] > 0.6 * ARM_BONES[1] * TORSO
        if not scene.behind[side, 1] and _is_handless(scene, side, taken_off):
            joints[[elbow, wrist]], behind[side] = _behind_the_back(scene, side), True
        elif not behind[side, 1]:
            joints[wrist] = _at_its_hand(scene, side)
    return replace(scene, body=replace(scene.body, joints=joints), behind=behind)


def _is_far(scene: Scene, side: int) -> bool:
    """The body is turned to this side, and far enough to hide the elbow."""
    joints, outward = scene.body.joints, 2 * side - 1
    turn = outward * (joints[[Joint.NOSE, Joint.PELVIS], 0] - joints[Joint.NECK, 0]).sum() / TORSO
    elbow = outward * scene.body.on_trunk(joints[ARMS[side][1]])[0]
    return bool(turn > max(TURNED, 2 * elbow - 0.37))


def _is_handless(scene: Scene, side: int, taken_off: list[FineLabel]) -> bool:
    """The forearm is in clothes that come off, and nothing at its end is a hand or could hide one."""
    arm, wrist = scene.arms[side], scene.body.joints[ARMS[side][2]]
    at_end = (np.linalg.norm(scene.cells - wrist, axis=-1) < HAND * TORSO) & (arm.along > ARM_BONES[0])
    on_forearm = (arm.gap < 0.05) & (arm.along > ARM_BONES[0]) & (arm.along < sum(ARM_BONES))
    groups = [FineLabel.HAND, FineLabel.ARM], IN_FRONT, [*taken_off, FineLabel.BACKGROUND]
    skin, front, painted = (coarse(among(scene.labels, group)) for group in groups)
    ends_in_nothing = (skin + 0.15 * front)[at_end].sum() < 2
    is_in_frame = bool(((wrist > 0.1 * TORSO) & (wrist < scene.cells[-1, -1] - HAND * TORSO)).all())
    return bool(is_in_frame and ends_in_nothing and painted[on_forearm].sum() > 0.6 * on_forearm.sum() > 0)


def _at_its_hand(scene: Scene, side: int) -> Array:
    """The wrist, moved to where the hand starts to show: an old sleeve or a pocket may have hidden what lay between."""
    wrist, other = (scene.body.joints[ARMS[n][2]] for n in (side, 1 - side))
    skin = scene.cells[coarse(among(scene.labels, [FineLabel.HAND, FineLabel.ARM])) > 0.5]
    gaps, other_gaps = (np.linalg.norm(skin - joint, axis=1) for joint in (wrist, other))
    gaps[other_gaps < gaps] = np.inf
    if not NEAR * TORSO < (nearest := gaps.min(initial=np.inf)) < HAND * TORSO:
        return wrist
    step = skin[gaps < nearest + NEAR * TORSO].mean(0) - wrist
    return wrist + step * (1 - NEAR * TORSO / nearest)


def _behind_the_back(scene: Scene, side: int) -> Array:
    """The elbow and the wrist. An elbow that hangs beside the body stays."""
    (across, along), own = scene.trunk, scene.body.joints[ARMS[side][1]]
    gaps = (np.hypot(across - (2 * side - 1) * x, along - y) for x, y in (ELBOW, WRIST))
    elbow, wrist = (scene.cells.reshape(-1, 2)[gap.argmin()] for gap in gaps)
    return np.array([own if abs(own[1] - elbow[1]) < 0.2 * TORSO else elbow, wrist])
