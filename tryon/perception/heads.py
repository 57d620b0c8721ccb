"""The trained heads on DINOv2, and the names of what they output."""

from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.compute.layers import Residual, zeroed
from tryon.perception.encoder import WIDTH
from tryon.perception.pooling import AffinityPooling
from tryon.perception.segmenter import Segmenter, Shape

PERSON_SIZE = (252, 336)
FULL_LENGTH_SIZE = (238, 476)
GARMENT_SIZE = (224, 224)
GARMENT_PIXELS = (384, 384)  # the garment head reads edges from a larger picture than DINOv2 is given
SHAPES = {
    "person": Shape(layers=3, width=192, blocks=2, middle=64, cells=4),
    "garment": Shape(layers=3, width=128, blocks=1, middle=48, cells=6),
}


class FineLabel(IntEnum):
    """What the person head tells apart. Those from TORSO on are skin."""

    BACKGROUND = 0
    HAIR = 1
    OUTER = 2
    TOP = 3
    BOTTOM = 4
    DRESS = 5
    LEGWEAR = 6
    SHOES = 7
    CARRIED = 8
    ACCESSORY = 9  # hats, glasses and jewellery
    TORSO = 10  # with the neck
    FACE = 11
    HAND = 12
    ARM = 13
    LEG = 14


GARMENT_LABELS = slice(FineLabel.OUTER, FineLabel.LEGWEAR + 1)
GARMENTS = list(FineLabel)[GARMENT_LABELS]


class Label(IntEnum):
    """Groups of fine labels, by what a try-on does with them. Those from SKIN on are skin."""

    BACKGROUND = 0
    HAIR = 1
    UPPER = 2
    LOWER = 3
    DRESS = 4
    ACCESSORY = 5
    SKIN = 6
    FACE = 7
    HAND = 8


FINE_LABELS = {
    Label.BACKGROUND: [FineLabel.BACKGROUND],
    Label.HAIR: [FineLabel.HAIR],
    Label.UPPER: [FineLabel.TOP, FineLabel.OUTER],
    Label.LOWER: [FineLabel.BOTTOM, FineLabel.LEGWEAR],
    Label.DRESS: [FineLabel.DRESS],
    Label.ACCESSORY: [FineLabel.ACCESSORY, FineLabel.SHOES, FineLabel.CARRIED],
    Label.SKIN: [FineLabel.TORSO, FineLabel.ARM, FineLabel.LEG],
    Label.FACE: [FineLabel.FACE],
    Label.HAND: [FineLabel.HAND],
}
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
    LEFT_KNEE = 11
    LEFT_ANKLE = 12
    RIGHT_KNEE = 13
    RIGHT_ANKLE = 14


MIRRORED_JOINTS = [0, 1, 5, 6, 7, 2, 3, 4, 8, 10, 9, 13, 14, 11, 12]
ARMS = ([2, 3, 4], [5, 6, 7])
WRISTS = [Joint.LEFT_WRIST, Joint.RIGHT_WRIST]
LEGS = ([9, 11, 12], [10, 13, 14])


class Kind(IntEnum):
    """What a garment photo shows."""

    TOP = 0
    OUTER = 1
    LEGGED = 2  # trousers or shorts
    SKIRT = 3
    DRESS = 4  # or a two-piece set
    OTHER = 5  # such as shoes or a hat
    WORN = 6  # a dressed person, or part of one
    CLOSE_UP = 7


KINDS = {"upper": [Kind.TOP, Kind.OUTER], "lower": [Kind.LEGGED, Kind.SKIRT], "dress": [Kind.DRESS]}


class Part(IntEnum):
    """Of a garment, in its photo. A limb is a sleeve or a trouser leg, on the picture's left or right."""

    BODY = 0
    LEFT_LIMB = 1
    RIGHT_LIMB = 2
    HOOD = 3
    INSIDE = 4  # what a wearer would hide, such as the back of the neck


class PersonOutput(NamedTuple):
    labels: Tensor  # logits for `label_log_probs`
    joints: Tensor  # for `joint_log_probs`
    seated: Tensor  # (B,) logits
    away: Tensor  # (B,) logits that the person is seen from behind
    behind: Tensor  # (B, 2) logits that each wrist is behind the body
    unpooled: Tensor  # the segmenter's own `labels`
    embedding: Tensor  # for `pooling.affinity`


class PersonHead(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.segmenter = Segmenter(len(FineLabel) + 1, shape)
        self.joints = nn.Sequential(Residual(shape["middle"]), nn.Conv2d(shape["middle"], len(Joint), 1))
        self.behind = nn.Linear(shape["middle"], 1)
        self.pooling = AffinityPooling(self.segmenter.channels, FineLabel.TORSO + 1, GARMENT_LABELS)
        self.seated, self.away = _probe(1), _probe(1)

    def forward(self, features: Tensor, cls_token: Tensor, pixels: Tensor) -> PersonOutput:
        unpooled, _, middle = self.segmenter(features, pixels)
        labels, embedding = self.pooling(unpooled, features, pixels)
        seated, away = (probe(_pooled(features, cls_token))[:, 0].float() for probe in (self.seated, self.away))
        joints = self.joints(middle).float()
        at_wrists = joints[:, WRISTS].detach().flatten(2).softmax(2) @ middle.flatten(2).mT.float()
        return PersonOutput(labels, joints, seated, away, self.behind(at_wrists)[..., 0].float(), unpooled, embedding)


class GarmentHead(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.segmenter = Segmenter(1 + len(Part), shape)
        self.kind = _probe(len(Kind))
        self.outline = zeroed(nn.Linear(shape["width"], len(Kind)))
        self.on_sale = zeroed(nn.Linear(2 * WIDTH + shape["width"], Kind.OTHER))

    def forward(self, features: Tensor, cls_token: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the matte and then each Part (B, 6, H, W), of each Kind, and of which a model's photo sells."""
        logits, coarse, _ = self.segmenter(features, pixels)
        pooled, outline = _pooled(features, cls_token), coarse.mean((2, 3))
        kinds, on_sale = self.kind(pooled) + self.outline(outline), self.on_sale(torch.cat([pooled, outline], 1))
        return logits, kinds.float(), on_sale.float()


class Heads(nn.Module):
    def __init__(self, shapes: dict[str, Shape] = SHAPES) -> None:
        super().__init__()
        self.shapes, self.person, self.garment = shapes, PersonHead(shapes["person"]), GarmentHead(shapes["garment"])


def label_log_probs(logits: Tensor) -> Tensor:
    """(B, len(FineLabel), ...) from the person head's logits, which first say what is skin and then which skin."""
    labels, skin = logits[:, : FineLabel.TORSO + 1].log_softmax(1), logits[:, FineLabel.TORSO + 1 :].log_softmax(1)
    return torch.cat([labels[:, :-1], labels[:, -1:] + skin], 1)


def part_log_probs(logits: Tensor) -> Tensor:
    """(B, 1 + len(Part), ...) from the garment head's logits: the backdrop, and then each Part."""
    return torch.cat([F.logsigmoid(-logits[:, :1]), F.logsigmoid(logits[:, :1]) + logits[:, 1:].log_softmax(1)], 1)


def joint_log_probs(joints: Tensor) -> Tensor:
    """(B, J, h * w + 1) for each place; the last place means "not in the picture"."""
    return F.pad(joints.flatten(2), (0, 1), value=5.0).log_softmax(-1)


def _probe(outputs: int) -> nn.Module:
    return nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * WIDTH, outputs))


def _pooled(features: Tensor, cls_token: Tensor) -> Tensor:
    return torch.cat([cls_token, features[:, :WIDTH].mean((2, 3))], 1) / 4
