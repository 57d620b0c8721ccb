"""The smooth warp that puts one person in another's place."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite.layout import COLUMNS, ROWS
from tryon.compute.layers import grid, remap
from tryon.datasets.tables import Table
from tryon.perception.framing import SEEN
from tryon.perception.heads import ARMS, Joint, Label

SIZE = (ROWS // 4, COLUMNS // 4)
BONES = ([2, 3, 5, 6], [3, 4, 6, 7])
# How far each landmark may miss: the middles of BONES, the hem, and the joints.
SLACK = torch.tensor([0.02] * 4 + [0.01] + [0.1, 0.02] + [0.01] * 6 + [1] * 3)
HEM = 4


def is_top(labels: Tensor) -> Tensor:
    return (labels == Label.UPPER) | (labels == Label.DRESS)


def completed(joints: Tensor) -> Tensor:
    """(B, J, 3) joints as (B, J, 2) places. A joint that was not found hangs from the one above it."""
    places, seen = joints[..., :2].clone(), joints[..., 2] > SEEN
    chain: list[tuple[int, int, float, float]] = [(Joint.PELVIS, Joint.NECK, 0, 0.95)]
    chain += [(Joint.LEFT_HIP, Joint.PELVIS, -0.2, 0), (Joint.RIGHT_HIP, Joint.PELVIS, 0.2, 0)]
    chain += [(arm[n + 1], arm[n], 0, 0.53) for arm in ARMS for n in (0, 1)]
    for joint, parent, *offset in chain:
        places[:, joint] = places[:, joint].where(seen[:, joint, None], places[:, parent] + joints.new_tensor(offset))
    return places


def hems(people: Table) -> Tensor:
    """(B,): the y of the top's lower edge."""
    top = is_top(people["labels"][:, :, COLUMNS // 2 - 12 : COLUMNS // 2 + 12]).float().mean(2) > 0.4
    return torch.where(top, grid(ROWS, 1)[:, 0, 1], -0.2).amax(1)


def align(wearers: Table, stand_ins: Table) -> Tensor:
    """(B, 2, 64, 48): from each place in the wearer's window, the step to the matching place in the stand-in's."""
    source, target = _landmarks(wearers), _landmarks(stand_ins)
    # A tucked top ends at the waistband that the stand-in shows, and a loose one covers the old hem if it can.
    lower_by, slack = target[:, HEM, 1] - source[:, HEM, 1], SLACK.repeat(len(source), 1)
    meet = torch.where(wearers["tucked"], lower_by.abs() < 0.3, (lower_by > 0) & (lower_by < 0.2))
    slack[~meet, HEM] = 1e3
    weights = torch.linalg.solve(_kernel(source, source) + slack.diag_embed(), target - source)
    warp = (_kernel(grid(*SIZE).view(1, -1, 2), source) @ weights).transpose(1, 2).unflatten(2, SIZE)
    return _snapped(warp, _shapes(wearers), _shapes(stand_ins))


def _landmarks(people: Table) -> Tensor:
    places = completed(people["joints"])
    hem = torch.stack([places[:, Joint.PELVIS, 0], hems(people)], 1)
    return torch.cat([(places[:, BONES[0]] + places[:, BONES[1]]) / 2, hem[:, None], places], 1)


def _kernel(a: Tensor, b: Tensor) -> Tensor:
    gap = (a[:, :, None] - b[:, None]).norm(dim=-1) / 0.45
    return 1 + (1 + gap) * (-gap).exp()


def _shapes(people: Table) -> Tensor:
    """(B, 4, 64, 48) soft masks of the figure, the face, the hands, and what hides the figure's outline."""
    labels = people["labels"]
    figure = (labels != Label.BACKGROUND) & (labels != Label.HAIR) & (labels != Label.ACCESSORY)
    ends, hiding = labels == Label.HAND, labels == Label.HAIR
    hiding |= is_top(labels) & people["bulky"][:, None, None]  # a coat's outline is not the body's
    return F.avg_pool2d(torch.stack([figure, labels == Label.FACE, ends, hiding], 1).float(), 4, 2, 1)


def _snapped(warp: Tensor, fixed: Tensor, moving: Tensor) -> Tensor:
    """Demons registration. It is blurred enough to centre a limb and match the build, but not to match a sleeve."""
    size = fixed.shape[-2:]
    at, unit = grid(*size), 2 / torch.tensor(size[::-1]).view(2, 1, 1)
    down, across = ((-((torch.arange(n) - torch.arange(n)[:, None]) ** 2) / (2 * 3.0**2)).softmax(1) for n in size)
    fixed_slope = torch.stack(torch.gradient(fixed[:, :3], dim=(3, 2)), 2)
    warp = F.interpolate(warp, size, mode="bilinear")
    for _ in range(6):
        moved = remap(moving, at + warp.permute(0, 2, 3, 1))
        clear = ((1 - fixed[:, 3:]) * (1 - moved[:, 3:]))[:, None]
        gap = (fixed - moved)[:, :3, None]
        pull = (clear * gap * fixed_slope).sum(1)
        firmness = (clear * fixed_slope.square()).sum((1, 2))[:, None]
        warp = warp + unit * (down @ pull @ across.T) / (down @ firmness @ across.T + 0.012)
    return warp
