"""The true dressing map of a triplet's target photo."""

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite.layout import UNDRAPED
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.errors import TryOnError
from tryon.imaging import Array, size_of
from tryon.instruction import CATEGORIES
from tryon.perception import Perception, Subject
from tryon.perception.heads import WORN, Label
from tryon.training.lite.fitting import fit
from tryon.training.lite.people import person_row
from tryon.training.lite.targets import WHOLE, as_latents, dressing_map


def map_of_photo(
    photo: Array, window: Subject, inputs: Table, category: str, perception: Perception, draped: bool
) -> Tensor:
    """`window` is the same person in other clothes, and `inputs` are the network's."""
    seen = person_row(perception.look(photo, window.box, size_of(window.pixels)))
    pair = {name: x.cpu() for name, x in inputs.items()} | tables.stacked(
        [seen | {"category": np.array(CATEGORIES.index(category))}]
    )
    worn = torch.isin(pair["labels"], torch.tensor([Label.DRESS, *WORN[category]]))
    if worn.sum() < 100:
        raise TryOnError("The target photo does not seem to show a garment of its category.")
    with torch.inference_mode(False), torch.enable_grad():
        fitted = fit({name: x.clone() for name, x in pair.items()})
    ends = float(fitted["hem"]) if fitted["tucked"] else WHOLE, WHOLE, WHOLE
    joints = None if category == "lower" else torch.from_numpy(window.joints)
    dressing = dressing_map(pair["drape"][0], fitted["coordinates"][0], joints, ends)[None]
    if draped:
        return as_latents(dressing, pair["drape"]).half()
    unread = dressing.new_zeros(1, UNDRAPED - 9, *worn.shape[1:])
    return torch.cat([dressing[:, :8], 2 * worn[:, None].half() - 1, unread], 1)
