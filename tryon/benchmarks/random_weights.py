"""Every network that a FLUX try-on runs, at full size with random weights, so that timing needs no download."""

import zlib
from dataclasses import replace

import numpy as np
import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler, FluxTransformer2DModel
from torch import nn
from transformers import (
    CLIPTextConfig,
    CLIPTextModel,
    Dinov2Config,
    Dinov2Model,
    T5Config,
    T5EncoderModel,
    ViTConfig,
    ViTForImageClassification,
    ViTImageProcessorPil,
)

from tryon.backbones.flux.adapter import Adapter, new_adapter
from tryon.backbones.flux.loading import Parts
from tryon.backbones.flux.text import CLIP_TOKENS, T5_TOKENS, Tokenize
from tryon.imaging import Array, Box, size_of
from tryon.perception import PERSON_SIZE, Perception, Subject
from tryon.perception.encoder import PATCH, WIDTH, Encoder
from tryon.perception.heads import FineLabel
from tryon.safety import LABEL, SafetyFilter


def weightless_transformer() -> FluxTransformer2DModel:
    with torch.device("meta"):
        return FluxTransformer2DModel(in_channels=384, out_channels=64, guidance_embeds=True)


def random_parts(dtype: torch.dtype) -> Parts:
    """The same every time. The large models' weights are views of one pool, so they take little host memory."""
    torch.manual_seed(0)
    with torch.device("meta"):
        t5 = T5EncoderModel(
            T5Config(d_model=4096, d_ff=10240, num_layers=24, num_heads=64, feed_forward_proj="gated-gelu")
        )
    transformer, pool = weightless_transformer(), (0.02 * torch.randn(2**27)).to(dtype)
    for model in (transformer, t5):
        weights = {}
        for name, weight in model.state_dict().items():
            start = 64 * int(torch.randint((len(pool) - weight.numel()) // 64, ()))
            values = pool[start : start + weight.numel()].view(weight.shape)
            weights[name] = values + 1 if weight.ndim == 1 and name.endswith("weight") else values
        model.load_state_dict(weights, assign=True)
    t5.encoder.embed_tokens = t5.shared
    vae = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        latent_channels=16,
        scaling_factor=0.3611,
        shift_factor=0.1159,
        use_quant_conv=False,
        use_post_quant_conv=False,
    )
    clip = CLIPTextModel(CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12))
    transformer, vae, clip, t5 = (
        nn.Module.to(model, dtype).eval().requires_grad_(False) for model in (transformer, vae, clip, t5)
    )
    tokenizers = [_random_ids(CLIP_TOKENS), _random_ids(T5_TOKENS)]
    return Parts(transformer, vae, clip, t5, tokenizers, random_adapter(transformer), FlowMatchEulerDiscreteScheduler())


def random_adapter(transformer: nn.Module) -> Adapter:
    return {
        name: {layer: (0.02 * torch.randn_like(a), 0.02 * torch.randn_like(b)) for layer, (a, b) in branch.items()}
        for name, branch in new_adapter(transformer).items()
    }


def random_filter(device: torch.device) -> SafetyFilter:
    model = ViTForImageClassification(ViTConfig(id2label={0: "normal", 1: LABEL}))
    return SafetyFilter(model, ViTImageProcessorPil(), device)


class RandomPerception(Perception):
    """Does the real one's work, then reports a figure in the middle, so that the paste back runs too."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        config = Dinov2Config(hidden_size=WIDTH, num_attention_heads=6, patch_size=PATCH, image_size=518)
        super().__init__(Encoder(Dinov2Model(config).to(dtype).eval(), device))

    def subject(self, photo: Array) -> Subject:
        self.overview(photo)
        return self.look(photo, Box(0, 0, *size_of(photo)))

    def look(self, photo: Array, box: Box, size: tuple[int, int] = PERSON_SIZE) -> Subject:
        seen = super().look(photo, box, size)
        rows, columns = seen.probs.shape[:2]
        labels = np.full((rows, columns), FineLabel.BACKGROUND)
        labels[rows // 5 :, columns // 4 : -columns // 4] = FineLabel.TOP
        labels[rows // 20 : rows // 5, 2 * columns // 5 : -2 * columns // 5] = FineLabel.FACE
        return replace(seen, fine_probs=np.eye(len(FineLabel), dtype=np.float32)[labels])


def _random_ids(length: int) -> Tokenize:
    return lambda text: torch.randint(
        32000, (1, length), generator=torch.Generator().manual_seed(zlib.crc32(text.encode()))
    )
