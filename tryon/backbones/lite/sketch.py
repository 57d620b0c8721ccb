"""A quick drawing of a map, for previews and for training's contact sheets."""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite import layout
from tryon.compute.layers import remap


def sketch(dressing: Tensor, garment: Tensor, photo: Tensor | None = None) -> Tensor:
    """(B, H, W, 3): a map drawn with its garment, on a plain figure or, cut to its outline, over a `photo`."""
    at = rearrange(dressing[:, layout.COORDINATES], "b (layer xy) h w -> b (layer h) w xy", xy=2)
    layers = remap(garment.permute(0, 3, 1, 2), at).unflatten(2, (3, -1))
    cloth, alpha = (
        (layers * F.one_hot(layer_weights(dressing).argmax(1), 3).permute(0, 3, 1, 2)[:, None]).sum(2).split(3, 1)
    )
    gains = (dressing[:, layout.SHADING : layout.TONE + 1, None] / layout.GAIN).exp()
    skin, other = dressing.new_tensor([[205, 155, 125], [70, 85, 120]]).view(2, 3, 1, 1)
    picture = torch.full_like(cloth, 235) if photo is None else photo.permute(0, 3, 1, 2).float()
    figure = [(layout.OTHER, other), (layout.SKIN, skin * gains[:, 1])] if photo is None else []
    for channel, colour in [*figure, (layout.CLOTH, (cloth + layout.FLARE) * gains[:, 0] - layout.FLARE)]:
        picture = picture.lerp(colour, (dressing[:, channel, None] * layout.EDGE + 0.5).clamp(0, 1))
    picture = picture.permute(0, 2, 3, 1)
    return picture if photo is None else photo.float().lerp(picture, alpha.permute(0, 2, 3, 1) / 255)


def layer_weights(dressing: Tensor) -> Tensor:
    """(B, 3, H, W): how much each layer shows, if there is cloth."""
    limbs = (dressing[:, layout.LIMBS] + 1) / 2
    return torch.cat([(1 - limbs.sum(1, keepdim=True)).clamp(min=0), limbs], 1)
