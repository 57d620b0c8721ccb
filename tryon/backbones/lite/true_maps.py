"""True dressing maps: those that would give a real photo. A map holds coordinates, and latents the steps to them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tryon.backbones.lite.inputs import person_labels
from tryon.backbones.lite.layout import ALONG, COORDINATES, GAIN, UNDRAPED
from tryon.backbones.lite.registration import Table, fit
from tryon.errors import TryOnError
from tryon.imaging import Array, size_of
from tryon.instruction import CATEGORIES
from tryon.perception import Perception, Subject
from tryon.perception.framing import SEEN
from tryon.perception.heads import ARMS, WORN, Label

WHOLE = 9.0  # a piece's end, if nothing cuts it
EDGE = 0.06  # in torso lengths: a mask's 1


def dressing_map(
    drape: Tensor, coordinates: Tensor, joints: Tensor | None, ends: Sequence[float] = (WHOLE,) * 3
) -> Tensor:
    """Each piece is cut at its end along the body. A forearm whose wrist was not found is behind the back.

    Without `joints`, the limbs are legs.
    """
    fronts = torch.full((2,), WHOLE)
    if joints is not None:
        fronts[joints[[arm[2] for arm in ARMS], 2] <= SEEN] = 0.6
    depths = torch.cat([fronts, torch.tensor(ends)]).view(5, 1, 1) - drape[ALONG][[1, 2, 0, 1, 2]].float()
    return torch.cat([coordinates.float(), (depths / EDGE).clamp(-1, 1)]).half()


def as_latents(maps: Tensor, drape: Tensor) -> Tensor:
    return torch.cat([GAIN * (maps[:, COORDINATES] - drape[:, COORDINATES]), maps[:, COORDINATES.stop :]], 1).float()


def map_of_photo(
    photo: Array, window: Subject, inputs: Table, category: str, perception: Perception, draped: bool
) -> Tensor:
    """As latents. `window` is the same person in other clothes, and `inputs` are the network's."""
    seen = person_labels(perception.look(photo, window.box, size_of(window.pixels)))
    pair = {name: x.cpu() for name, x in inputs.items()} | {name: x[None].cpu() for name, x in seen.items()}
    pair["category"] = torch.tensor([CATEGORIES.index(category)])
    worn = torch.isin(pair["labels"], torch.tensor([Label.DRESS, *WORN[category]]))
    if worn.sum() < 100:
        raise TryOnError("The real photo does not seem to show a garment of its category.", "real")
    with torch.inference_mode(False), torch.enable_grad():
        fitted = fit({name: x.clone() for name, x in pair.items()})
    ends = float(fitted["hem"]) if fitted["tucked"] else WHOLE, WHOLE, WHOLE
    joints = None if category == "lower" else torch.from_numpy(window.joints)
    dressing = dressing_map(pair["drape"][0], fitted["coordinates"][0], joints, ends)[None]
    if draped:
        return as_latents(dressing, pair["drape"]).half()
    unread = dressing.new_zeros(1, UNDRAPED - 9, *worn.shape[1:])
    return torch.cat([dressing[:, :8], 2 * worn[:, None].half() - 1, unread], 1)
