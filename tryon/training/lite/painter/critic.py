"""Judges of a painted picture: a frozen ResNet-18's features, and a critic that reads those and the pixels."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval
from transformers import ResNetModel
from transformers.models.resnet.modeling_resnet import ResNetConvLayer

from tryon.backbones.lite.guides import BONES
from tryon.io.hub import model_folder
from tryon.perception.encoder import normalised

NAME = "microsoft/resnet-18"
FEATURES = (64, 128, 256)  # the ResNet's widths, at a quarter of the size and at each half of that
WIDTHS = (32, 96, 160, 256)  # the critic's, from half of the size


class Features(nn.Module):
    """The normalised pixels, and the first three stages."""

    def __init__(self) -> None:
        super().__init__()
        resnet = ResNetModel.from_pretrained(model_folder(NAME), dtype=torch.float32)
        for layer in [module for module in resnet.modules() if isinstance(module, ResNetConvLayer)]:
            layer.convolution = fuse_conv_bn_eval(layer.convolution, layer.normalization)
            layer.normalization = nn.Identity()
        first, *others = resnet.encoder.stages[: len(FEATURES)]
        self.stages = nn.ModuleList([nn.Sequential(resnet.embedder, first), *others]).requires_grad_(False)

    def forward(self, levels: Tensor) -> list[Tensor]:
        features = [normalised(levels.permute(0, 2, 3, 1).contiguous())]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features


class Critic(nn.Module):
    """It also sees the bones, so that it knows where an elbow or a waistband belongs."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.bones = nn.Conv2d(3, WIDTHS[0], 4, 2, 1), nn.Conv2d(BONES, WIDTHS[1], 1)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 4, 2, 1) for a, b in pairwise(WIDTHS))
        self.taps = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(FEATURES, WIDTHS[1:], strict=True))
        self.mix = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in WIDTHS[1:])
        self.heads = nn.ModuleList(nn.Conv2d(width, 1, 3, padding=1) for width in WIDTHS[1:])
        for layer in (self.stem, *self.down, *self.mix):  # by default, little of the pixels would reach the heads
            nn.init.kaiming_normal_(layer.get_parameter("weight"))

    def forward(self, features: list[Tensor], bones: Tensor) -> list[Tensor]:
        """A map of logits at each of the three sizes."""
        x, logits = F.silu(self.stem(features[0])), []
        for level, tapped in enumerate(features[1:]):
            x = self.down[level](x) + self.taps[level](tapped) + (0 if level else self.bones(bones))
            x = F.silu(self.mix[level](F.silu(x)))
            logits.append(self.heads[level](x).float())
        return logits

    def losses(self, real: list[Tensor], made: list[Tensor], bones: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The painter's loss, which leaves the critic alone, and the critic's, which leaves the painter alone.

        Both are relativistic: each painted place is judged against the same place in the real photo.
        """

        def mean(errors: list[Tensor]) -> Tensor:
            weights = [F.avg_pool2d(weight, weight.shape[2] // x.shape[2]) for x in errors]
            return torch.stack([(x * w).sum() / (w.sum() + 1) for x, w in zip(errors, weights, strict=True)]).mean()

        frozen = {name: parameter.detach() for name, parameter in self.named_parameters()}
        of_real, fooling = self(real, bones), functional_call(self, frozen, (made, bones))
        fooled = mean([F.softplus(a.detach() - b) for a, b in zip(of_real, fooling, strict=True)])
        logits = zip(of_real, self([x.detach() for x in made], bones), strict=True)
        return fooled, mean([F.softplus(b - a) + 0.02 * (a.square() + b.square()) for a, b in logits])
