"""The trained heads on DINOv2, and the names of what they output."""

from enum import IntEnum

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.compute.layers import Residual, scaled
from tryon.perception.encoder import WIDTH

PERSON_SIZE = (252, 336)
FULL_LENGTH_SIZE = (238, 476)
GARMENT_SIZE = (224, 224)
KINDS = ("upper", "lower", "dress", "other")


class Label(IntEnum):
    BACKGROUND = 0
    HAIR = 1
    UPPER = 2
    LOWER = 3
    DRESS = 4
    ACCESSORY = 5
    SKIN = 6
    FACE = 7
    HAND = 8


CLOTHES = [Label.UPPER, Label.LOWER, Label.DRESS]
# The labels that a garment of each category covers.
WORN = {"upper": [Label.UPPER, Label.DRESS], "lower": [Label.LOWER], "dress": CLOTHES}


class Joint(IntEnum):
    """Left and right are the picture's."""

    NOSE = 0
    NECK = 1
    LEFT_SHOULDER = 2
    LEFT_ELBOW = 3
    LEFT_WRIST = 4
    RIGHT_SHOULDER = 5
    RIGHT_ELBOW = 6
    RIGHT_WRIST = 7
    PELVIS = 8
    LEFT_HIP = 9
    RIGHT_HIP = 10


MIRRORED_JOINTS = [0, 1, 5, 6, 7, 2, 3, 4, 8, 10, 9]
ARMS = ([2, 3, 4], [5, 6, 7])


class Segmenter(nn.Module):
    """Patch features say what is there, and the picture's pixels say where it ends."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(WIDTH, width, 1), Residual(width), Residual(width))
        self.up = nn.Sequential(nn.Conv2d(width, 4 * 48, 1), nn.PixelShuffle(2), Residual(48))
        self.narrow = nn.Conv2d(48, 32, 1)
        self.edges = nn.Sequential(nn.Conv2d(3, 32, 6, stride=4, padding=1), nn.SiLU(), nn.Conv2d(32, 32, 1))
        self.fine = nn.Sequential(Residual(32), Residual(32), nn.Conv2d(32, 4 * classes, 1), nn.PixelShuffle(2))
        self.guess = nn.Conv2d(48, classes, 1)

    def forward(self, features: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """(B, 384, h, w) and (B, 3, H, W) give logits (B, classes, 8h, 8w) and features (B, 48, 2h, 2w)."""
        h, w = features.shape[-2:]
        middle = self.up(self.coarse(features / 2))
        edges = self.edges(3 * scaled(pixels, (16 * h, 16 * w)))
        detail = self.fine(scaled(self.narrow(middle), (4 * h, 4 * w)) + edges)
        return (scaled(self.guess(middle), (8 * h, 8 * w)) + detail).float(), middle


class PersonHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Segmenter(len(Label) + 1, 96)
        self.joints = nn.Sequential(Residual(48), nn.Conv2d(48, len(Joint), 1))

    def forward(self, features: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the labels up to SKIN, of which skin it is (SKIN, FACE, HAND), and of each joint's place."""
        logits, middle = self.segmenter(features, pixels)
        return logits[:, : Label.FACE], logits[:, Label.FACE :], self.joints(middle).float()


class GarmentHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Segmenter(1, 48)
        self.kind = nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * WIDTH, len(KINDS)))

    def forward(self, features: Tensor, cls_token: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the cut-out (B, 8h, 8w) and of KINDS."""
        kind = self.kind(torch.cat([cls_token, features.mean((2, 3))], 1) / 4)
        return self.segmenter(features, pixels)[0][:, 0], kind.float()


class Heads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.person, self.garment = PersonHead(), GarmentHead()


def label_probs(labels: Tensor, skin: Tensor) -> Tensor:
    """(B, len(Label), H, W) probabilities from the person head's two sets of logits."""
    probs = labels.softmax(1)
    return torch.cat([probs[:, : Label.SKIN], probs[:, Label.SKIN :] * skin.softmax(1)], 1)


def joint_log_probs(joints: Tensor) -> Tensor:
    """(B, J, h * w + 1) log-probabilities of each place; the last place means "not in the picture"."""
    return F.pad(joints.flatten(2), (0, 1), value=5.0).log_softmax(-1)
