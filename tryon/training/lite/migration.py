"""Networks and sets of version 1, which have no drapes."""

import torch

from tryon.backbones.lite.layout import COORDINATES
from tryon.backbones.lite.network import DressingNetwork
from tryon.errors import TryOnError

OTHER_VERSION = (
    "This set and these lite weights are of different versions: "
    "make the set again, or give the weights that it was made for."
)


def network_for(draped: bool, start: DressingNetwork | None) -> DressingNetwork:
    """The one to train on a set with drapes, or on one without."""
    if start is None:
        return DressingNetwork(draped=draped)
    if start.draped and not draped:
        raise TryOnError(OTHER_VERSION)
    return (start if start.draped == draped else with_drape(start)).requires_grad_()


@torch.no_grad()
def with_drape(old: DressingNetwork) -> DressingNetwork:
    """It keeps what it knows of people, garments and words. Its map starts as the plain drape, with all of it shown."""
    new, known = DressingNetwork(old.width, old.depth), old.state_dict()
    for name, tensor in new.state_dict().items():
        if name in known and known[name].shape == tensor.shape:
            tensor.copy_(known[name])
    new.get_parameter("coarse.bias")[COORDINATES.stop :] = 1
    return new
