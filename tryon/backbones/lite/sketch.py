"""A quick drawing of a map, for previews and for training's contact sheets."""

from einops import rearrange
from torch import Tensor

from tryon.backbones.lite.layout import Dressing
from tryon.compute.layers import remap


def sketch(dressing: Dressing, garment: Tensor, pieces: Tensor, photo: Tensor) -> Tensor:
    """(B, H, W, 3): the warped pieces over the photo. The last three are (B, h, w, channels) bytes."""
    at = rearrange(dressing.coordinates, "b (piece xy) h w -> b (piece h) w xy", xy=2)
    alphas = dressing.alphas(pieces.permute(0, 3, 1, 2) / 255)
    cloth = (
        remap(garment[..., :3].permute(0, 3, 1, 2), at).unflatten(2, (3, -1)) * dressing.shares(alphas)[:, None]
    ).sum(2)
    return photo.float().lerp(cloth.permute(0, 2, 3, 1), alphas.amax(1)[..., None])
