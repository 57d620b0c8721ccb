"""Labelled views of people and garments, from which the perception heads learn."""

from collections.abc import Iterator

import cv2
import numpy as np

from tryon.imaging import Array, Box, blur, grow, largest_region, mix, resize, shrink, size_of
from tryon.perception import Perception
from tryon.perception.heads import GARMENT_SIZE, KINDS, MIRRORED_JOINTS, PERSON_SIZE, Joint, Label
from tryon.photos import read_pixels
from tryon.training.sources import BODY_25_JOINTS, UNKNOWN, Sources

View = dict[str, Array]
PERSON_LABEL_SIZE = (144, 192)
GARMENT_LABEL_SIZE = (128, 128)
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
CATALOGUE = {"skirt": 5, "dress": 3, "pants": 1}  # views on white of each; of other kinds, two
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


def garment_views(sources: Sources, rng: np.random.Generator) -> Iterator[View]:
    """Product photos, as they are or pasted on home backgrounds, and home photos with only their kind."""
    home = sources.home()
    for _, path in sources.pairs():
        photo = read_pixels(path, "garment")
        mask, clean = _product_mask(photo)
        if clean and home and rng.random() < 0.7:
            photo, mask = _pasted(photo, mask, read_pixels(home[rng.integers(len(home))][0]), rng)
        if clean or _solidity(mask) > 0.8:  # else part of a white garment was lost
            yield _garment_view(photo, mask.astype(np.uint8), "upper", rng.uniform(0.9, 1.2))
    for path, kind in home:
        photo = read_pixels(path, "garment")
        corners = np.full(photo.shape[:2], UNKNOWN, np.uint8)
        edge = max(1, min(corners.shape) // 25)
        for rows in (slice(edge), slice(-edge, None)):
            corners[rows, :edge] = corners[rows, -edge:] = 0
        yield _garment_view(photo, corners, kind, 1.0)


def catalogue_views(sources: Sources, rng: np.random.Generator, perception: Perception) -> Iterator[View]:
    """Home garments cut out and laid on white. Every real product photo is a top, so white would else mean "top"."""
    for path, kind in sources.home():
        copies = CATALOGUE.get(path.parent.name, 2)
        photo = read_pixels(path, "garment")
        if not copies or not (cutout := perception.cutout(photo)):
            continue
        cloth, alpha = cutout.box.cut(photo, GARMENT_SIZE), blur(shrink(cutout.alpha > 0.5, 1), 0.6)
        for _ in range(copies):
            garment = _ironed(cloth, rng) if rng.random() < 0.5 else _relit(cloth[..., rng.permutation(3)], rng)
            picture = mix(np.full(3, rng.uniform(228, 255)), garment, alpha)[:, :: rng.choice([-1, 1])]
            picture = resize(picture.astype(np.uint8), (int(len(picture) * rng.uniform(0.75, 1.05)), len(picture)))
            margins = [(int(rng.uniform(2, 30)),) * 2] * 2
            picture = np.pad(picture, [*margins, (0, 0)], "edge")
            yield _garment_view(picture, np.full(picture.shape[:2], UNKNOWN, np.uint8), kind, 1.0)


def _ironed(cloth: Array, rng: np.random.Generator) -> Array:
    """In one new colour, with only a trace of its creases and print, as clean as a shop's photo."""
    light = np.log(blur(cloth.mean(-1), rng.uniform(0.6, 2)) + 20)
    relief = ((light - blur(light, 12)) * rng.uniform(0.2, 0.7)).clip(-0.3, 0.15)
    return ((rng.uniform(10, 190) + rng.uniform(0, 60, 3)) * np.exp(relief)[..., None]).clip(0, 255)


def _person_view(photo: Array, box: Box, labels: Array, skin: Array, joints: Array, rng: np.random.Generator) -> View:
    pixels = _relit(box.cut(photo, PERSON_SIZE), rng)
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


def _garment_view(photo: Array, mask: Array, kind: str, zoom: float) -> View:
    width, height = size_of(photo)
    box = Box.around(width / 2, height / 2, zoom * max(width, height), zoom * max(width, height))
    mask = resize(box.cut(mask, box.size), GARMENT_LABEL_SIZE, nearest=True)
    return {"pixels": box.cut(photo, GARMENT_SIZE), "mask": mask, "kind": np.array(KINDS.index(kind))}


def _relit(pixels: Array, rng: np.random.Generator) -> Array:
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


def _product_mask(photo: Array) -> tuple[Array, bool]:
    """The garment on a flat backdrop, and whether it stands out enough for the outline to be exact."""
    backdrop = np.median(np.concatenate([photo[:, 0], photo[:, -1]]), 0)
    gap = np.abs(blur(photo, 0.7) - backdrop).max(-1)
    contrast = float(np.median(gap[gap > 3])) if (gap > 3).any() else 0.0
    if contrast > 30:
        mask = gap > min(0.25 * contrast, 20)
        _, regions, stats, _ = cv2.connectedComponentsWithStats((~mask).astype(np.uint8), connectivity=4)
        flat = np.bincount(regions.ravel(), (gap < 2.5).ravel()) / stats[:, cv2.CC_STAT_AREA].clip(1)
        return largest_region(mask | (flat < 0.5)[regions]), True
    outline = largest_region(shrink(grow(gap > 2.5, 3), 3.5))
    return ~largest_region(~outline), False


def _solidity(mask: Array) -> float:
    """The share of its convex hull that the mask fills; 0 for a speck."""
    return mask.sum() / cv2.contourArea(cv2.convexHull(np.argwhere(mask))) if mask.mean() > 0.15 else 0.0


def _pasted(photo: Array, mask: Array, home: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The garment, recoloured, turned and with a shadow, on a backdrop tiled from a corner of a home photo."""
    side = max(mask.shape)
    corner = np.rot90(home, int(rng.integers(4)))[: int(0.14 * min(home.shape[:2])), : int(0.2 * min(home.shape[:2]))]
    corner = resize(
        np.ascontiguousarray(corner), (int(side * rng.uniform(0.2, 0.6)), int(side * rng.uniform(0.2, 0.5)))
    )
    backdrop = Box(0, 0, side, side).cut(corner, (side, side), cv2.BORDER_REFLECT).astype(np.float32)
    if rng.random() < 0.2:
        backdrop[:] = rng.uniform(190, 255) + rng.normal(0, 3, 3)
    move = cv2.getRotationMatrix2D((mask.shape[1] / 2, mask.shape[0] / 2), rng.normal(0, 5), rng.uniform(0.7, 1.15))
    move[0] *= rng.uniform(0.9, 1.35)
    move[0, 2] += side / 2 - move[0] @ (mask.shape[1] / 2, mask.shape[0] / 2, 1)
    alpha = cv2.warpAffine(blur(shrink(mask, 1), 0.6), move, (side, side))
    garment = cv2.warpAffine(_relit(photo[..., rng.permutation(3)], rng), move, (side, side))
    shadow = np.roll(blur(alpha, rng.uniform(2, 8)), rng.integers(-8, 9, 2), (0, 1)) * rng.uniform(0, 0.6)
    light = resize(rng.uniform(0.75, 1.05, (3, 3)).astype(np.float32), (side, side))
    picture = mix(backdrop * (1 - shadow[..., None]), garment, alpha) * light[..., None]
    return picture.clip(0, 255).astype(np.uint8), alpha > 0.5
