"""Labelled views of people, from which the person head learns."""

from collections.abc import Iterator

import cv2
import numpy as np

from tryon.datasets.sources import BODY_25_JOINTS, UNKNOWN, Sources
from tryon.imaging import Array, Box, blur, mix, resize, size_of
from tryon.io.photos import read_pixels
from tryon.perception.heads import MIRRORED_JOINTS, PERSON_SIZE, Joint, Label

View = dict[str, Array]
PERSON_LABEL_SIZE = (144, 192)
# The least and greatest height of a view, in heights of the person, and what it shows.
FRAMINGS = (
    (1.05, 1.6, "head"),
    (0.55, 0.75, "head"),
    (0.4, 0.6, "head"),
    (0.55, 0.75, "cut off"),
    (0.7, 0.9, "legs"),
    (0.7, 1.05, "legs"),
    (0.5, 0.8, "head"),
)
DARKER = 0.3  # the share of street views whose skin is darkened, since few of the photos show dark skin


def street_views(sources: Sources, rng: np.random.Generator) -> Iterator[View]:
    """Each labelled street photo in each of FRAMINGS."""
    for path in sources.labelled_street():
        whole, all_labels = read_pixels(path), sources.street_labels(path)
        x, y, width, height = cv2.boundingRect((all_labels != Label.BACKGROUND).astype(np.uint8))
        for low, high, part in FRAMINGS:
            side = rng.uniform(low, high) * height
            end = y + int(rng.uniform(0.55, 0.95) * side) if part == "cut off" else None
            photo, labels = whole[:end], all_labels[:end]
            if rng.random() < DARKER:
                photo = _with_darker_skin(photo, labels == Label.SKIN, rng)
            middle = y + (height - side / 2 if part == "legs" else min(side, height) / 2)
            middle += rng.uniform(-0.06, 0.08) * side
            box = Box.around(x + width / 2 + rng.normal(0, 0.04) * side, middle, 0.75 * side, side)
            yield _person_view(photo, box, labels, np.full_like(labels, UNKNOWN), np.zeros((len(Joint), 3)), rng)


def studio_views(sources: Sources, rng: np.random.Generator) -> Iterator[View]:
    """Views with joints, from close up to far away. They have no labels, but their joints tell skin apart."""
    for path, _ in sources.pairs():
        photo = read_pixels(path)
        width, height = size_of(photo)
        body = sources.body_25(path, (width, height))
        side = height * rng.choice([rng.uniform(0.55, 0.9), rng.uniform(0.85, 1.15), rng.uniform(1.2, 2.6)])
        middle = side / 2 + rng.uniform(-0.12, 0.06) * side
        box = Box.around(width / 2 + rng.normal(0, 0.05) * side, middle, 0.75 * side, side)
        unknown = np.full((height, width), UNKNOWN, np.uint8)
        yield _person_view(photo, box, unknown, _skin_zones(body, unknown.shape), body[BODY_25_JOINTS], rng)


def _person_view(photo: Array, box: Box, labels: Array, skin: Array, joints: Array, rng: np.random.Generator) -> View:
    pixels = relit(box.cut(photo, PERSON_SIZE), rng)
    planes = box.cut(np.dstack([labels, skin]), box.size)
    planes = resize(planes, PERSON_LABEL_SIZE, nearest=True)
    joints = np.column_stack([box.locate(joints[:, :2]), joints[:, 2]]).astype(np.float32)
    if rng.random() < 0.5:
        pixels, planes, joints = (
            pixels[:, ::-1],
            planes[:, ::-1],
            joints[MIRRORED_JOINTS] * np.array([-1, 1, 1], np.float32),
        )
    return {"pixels": pixels, "labels": planes[..., 0], "skin": planes[..., 1], "joints": joints}


def relit(pixels: Array, rng: np.random.Generator) -> Array:
    gain = rng.uniform(0.8, 1.1) * rng.uniform(0.95, 1.05, 3)
    return (255 * gain * (pixels / 255) ** rng.uniform(0.75, 1.25)).clip(0, 255).astype(np.uint8)


def _with_darker_skin(photo: Array, skin: Array, rng: np.random.Generator) -> Array:
    darker = 255 * (photo / 255) ** rng.uniform(1, 1.5) * rng.uniform(0.4, 0.75) ** np.array([0.9, 1.05, 1.1])
    return mix(photo.astype(np.float32), darker, blur(skin, 0.8)).astype(np.uint8)


def _skin_zones(body: Array, shape: tuple[int, ...]) -> Array:
    """Which skin a pixel would be, if it is skin: 0 the body's, 1 the face, 2 a hand."""
    zones = np.zeros(shape, np.uint8)
    points, seen = body[:, :2], body[:, 2] > 0.1
    unit = float(np.linalg.norm(points[1] - points[8 if seen[8] else 0])) * (1 if seen[8] else 2.5)
    for elbow, wrist in ((3, 4), (6, 7)):
        if seen[elbow] and seen[wrist]:
            along = points[wrist] - points[elbow]
            centre = points[wrist] + along / max(np.linalg.norm(along), 1) * 0.24 * unit
            cv2.circle(zones, centre.astype(int).tolist(), int(0.24 * unit), (2,), -1)
    if seen[[0, 15, 16]].all():
        eyes = (points[15] + points[16]) / 2
        across = points[16] - points[15]
        down = np.array([-across[1], across[0]]) / max(np.linalg.norm(across), 1)
        head = points[[15, 16, 17, 18]][seen[[15, 16, 17, 18]]]
        centre = np.array([(head[:, 0].min() + head[:, 0].max() + 2 * points[0, 0]) / 4, (eyes[1] + points[0, 1]) / 2])
        axes, angle = (int(0.17 * unit), int(0.25 * unit)), np.degrees(np.arctan2(across[1], across[0]))
        cv2.ellipse(zones, (centre - 0.045 * unit * down).astype(int).tolist(), axes, angle, 0, 360, (1,), -1)
    else:
        zones[: int(points[1, 1])] = UNKNOWN
    return zones
