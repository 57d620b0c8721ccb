"""Judges of a painted picture: a frozen ResNet-18's features, and small adversarial heads on them."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval
from transformers import ResNetModel
from transformers.models.resnet.modeling_resnet import ResNetConvLayer

from tryon.io.hub import model_folder
from tryon.perception.encoder import DEVIATION, MEAN

NAME = "microsoft/resnet-18"
WIDTHS = (64, 64, 128)


class Features(nn.Module):
    """After the stem and the first two stages."""

    def __init__(self) -> None:
        super().__init__()
        resnet = ResNetModel.from_pretrained(model_folder(NAME))
        for layer in [module for module in resnet.modules() if isinstance(module, ResNetConvLayer)]:
            layer.convolution = fuse_conv_bn_eval(layer.convolution, layer.normalization)
            layer.normalization = nn.Identity()
        self.stages = nn.ModuleList([resnet.embedder, *resnet.encoder.stages[:2]]).requires_grad_(False)
        self.register_buffer("scale", torch.tensor([MEAN.tolist(), DEVIATION.tolist()]).view(2, 3, 1, 1))

    def forward(self, levels: Tensor) -> list[Tensor]:
        mean, deviation = self.get_buffer("scale")
        features = [((levels - mean) / deviation).contiguous(memory_format=torch.channels_last)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


class Critic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, 48, 4, 2, 1), nn.LeakyReLU(0.2), nn.Conv2d(48, 1, 3, padding=1))
            for width in WIDTHS[1:]
        )

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [head(x).float() for head, x in zip(self.heads, features[1:], strict=True)]

    def losses(self, real: list[Tensor], made: list[Tensor], painted: Tensor) -> tuple[Tensor, Tensor]:
        """The painter's loss, which leaves the critic alone, and the critic's, which leaves the painter alone."""

        def mean(errors: list[Tensor]) -> Tensor:
            weights = [F.adaptive_avg_pool2d(painted, (x.shape[2], x.shape[3])) for x in errors]
            return torch.stack([(x * w).sum() / (w.sum() + 1) for x, w in zip(errors, weights, strict=True)]).mean()

        frozen = {name: weight.detach() for name, weight in self.named_parameters()}
        fooled = mean([F.softplus(-x) for x in functional_call(self, frozen, (made,))])
        logits = zip(self(real), self([x.detach() for x in made]), strict=True)
        return fooled, mean([F.softplus(-a) + F.softplus(b) + 0.02 * (a.square() + b.square()) for a, b in logits])
