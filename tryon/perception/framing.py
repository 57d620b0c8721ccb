"""From the heads' joints to the windows in which the built-in model sees a person."""

import cv2
import numpy as np
import torch
from torch import Tensor

from tryon.compute.layers import grid
from tryon.imaging import Array, Box, grow, largest_region, resize, size_of
from tryon.perception.heads import ARMS, Joint, Label, joint_log_probs

SEEN = 0.25  # the confidence from which a joint counts as found
SHOULDERS, NECK = 0.63, 0.43  # median shoulder width and nose-to-neck distance, in torso lengths
NECK_REACH = 1.7  # the neck and shoulders lie at most this many face sizes below the chin


def find_joints(logits: Tensor, labels: Array) -> Array:
    """(J, h, w) logits and the labels' (H, W, L) probabilities give (J, 3): x and y in -1..1, and confidence.

    The joints were learnt on tops alone, so a long dress can pass for a torso of its own. The face rules that out.
    """
    body = grow(largest_region(resize(labels[..., Label.BACKGROUND], (logits.shape[2], logits.shape[1])) < 0.6), 2)
    allowed, face = (
        np.repeat(body[None], len(Joint), 0),
        _face(labels, resize(body.view(np.uint8), size_of(labels)) > 0),
    )
    if face:
        x, chin, size = face
        below = ((np.arange(len(body)) + 0.5) / len(body) * len(labels) - chin)[:, None] / size
        allowed[[Joint.NOSE, Joint.NECK, Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER]] &= below < NECK_REACH
        allowed[Joint.PELVIS :] &= below > NECK_REACH
    joints = _peaks(logits.masked_fill(~torch.from_numpy(allowed).to(logits.device), -30))
    if face and joints[Joint.NECK, 2] <= SEEN < joints[Joint.NOSE, 2] and chin + size < len(labels):
        joints[Joint.NECK] = *(np.divide((x, chin + 0.6 * size), size_of(labels)) * 2 - 1), 2 * SEEN
    return joints


def _face(labels: Array, body: Array) -> tuple[float, float, float] | None:
    """The x and the chin's y of the highest face on the body, and the side of a square as large."""
    mask = (labels[..., Label.FACE] > 0.5) & body
    _, _, stats, middles = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    faces = [n for n in range(1, len(stats)) if stats[n, cv2.CC_STAT_AREA] > max(20, 0.2 * mask.sum())]
    if not faces:
        return None
    n = min(faces, key=lambda n: stats[n, cv2.CC_STAT_TOP])
    _, top, width, height, _ = stats[n].tolist()
    return float(middles[n, 0]), top + height, max(width, (width * height) ** 0.5)


def _peaks(logits: Tensor) -> Array:
    probs = joint_log_probs(logits[None])[0, :, :-1].exp()
    places = grid(logits.shape[1], logits.shape[2], logits.device).flatten(0, 1)
    cells = places * places.new_tensor(logits.shape[:0:-1]) / 2
    near = probs * (torch.cdist(cells[probs.argmax(1)], cells) < 2.5) + 1e-20
    return torch.cat([near @ places / near.sum(1, keepdim=True), near.sum(1, keepdim=True)], 1).cpu().numpy()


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
