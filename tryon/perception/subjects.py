"""A person, as the heads see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from tryon.imaging import Array, Box, Size, largest_region, pixel_centres, read_at, size_of
from tryon.perception.framing import SEEN, torso_length
from tryon.perception.heads import FINE_LABELS, FineLabel, Joint, Label

GROUPING = np.array([[fine in FINE_LABELS[label] for label in Label] for fine in FineLabel], np.float32)


@dataclass(frozen=True)
class Subject:
    """A person, as seen in one window of the photo."""

    box: Box
    pixels: Array  # (H, W, 3) bytes
    features: Tensor  # (384, H/14, W/14)
    cls_token: Tensor  # (384,)
    fine_probs: Array  # (h, w, len(FineLabel))
    joints: Array  # (len(Joint), 3): x and y in the photo's pixels, and confidence
    is_seated: bool
    faces_away: bool = False
    behind: tuple[bool, bool] = (False, False)  # each wrist, on the picture's left and right, is behind the body

    @cached_property
    def probs(self) -> Array:
        """(h, w, len(Label))"""
        return self.fine_probs @ GROUPING

    def fine_probs_over(self, box: Box, size: Size) -> Array:
        """On a picture of another window of the photo, which is `size` large."""
        at = self.box.locate(pixel_centres(size) * np.divide(box.size, size) + (box.left, box.top))
        return read_at(self.fine_probs, (at + 1) / 2 * np.array(size_of(self.fine_probs), np.float32) - 0.5)

    @cached_property
    def figure(self) -> Array:
        """(h, w): the most prominent person."""
        return largest_region(self.probs[..., Label.BACKGROUND] < 0.5)

    @cached_property
    def head(self) -> Array:
        """The labels just above the neck."""
        corners = self.joints[Joint.NECK, :2] + torso_length(self.joints) * np.array([[-0.2, -0.55], [0.2, 0]])
        cells = (self.box.locate(corners).clip(-1, 1) + 1) / 2 * size_of(self.probs)
        (left, top), (right, bottom) = cells.astype(int)
        return self.probs[top : bottom + 1, left : right + 1].argmax(-1)

    @property
    def is_person(self) -> bool:
        """A garment alone may be given a neck joint too, but has no skin or hair above it."""
        if self.joints[Joint.NECK, 2] <= SEEN or torso_length(self.joints) < 8:
            return False
        return bool(np.isin(self.head, [Label.HAIR, Label.SKIN, Label.FACE]).sum() > 0.1 * self.head.size)

    @property
    def is_upright(self) -> bool:
        """The face, if it shows, is above the clothes and not beside or below them."""
        labels = self.probs.argmax(-1)
        face, clothes = np.argwhere(labels == Label.FACE), np.argwhere(np.isin(labels, [Label.UPPER, Label.DRESS]))
        if min(len(face), len(clothes)) < 30:
            return True
        down, across = np.median(clothes, 0) - np.median(face, 0)
        return bool(down > 0.7 * abs(across))
