"""The photos' poses as OpenPose's BODY_25, and what a pose says of the skin around it."""

from pathlib import Path

import cv2
import numpy as np

from tryon.datasets.sources import notes
from tryon.datasets.targets import one_of
from tryon.imaging import Array, Size, distance_to
from tryon.perception.heads import FineLabel

NOSE, NECK, PELVIS, EYES, EARS = 0, 1, 8, [15, 16], [17, 18]
ARMS, LEGS = ([2, 3, 4], [5, 6, 7]), ([9, 10, 11, 22], [12, 13, 14, 19])
# MediaPipe's landmarks whose mean is each BODY_25 joint.
LANDMARKS = [[0], [11, 12], [12], [14], [16], [11], [13], [15], [23, 24], [24], [26], [28], [23], [25], [27]]
LANDMARKS += [[5], [2], [8], [7], [31], [31], [29], [32], [32], [30]]
MIRRORED = [0, 1, 5, 6, 7, 2, 3, 4, 8, 12, 13, 14, 9, 10, 11, 16, 15, 18, 17, 22, 23, 24, 19, 20, 21]
UNKNOWN = -1.0  # the confidence of a joint that is not trained on; 0 is for one that is not in the picture
BEHIND = 2.0  # the confidence of a joint that is behind the body
# Model-labelled, by photo: elbows and wrists that the pose models missed or misplaced, by their number in BODY_25.
# Each has its x and y, in thousandths of the photo's width and height, and 1 or BEHIND.
HIDDEN = Path(__file__).with_name("arms.json")
SKIN = one_of(*list(FineLabel)[FineLabel.TORSO :])


def mediapipe_pose(photo: Path, size: Size) -> Array | None:
    """(25, 3): x and y in pixels, and confidence. The first arm and leg are those on the picture's left."""
    if (landmarks := notes(photo.parents[1] / "pose.json").get(photo.stem)) is None:
        return None
    body = np.array([np.mean([landmarks[n] for n in group], 0) for group in LANDMARKS], np.float32)
    inside = ((body[:, :2] > 0) & (body[:, :2] < 1)).all(1)
    body[:, 2] = np.where(inside, np.where(body[:, 2] > 0.5, 1, UNKNOWN), 0)
    body[:, :2] *= size
    return body[MIRRORED] if body[ARMS[0][0], 0] > body[ARMS[1][0], 0] else body


def torso_of(body: Array) -> float:
    span = np.linalg.norm(body[NECK, :2] - body[[PELVIS, NOSE], :2], axis=1)
    return float(span[0] if body[PELVIS, 2] else 2.5 * span[1])


def checked(body: Array, figure: Array) -> Array:
    """A model's pose, less the joints that lie off the figure. If several do, none is trusted."""
    x, y = body[:, :2].clip(0, np.subtract(figure.shape[::-1], 1)).astype(int).T
    off = (distance_to(figure)[y, x] > 0.04 * torso_of(body)) & (body[:, 2] > 0)
    return np.column_stack([body[:, :2], np.where(off | (off[:15].sum() > 2), UNKNOWN, body[:, 2])])


def with_hidden_joints(body: Array, photo: Path, size: Size) -> Array:
    body = body.copy()
    for joint, (x, y, confidence) in notes(HIDDEN).get(photo.stem, {}).items():
        body[int(joint)] = x * size[0] / 1000, y * size[1] / 1000, confidence * (0 < x < 1000 and 0 < y < 1000)
    return body


def skin_labels(body: Array, shape: tuple[int, ...]) -> Array:
    """For each pixel, the labels that it may have if it is skin: those of the limbs that it is on or nearest to."""
    if (body[[NOSE, NECK], 2] <= 0).any():
        return np.full(shape, SKIN)
    points, torso, placed = body[:, :2], torso_of(body), body[:, 2] != 0

    def distance(lines: list[Array], radius: float) -> Array:
        return distance_to_lines(lines, shape) / torso - radius

    arms, hands = [], []
    for arm in ARMS:
        line = points[arm][placed[arm]]
        if placed[arm].all():
            onward = _onward(line[1], line[2]) * torso
            hands.append(line[2] + np.outer([0.1, 0.25], onward))
            line[2] -= 0.1 * onward
        arms.append(line)
    pelvis = points[PELVIS] if placed[PELVIS] else points[NECK] + (0, torso)
    spine = points[NECK] + np.outer([-0.12, 0.06, 0.75], pelvis - points[NECK])
    legs = [points[leg][placed[leg]] for leg in LEGS] + [pelvis + np.outer([0.25, 0.4], (0, torso))]
    gaps = {
        FineLabel.TORSO: np.minimum(distance([spine[:2]], 0.12), distance([spine[1:]], 0.2)),
        FineLabel.ARM: distance(arms, 0.09),
        FineLabel.HAND: distance(hands, 0.11),
        FineLabel.LEG: distance(legs, 0.12),
    }
    nearest = np.min(list(gaps.values()), 0).clip(0)
    labels = sum(one_of(label) * (gap <= nearest + 0.02) for label, gap in gaps.items())
    labels = np.where(nearest > 0.12, labels | one_of(FineLabel.ARM, FineLabel.HAND), labels)  # a misplaced arm
    face, reaching = _face_distance(body, shape), labels & one_of(FineLabel.HAND) * (gaps[FineLabel.HAND] < 0.04)
    return np.where(face < 0.92, one_of(FineLabel.FACE) | reaching, labels | one_of(FineLabel.FACE) * (face < 1.12))


def forearm_distance(body: Array, shape: tuple[int, ...]) -> Array:
    """To the nearer forearm that shows, or its hand, in torso lengths."""
    torso, lines = torso_of(body), []
    for elbow, wrist in (body[arm[1:]] for arm in ARMS):
        if elbow[2] == wrist[2] == 1:
            lines.append(np.array([elbow[:2], wrist[:2] + 0.15 * torso * _onward(elbow[:2], wrist[:2])]))
    return distance_to_lines(lines, shape) / torso


def distance_to_lines(lines: list[Array], shape: tuple[int, ...]) -> Array:
    drawn = np.zeros(shape, np.uint8)
    cv2.polylines(drawn, [line.round().astype(np.int32) for line in lines if len(line) > 1], False, (1,))
    return distance_to(drawn > 0)


def _onward(elbow: Array, wrist: Array) -> Array:
    return (wrist - elbow) / max(np.linalg.norm(wrist - elbow), 1)


def _face_distance(body: Array, shape: tuple[int, ...]) -> Array:
    """1 on the outline of the head, from the crown to the chin."""
    points, head = body[:, :2], [n for n in (NOSE, *EYES, *EARS) if body[n, 2]]
    eyes = points[[n for n in EYES if n in head] or NOSE].reshape(-1, 2).mean(0)
    middle = (
        (points[head, 0].min() + points[head, 0].max() + points[NOSE, 0]) / 3,
        0.85 * eyes[1] + 0.15 * points[NOSE, 1],
    )
    y, x = np.ogrid[: shape[0], : shape[1]]
    return np.hypot((x - middle[0]) / 0.19, (y - middle[1]) / 0.235) / torso_of(body)
