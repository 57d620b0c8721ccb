"""What the renderer needs from the person photo, whatever the garment and the map."""

from dataclasses import dataclass

import cv2
import numpy as np

from tryon.backbones.lite.background import filled_background
from tryon.backbones.lite.layout import light_of
from tryon.imaging import Array, Box, blur, grow, largest_region, shrink, together, without_specks
from tryon.perception import Subject
from tryon.perception.framing import SEEN, torso_length
from tryon.perception.heads import ARMS, WORN, Joint, Label
from tryon.perception.outlines import sharpened

WORK_WIDTH = 384  # masks are worked out at this width; cloth and photo keep their own resolution
SPECK = 500  # working pixels
WAIST = 0.72  # below the neck, in torso lengths
IN_FRONT = [Label.HAIR, Label.FACE, Label.HAND, Label.ACCESSORY]


@dataclass(frozen=True)
class Scene:
    photo: Array
    box: Box
    category: str
    pixels: Array  # the box at the working size, like the next eight
    labels: Array
    along: Array  # (H, 1): each row's distance below the neck, in torso lengths
    trunk: Array  # where the body surely is, whatever covers it
    arms: Array  # likewise
    old: Array  # the garment to replace
    behind: Array  # 0 on what stays in front: the face, hair, hands and bags, and for a bottom the top and arms
    folds: Array  # light to add to the map's shading
    background: Array  # continued behind the person


def prepare_scene(photo: Array, subject: Subject, category: str) -> Scene:
    box = subject.box
    size = WORK_WIDTH, 512 if category == "upper" else 768
    joints = np.column_stack([(box.locate(subject.joints[:, :2]) + 1) / 2 * size, subject.joints[:, 2]])
    torso = torso_length(joints)
    along = (np.arange(size[1], dtype=np.float32)[:, None] - float(joints[Joint.NECK, 1])) / torso
    pixels = box.cut(photo, size)
    probs = sharpened(subject.probs, pixels)
    labels = probs.argmax(0).astype(np.uint8)
    figure = largest_region(grow(labels != Label.BACKGROUND, 3))
    labels[~figure] = Label.BACKGROUND  # passers-by are left as they are
    if category == "lower":  # the bodice of a dress stays, as a top
        labels = np.where(labels == Label.DRESS, np.where(along > WAIST, Label.LOWER, Label.UPPER), labels)
    old = np.isin(labels, WORN[category])
    front = probs[IN_FRONT].sum(0) * grow(without_specks(np.isin(labels, IN_FRONT), 200), 4)
    if category == "lower":
        front = np.maximum(front, _above_the_waistband(labels, old, joints, along))
    # Next to the old garment a half-covered pixel holds some of its colour, so only sure pixels stay in front.
    behind = (1.25 + 0.75 * np.minimum(4 * blur(old, 1.5), 1) - 2.1 * blur(front * ~old, 0.8)).clip(0, 1)
    behind *= labels != Label.FACE
    behind[: _mouth_row(joints)] = 0
    background, folds = together(
        lambda: filled_background(pixels, shrink(labels == Label.BACKGROUND, 3) & ~grow(old, 4)),
        lambda: _folds(pixels, old & (category == "upper")),  # the creases of trousers do not suit a skirt
    )
    arms = _arms(joints, 0.11, old.shape) & old & (category != "lower")
    trunk = _trunk(joints, figure, category)
    return Scene(photo, box, category, pixels, labels, along, trunk, arms, old, behind, folds, background)


def _trunk(joints: Array, figure: Array, category: str) -> Array:
    torso, neck = torso_length(joints), joints[Joint.NECK, :2]
    pelvis = joints[Joint.PELVIS, :2] if joints[Joint.PELVIS, 2] > SEEN else neck + (0, torso)
    trunk = np.zeros(figure.shape, np.uint8)
    ends = neck + 0.15 * (pelvis - neck), neck + (1.1 if category == "upper" else 0.95) * (pelvis - neck)
    cv2.line(trunk, *(end.round().astype(int).tolist() for end in ends), (1,), max(1, round(0.42 * torso)))
    return (trunk > 0) & shrink(figure, 9)


def _arms(joints: Array, width: float, shape: tuple[int, ...]) -> Array:
    """A line along each arm's joints, `width` torso lengths wide."""
    arms = np.zeros(shape, np.uint8)
    for arm in ARMS:
        points = joints[arm][joints[arm, 2] > SEEN, :2].round().astype(np.int32)
        cv2.polylines(arms, [points], False, (1,), max(1, round(width * torso_length(joints))))
    return arms > 0


def _above_the_waistband(labels: Array, old: Array, joints: Array, along: Array) -> Array:
    """The top, the arms, and all that is higher than the old bottom reached, such as a bare midriff."""
    arms = without_specks(labels == Label.SKIN, 30) & (_arms(joints, 0.24, labels.shape) | (along < 1.05))
    rows = np.flatnonzero(old.sum(1) > 0.15 * torso_length(joints))
    waistband = min(along[rows[0], 0] if len(rows) else 1, 1) - 0.01
    return without_specks(labels == Label.UPPER, SPECK) | arms | (along < waistband)


def _mouth_row(joints: Array) -> int:
    """No garment reaches above this working row, unless an arm is raised."""
    rows, seen = joints[:, 1], joints[:, 2] > SEEN
    raised = seen & (rows < rows[Joint.NECK])
    if not seen[Joint.NOSE] or raised[ARMS[0][1:] + ARMS[1][1:]].any():
        return 0
    return max(0, round(0.8 * rows[Joint.NOSE] + 0.2 * rows[Joint.NECK]))


def _folds(pixels: Array, old: Array) -> Array:
    """The broad creases of a plain old garment, which follow this body. None if a print or lace might show through."""
    inside = shrink(old, 5)
    if not inside.any():
        return np.zeros(old.shape, np.float32)
    light, weight = light_of(pixels), shrink(old, 2)
    near, wide = (blur(light * weight, sigma) / (blur(weight, sigma) + 1e-4) for sigma in (2.5, 12))
    hues = pixels[inside] - pixels[inside].mean(-1, keepdims=True)
    tint = np.quantile(np.abs(hues - np.median(hues, 0)).max(-1), 0.99) / 40
    detail = max(np.quantile(np.abs(light - near)[inside], 0.995), tint)
    return (near - wide).clip(-0.4, 0.25) * blur(inside, 2.5) * np.clip((0.6 - detail) / 0.2, 0, 1)
