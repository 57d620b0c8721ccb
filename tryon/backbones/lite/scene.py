"""The person photo at the painter's scale, with its labels."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from tryon.backbones.lite.guides import COARSE, bone_maps, coarse_size
from tryon.imaging import Array, Box, Size, grow, pixel_centres, resize, size_of, touching
from tryon.perception import Subject
from tryon.perception.body import Body, OnLimb
from tryon.perception.framing import torso_length
from tryon.perception.heads import FINE_LABELS, FineLabel, Joint, Label
from tryon.perception.matting import Matting, Region, labels_of
from tryon.perception.subjects import GROUPING

TORSO = 144  # working pixels in a torso length
LABELLED, MATTED = 96, 240  # pixels in a torso length at which labels are merged, and at most moved onto edges
THICK = 0.8  # the coverage from which hair hides what is behind it
REACH = 1.11  # to each side of the neck, in torso lengths


@dataclass(frozen=True)
class Scene:
    photo: Array
    box: Box  # within the photo
    pixels: Array  # the box at the working size
    labels: Array  # values of FineLabel, at the working size
    coverage: Array  # (len(Region), H, W), at a size of its own that may be finer
    body: Body  # in working pixels
    behind: Array  # (2, 2): whether each arm's upper bone and forearm are behind the body

    @cached_property
    def cells(self) -> Array:
        """(h, w, 2): the centres of the coarse cells, on which the next four are."""
        return pixel_centres(coarse_size(self.labels), COARSE)

    @cached_property
    def trunk(self) -> tuple[Array, Array]:
        return self.body.on_trunk(self.cells)

    @cached_property
    def arms(self) -> list[OnLimb]:
        return self.body.on_arms(self.cells)

    @cached_property
    def legs(self) -> list[OnLimb]:
        return self.body.on_legs(self.cells)

    @cached_property
    def bones(self) -> Array:
        return bone_maps(self.arms, self.legs, *self.trunk)


def shows_more(photo: Array, subject: Subject) -> bool:
    """Of the person, than the close look does."""
    return len(photo) > subject.box.top + 1.05 * subject.box.height


def prepare_scene(photo: Array, looks: list[Subject], matting: Matting) -> Scene:
    """`looks` are the close one, and one at full length if that is needed."""
    joints = looks[-1].joints
    torso, box = torso_length(joints), _box(looks, size_of(photo))

    def size_at(scale: float) -> Size:
        width, height = (COARSE * max(1, round(side * scale / torso / COARSE)) for side in box.size)
        return width, height

    fine_probs, size = _merged(looks, box, size_at(LABELLED)), size_at(TORSO)
    probs = fine_probs @ GROUPING
    coverage = matting.coverage(box.cut(photo, size_at(np.clip(torso, TORSO, MATTED))), probs)
    coarse = labels_of(_regions(np.array([resize(share, size) for share in coverage])), probs)
    likeliest = [np.array(group, np.uint8)[fine_probs[..., group].argmax(-1)] for group in FINE_LABELS.values()]
    labels = np.choose(coarse, [resize(label, size, nearest=True) for label in likeliest])
    body, spine = Body.of(joints).within(box, size), np.zeros(labels.shape, np.uint8)
    cv2.polylines(spine, [body.joints[[Joint.NOSE, Joint.NECK, Joint.PELVIS]].round().astype(np.int32)], False, (1,), 9)
    labels[~touching(grow(coarse != Label.BACKGROUND, 2), spine > 0)] = FineLabel.BACKGROUND  # others stay as they are
    return Scene(photo, box, box.cut(photo, size), labels, coverage, body, np.column_stack(2 * [looks[0].behind]))


def _regions(coverage: Array) -> Array:
    """The largest at each pixel, or what shows through thin hair: the hair is laid over whatever takes its place."""
    behind = coverage[: Region.HAIR].argmax(0)
    return np.where(coverage[Region.HAIR] > np.where(behind == Region.BACKGROUND, 0.5, THICK), Region.HAIR, behind)


def _box(looks: list[Subject], photo: Size) -> Box:
    """All that was looked at, and room for a wide skirt."""
    joints = looks[0].joints
    middle, reach = joints[Joint.NECK, 0], REACH * torso_length(joints)
    left = max(0, min(round(middle - reach), *(look.box.left for look in looks)))
    right = min(photo[0], max(round(middle + reach), *(look.box.left + look.box.width for look in looks)))
    top, last = max(0, looks[0].box.top), looks[-1].box
    bottom = min(photo[1], last.top + round(last.height * (1 if len(looks) > 1 else 1.05)))
    return Box(left, top, right - left, bottom - top)


def _merged(looks: list[Subject], box: Box, size: Size) -> Array:
    """(h, w, len(FineLabel)): the mean of the looks. The closer one counts for more, but not near its borders."""
    total = np.zeros((*size[::-1], len(FineLabel)), np.float32)
    total[..., FineLabel.BACKGROUND] = 1e-3
    points = pixel_centres(size) * np.divide(box.size, size) + (box.left, box.top)
    for look, weight in zip(looks, (2, 1), strict=False):
        at = look.box.locate(points)
        inside = (12 * (1 - np.abs(at))).clip(0.01, 1)
        inside[..., 0] *= np.abs(at[..., 0]) < 1
        inside[..., 1] *= np.abs(at[..., 1]) < 1.1
        total += look.fine_probs_over(box, size) * (weight * inside[..., :1] * inside[..., 1:])
    return total / total.sum(-1, keepdims=True)
