"""Small heads on one DINOv2: where the subject is, and the garment's cut-out, parts and kind."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tryon.compute.devices import precision
from tryon.compute.layers import signed
from tryon.imaging import Array, Box, Size, large_regions, resize, size_of
from tryon.io.fingerprints import fingerprint
from tryon.perception.cutouts import PIECE, Cutout, Matte, in_context, matte_of, worn_category, worn_kinds, worn_probs
from tryon.perception.encoder import PATCH, WIDTH, Encoder
from tryon.perception.framing import (
    find_joints,
    full_length_box,
    fused,
    other_people,
    search_windows,
    torso_length,
    upper_body_box,
)
from tryon.perception.heads import (
    CLOTHES,
    FULL_LENGTH_SIZE,
    GARMENT_PIXELS,
    GARMENT_SIZE,
    KINDS,
    PERSON_SIZE,
    Kind,
    label_log_probs,
)
from tryon.perception.matting import Matting
from tryon.perception.subjects import Subject
from tryon.perception.weights import SHIPPED, load_heads

OVERVIEW = 300  # patches in a first look


class GarmentLook(NamedTuple):
    box: Box
    features: Tensor
    logits: Array  # (1 + len(Part), h, w)
    kinds: Array  # log-probabilities
    on_sale: Array  # logits of the kinds that can be worn, if it shows a model

    @property
    def probs(self) -> Array:
        return 0.5 + 0.5 * np.tanh(self.logits[0] / 2)


class Perception:
    def __init__(self, encoder: Encoder, weights: Path | None = None) -> None:
        self.encoder, self.device, self.dtype = encoder, encoder.device, encoder.dtype
        self.heads = load_heads(weights or SHIPPED).to(self.device).eval().requires_grad_(False)
        self.weights = fingerprint(weights or SHIPPED)

    @cached_property
    def matting(self) -> Matting:
        return Matting.load().to(self.device)

    def subject(self, photo: Array) -> Subject | None:
        """The most prominent person, framed from crown to mid-thigh; None if there is nobody."""
        looks = [self.overview(photo, window) for window in search_windows(size_of(photo))]
        seen = max(looks, key=lambda look: (look.is_person, _area(look.figure, look.box)))
        if not seen.figure.any():
            return None
        if not seen.is_person or torso_length(seen.joints) < 3 * _cell(seen.box):  # too small to trust the joints
            figure = Box.of(seen.figure).outside(seen.box, size_of(seen.figure))
            seen = self.look(photo, figure.fitted(PERSON_SIZE, 1.1))
        if not seen.is_person:
            return None
        framed = self.look(photo, upper_body_box(seen.joints))
        return framed if framed.is_person else None

    def full_length(self, photo: Array, subject: Subject) -> Subject:
        """The same person, framed from crown to soles, and round a wide coat or gown.

        Above the legs, the joints are from both looks.
        """
        for torsos in (3.8, 4.4, 5.1):
            seen = self.look(photo, full_length_box(subject.joints, torsos), FULL_LENGTH_SIZE)
            if not _is_cut_off(seen, size_of(photo)):
                break
        return replace(seen, joints=fused(subject.joints, seen.joints), behind=subject.behind)

    def overview(self, photo: Array, box: Box | None = None) -> Subject:
        box = box or Box(0, 0, *size_of(photo))
        columns, rows = (int(np.clip(round(side / _cell(box)), 6, 48)) for side in box.size)
        return self.look(photo, box, (columns * PATCH, rows * PATCH))

    def look(self, photo: Array, box: Box, size: Size = PERSON_SIZE) -> Subject:
        pixels = box.cut(photo, size)
        features, cls_token = self.encoder(pixels)
        with precision(self.device, self.dtype):
            seen = self.heads.person(features[None], cls_token[None], self._tensor(pixels))
        probs = label_log_probs(seen.labels)[0].exp().permute(1, 2, 0).contiguous().cpu().numpy()
        probs = _held_at_edges(probs, box, size_of(photo))
        joints = find_joints(seen.joints[0], box, other_people(probs))
        is_seated, faces_away = bool(seen.seated > 0), bool(seen.away > 0)
        left, right = (seen.behind[0] > 0).tolist()
        return Subject(box, pixels, features[:WIDTH], cls_token, probs, joints, is_seated, faces_away, (left, right))

    def cutout(self, photo: Array, category: str = "auto") -> Cutout | None:
        """The garment in a photo; None if nothing stands out. Of a dressed person, the `category` says which one."""
        windows = search_windows(size_of(photo))
        looks = [self._look_at_garment(photo, window.fitted(GARMENT_SIZE)) for window in windows]
        window, seen = max(zip(windows, looks, strict=True), key=lambda x: _area(x[1].probs > 0.5, x[1].box))
        if seen.kinds.argmax() == Kind.WORN:
            return self._worn(photo, window, category, seen.on_sale)
        matte = matte_of(seen.probs, seen.box, photo)
        if matte and matte.box.width < 0.6 * seen.box.width:
            seen = self._look_at_garment(photo, matte.box.fitted(GARMENT_SIZE, 1.2))
            matte = matte_of(seen.probs, seen.box, photo)
        return matte and self._described(photo, matte, seen.kinds, None)

    def _worn(self, photo: Array, window: Box, category: str, on_sale: Array) -> Cutout | None:
        seen = self.overview(photo, window)
        category = worn_category(seen, on_sale) if category == "auto" else category
        if not (mask := large_regions(worn_probs(seen, category) > 0.5, PIECE)).any():
            return None
        seen = in_context(self.look(photo, Box.of(mask).outside(window, size_of(mask)).fitted(PERSON_SIZE, 1.3)), seen)
        matte = matte_of(worn_probs(seen, category), seen.box, photo)
        return matte and self._described(photo, matte, worn_kinds(seen, category), seen)

    def _described(self, photo: Array, matte: Matte, kinds: Array, wearer: Subject | None) -> Cutout:
        """A look at the garment alone gives its parts, and a second opinion of the `kinds` that can be worn."""
        alone = self._look_at_garment(matte.on_grey(photo, GARMENT_PIXELS), Box(0, 0, *GARMENT_PIXELS))
        pixels = matte.on_grey(photo, GARMENT_SIZE)
        wearable = Kind(int((kinds + alone.kinds)[: Kind.OTHER].argmax()))
        kind = Kind(int(kinds.argmax())) if kinds.argmax() >= Kind.OTHER else wearable
        category = next(name for name, group in KINDS.items() if wearable in group)
        part_probs = resize(torch.from_numpy(alone.logits[1:]).softmax(0).permute(1, 2, 0).numpy(), GARMENT_SIZE)
        outer = float((kinds + alone.kinds)[Kind.OUTER] - (kinds + alone.kinds)[Kind.TOP]) if category == "upper" else 0
        return Cutout(*matte, pixels, alone.features, part_probs, kind, category, wearer, outer)

    def _look_at_garment(self, photo: Array, box: Box) -> GarmentLook:
        pixels = box.cut(photo, GARMENT_PIXELS)
        features, cls_token = self.encoder(resize(pixels, GARMENT_SIZE))
        with precision(self.device, self.dtype):
            logits, kinds, on_sale = self.heads.garment(features[None], cls_token[None], self._tensor(pixels))
        return GarmentLook(
            box, features[:WIDTH], *(x[0].cpu().numpy() for x in (logits, kinds.log_softmax(1), on_sale))
        )

    def _tensor(self, pixels: Array) -> Tensor:
        return signed(torch.from_numpy(pixels)[None].to(self.device))


def _is_cut_off(seen: Subject, photo: Size) -> bool:
    """The figure reaches the window's lower edge, or its clothes a side, and the photo goes on past there."""
    box, clothes = seen.box, seen.figure & (seen.probs[..., CLOTHES].sum(-1) > 0.5)
    has_more = np.array([box.top + box.height < photo[1], box.left > 0, box.left + box.width < photo[0]])
    return bool((has_more & [seen.figure[-3].any(), clothes[:, 0].any(), clothes[:, -1].any()]).any())


def _cell(box: Box) -> float:
    """The side of an overview's patch, in the photo's pixels."""
    return (box.width * box.height / OVERVIEW) ** 0.5


def _area(mask: Array, box: Box) -> float:
    """In the photo's pixels, of a mask that covers the box."""
    return float(mask.mean()) * box.width * box.height


def _held_at_edges(probs: Array, box: Box, photo: Size) -> Array:
    """Where the window reaches past the photo, repeat the last real labels, as its pixels repeat."""
    for axis, (inside, length) in enumerate(zip(box.overlap(photo)[1], box.size[::-1], strict=True)):
        count = probs.shape[axis]
        first, last = -(-inside.start * count // length), max(inside.stop * count // length - 1, 0)
        probs = probs.take(np.arange(count).clip(first, last), axis)
    return probs
