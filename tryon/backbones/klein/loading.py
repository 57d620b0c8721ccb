"""klein's `Loader`: from its files to a backbone on its device."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from diffusers import AutoencoderKLFlux2, FlowMatchEulerDiscreteScheduler, Flux2Transformer2DModel
from transformers import Qwen3ForCausalLM, Qwen3Model

from tryon.backbones.card import Options
from tryon.backbones.klein import CARD
from tryon.backbones.klein.model import Klein
from tryon.backbones.klein.text import Tokenize, text_encoder, tokenizer_in, truncated
from tryon.backbones.large import machine
from tryon.backbones.large.base import SCHEDULER, Base, Layout
from tryon.backbones.large.placement import GB, MemoryPlan, place
from tryon.backbones.lora import attach, read_adapter
from tryon.errors import TryOnError
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.perception import Perception

BASE, INDEX = "black-forest-labs/FLUX.2-klein-4B", "model_index.json"
LAYOUT = Layout("klein", ("transformer", "vae", "text_encoder"), ("tokenizer",), (INDEX, SCHEDULER))
WORKING = 1.5 * GB  # for each byte of the dtype. The VAE's decoder needs the most
# What a LoRA adapts: the attention and MLP branches, of the pictures in a double block and of all in a single one.
ADAPTED = r"transformer_blocks\.\d+\.(attn\.to_([qkv]|out\.0)|ff\.linear_\w+)|single_\w+\.\d+\.attn\.to_\w+"


@dataclass(frozen=True)
class Parts:
    transformer: Flux2Transformer2DModel
    vae: AutoencoderKLFlux2
    qwen: Qwen3Model
    tokenize: Tokenize
    scheduler: FlowMatchEulerDiscreteScheduler
    weights: str = ""
    is_distilled: bool = True


def base_of(options: Options) -> Base:
    return Base(str(options.base or BASE), LAYOUT)


def on_disk(options: Options) -> bool:
    return bool(base_of(options).local())


def check_card(options: Options) -> None:
    machine.check_card(LAYOUT.title, options, WORKING)


def check(options: Options) -> None:
    if options.adapter:
        checkpoints.load(options.adapter, "adapter", CARD.name)
    machine.check_machine(base_of(options), options, WORKING)


def load(options: Options, perception: Perception) -> Klein:
    parts = read_parts(base_of(options), machine.dtype_of(options))
    if options.adapter:
        tensors = read_adapter(Path(options.adapter), CARD.name, parts.weights)
        attach(parts.transformer, ADAPTED, tensors).merge_and_unload()
        parts = replace(parts, weights=f"{parts.weights}+{fingerprint(options.adapter)}")
    return assemble(parts, perception.device, MemoryPlan.of(options, WORKING))


def read_parts(base: Base, dtype: torch.dtype) -> Parts:
    """In host memory."""
    if json.loads(base.transformer_config().read_bytes()).get("_class_name") != Flux2Transformer2DModel.__name__:
        raise TryOnError(f"The base {base.name} is not a FLUX.2 klein model.")
    classes = {"transformer": Flux2Transformer2DModel, "vae": AutoencoderKLFlux2, "text_encoder": Qwen3ForCausalLM}
    (transformer, vae, qwen), folder = base.models(classes, dtype), base.folder()
    is_distilled = bool(json.loads((folder / INDEX).read_bytes()).get("is_distilled"))
    text = truncated(qwen.model), tokenizer_in(folder)
    return Parts(transformer, vae, *text, base.scheduler(), base.fingerprint(), is_distilled)


def assemble(parts: Parts, device: torch.device, plan: MemoryPlan) -> Klein:
    transformer, qwen = parts.transformer, parts.qwen
    blocks = [*transformer.transformer_blocks, *transformer.single_transformer_blocks]
    where = place([transformer, parts.vae, qwen], blocks, [qwen.embed_tokens, *qwen.layers], device, plan)
    text = text_encoder(qwen, parts.tokenize, device)
    klein = Klein(transformer, parts.vae, text, parts.scheduler, parts.weights, parts.is_distilled)
    klein.placement = where
    return klein
