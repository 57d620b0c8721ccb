"""Coordinates that follow the body: along and across the torso and each arm."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite.layout import COLUMNS, ROWS
from tryon.compute.layers import grid
from tryon.perception.framing import SEEN, SHOULDERS
from tryon.perception.heads import ARMS, LEGS, Joint, Label

BONE = 0.56  # an upper arm or a forearm, in torso lengths
TO_ANKLE = 2.65  # the neck to the ankles, in torso lengths
KNEE, ANKLE = 0.69, 0.93  # from the neck to the soles


def is_full_length(joints: Tensor) -> bool:
    return joints.shape[1] > Joint.LEFT_KNEE


def aspect(joints: Tensor) -> Tensor:
    """Window coordinates times this are square."""
    return joints.new_tensor([1 / 2 if is_full_length(joints) else COLUMNS / ROWS, 1])


def with_legs(joints: Tensor, labels: Tensor, soles: Tensor, skirted: Tensor) -> Tensor:
    """(B, 15, 3). The leg joints are the quartiles of the legs' labels at their height.

    A knee under a skirt or a coat lies between its hip and ankle.
    """
    x, y = grid(ROWS, COLUMNS).unbind(-1)
    neck, hips = joints[:, Joint.NECK, 1], completed(joints)[:, [leg[0] for leg in LEGS], 0]
    plain = (labels == Label.SKIN) | ((labels == Label.LOWER) & ~skirted[:, None, None])

    def quartiles(share: float, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        height = neck.lerp(soles, share)
        band = mask & ((y - height[:, None, None]).abs() < 0.04) & ((x - hips.mean(1)[:, None, None]).abs() < 0.6)
        across = torch.where(band, x, torch.nan).flatten(1).nanquantile(torch.tensor([0.25, 0.75]), 1).T
        return across, height[:, None].expand(-1, 2), band.sum((1, 2))[:, None].expand(-1, 2) > 50

    ankle_x, ankle_y, _ = quartiles(ANKLE, labels >= Label.LOWER)
    ankle_x = torch.where(ankle_x.isnan(), hips, ankle_x)
    knee_x, knee_y, knee_seen = quartiles(KNEE, plain)
    knee_x = torch.where(knee_seen, knee_x, (hips + ankle_x) / 2)
    knees, ankles = (torch.stack([a, b, torch.ones_like(a)], -1) for a, b in ((knee_x, knee_y), (ankle_x, ankle_y)))
    return torch.cat([joints, torch.stack([knees, ankles], 2).flatten(1, 2)], 1)


def completed(joints: Tensor) -> Tensor:
    """(B, J, 3) joints as (B, J, 2) places. A joint that was not found hangs from the one above it."""
    places, seen = joints[..., :2].clone(), joints[..., 2] > SEEN
    down, across = joints.new_tensor([[0, 0.53 if is_full_length(joints) else 0.95], [0.2, 0]])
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


def on_body(joints: Tensor) -> tuple[Tensor, Tensor]:
    """`body_coordinates` of each place in the map: (B, 3, H, W, 2) and (B, 2, H, W)."""
    body, gaps = body_coordinates(completed(joints), grid(ROWS, COLUMNS).flatten(0, 1))
    return body.unflatten(2, (ROWS, COLUMNS)), gaps.unflatten(2, (ROWS, COLUMNS))


def body_coordinates(places: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """For (N, 2) points: (B, 3, N, 2) as (across, along) on the torso and each arm, and (B, 2, N) gaps to the arms.

    All are in torso lengths. `along` starts at the neck or shoulder, and `across` grows to the picture's right.
    """
    places, points = places * aspect(places), points * aspect(places)
    neck = places[:, Joint.NECK]
    spine = places[:, Joint.PELVIS] - neck
    shoulders = (places[:, Joint.RIGHT_SHOULDER] - places[:, Joint.LEFT_SHOULDER]) / SHOULDERS
    if is_full_length(places):  # a tilt or a misjudged length would grow all the way down to the feet
        spine[:, 1] = (places[:, LEGS[0][2], 1] - neck[:, 1]) / TO_ANKLE
        shoulders[:, 1] *= 0.3
    torso = spine.norm(dim=-1)[:, None, None]
    sideways = 0.75 * shoulders + 0.25 * _normal(spine)
    frame = torch.linalg.pinv(torch.stack([sideways, spine], 1))
    on_torso = (points - neck[:, None]) @ frame
    if is_full_length(places):  # below the pelvis, the body goes on toward the ankles
        feet = (places[:, [leg[2] for leg in LEGS]].mean(1) - neck)[:, None] @ frame
        below = (on_torso[..., 1] - 1).clamp(min=0) / (feet[..., 1] - 1).clamp(min=0.5)
        on_torso[..., 0] -= below * feet[..., 0]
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
