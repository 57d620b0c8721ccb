"""Rows of the people tables: what the network sees of a photo, with the labels and joints that only training uses."""

from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

import numpy as np
import torch

from tryon.backbones.lite.inputs import cutout_inputs, person_inputs
from tryon.backbones.lite.layout import COLUMNS, ROWS
from tryon.datasets.sources import BODY_25_JOINTS, Sources, held_out
from tryon.datasets.tables import Row
from tryon.imaging import Array, largest_region, resize, size_of
from tryon.instruction import CATEGORIES
from tryon.io.photos import read_pixels
from tryon.perception import Perception, Subject
from tryon.perception.framing import upper_body_box
from tryon.perception.heads import FULL_LENGTH_SIZE, Joint, Label
from tryon.perception.outlines import sharpened

HELD_OUT = 23  # one in this many
CUT_OFF = 0.2  # the share of street photos that also serve cut off above the feet, as many uploads are


class Cut(IntEnum):
    """What is worn, or what a garment is."""

    UNKNOWN = 0
    TROUSERS = 1
    SHORTS = 2
    SKIRT = 3
    DRESS = 4
    TOP = 5


CUTS = {"pants": Cut.TROUSERS, "jeans": Cut.TROUSERS, "shorts": Cut.SHORTS, "skirt": Cut.SKIRT, "dress": Cut.DRESS}
BARE_ARMS = {"undershirt": 1.0, "t-shirt": 0.7, "longsleeve": 0.02, "hoodie": 0.02, "outwear": 0.02}  # by folder
OUTERWEAR = {"blazer", "cape", "cardigan", "coat", "jacket", "scarf", "suit", "vest"}
HOSIERY = {"leggings", "stockings", "tights"}  # labelled like the skirt above them, so its hem is not known


def pair_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    for person_path, garment_path in sources.pairs():
        photo = read_pixels(person_path)
        joints = sources.body_25(person_path, size_of(photo))[BODY_25_JOINTS]
        joints[:, 2] = joints[:, 2] > 0.15
        cutout = perception.cutout(read_pixels(garment_path, "garment"))
        if cutout and joints[[1, 2, 5, 8], 2].all():
            subject = perception.look(photo, upper_body_box(joints))
            row = _person_row(subject, joints, person_path) | cutout_inputs(cutout)
            yield row | {"category": torch.tensor(CATEGORIES.index("upper"))}


def street_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    for path in sources.labelled_street():
        if subject := perception.subject(read_pixels(path)):
            yield _person_row(subject, subject.joints, path)


def figure_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    """Street photos at full length."""
    rng = np.random.default_rng(0)
    for path in sources.street():
        photo, tags = read_pixels(path), sources.street_tags(path)
        if not (close := perception.subject(photo)):
            continue
        subject = perception.full_length(photo, close)
        cuts = {CUTS[tag] for tag in tags & CUTS.keys()}
        cut = cuts.pop() if len(cuts) == 1 and not tags & HOSIERY else Cut.UNKNOWN
        row = _person_row(subject, subject.joints, path) | {
            "cut": np.array(cut),
            "layered": np.array(bool(tags & OUTERWEAR)),
        }
        row["soles"] = np.array(soles_of(np.asarray(row["labels"])), np.float32)
        if subject.box.top + (row["soles"] + 1) / 2 * subject.box.height > len(photo) + 2 or row["soles"] < 0.5:
            continue
        yield row
        if rng.random() < CUT_OFF:
            short = photo[: round(subject.box.top + rng.uniform(0.58, 0.85) * subject.box.height)]
            seen = perception.look(short, subject.box, FULL_LENGTH_SIZE)
            yield row | person_inputs(seen) | {"cut": np.array(Cut.UNKNOWN)}


def home_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    """Garments photographed at home."""
    for path, kind in sources.home():
        if kind in CATEGORIES and (cutout := perception.cutout(read_pixels(path, "garment"))):
            yield cutout_inputs(cutout) | {
                "cut": np.array(CUTS.get(path.parent.name, Cut.TOP)),
                "bare_arms": np.array(BARE_ARMS.get(path.parent.name, np.nan), np.float32),
                "held_out": np.array(held_out(path, HELD_OUT)),
            }


def _person_row(subject: Subject, joints: Array, path: Path) -> dict[str, Array | torch.Tensor]:
    return person_row(subject, joints) | {"held_out": np.array(held_out(path, HELD_OUT))}


def person_row(subject: Subject, joints: Array) -> dict[str, Array | torch.Tensor]:
    probs = sharpened(subject.probs, subject.pixels)
    joints = joints[: Joint.LEFT_KNEE]  # `with_legs` adds the rest
    return {
        **person_inputs(subject),
        "labels": np.argmax([resize(label, (COLUMNS, ROWS)) for label in probs], 0).astype(np.uint8),
        "joints": np.column_stack([subject.box.locate(joints[:, :2]), joints[:, 2]]).astype(np.float32),
    }


def soles_of(labels: Array) -> float:
    """The figure's lowest y, in -1..1."""
    return (np.flatnonzero(largest_region(labels != Label.BACKGROUND).any(1)).max(initial=0) + 1) / ROWS * 2 - 1
