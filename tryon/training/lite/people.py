"""Rows of the people and garment tables: what the network sees of a photo, with the labels that only training uses."""

from collections.abc import Iterator
from pathlib import Path

import torch

from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.inputs import cutout_inputs, drape_inputs, person_labels, piece_inputs
from tryon.datasets.sources import Sources, held_out
from tryon.datasets.tables import Row
from tryon.instruction import CATEGORIES
from tryon.io.photos import read_pixels
from tryon.perception import Perception, Subject

HELD_OUT = 23  # one in this many
WORN = 8  # of so many street photos, one gives a garment as a shop's model would


def pair_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    for person_path, garment_path in sources.pairs():
        subject = perception.subject(read_pixels(person_path))
        if subject and (cutout := perception.cutout(read_pixels(garment_path, "garment"), "upper")):
            row = (
                _person_row(subject, person_path)
                | cutout_inputs(cutout)
                | drape_inputs(subject, Garment.of(cutout, "upper"))
            )
            yield row | {"category": torch.tensor(CATEGORIES.index("upper"))}


def street_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    for path in sources.labelled_street() + sources.people():
        if subject := perception.subject(read_pixels(path)):
            yield _person_row(subject, path)


def figure_rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    """People who stand, at full length."""
    for path in sources.street()[::2] + sources.people():
        if (subject := perception.subject(photo := read_pixels(path))) and not subject.is_seated:
            yield _person_row(perception.full_length(photo, subject), path)


def unpaired_garments(sources: Sources, perception: Perception) -> list[tuple[Row, Garment]]:
    """Those photographed at home, and some that people wear."""
    worn = [(path, CATEGORIES[n % len(CATEGORIES)]) for n, path in enumerate(sources.street()[::WORN])]
    found: list[tuple[Row, Garment]] = []
    for path, category in sources.home() + worn:
        if category in CATEGORIES and (cutout := perception.cutout(read_pixels(path, "garment"), category)):
            garment, held = Garment.of(cutout, category), torch.tensor(held_out(path, HELD_OUT))
            found.append((cutout_inputs(cutout) | piece_inputs(garment) | {"held_out": held}, garment))
    return found


def _person_row(subject: Subject, path: Path) -> dict[str, torch.Tensor]:
    return person_labels(subject) | {"held_out": torch.tensor(held_out(path, HELD_OUT))}
