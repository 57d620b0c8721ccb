"""The built-in model's training set: people, and for each paired photo its garment and true dressing map."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from tryon.backbones.lite.inputs import garment_inputs, person_inputs
from tryon.backbones.lite.layout import COLUMNS, ROWS
from tryon.imaging import Array, resize, size_of
from tryon.instruction import CATEGORIES
from tryon.perception import Perception, Subject
from tryon.perception.framing import upper_body_box
from tryon.perception.outlines import sharpened
from tryon.photos import read_pixels
from tryon.training import tables
from tryon.training.lite.targets import true_maps
from tryon.training.sources import BODY_25_JOINTS, Sources, held_out
from tryon.training.tables import Row, Table

NAMES = ("pairs", "street", "maps")


def build(sources: Sources, folder: Path, perception: Perception) -> None:
    """Write each table that `folder` lacks."""
    pairs = tables.cached(folder / "pairs.safetensors", lambda: pair_rows(sources, perception))
    tables.cached(folder / "street.safetensors", lambda: street_rows(sources, perception))
    tables.cached(folder / "maps.safetensors", lambda: true_maps(pairs))


def read(folder: Path) -> tuple[Table, Table]:
    """The pairs with their maps, and the street photos."""
    pairs, street, maps = (tables.read(folder / f"{name}.safetensors") for name in NAMES)
    return pairs | maps, street


def pair_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    for person_path, garment_path in sources.pairs():
        photo = read_pixels(person_path)
        joints = sources.body_25(person_path, size_of(photo))[BODY_25_JOINTS]
        joints[:, 2] = joints[:, 2] > 0.15
        cutout = perception.cutout(read_pixels(garment_path, "garment"))
        if cutout and joints[[1, 2, 5, 8], 2].all():
            subject = perception.look(photo, upper_body_box(joints))
            category = torch.tensor(CATEGORIES.index("upper"))
            yield (
                _person_row(subject, joints, person_path)
                | garment_inputs(cutout, perception.encoder)
                | {"category": category}
            )


def street_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    for path in sources.labelled_street():
        if subject := perception.subject(read_pixels(path)):
            yield _person_row(subject, subject.joints, path)


def _person_row(subject: Subject, joints: Array, path: Path) -> dict[str, Array | torch.Tensor]:
    shares = sharpened(subject.shares, subject.pixels)
    return {
        **person_inputs(subject),
        "labels": np.argmax([resize(share, (COLUMNS, ROWS)) for share in shares], 0).astype(np.uint8),
        "joints": np.column_stack([subject.box.locate(joints[:, :2]), joints[:, 2]]).astype(np.float32),
        "held_out": np.array(held_out(path, one_in=23)),
    }
