"""From the heads' joints to the windows in which the built-in model sees a person."""

import cv2
import numpy as np
import torch
from torch import Tensor

from tryon.compute.layers import grid
from tryon.imaging import Array, Box, Size, resize
from tryon.perception.heads import ARMS, FineLabel, Joint, joint_log_probs

SEEN = 0.25  # the confidence from which a joint counts as found
SHOULDERS, NECK = 0.63, 0.43  # median shoulder width and nose-to-neck distance, in torso lengths
LONG, MAX_TILES = 2.2, 16  # a photo this many times as long as it is broad is also searched in tiles


def search_windows(size: Size) -> list[Box]:
    """The whole photo, and for a panorama or a long screenshot, tiles that overlap by half."""
    whole, broad, long = Box(0, 0, *size), min(size), max(size)
    if long <= LONG * broad:
        return [whole]
    count = min(MAX_TILES, round(1.5 * long / broad))
    step = long // (count + 1)
    tiles = [(n * step, 2 * step) for n in range(count)]
    return [whole, *(Box(at, 0, n, broad) if size[0] == long else Box(0, at, broad, n) for at, n in tiles)]


def other_people(probs: Array) -> Array:
    """Of (h, w, len(FineLabel)) probabilities: figures that have a face and stand apart from the most prominent one."""
    labels = probs.argmax(-1)
    count, regions = cv2.connectedComponents((labels != FineLabel.BACKGROUND).view(np.uint8))
    central = np.broadcast_to(1.5 - np.abs(np.linspace(-1, 1, labels.shape[1])), labels.shape)
    prominence = np.bincount(regions.ravel(), (central * (regions > 0)).ravel(), count)
    has_face = np.bincount(regions[labels == FineLabel.FACE], minlength=count) > 8
    return (has_face & (prominence < (prominence * has_face).max()))[regions]


def find_joints(logits: Tensor, box: Box, others: Array) -> Array:
    """(J, h, w) logits over the box give (J, 3): x and y in the photo's pixels, and confidence.

    None is on the mask of `others`, or one skeleton would span two people.
    """
    barred = torch.from_numpy(resize(others.astype(np.float32), (logits.shape[2], logits.shape[1])) > 0)
    logits = logits.masked_fill(barred.to(logits.device), -1e4)
    probs = joint_log_probs(logits[None])[0, :, :-1].exp()
    places = grid(logits.shape[1], logits.shape[2], logits.device).flatten(0, 1)
    cells = places * places.new_tensor(logits.shape[:0:-1]) / 2
    near = probs * (torch.cdist(cells[probs.argmax(1)], cells) < 2.5) + 1e-20
    joints = torch.cat([near @ places / near.sum(1, keepdim=True), near.sum(1, keepdim=True)], 1).cpu().numpy()
    joints[:, :2] = (joints[:, :2] + 1) / 2 * box.size + (box.left, box.top)
    return joints


def fused(close: Array, full: Array) -> Array:
    """The joints of two looks at one person. Where they agree it is their mean, and elsewhere the surer one's."""
    close, upper = close[: Joint.LEFT_KNEE], full[: Joint.LEFT_KNEE]
    share = upper[:, 2:] ** 2 / (upper[:, 2:] ** 2 + 1.5 * close[:, 2:] ** 2 + 1e-9)
    agree = np.linalg.norm(close[:, :2] - upper[:, :2], axis=1, keepdims=True) < 0.2 * torso_length(close)
    return np.vstack([close + np.where(agree, share, share.round()) * (upper - close), full[Joint.LEFT_KNEE :]])


def torso_length(joints: Array) -> float:
    """Neck to pelvis, in the unit of `joints` (J, 3); steadied by the shoulders and head, which every portrait has."""

    def span(a: Joint, b: Joint) -> float:
        return float(np.linalg.norm(joints[a, :2] - joints[b, :2]) * (min(joints[[a, b], 2]) > SEEN))

    spine, head = span(Joint.NECK, Joint.PELVIS), span(Joint.NOSE, Joint.NECK) / NECK
    shoulders = span(Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER) / SHOULDERS
    guesses = (spine, 4), (shoulders * (shoulders > 0.45 * max(spine, head)), 2), (head, 1)  # not if seen from the side
    return sum(length * weight for length, weight in guesses) / max(1, sum(w for length, w in guesses if length))


def upper_body_box(joints: Array) -> Box:
    """A 3:4 window from the crown to mid-thigh, widened if the arms need it. `joints` are in pixels."""
    torso, x, reach, rise = _extent(joints)
    height = max(2.1 * torso, 2 * reach / 0.75, rise + 1.53 * torso)
    top = joints[Joint.NECK, 1] - max(0.27 * height, rise)
    return Box.around(x, top + height / 2, 0.75 * height, height)


def full_length_box(joints: Array, torsos: float) -> Box:
    """A 1:2 window from the crown down, `torsos` high, widened if the arms need it."""
    torso, x, reach, rise = _extent(joints)
    above = max(0.68 * torso, rise)
    height = max(above + (torsos - 0.68) * torso, 4 * reach)
    return Box.around(x, joints[Joint.NECK, 1] - above + height / 2, height / 2, height)


def _extent(joints: Array) -> tuple[float, float, float, float]:
    """The torso's length and its middle's x, and how far the arms reach sideways and rise above the neck."""
    torso, neck = torso_length(joints), joints[Joint.NECK]
    x = (neck[0] + joints[Joint.PELVIS, 0]) / 2 if joints[Joint.PELVIS, 2] > SEEN else neck[0]
    arms = joints[ARMS[0] + ARMS[1]]
    arms = arms[arms[:, 2] > SEEN]
    reach, rise = np.abs(arms[:, 0] - x).max(initial=0), (neck[1] - arms[:, 1]).max(initial=0)
    return torso, x, reach + 0.1 * torso, rise + 0.1 * torso
