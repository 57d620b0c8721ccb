"""Coordinates that follow the body: along and across the torso and each arm."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite.layout import COLUMNS, ROWS
from tryon.perception.framing import SEEN, SHOULDERS
from tryon.perception.heads import ARMS, Joint

ASPECT = torch.tensor([COLUMNS / ROWS, 1])  # window coordinates times this are square
BONE = 0.56  # an upper arm or a forearm, in torso lengths


def completed(joints: Tensor) -> Tensor:
    """(B, J, 3) joints as (B, J, 2) places. A joint that was not found hangs from the one above it."""
    places, seen = joints[..., :2].clone(), joints[..., 2] > SEEN
    down, across = torch.tensor([0, 0.95]), torch.tensor([0.2, 0])
    chain = [
        (Joint.PELVIS, Joint.NECK, down),
        (Joint.LEFT_HIP, Joint.PELVIS, -across),
        (Joint.RIGHT_HIP, Joint.PELVIS, across),
    ]
    for shoulder, elbow, wrist in ARMS:
        chain += [(Joint(elbow), Joint(shoulder), BONE * down), (Joint(wrist), Joint(elbow), BONE * down)]
    for joint, parent, offset in chain:
        places[:, joint] = torch.where(seen[:, joint, None], places[:, joint], places[:, parent] + offset)
    return places


def body_coordinates(places: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """For (N, 2) points: (B, 3, N, 2) as (across, along) on the torso and each arm, and (B, 2, N) gaps to the arms.

    All are in torso lengths. `along` starts at the neck or shoulder, and `across` grows to the picture's right.
    """
    places, points = places * ASPECT, points * ASPECT
    neck = places[:, Joint.NECK]
    spine = places[:, Joint.PELVIS] - neck
    torso = spine.norm(dim=-1)[:, None, None]
    shoulders = (places[:, Joint.RIGHT_SHOULDER] - places[:, Joint.LEFT_SHOULDER]) / SHOULDERS
    sideways = 0.75 * shoulders + 0.25 * _normal(spine)
    on_torso = (points - neck[:, None]) @ torch.linalg.pinv(torch.stack([sideways, spine], 1))
    arms = [_arm_coordinates(places[:, arm] / torso, points / torso) for arm in ARMS]
    return torch.stack([on_torso, arms[0][0], arms[1][0]], 1), torch.stack([arms[0][1], arms[1][1]], 1)


def _arm_coordinates(arm: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    bones = (arm[:, 1:] - arm[:, :2])[:, :, None]  # (B, 2, 1, 2)
    offsets = points[:, None] - arm[:, :2, None]  # (B, 2, N, 2)
    share = (offsets * bones).sum(-1) / bones.square().sum(-1).clamp(min=0.04)
    gaps = (offsets - share.clamp(0, 1)[..., None] * bones).norm(dim=-1)
    across = (offsets * F.normalize(_normal(bones), dim=-1)).sum(-1)
    along = BONE * (share + torch.arange(2)[:, None])
    nearness = (-gaps / (0.02 + 0.1 * gaps.amin(1, keepdim=True))).softmax(1)
    return (nearness[..., None] * torch.stack([across, along], -1)).sum(1), gaps.amin(1)


def _normal(direction: Tensor) -> Tensor:
    return torch.stack([direction[..., 1], -direction[..., 0]], -1)
