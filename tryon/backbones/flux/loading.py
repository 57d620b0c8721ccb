"""FLUX's `Loader`: from its files to a backbone on its device."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler, FluxTransformer2DModel
from transformers import CLIPTextModel, T5EncoderModel

from tryon.backbones.card import Options
from tryon.backbones.flux.adapter import Adapter, Switch, attach, merge, read_adapter
from tryon.backbones.flux.files import SCHEDULER, Files, tensor_files
from tryon.backbones.flux.model import Flux
from tryon.backbones.flux.placement import MemoryPlan, move_all_but, place
from tryon.backbones.flux.streams import Streams
from tryon.backbones.flux.text import TextEncoder, Tokenize, tokenizers_in
from tryon.compute.devices import chosen_device, how_to_get_cuda
from tryon.errors import TryOnError
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint, of_files
from tryon.perception import Perception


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
    _plan(options).check(chosen_device(options.device))
    check_machine(Files.of(options), options.device, options.dtype)


def load(options: Options, perception: Perception) -> Flux:
    dtype = options.dtype or (torch.bfloat16 if perception.device.type == "cuda" else torch.float32)
    return assemble(read_parts(Files.of(options), dtype), perception.device, _plan(options))


def check_machine(files: Files, device: str | torch.device | None, dtype: torch.dtype | None = None) -> None:
    """Raise unless this machine can fetch and hold the model. Without CUDA, only a `device` asks for the download."""
    on_cuda = chosen_device(device).type == "cuda"
    if not (on_cuda or device or Path(files.base).is_dir() or files.has_base()):
        raise TryOnError(f"FLUX needs a CUDA GPU, and none is in use: {how_to_get_cuda()}, or use the lite model.")
    files.check(0 if on_cuda else (dtype or torch.float32).itemsize)


def read_parts(files: Files, dtype: torch.dtype) -> Parts:
    """In host memory. The adapter is checked against a weightless model before the base's weights are fetched."""
    with torch.device("meta"):
        weightless = FluxTransformer2DModel.from_config(FluxTransformer2DModel.load_config(files.transformer_config()))
    if weightless.config.in_channels != 384:
        raise TryOnError(f"The base {files.base} is not a FLUX Fill model.")
    adapter, adapted, settings = {}, "", {}
    if files.adapter:
        path = files.adapter_file()
        adapter, settings = read_adapter(path, weightless), checkpoints.settings_of(path)
        adapted = f"+{fingerprint(path)}"
    base = files.base_folder()
    weights = f"{fingerprint(files.transformer_config())}.{of_files(base, tensor_files(base))}{adapted}"
    classes = {
        "transformer": FluxTransformer2DModel,
        "vae": AutoencoderKL,
        "text_encoder": CLIPTextModel,
        "text_encoder_2": T5EncoderModel,
    }
    transformer, vae, clip, t5 = (
        model.from_pretrained(base / folder, dtype=dtype, use_safetensors=True).requires_grad_(False)
        for folder, model in classes.items()
    )
    clean_garment = settings.get("clean_garment", False)
    return Parts(transformer, vae, clip, t5, tokenizers_in(base), adapter, _scheduler(base), weights, clean_garment)


def assemble(parts: Parts, device: torch.device, plan: MemoryPlan) -> Flux:
    transformer, t5, switch = parts.transformer, parts.t5, Switch()
    attach(transformer, parts.adapter)
    blocks, text_blocks = [*transformer.transformer_blocks, *transformer.single_transformer_blocks], [*t5.encoder.block]
    for model in (transformer, parts.vae, parts.clip, t5):
        move_all_but(model, blocks + text_blocks, device)
    offloaded = place(blocks, text_blocks, device, plan.room(device, parts.vae.dtype), plan, switch)
    merge(transformer, switch)
    text = TextEncoder(parts.clip, t5, parts.tokenizers, device)
    flux = Flux(Streams(transformer, switch), parts.vae, text, parts.scheduler, parts.weights, parts.clean_garment)
    if offloaded:
        flux.placement = f"{offloaded} of {len(blocks)} blocks offloaded to host memory, which is slower"
    return flux


def unmerged(parts: Parts, device: torch.device, remembered: int = 8) -> Flux:
    """Wholly on the device, with the adapter as PEFT layers: the form that trains."""
    attach(parts.transformer, parts.adapter)
    transformer, vae, clip, t5 = (model.to(device) for model in (parts.transformer, parts.vae, parts.clip, parts.t5))
    text = TextEncoder(clip, t5, parts.tokenizers, device, remembered)
    return Flux(Streams(transformer), vae, text, parts.scheduler, parts.weights, parts.clean_garment)


def _plan(options: Options) -> MemoryPlan:
    return MemoryPlan(options.memory, options.quantization, options.compile)


def _scheduler(base: Path) -> FlowMatchEulerDiscreteScheduler:
    """A base need not have one: the class's own shifts are FLUX's."""
    config = base / SCHEDULER
    return FlowMatchEulerDiscreteScheduler.from_config(json.loads(config.read_bytes()) if config.is_file() else {})
