"""Puts a generated frame back into the photo, at the photo's own size."""

import cv2
import numpy as np
from PIL import Image

from tryon.imaging import Array, Box, Size, blur, distance_to, grow, mix, resize, size_of, spread, thumbnail, touching
from tryon.perception import Perception, Subject
from tryon.perception.heads import CLOTHES, Label
from tryon.request import Frame, Person

PREVIEW_SIDE = 640
WORK_AREA = 384 * 512  # masks are worked out at about this many pixels
MARGIN, FEATHER = 0.035, 0.035  # around the figure, as fractions of its size
MAX_DRIFT = 24  # levels; a larger difference is something that the model drew


def paste_back(person: Person, frame: Frame) -> Image.Image:
    """A redrawn frame replaces only the figure, less the face. With nobody in the photo, all of it is the result."""
    photo, subject, perception = person.pixels, person.subject, person.perception
    image, pixels, mask = Image.fromarray(photo), frame.pixels, None
    if frame.redrawn and subject:
        old = person.state(_old_labels)
        size = size_of(old)
        before, after = resize(photo, size), resize(pixels, size)
        window = subject.box.within(Box(0, 0, *size_of(photo)), size_of(pixels))
        new = _labels(pixels, perception.look(pixels, window), perception, size)
        figure, face = _regions(old, new)
        alpha = _taken(before, after, figure, face & ~_put_on(before, after, face, new) if frame.on_head else face)
        pixels = cv2.add(pixels, resize(_drift(before, after, alpha), size_of(pixels)), dtype=cv2.CV_8U)
        mask = Image.fromarray(resize((255 * alpha).round().astype(np.uint8), frame.box.size))
    if size_of(pixels) != frame.box.size:
        pixels = cv2.resize(pixels, frame.box.size, interpolation=cv2.INTER_CUBIC)
    image.paste(Image.fromarray(pixels), (frame.box.left, frame.box.top), mask)
    return image


def paste_preview(person: Person, frame: Frame) -> Image.Image:
    """The whole frame, on a small copy of the photo."""
    preview = Image.fromarray(person.state(_thumbnail))
    box = frame.box.within(Box(0, 0, *size_of(person.pixels)), preview.size)
    preview.paste(Image.fromarray(resize(frame.pixels, box.size)), (box.left, box.top))
    return preview


def _thumbnail(person: Person) -> Array:
    return thumbnail(person.pixels, PREVIEW_SIDE)


def _old_labels(person: Person) -> Array:
    assert person.subject
    width, height = size_of(person.pixels)
    scale = min(1, (WORK_AREA / (width * height)) ** 0.5)
    size = max(1, round(scale * width)), max(1, round(scale * height))
    return _labels(person.pixels, person.subject, person.perception, size)


def _regions(old: Array, new: Array) -> tuple[Array, Array]:
    """From both pictures' labels: everyone in either, and the faces that the new clothes leave free."""
    clothes = np.isin(new, CLOTHES)
    return (old != Label.BACKGROUND) | (new != Label.BACKGROUND), _whole_faces(old) & ~clothes


def _whole_faces(labels: Array) -> Array:
    """With the glasses, beard and fringe that break a face's label up."""
    face = labels == Label.FACE
    near = grow(face, 0.2 * float(face.sum()) ** 0.5) & np.isin(labels, [Label.FACE, Label.HAIR, Label.ACCESSORY])
    return _hulls(near)


def _put_on(before: Array, after: Array, face: Array, labels: Array) -> Array:
    """What is new on a `face`, whole: glasses with their clear lenses, or a hat with its shadow."""
    gap = after.astype(np.float32) - before
    gap = np.abs(blur(gap - (np.median(gap[face], 0) if face.any() else 0), 0.7)).max(-1)
    found = face & ((gap > MAX_DRIFT) | (labels == Label.ACCESSORY))
    return _hulls(grow(found, 0.08 * float(face.sum()) ** 0.5))


def _hulls(mask: Array) -> Array:
    whole = np.zeros(mask.shape, np.uint8)
    for outline in cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(whole, cv2.convexHull(outline), 1)
    return whole > 0


def _labels(picture: Array, close: Subject, perception: Perception, size: Size) -> Array:
    """Labels of the whole picture at `size`; the closer look adds what it finds of the subject."""
    labels = resize(perception.overview(picture).probs.argmax(-1).astype(np.uint8), size, nearest=True)
    box = close.box.within(Box(0, 0, *size_of(picture)), size)
    in_picture, in_box = box.overlap(size)
    near = resize(close.probs.argmax(-1).astype(np.uint8), box.size, nearest=True)[in_box]
    labels[in_picture] = np.where(near == Label.BACKGROUND, labels[in_picture], near)
    return labels


def _taken(before: Array, after: Array, figure: Array, face: Array) -> Array:
    """How much of each pixel comes from the model. A plain change that touches the figure is cloth that was missed."""
    changed = cv2.absdiff(cv2.blur(before, (5, 5)), cv2.blur(after, (5, 5))).max(-1) > 2 * MAX_DRIFT
    figure = touching(figure | changed, figure)
    unit = min(figure.size, 4 * int(figure.sum()) + 1) ** 0.5
    around = (1 + (MARGIN - distance_to(figure) / unit) / FEATHER).clip(0, 1)
    rim = max(1.5, 0.06 * float(face.sum()) ** 0.5)
    return around * (distance_to(face) / rim).clip(0, 1)


def _drift(before: Array, after: Array, alpha: Array) -> Array:
    """The shift of colour that makes the frame agree with the photo: exactly at the seam, and overall inside it."""
    small = max(1, before.shape[1] // 4), max(1, before.shape[0] // 4)
    gap = resize(before.astype(np.float32) - after, small).clip(-MAX_DRIFT, MAX_DRIFT)
    kept = resize(alpha, small) < 0.5
    if not kept.any():
        return np.zeros_like(gap)
    return mix(np.median(gap[kept], 0), blur(spread(gap, kept), 1.5), (1.5 - distance_to(kept) / 3).clip(0, 1))
