"""Photos of people with a target for each pixel: from the street set's label maps, or from earlier heads."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tryon.datasets import poses
from tryon.datasets.person_labels import (
    BACKGROUND,
    CORRECTIONS,
    TARGETS,
    corrected,
    faces_away,
    street_targets,
    tags_of,
)
from tryon.datasets.sources import BODY_25_JOINTS, Sources, notes
from tryon.datasets.targets import likely, one_of
from tryon.imaging import Array, Box, largest_region, resize, size_of, without_specks
from tryon.io.photos import read_pixels
from tryon.perception import Perception
from tryon.perception.framing import upper_body_box
from tryon.perception.heads import FULL_LENGTH_SIZE, GARMENTS, PERSON_SIZE, FineLabel
from tryon.training.perception.sam import Sam

# What SAM is asked for. It takes a person's skin for many things, and so is not asked for that.
OBJECTS = [[FineLabel.OUTER, FineLabel.TOP], [FineLabel.BOTTOM], [FineLabel.DRESS], list(FineLabel)[1:]]
LOWER_ARMS = [joint for arm in poses.ARMS for joint in arm[1:]]


@dataclass(frozen=True)
class Figure:
    photo: Array
    targets: Array  # (H, W): sets of FineLabel
    body: Array  # (25, 3), as in `poses`
    is_seated: bool = False
    faces_away: float = 0.0  # or 1, or `poses.UNKNOWN`


def labelled(sources: Sources, perception: Perception) -> Iterator[Figure]:
    for path, photo, body in _posed(sources.labelled_street(), perception):
        yield _figure(path, photo, street_targets(sources.street_classes(path)), body)


def tagged(sources: Sources, perception: Perception) -> Iterator[Figure]:
    """Street photos without a label map. Their tags say which garments there are to find."""
    for path, photo, body in _posed(sorted(set(sources.street()) - set(sources.labelled_street())), perception):
        named = np.bitwise_or.reduce([TARGETS.get(tag, BACKGROUND) for tag in sources.street_tags(path)] + [BACKGROUND])
        absent = [label for label in GARMENTS if not named & one_of(label)]
        if len(absent) < len(GARMENTS):
            yield _figure(path, photo, likely(_predicted(photo, body, absent, perception)), body)


def studio(sources: Sources, perception: Perception, sam: Sam) -> Iterator[Figure]:
    """Everyone in the paired set wears a top and a bottom. They are so alike that half of them are enough."""
    for n, (path, _) in enumerate(sources.pairs()):
        if n % 2 and faces_away(path) <= 0 and path.stem not in notes(poses.HIDDEN):
            continue
        photo = read_pixels(path)
        body = sources.body_25(path, size_of(photo))
        body[:, 2] = np.where(body[:, 2] > 0.15, 1, poses.UNKNOWN * (body[:, 2] > 0))
        body[LOWER_ARMS, 2] = np.where(body[LOWER_ARMS, 2], body[LOWER_ARMS, 2], poses.UNKNOWN)  # they may be hidden
        if body[poses.NECK, 2] and body[[poses.NOSE, poses.PELVIS][faces_away(path) > 0], 2]:
            probs = _predicted(photo, body, [FineLabel.OUTER, FineLabel.DRESS, FineLabel.LEGWEAR], perception)
            yield _figure(path, photo, likely(_snapped(photo, probs, sam)), body)


def varied(sources: Sources, perception: Perception, sam: Sam) -> Iterator[Figure]:
    """People who sit, turn, or stand far off. Their tags say who sits, and who wears a dress."""
    for path, photo, body in _posed(sources.people(), perception):
        absent = [FineLabel.TOP, FineLabel.BOTTOM] if "dress" in tags_of(path) else [FineLabel.DRESS]
        yield _figure(path, photo, likely(_snapped(photo, _predicted(photo, body, absent, perception), sam)), body)


def _posed(paths: list[Path], perception: Perception) -> Iterator[tuple[Path, Array, Array]]:
    """A photo that has no pose is framed by earlier heads' joints, which are not trained on."""
    for path in paths:
        photo = read_pixels(path)
        if (body := poses.mediapipe_pose(path, size_of(photo))) is not None:
            yield path, photo, body
        elif subject := perception.subject(photo):
            body = np.zeros((25, 3), np.float32)
            body[BODY_25_JOINTS, :2] = perception.full_length(photo, subject).joints[:, :2]
            body[BODY_25_JOINTS, 2] = poses.UNKNOWN
            yield path, photo, body


def _figure(path: Path, photo: Array, targets: Array, body: Array) -> Figure:
    targets = corrected(targets, notes(CORRECTIONS).get(path.stem, []))
    body = poses.with_hidden_joints(poses.checked(body, targets != BACKGROUND), path, size_of(photo))
    skin, posed = targets & poses.SKIN, poses.skin_labels(body, targets.shape).astype(np.int16)
    skin = np.where((skin == 0) | (skin & posed != 0), skin & posed, skin | posed)  # either, where they disagree
    skin = forearms_in_front(skin, poses.forearm_distance(body, targets.shape))
    return Figure(photo, targets & ~poses.SKIN | skin, body, "seated" in tags_of(path), faces_away(path))


def forearms_in_front(skin: Array, distance: Array) -> Array:
    """Over the trunk, the skin on a forearm's bone is not the torso's, and the skin beside it need not be."""
    torso, limb = one_of(FineLabel.TORSO), one_of(FineLabel.ARM, FineLabel.HAND)
    doubtful = (skin & torso != 0) & (distance < 0.16)
    return np.where(doubtful, np.where(distance < 0.06, skin & ~torso, skin) | limb, skin)


def _predicted(photo: Array, body: Array, absent: list[FineLabel], perception: Perception) -> Array:
    """(L, H, W): the mean of a look at the whole figure and a closer one.

    What the heads take for an `absent` garment is shared among the others, by its height on the body.
    """
    placed, margin = body[body[:, 2] != 0, :2], 0.55 * poses.torso_of(body)
    start, end = (placed.min(0) - margin).clip(0), np.minimum(placed.max(0) + margin, size_of(photo))
    whole = Box.around(*(start + end) / 2, *(end - start))
    size = FULL_LENGTH_SIZE if whole.height > 1.7 * whole.width else (294, 392)
    total = np.zeros((*photo.shape[:2], len(FineLabel)), np.float32)
    total[..., FineLabel.BACKGROUND] = 1e-3
    whole, close = whole.fitted(size), upper_body_box(np.abs(body[BODY_25_JOINTS]))
    for box, shape in [(whole, size), (close, PERSON_SIZE)][: 1 + (close.height < 0.75 * whole.height)]:
        in_photo, in_box = box.overlap(size_of(photo))
        total[in_photo] += resize(perception.look(photo, box, shape).fine_probs, box.size)[in_box]
    probs = np.ascontiguousarray(total.transpose(2, 0, 1))
    along = (np.arange(len(photo), dtype=np.float32)[:, None] - body[poses.NECK, 1]) / poses.torso_of(body)
    low = ((along - 0.4) / 1.1).clip(0.01, 0.99)
    priors = {FineLabel.OUTER: 1 - low, FineLabel.TOP: 1 - low, FineLabel.BOTTOM: low, FineLabel.DRESS: 0.5}
    priors = {label: prior for label, prior in priors.items() if label not in absent}
    mistaken, probs[absent] = probs[absent].sum(0), 0
    for label, prior in priors.items():
        probs[label] += mistaken * prior / sum(priors.values())
    return probs / (probs.sum(0) + 1e-9)


def _snapped(photo: Array, probs: Array, sam: Sam) -> Array:
    """Where SAM finds much the same object as the heads, its view of each pixel counts too."""
    found = [(group, without_specks(probs[group].sum(0) > 0.5, 200)) for group in OBJECTS]
    found = [(group, largest_region(mask) if len(group) > 2 else mask) for group, mask in found if mask.any()]
    probs = probs.copy()
    for (group, _), (logits, iou) in zip(found, sam.snapped(photo, [mask for _, mask in found]), strict=True):
        if iou > 0.8:
            probs[group] *= np.exp(logits.clip(-3, 3))
    return probs / (probs.sum(0) + 1e-9)
