"""A top's map as the upper half of a dress."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite import layout
from tryon.backbones.lite.layout import COLUMNS, ROWS
from tryon.compute.layers import grid, remap
from tryon.datasets.tables import Table
from tryon.imaging import Array
from tryon.perception.heads import Joint
from tryon.training.lite.alignment import align
from tryon.training.lite.skeleton import aspect, completed, on_body

SEAM = 0.62  # below the neck, in torso lengths
HALF_WAIST = 0.28


@dataclass(frozen=True)
class Seam:
    """Where the waist lies on the garment, in its coordinates."""

    u: float
    v: float
    half: float  # its width


def seam_of(dressing: Array, joints: Tensor) -> Seam | None:
    """From the plane that best fits the coordinates above the waist. None if too little cloth shows there."""
    across, along = on_body(joints[None])[0][0, 0].numpy().transpose(2, 0, 1)
    band = (np.abs(across) < 0.2) & (along > SEAM - 0.25) & (along < SEAM + 0.05)
    torso = band & (dressing[layout.CLOTH] > 0) & (dressing[layout.LIMBS].max(0) < 0)
    if torso.sum() <= 0.6 * band.sum():
        return None
    places = np.column_stack([across[torso], along[torso] - SEAM, np.ones(torso.sum())])
    (slope, _), _, (u, v) = np.linalg.lstsq(places, dressing[:2, torso].T)[0]
    return Seam(float(u), float(v), float(slope) * HALF_WAIST) if slope > 0.2 else None


def stance(joints: Tensor) -> Tensor:
    """(B, D): a vector that is near another's when the upper bodies are posed alike, in either kind of window."""
    places = completed(joints)[:, : Joint.LEFT_HIP] * aspect(joints)
    places = places - places[:, Joint.NECK, None]
    return (places / places[:, Joint.PELVIS].norm(dim=-1)[:, None, None]).flatten(1)


def moved_to(figure: Table, wearer: Table) -> Array:
    """The half-length `wearer`'s map, on the full-length `figure`. Each table has one row."""
    here, there = completed(figure["joints"]), completed(wearer["joints"])
    torsos = [(places[0, Joint.PELVIS] - places[0, Joint.NECK])[1] for places in (here, there)]
    scale = torsos[1] / torsos[0] * aspect(figure["joints"]) / aspect(wearer["joints"])

    def in_wearer(at: Tensor) -> Tensor:
        return (at - here[0, Joint.NECK]) * scale + there[0, Joint.NECK]

    at, joints = grid(ROWS, COLUMNS)[None], figure["joints"].clone()
    joints[:, : Joint.LEFT_HIP, :2] = ((there - there[0, Joint.NECK]) / scale + here[0, Joint.NECK])[
        :, : Joint.LEFT_HIP
    ]
    joints[:, : Joint.LEFT_HIP, 2] = 1
    labels = F.grid_sample(wearer["labels"][None].float(), in_wearer(at), "nearest", align_corners=False)[0].byte()
    labels = torch.where(in_wearer(at)[..., 1] < 0.9, labels, figure["labels"])
    no = torch.zeros(1, dtype=torch.bool)
    warp = align(figure | {"tucked": no}, {"labels": labels, "joints": joints, "skirted": no, "bulky": no}, "dress")
    return remap(wearer["map"], in_wearer(at + remap(warp, at).permute(0, 2, 3, 1)))[0].numpy()
