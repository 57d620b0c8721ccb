"""The painter's training set: every photo of a person, at the working size, with its labels. It needs no pairs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tryon.backbones.lite.guides import padded
from tryon.backbones.lite.scene import prepare_scene, shows_more
from tryon.datasets import tables
from tryon.datasets.sources import Sources, held_out
from tryon.datasets.tables import Row, Table
from tryon.imaging import size_of
from tryon.io.photos import read_pixels
from tryon.perception import Perception
from tryon.perception.heads import Joint

NAMES = ("studio-scenes", "street-scenes", "varied-scenes")
WINDOW = (320, 576)  # working pixels
HELD_OUT = 47  # one in this many


def build(sources: Sources, folder: Path, perception: Perception) -> None:
    """Write each table that `folder` lacks, or has from other photos or heads."""
    photos = [person for person, _ in sources.pairs()], sources.street(), sources.people()
    makers = {name: partial(scene_rows, paths, perception) for name, paths in zip(NAMES, photos, strict=True)}
    tables.build_set("painter", folder, makers, sources.root, perception)


def read(folder: Path) -> list[Table]:
    return tables.read_set("painter", folder, NAMES)


def scene_rows(paths: list[Path], perception: Perception) -> Iterator[Row]:
    for path in paths:
        subject = perception.subject(photo := read_pixels(path))
        if not subject or subject.faces_away or not subject.is_upright:
            continue
        rest = [perception.full_length(photo, subject)] if shows_more(photo, subject) else []
        scene = prepare_scene(photo, [subject, *rest], perception.matting)
        left = int(
            np.clip(scene.body.joints[Joint.NECK, 0] - WINDOW[0] / 2, 0, max(0, scene.pixels.shape[1] - WINDOW[0]))
        )
        window = np.s_[: WINDOW[1], left : left + WINDOW[0]]
        yield {
            "pixels": padded(scene.pixels[window], 1, WINDOW),
            "labels": padded(scene.labels[window], 1, WINDOW),
            "size": np.array(size_of(scene.labels[window])),
            "joints": scene.body.joints - np.array([left, 0], np.float32),
            "held_out": np.array(held_out(path, HELD_OUT)),
        }
