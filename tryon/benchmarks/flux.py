"""FLUX for `tryon bench`: a baseline that runs as the reference code does, and its full size with random weights."""

from functools import partial

import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler, FluxTransformer2DModel
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel, T5Config, T5EncoderModel

from tryon.backbones.card import Options
from tryon.backbones.flux.adapter import Adapter, new_adapter
from tryon.backbones.flux.files import Files
from tryon.backbones.flux.loading import Parts, assemble, check, read_parts, unmerged
from tryon.backbones.flux.model import Flux
from tryon.backbones.flux.text import CLIP_TOKENS, T5_TOKENS
from tryon.backbones.large.machine import dtype_of
from tryon.backbones.large.placement import MemoryPlan
from tryon.benchmarks.large import Contender, Run, through_pipeline
from tryon.benchmarks.random_weights import fill_at_random, random_ids


def baseline(parts: Parts, device: torch.device) -> Flux:
    """Eager, with both adapters unmerged, and T5 on every request."""
    return unmerged(parts, device, remembered=0)


def contender(options: Options, random: bool) -> Contender:
    def parts() -> Parts:
        return random_parts(dtype_of(options)) if random else read_parts(Files.of(options), dtype_of(options))

    def reference(device: torch.device, memory: float | None) -> Run:
        return through_pipeline(partial(baseline, parts(), device), device, random)

    def ours(plan: MemoryPlan, device: torch.device) -> Run:
        return through_pipeline(partial(assemble, parts(), device, plan), device, random)

    return Contender(check, reference, ours)


def weightless_transformer() -> FluxTransformer2DModel:
    with torch.device("meta"):
        return FluxTransformer2DModel(in_channels=384, out_channels=64, guidance_embeds=True)


def random_parts(dtype: torch.dtype) -> Parts:
    """The same every time."""
    torch.manual_seed(0)
    with torch.device("meta"):
        t5 = T5EncoderModel(
            T5Config(d_model=4096, d_ff=10240, num_layers=24, num_heads=64, feed_forward_proj="gated-gelu")
        )
    fill_at_random([transformer := weightless_transformer(), t5], dtype)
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
    tokenizers = [random_ids(CLIP_TOKENS), random_ids(T5_TOKENS)]
    return Parts(transformer, vae, clip, t5, tokenizers, random_adapter(transformer), FlowMatchEulerDiscreteScheduler())


def random_adapter(transformer: nn.Module) -> Adapter:
    return {
        name: {layer: (0.02 * torch.randn_like(a), 0.02 * torch.randn_like(b)) for layer, (a, b) in branch.items()}
        for name, branch in new_adapter(transformer).items()
    }
