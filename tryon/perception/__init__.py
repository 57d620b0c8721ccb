"""Small heads on one DINOv2: where the subject is, the garment's cut-out, and its kind."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from tryon.compute.devices import precision
from tryon.compute.layers import signed
from tryon.imaging import Array, Box, Size, largest_region, size_of
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.perception.cutouts import Cutout, cut_out, worn_category, worn_scores
from tryon.perception.encoder import PATCH, Encoder
from tryon.perception.framing import SEEN, find_joints, full_length_box, torso_length, upper_body_box
from tryon.perception.heads import FULL_LENGTH_SIZE, GARMENT_SIZE, KINDS, PERSON_SIZE, Heads, Joint, Label, label_probs

OVERVIEW = 300  # patches in a look at the whole photo


@dataclass(frozen=True)
class Subject:
    """A person, as seen in one window of the photo."""

    box: Box
    pixels: Array  # (H, W, 3) bytes
    features: Tensor  # (384, H/14, W/14)
    cls_token: Tensor  # (384,)
    probs: Array  # (h, w, len(Label)): the probability of each label
    joints: Array  # (len(Joint), 3): x and y in the photo's pixels, and confidence

    @property
    def is_upright(self) -> bool:
        """The face, if it shows, is above the clothes and not beside or below them."""
        labels = self.probs.argmax(-1)
        face, clothes = np.argwhere(labels == Label.FACE), np.argwhere(np.isin(labels, [Label.UPPER, Label.DRESS]))
        if min(len(face), len(clothes)) < 30:
            return True
        down, across = np.median(clothes, 0) - np.median(face, 0)
        return bool(down > 0.7 * abs(across))

    @property
    def is_person(self) -> bool:
        """A garment alone, or a pair of legs, is given a neck joint too, but has no skin or hair above it."""
        torso = torso_length(self.joints)
        if self.joints[Joint.NECK, 2] <= SEEN or torso < 8:
            return False
        corners = self.box.locate(self.joints[Joint.NECK, :2] + torso * np.array([[-0.2, -0.55], [0.2, 0]]))
        (left, top), (right, bottom) = ((corners.clip(-1, 1) + 1) / 2 * size_of(self.probs)).astype(int)
        head = self.probs[top : bottom + 1, left : right + 1].argmax(-1)
        return bool(np.isin(head, [Label.HAIR, Label.SKIN, Label.FACE]).sum() > 0.1 * head.size)


class Perception:
    def __init__(self, encoder: Encoder, weights: Path | None = None) -> None:
        self.encoder, self.device, self.dtype = encoder, encoder.device, encoder.dtype
        self.heads, weights = Heads(), weights or checkpoints.SHIPPED / "perception.safetensors"
        self.heads.load_state_dict(checkpoints.load(weights, "perception")[0])
        self.weights = fingerprint(weights)
        self.heads.to(self.device).eval().requires_grad_(False)

    def subject(self, photo: Array) -> Subject | None:
        """The most prominent person, framed from crown to mid-thigh; None if there is nobody."""
        width, height = size_of(photo)
        seen = self.overview(photo)
        body = largest_region(seen.probs[..., Label.BACKGROUND] < 0.5)
        x, y, w, h = np.array(cv2.boundingRect(body.astype(np.uint8))) * np.tile(
            np.divide((width, height), size_of(body)), 2
        )
        if not body.any():
            return None
        if not seen.is_person or torso_length(seen.joints) < 4 * _cell(photo):  # too small to trust the joints
            side = max(0.8 * h, w)
            seen = self.look(photo, Box.around(x + w / 2, y + 0.45 * side, 0.75 * side, side))
        if not seen.is_person:
            return None
        framed = self.look(photo, upper_body_box(seen.joints))
        return framed if framed.is_person else None

    def full_length(self, photo: Array, subject: Subject) -> Subject:
        """The same person, framed from crown to soles. The closer look's joints are the better ones, and are kept."""
        for torsos in (3.8, 4.4, 5.1):
            seen = self.look(photo, full_length_box(subject.joints, torsos), FULL_LENGTH_SIZE, subject.joints)
            body = largest_region(seen.probs[..., Label.BACKGROUND] < 0.5)
            if not body[-3].any() or seen.box.top + seen.box.height >= len(photo):
                break
        return seen

    def overview(self, photo: Array) -> Subject:
        width, height = size_of(photo)
        columns, rows = (int(np.clip(round(side / _cell(photo)), 6, 48)) for side in (width, height))
        return self.look(photo, Box(0, 0, width, height), (columns * PATCH, rows * PATCH))

    def look(self, photo: Array, box: Box, size: tuple[int, int] = PERSON_SIZE, joints: Array | None = None) -> Subject:
        pixels = box.cut(photo, size)
        features, cls_token = self.encoder(pixels)
        with precision(self.device, self.dtype):
            labels, skin, logits = self.heads.person(features[None], self._tensor(pixels))
        probs = label_probs(labels, skin)[0].permute(1, 2, 0).contiguous().cpu().numpy()
        probs = _held_at_edges(probs, box, size_of(photo))
        if joints is None:
            joints = find_joints(logits[0], probs)
            joints[:, :2] = (joints[:, :2] + 1) / 2 * box.size + (box.left, box.top)
        if joints[Joint.NECK, 2] > SEEN:
            scale = len(probs) / box.height
            _correct_by_height(probs, (joints[Joint.NECK, 1] - box.top) * scale, torso_length(joints) * scale)
        return Subject(box, pixels, features, cls_token, probs, joints)

    def cutout(self, photo: Array, category: str = "auto") -> Cutout | None:
        """The garment in a photo; None if nothing stands out. Of a dressed person, the `category` says which one."""
        width, height = size_of(photo)
        whole = Box.around(width / 2, height / 2, max(width, height), max(width, height))
        pixels = whole.cut(photo, GARMENT_SIZE)
        features, cls_token = self.encoder(pixels)
        picture = self._tensor(pixels)
        with precision(self.device, self.dtype):
            logits, kinds = self.heads.garment(features[None], cls_token[None], picture)
            labels = label_probs(*self.heads.person(features[None], picture)[:2]).argmax(1)
        areas = labels.flatten().bincount(minlength=len(Label)) / labels.numel()
        skin, head = areas[Label.SKIN :].sum(), areas[[Label.HAIR, Label.FACE]].sum()
        if (skin > 0.02 or min(skin, head) > 0.002) and (wearer := self.subject(photo)):
            seen = wearer if category == "upper" else self.full_length(photo, wearer)
            category = worn_category(seen.probs) if category == "auto" else category
            seen = wearer if category == "upper" else seen
            return cut_out(photo, seen.box, worn_scores(seen.probs, seen.pixels, category), category, category)
        kind, wearable = KINDS[int(kinds.argmax())], KINDS[int(kinds[0, :-1].argmax())]
        return cut_out(photo, whole, logits[0].cpu().numpy(), kind, wearable)

    def _tensor(self, pixels: Array) -> Tensor:
        return signed(torch.from_numpy(pixels)[None].to(self.device))


def _cell(photo: Array) -> float:
    """The side of an overview's patch, in the photo's pixels."""
    return (photo.shape[0] * photo.shape[1] / OVERVIEW) ** 0.5


def _held_at_edges(probs: Array, box: Box, photo: Size) -> Array:
    """Where the window reaches past the photo, repeat the last real labels, as its pixels repeat."""
    for axis, (inside, length) in enumerate(zip(box.overlap(photo)[1], box.size[::-1], strict=True)):
        count = probs.shape[axis]
        first, last = inside.start * count // length, max(inside.stop * count // length - 1, 0)
        probs = probs.take(np.arange(count).clip(first, last), axis)
    return probs


def _correct_by_height(probs: Array, neck: float, torso: float) -> None:
    """A "face" below the neck is an arm, and "trousers" across the chest are a denim top. Lengths are in rows."""

    def relabel(part: Array, wrong: Label, right: Label) -> None:
        part[..., right] += part[..., wrong]
        part[..., wrong] = 0

    relabel(probs[round(neck) :], Label.FACE, Label.SKIN)
    chest = probs[round(neck) : round(neck + 0.5 * torso)].sum((0, 1))
    waist = 0.95 if chest[Label.LOWER] > 0.3 * (chest[Label.UPPER] + chest[Label.DRESS]) else 0.35
    relabel(probs[: round(neck + waist * torso)], Label.LOWER, Label.UPPER)
