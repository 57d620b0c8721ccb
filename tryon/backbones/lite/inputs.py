"""What the network sees of each photo. Training stores exactly this."""

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite.drape import Garment, drape_in
from tryon.backbones.lite.layout import COLUMNS, GARMENT_SIDE, ROWS
from tryon.compute.layers import scaled
from tryon.imaging import resize
from tryon.perception import Cutout, Subject
from tryon.perception.encoder import stored_features


def person_inputs(subject: Subject) -> dict[str, Tensor]:
    """Features (24, 18, 384) and RGB bytes (128, 96, 3). No labels. A full-length window is stretched."""
    pixels = torch.from_numpy(resize(subject.pixels, (COLUMNS, ROWS)))
    return {"person_features": stored_features(scaled(subject.features[None], (24, 18))[0]), "person_pixels": pixels}


def person_labels(subject: Subject) -> dict[str, Tensor]:
    """Those, with the labels (128, 96) and the joints in -1..1, from which true maps are made."""
    labels = resize(subject.probs, (COLUMNS, ROWS)).argmax(-1).astype(np.uint8)
    joints = np.column_stack([subject.box.locate(subject.joints[:, :2]), subject.joints[:, 2]]).astype(np.float32)
    return person_inputs(subject) | {"labels": torch.from_numpy(labels), "joints": torch.from_numpy(joints)}


def cutout_inputs(cutout: Cutout) -> dict[str, Tensor]:
    """Features (16, 16, 384) and RGBA bytes (128, 128, 4)."""
    rgba = np.dstack([cutout.pixels, (255 * cutout.alpha).round().astype(np.uint8)])
    pixels = torch.from_numpy(resize(rgba, (GARMENT_SIDE, GARMENT_SIDE)))
    return {"garment_features": stored_features(cutout.features), "garment_pixels": pixels}


def drape_inputs(subject: Subject, garment: Garment) -> dict[str, Tensor]:
    """The garment's plain drape (DRAPE, 128, 96), and its pieces' alphas as bytes (128, 128, 3)."""
    return {"drape": torch.from_numpy(drape_in(subject.box, garment, subject.joints)).half()} | piece_inputs(garment)


def piece_inputs(garment: Garment) -> dict[str, Tensor]:
    alphas = (255 * garment.pieces.alphas).round().astype(np.uint8)
    return {"garment_pieces": torch.from_numpy(resize(alphas, (GARMENT_SIDE, GARMENT_SIDE)))}
