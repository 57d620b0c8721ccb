"""From FLUX's files to a backbone on its device."""

from dataclasses import dataclass
from pathlib import Path

import torch
from diffusers import AutoencoderKL, FluxTransformer2DModel
from transformers import CLIPTextModel, T5EncoderModel

from tryon.backbones.flux import Flux
from tryon.backbones.flux.adapter import Adapter, Switch, attach, merge, read_adapter
from tryon.backbones.flux.files import Files, tensor_files
from tryon.backbones.flux.placement import Options, move_all_but, place
from tryon.backbones.flux.streams import Streams
from tryon.backbones.flux.text import TextEncoder, Tokenize, tokenizers_in
from tryon.compute.devices import chosen_device, how_to_get_cuda
from tryon.errors import TryOnError
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint, of_files


@dataclass(frozen=True)
class Parts:
    transformer: FluxTransformer2DModel
    vae: AutoencoderKL
    clip: CLIPTextModel
    t5: T5EncoderModel
    tokenizers: list[Tokenize]
    adapter: Adapter
    weights: str = ""
    clean_garment: bool = False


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
    return Parts(
        transformer, vae, clip, t5, tokenizers_in(base), adapter, weights, settings.get("clean_garment", False)
    )


def assemble(parts: Parts, device: torch.device, options: Options) -> Flux:
    transformer, t5, switch = parts.transformer, parts.t5, Switch()
    attach(transformer, parts.adapter)
    blocks, text_blocks = [*transformer.transformer_blocks, *transformer.single_transformer_blocks], [*t5.encoder.block]
    for model in (transformer, parts.vae, parts.clip, t5):
        move_all_but(model, blocks + text_blocks, device)
    offloaded = place(blocks, text_blocks, device, options.room(device, parts.vae.dtype), options, switch)
    merge(transformer, switch)
    text = TextEncoder(parts.clip, t5, parts.tokenizers, device)
    flux = Flux(Streams(transformer, switch), parts.vae, text, parts.weights, parts.clean_garment)
    if offloaded:
        flux.placement = f"{offloaded} of {len(blocks)} blocks offloaded to host memory, which is slower"
    return flux


def unmerged(parts: Parts, device: torch.device, remembered: int = 8) -> Flux:
    """Wholly on the device, with the adapter as PEFT layers: the form that trains."""
    attach(parts.transformer, parts.adapter)
    transformer, vae, clip, t5 = (model.to(device) for model in (parts.transformer, parts.vae, parts.clip, parts.t5))
    text = TextEncoder(clip, t5, parts.tokenizers, device, remembered)
    return Flux(Streams(transformer), vae, text, parts.weights, parts.clean_garment)
