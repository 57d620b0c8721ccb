"""Examples for the built-in model: a person, a garment, and the map of that person wearing it.

No photo shows one person in one pose in two outfits. But a map holds no identity, so the "before" photo can be a
stand-in: someone else in a like pose and their own clothes, warped onto the wearer's joints. Its neckline, sleeves
and outline then tell nothing about the answer, and every pixel that the network sees comes from a real photo.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite import layout
from tryon.backbones.lite.layout import COLUMNS, ROWS
from tryon.backbones.lite.true_maps import as_latents
from tryon.compute.layers import grid, remap, scaled
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.instruction import CATEGORIES
from tryon.perception.heads import MIRRORED_JOINTS, Joint, Label
from tryon.training.lite.alignment import align, completed, hems
from tryon.training.lite.data import GARMENT, PERSON, Part

SHAPE = ("labels", "joints", "bulky")
CANDIDATES = 22, 16  # stand-ins from the studio and from the street
JOINT_WEIGHTS = [0.3, 1, 1.5, 1.5, 1.2, 1.5, 1.5, 1.2, 0.5, 0.3, 0.3]
# The channels of a mirror image, by how many there are: a map's, a drape's, and a map of version 1's.
MIRRORED = {
    layout.CHANNELS: [0, 1, 4, 5, 2, 3, 7, 6, 8, 10, 9],
    layout.DRAPE: [0, 1, 4, 5, 2, 3, 6, 8, 7],
    layout.UNDRAPED: [0, 1, 4, 5, 2, 3, 7, 6, 8, 9, 10, 11, 12],
}


class StandIns:
    def __init__(self, part: Part, garments: Table) -> None:
        self.examples, self.people, self.garments = part.examples, part.people, garments
        self.category = CATEGORIES[self.examples["category"][0]]
        person, garment = (
            self.people["held_out"][self.examples["person"]],
            garments["held_out"][self.examples["garment"]],
        )
        sound = self.examples["sound"]
        self.training, self.held = ((sound & side).nonzero()[:, 0] for side in (~person & ~garment, person | garment))
        self.candidates = self._like_poses() if part.fitted else None

    def make(self, rows: Tensor, vary: bool = True) -> Table:
        """The network's inputs (less the text), and the true `map` as latents, for these examples."""
        wearers = tables.take(self.examples, rows)
        wearers |= tables.take(self.garments, wearers["garment"])
        amount = float(vary)
        mirror = (torch.rand(len(rows)) < 0.5) & vary
        frame = _affine(len(rows), mirror, amount, zoom=0.07, stretch=0.12, turn=0.04, shift=0.04)
        window = _affine(len(rows), mirror, amount, zoom=0.03, stretch=0.1, turn=0.02, shift=0.02)
        in_wearer = _moved(frame, ROWS, COLUMNS)
        stand_ins, in_stand_in = self._stand_ins(rows, wearers, in_wearer)

        batch = {name: wearers[name] for name in ("category", "style", "told")}
        for name in wearers.keys() & {"map", "drape"}:
            batch[name] = field = remap(wearers[name], in_wearer)
            field[mirror] = field[mirror][:, MIRRORED[field.shape[1]]]
            coordinates = field[:, layout.COORDINATES].unflatten(1, (3, 2)) - window[:, None, :, 2, None, None]
            coordinates = torch.einsum("bij,bljhw->blihw", window[..., :2].inverse(), coordinates)
            field[:, layout.COORDINATES] = coordinates.flatten(1, 2)
        for name in wearers.keys() & GARMENT:
            batch[name] = _resampled(wearers[name], _moved(window, *wearers[name].shape[1:3]))
        if "drape" in batch:
            batch["map"] = as_latents(batch["map"], batch["drape"])
            batch["garment_pieces"][mirror] = batch["garment_pieces"][mirror][..., [0, 2, 1]]
        at_features = scaled(in_stand_in, stand_ins["person_features"].shape[1:3]).permute(0, 2, 3, 1)
        return batch | {
            "person_features": _resampled(stand_ins["person_features"], at_features),
            "person_pixels": _resampled(stand_ins["person_pixels"], in_stand_in.permute(0, 2, 3, 1)),
        }

    def _stand_ins(self, rows: Tensor, wearers: Table, places: Tensor) -> tuple[Table, Tensor]:
        """Who is shown, and (B, 2, H, W) where to read them for the wearers' `places`.

        A drawn map owes nothing to its person's own clothes, so they stand in for themselves.
        """
        if self.candidates is None:
            return tables.take({name: self.people[name] for name in PERSON[:2]}, wearers["person"]), places.permute(
                0, 3, 1, 2
            )
        wearers = wearers | tables.take({name: self.people[name] for name in SHAPE}, wearers["person"])
        chosen, total = (
            self.candidates[rows, torch.randint(self.candidates.shape[1], rows.shape)],
            tables.length(self.people),
        )
        stand_ins = tables.take({name: self.people[name] for name in {*PERSON, *SHAPE}}, chosen % total)
        stand_ins = _mirror_people(stand_ins, chosen >= total)
        return stand_ins, remap(align(wearers, stand_ins), places) + places.permute(0, 3, 1, 2)

    def _like_poses(self) -> Tensor:
        """For each example, rows of `people`. A row past the end means that person's mirror image."""
        plain = {name: self.people[name] for name in SHAPE}
        total, wearer = tables.length(plain), self.examples["person"]
        poses = torch.cat([_pose(plain), _pose(_mirror_people(plain, torch.ones(total, dtype=torch.bool)))])
        cost, hem = torch.cdist(poses[wearer], poses).square(), hems(plain).repeat(2)
        cost += 2 * ((hem - hem[wearer, None]).abs() - 0.25).relu().square() * self.examples["tucked"][:, None]
        who = torch.arange(2 * total) % total
        cost[(who == wearer[:, None]) | self.people["held_out"][who]] = 1e6
        groups = zip((self.people["in_studio"][who], ~self.people["in_studio"][who]), CANDIDATES, strict=True)
        return torch.cat(
            [(cost + 1e9 * ~group).topk(min(k, int(group.sum()) // 4), largest=False).indices for group, k in groups], 1
        )


def _pose(people: Table) -> Tensor:
    """A vector that is near another's when the joints, and the hands that show, are in like places."""
    places = completed(people["joints"])
    joints = (places - places[:, Joint.NECK, None]) * torch.tensor(JOINT_WEIGHTS)[:, None]
    hands = F.avg_pool2d((people["labels"] == Label.HAND).float(), 32, 16, 8)
    return torch.cat([joints.flatten(1), 0.3 * hands.flatten(1).sqrt()], 1)


def _mirror_people(people: Table, which: Tensor) -> Table:
    def mirrored(name: str, column: Tensor) -> Tensor:
        if name == "joints":
            return column.index_put(
                (which,), column[which][:, MIRRORED_JOINTS[: column.shape[1]]] * torch.tensor([-1, 1, 1])
            )
        return column.index_put((which,), column[which].flip(2)) if column.ndim > 2 else column

    return {name: mirrored(name, column) for name, column in people.items()}


def _affine(
    count: int, mirror: Tensor, amount: float, zoom: float, stretch: float, turn: float, shift: float
) -> Tensor:
    """(B, 2, 3) random moves, from new coordinates to old."""
    a, b, c, x, y = amount * (2 * torch.rand(5, count) - 1)
    tall = (zoom * a).exp()
    wide = tall * (stretch * (b - 0.3 * amount)).exp()  # the data is mostly slim, so lean to wider
    moves = torch.stack([wide, turn * c, shift * x, -turn * c, tall, shift * y], 1).view(-1, 2, 3)
    moves[mirror, :, 0] *= -1
    return moves


def _moved(moves: Tensor, rows: int, columns: int) -> Tensor:
    return torch.einsum("hwj,bij->bhwi", F.pad(grid(rows, columns), (0, 1), value=1), moves)


def _resampled(x: Tensor, where: Tensor) -> Tensor:
    return remap(x.permute(0, 3, 1, 2), where).permute(0, 2, 3, 1)
