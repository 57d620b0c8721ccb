"""The measures of a try-on. Pictures are (512, 384, 3) bytes; regions come from the perception head."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.imaging import Array, Box, distance_to, resize, shrink, size_of
from tryon.instruction import seen_as
from tryon.perception import Perception
from tryon.perception.heads import WORN, Joint, Label

SIZE = (384, 512)


@dataclass(frozen=True)
class Seen:
    """A picture at SIZE, with what perception makes of it."""

    pixels: Array
    labels: Array
    neck: float  # the row of the neck joint
    patches: Tensor  # (384, h, w)
    cls_token: Tensor  # (384,)
    pelvis: float  # a row, as the neck is

    @classmethod
    def of(cls, photo: Array, perception: Perception) -> "Seen":
        subject = perception.look(photo, Box(0, 0, *size_of(photo)))
        neck, pelvis = subject.joints[[Joint.NECK, Joint.PELVIS], 1] / len(photo) * SIZE[1]
        labels = resize(subject.probs, SIZE).argmax(-1)
        return cls(resize(photo, SIZE), labels, neck, subject.features.cpu(), subject.cls_token.cpu(), pelvis)

    @property
    def top(self) -> Array:
        return (self.labels == Label.UPPER) | (self.labels == Label.DRESS)

    @property
    def figure(self) -> Array:
        return self.labels != Label.BACKGROUND

    @property
    def head(self) -> Array:
        return (self.labels == Label.FACE) | (self.labels == Label.HAIR)

    @property
    def colour(self) -> Array:
        return np.median(self.pixels[self.top], 0) if self.top.any() else np.zeros(3)

    @property
    def hem(self) -> float:
        """The mean row at which the top ends, over the middle half of its width."""
        rows, columns = np.nonzero(self.top)
        middle = range(*np.quantile(columns, [0.25, 0.75]).astype(int)) if len(rows) else []
        return float(np.mean([rows[columns == x].max(initial=0) for x in middle] or [0]))

    @property
    def is_tucked(self) -> bool:
        """The top ends at a waistband that shows, above the pelvis."""
        below = self.labels[round(self.hem) : round(self.hem) + 12]
        return self.hem < self.neck + 0.95 * (self.pelvis - self.neck) and bool((below == Label.LOWER).mean() > 0.08)

    @property
    def skin_tone(self) -> str:
        """By the individual typology angle of the face's median colour, so it depends on the light too."""
        face = self.pixels[self.labels == Label.FACE]
        if not len(face):
            return "unknown"
        colour = np.median(face, 0).astype(np.float32)[None, None] / 255
        lightness, _, yellow = cv2.cvtColor(colour, cv2.COLOR_RGB2Lab)[0, 0]
        angle = np.degrees(np.arctan2(lightness - 50, yellow))
        return "light" if angle > 41 else "medium" if angle > 10 else "dark"

    @property
    def bareness(self) -> float:
        """skin / (skin + top), below the neck."""
        below = slice(max(0, round(self.neck)), None)
        skin = (self.labels[below] >= Label.SKIN).sum()
        return float(skin / max(1, skin + self.top[below].sum()))


def colour_gap(a: Seen, b: Seen) -> float:
    return float(np.abs(a.colour - b.colour).mean())


def ghost(before: Array, after: Array, old: Array, counted: Array | bool = True, levels: int = 10) -> float:
    """The fraction of the `old` garment (eroded by 2) that is `counted`, and moved by under so many levels."""
    old = shrink(old, 2)
    return float((moved(before, after)[old & counted] < levels).sum() / max(1, old.sum()))


def spill(before: Array, after: Array, figure: Array, kept: Array) -> float:
    """The fraction of the `kept` parts and far background (24 px from the `figure`) that moved by over 2 levels."""
    return float((moved(before, after)[kept | (distance_to(figure) > 24)] > 2).mean())


def realism(real: Tensor, made: Tensor) -> float:
    """Unbiased KID with a cubic kernel, on equally many class tokens, centred and scaled by the real set."""
    from torchmetrics.image.kid import poly_mmd  # slow to import, and training needs only the other measures

    real, made = ((x - real.mean(0)) / real.std(0) for x in (real, made))
    return float(poly_mmd(real, made))


def paired_distance(real: Seen, made: Seen, category: str = "upper") -> float:
    """Mean cosine distance of patch tokens, over the real photo's garment and skin, or else all of it."""
    groups = [label for each in category.split("+") for label in WORN.get(seen_as(each), [Label.ACCESSORY])]
    worn = np.isin(real.labels, [*groups, Label.SKIN])
    region = resize(worn.astype(np.float32), size_of(real.patches[0].numpy())) > 0.5
    region |= not region.any()
    return float((1 - F.cosine_similarity(real.patches, made.patches, 0))[torch.from_numpy(region)].mean())


def moved(before: Array, after: Array) -> Array:
    return np.abs(before.astype(np.int16) - after).max(-1)
