"""FLUX's `Loader`: from its files to a backbone on its device."""

from dataclasses import dataclass
from functools import partial

import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler, FluxTransformer2DModel
from transformers import CLIPTextModel, T5EncoderModel

from tryon.backbones.card import Options
from tryon.backbones.flux.adapter import Adapter, Switch, attach, merge, read_adapter
from tryon.backbones.flux.files import Files
from tryon.backbones.flux.model import Flux
from tryon.backbones.flux.streams import Streams
from tryon.backbones.flux.text import TextEncoder, Tokenize, tokenizers_in
from tryon.backbones.large import machine
from tryon.backbones.large.placement import MemoryPlan, place
from tryon.errors import TryOnError
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.perception import Perception

WORKING = MemoryPlan.working


@dataclass(frozen=True)
class Parts:
    transformer: FluxTransformer2DModel
    vae: AutoencoderKL
    clip: CLIPTextModel
    t5: T5EncoderModel
    tokenizers: list[Tokenize]
    adapter: Adapter
    scheduler: FlowMatchEulerDiscreteScheduler
    weights: str = ""
    clean_garment: bool = False


def on_disk(options: Options) -> bool:
    return Files.of(options).on_disk()


def check(options: Options) -> None:
    files = Files.of(options)
    machine.check_machine(files.model, options, WORKING, files.missing_adapter_bytes)


def load(options: Options, perception: Perception) -> Flux:
    parts = read_parts(Files.of(options), machine.dtype_of(options))
    return assemble(parts, perception.device, MemoryPlan.of(options, WORKING))


def read_parts(files: Files, dtype: torch.dtype) -> Parts:
    """In host memory. The adapter is checked against a weightless model before the base's weights are fetched."""
    base = files.model
    with torch.device("meta"):
        weightless = FluxTransformer2DModel.from_config(FluxTransformer2DModel.load_config(base.transformer_config()))
    if weightless.config.in_channels != 384:
        raise TryOnError(f"The base {files.base} is not a FLUX Fill model.")
    adapter, adapted, settings = {}, "", {}
    if files.adapter:
        path = files.adapter_file()
        adapter, settings = read_adapter(path, weightless), checkpoints.settings_of(path)
        adapted = f"+{fingerprint(path)}"
    classes = {
        "transformer": FluxTransformer2DModel,
        "vae": AutoencoderKL,
        "text_encoder": CLIPTextModel,
        "text_encoder_2": T5EncoderModel,
    }
    transformer, vae, clip, t5 = base.models(classes, dtype)
    tokenizers, weights = tokenizers_in(base.folder()), base.fingerprint() + adapted
    clean_garment = settings.get("clean_garment", False)
    return Parts(transformer, vae, clip, t5, tokenizers, adapter, base.scheduler(), weights, clean_garment)


def assemble(parts: Parts, device: torch.device, plan: MemoryPlan) -> Flux:
    transformer, t5, switch = parts.transformer, parts.t5, Switch()
    attach(transformer, parts.adapter)
    models, merged = [transformer, parts.vae, parts.clip, t5], partial(merge, switch=switch)
    blocks = [*transformer.transformer_blocks, *transformer.single_transformer_blocks]
    where = place(models, blocks, [*t5.encoder.block], device, plan, merged)
    merged(transformer)
    text = TextEncoder(parts.clip, t5, parts.tokenizers, device)
    flux = Flux(Streams(transformer, switch), parts.vae, text, parts.scheduler, parts.weights, parts.clean_garment)
    flux.placement = where
    return flux


def unmerged(parts: Parts, device: torch.device, remembered: int = 8) -> Flux:
    """Wholly on the device, with the adapter as PEFT layers: the form that trains."""
    attach(parts.transformer, parts.adapter)
    transformer, vae, clip, t5 = (model.to(device) for model in (parts.transformer, parts.vae, parts.clip, parts.t5))
    text = TextEncoder(clip, t5, parts.tokenizers, device, remembered)
    return Flux(Streams(transformer), vae, text, parts.scheduler, parts.weights, parts.clean_garment)
