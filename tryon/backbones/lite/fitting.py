"""From a dressing map to cloth that fits this person's outline, on the scene's coarse cells."""

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite import guides
from tryon.backbones.lite.drape import Garment, drape
from tryon.backbones.lite.guides import COARSE, FLANK, TIP, among, coarse, coarse_size, padded
from tryon.backbones.lite.layout import Dressing
from tryon.backbones.lite.painter import MULTIPLE, Painter
from tryon.backbones.lite.scene import TORSO, Scene
from tryon.backbones.lite.undressing import RIM, Undressing
from tryon.compute.layers import remap, scaled, warp
from tryon.imaging import Array, Box, grow, largest_region, size_of, smoothed
from tryon.perception.body import ARM_BONES
from tryon.perception.heads import FineLabel

REACH = 0.25  # from its bones, in torso lengths: further off, the coordinates of a limb mean nothing
GIVE = 0.13 * TORSO / COARSE  # the most cells by which a side is let out
ARMPIT = 0.15  # along an arm, where it may go behind the body
HIPS = [FineLabel.BOTTOM, FineLabel.DRESS, FineLabel.LEG]


def on_scene(latents: Tensor, box: Box, scene: Scene, garment: Garment, draped: bool) -> Dressing:
    """`latents` cover the `box`. The drape goes on past its edges, as a long coat does.

    A sleeve goes behind the body with its arm.
    """
    points = scene.cells
    at = box.locate(points * np.divide(scene.box.size, size_of(scene.labels)) + (scene.box.left, scene.box.top))
    hung = torch.from_numpy(drape(garment, scene.body, points))[None] if draped else None
    dressing = Dressing.of(remap(latents, torch.from_numpy(at)[None]), hung)
    limbs = scene.legs if garment.pattern.has_legs else scene.arms
    reach = [np.full(at.shape[:2], 9), *((REACH + 0.1 * limb.along.clip(0, 1) - limb.gap) / 0.06 for limb in limbs)]
    reach = np.array(reach, np.float32) - 99 * (np.abs(at).max(-1) > 1) * (not draped)
    dressing = dressing._replace(shown=dressing.shown.minimum(torch.from_numpy(reach).float()))
    across, _ = scene.trunk
    for side in np.flatnonzero(scene.behind.any(1)) if garment.category != "lower" else []:
        along, end = limbs[side].along, TIP if scene.behind[side, 1] else ARM_BONES[0]
        dressing.limbs[0, side].clamp_(max=torch.from_numpy(np.maximum(ARMPIT - along, along - end) / 0.1))
        if scene.behind[side, 1]:
            hidden = np.minimum((along - ARM_BONES[0]) / 0.1, (FLANK - np.abs(across)) / 0.06)
            dressing.shown[0, 1 + side].clamp_(max=torch.from_numpy(-hidden))
    return dressing


def fitted(
    painter: Painter, scene: Scene, undressing: Undressing, garment: Garment, dressing: Dressing, under: Array
) -> Dressing:
    """The painter moves all the pieces together. Then the body is let out, if it does not enclose the hips.

    `under` is the cloth on the hips that it goes over, beside the person's own bottom.
    """
    labels, (columns, rows) = scene.labels, coarse_size(scene.labels)
    finer = Dressing(*(scaled(field, (2 * rows, 2 * columns)) for field in dressing))
    cloth = scaled(finer.alphas(garment.alphas).amax(1, keepdim=True), (rows, columns))[0, 0].numpy()
    hidden = grow(undressing.old | undressing.top, RIM) & ~undressing.front
    kept = np.where(under, np.uint8(FineLabel.BOTTOM), np.where(hidden, np.uint8(FineLabel.BACKGROUND), labels))
    figure = coarse((labels != FineLabel.BACKGROUND) | under)
    bulky = coarse(undressing.old & (labels == FineLabel.OUTER))
    given = guides.fitting_guides(cloth, figure, bulky, kept, scene.bones)
    flow = painter.fit(painter.batch_of(padded(given, MULTIPLE // 2)))[..., :rows, :columns].permute(0, 2, 3, 1).cpu()
    dressing = Dressing(*(warp(field, flow) for field in dressing))
    if garment.pattern.has_legs:
        return dressing
    body, hips = dressing.alphas(garment.alphas)[0, 0].numpy() > 0.5, coarse(among(kept, HIPS)) > 0.4
    flow = torch.from_numpy(letting_out(largest_region(body), hips))
    dressing.coordinates[:, :2] = warp(dressing.coordinates[:, :2], flow[None])
    return dressing


def letting_out(cloth: Array, hips: Array) -> Array:
    """(h, w, 2): the flow that widens each row of the `cloth` over the `hips`, and fades out above them."""
    x, flow = np.arange(cloth.shape[1]), np.zeros((*cloth.shape, 2), np.float32)
    if not (both := cloth.any(1) & hips.any(1)).any():
        return flow
    middle, rows = np.nonzero(cloth[both])[1].mean(), np.arange(len(cloth))
    for outward in (middle - x, x - middle):
        own, needed = ((mask * outward).max(1) for mask in (cloth, hips))
        own = np.maximum.accumulate(own * (rows >= both.argmax() - 3))  # a curved hem is not a narrow one
        short = (needed + 0.3 - own).clip(0, GIVE) * both
        short = smoothed((short * (1.25 - (rows - rows[:, None]) / 14).clip(0, 1)).max(1), 2)
        reach = (own.max() + short[:, None]).clip(min=0.5)
        flow[..., 0] -= np.sign(x - middle) * short[:, None] * (outward / reach).clip(0, 1)
    return flow
