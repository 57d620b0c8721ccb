"""Which model to load, and putting its parts together."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from tryon import checkpoints, safety
from tryon.backbones.lite import Lite
from tryon.devices import default_device, fastest_dtype
from tryon.errors import TryOnError
from tryon.oano import OANO
from tryon.perception import Perception
from tryon.perception.encoder import Encoder
from tryon.pipeline import TryOn
from tryon.settings import MODELS

if TYPE_CHECKING:
    from tryon.backbones.flux.files import Files

GET_FLUX = "For photoreal results on a CUDA GPU (a 34 GB download): tryon serve --model flux"
File = str | Path | None

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FluxChoices:
    base: File = None
    adapter: File = None
    safety_filter: bool | str | Path = True
    memory: float | None = None
    quantization: str | None = None
    compile: bool = False

    @property
    def files(self) -> "Files":
        from tryon.backbones.flux.files import ADAPTER, BASE, Files

        return Files(str(self.base or BASE), str(self.adapter or ADAPTER))


def load(
    model: str,
    device: str | torch.device | None,
    dtype: torch.dtype | None,
    weights: File,
    oano_weights: File,
    flux: FluxChoices,
) -> TryOn:
    if model not in MODELS:
        raise TryOnError(f"The model must be one of {', '.join(MODELS)}, not {model!r}.")
    if model == "auto" and weights:
        model = "lite"
    if model == "auto" and oano_weights:
        model = checkpoints.load(oano_weights, "oano")[1]["backbone"]
    if model == "auto" and flux.adapter and Path(flux.adapter).is_file():
        model = checkpoints.settings_of(flux.adapter).get("backbone", model)
    if model == "lite" and (flux.base or flux.quantization):
        raise TryOnError("A base and quantization are for the flux model, not for lite.")
    if model == "flux" and weights:
        raise TryOnError("The flux model takes a base and an adapter; weights are for lite.")

    where = torch.device(device or default_device())
    if model == "flux":
        return _flux(where, dtype, oano_weights, flux)
    if model == "auto":
        try:
            _check_auto(where, flux)
            return _flux(where, dtype, None, flux)
        except TryOnError as error:
            log.warning("Using the built-in lite model. %s\n%s", error, GET_FLUX)
    return load_lite(device, dtype, weights, oano_weights, flux.adapter if model == "lite" else None)


def load_lite(
    device: str | torch.device | None = None,
    dtype: torch.dtype | None = None,
    weights: File = None,
    oano_weights: File = None,
    adapter: File = None,
) -> TryOn:
    """On ZeroGPU the default is the CPU: lite is quick there, and visitors keep their GPU quota."""
    where = torch.device(device or ("cpu" if os.getenv("SPACES_ZERO_GPU") else default_device()))
    return _lite(Perception(Encoder.load(where, dtype or fastest_dtype(where))), weights, oano_weights, adapter)


def _check_auto(device: torch.device, choices: FluxChoices) -> None:
    """Only a Space starts the download unasked."""
    if device.type != "cuda":
        raise TryOnError("FLUX needs a CUDA GPU, and none is in use.")
    if not (os.getenv("SPACE_ID") or choices.files.on_disk()):
        raise TryOnError("FLUX's weights are not on this machine.")


def _lite(perception: Perception, weights: File = None, oano_weights: File = None, adapter: File = None) -> TryOn:
    if weights is None:  # the shipped OANO suits the shipped weights only
        oano_weights = oano_weights or checkpoints.SHIPPED / "oano.safetensors"
    oano = OANO.load(oano_weights, Lite.name) if oano_weights else None
    return TryOn(Lite(perception, *(Path(file) if file else None for file in (weights, adapter))), perception, oano)


def _flux(device: torch.device, dtype: torch.dtype | None, oano_weights: File, choices: FluxChoices) -> TryOn:
    """All that is small is loaded first: it may fail, and the memory plan counts on what it leaves free."""
    from tryon.backbones.flux.loading import assemble, read_parts
    from tryon.backbones.flux.placement import Options

    options = Options(choices.memory, choices.quantization, choices.compile)
    options.check(device)
    oano = OANO.load(oano_weights, "flux") if oano_weights else None
    choices.files.check()
    name = safety.NAME if choices.safety_filter is True else choices.safety_filter
    safety_filter = safety.SafetyFilter.load(name, device) if name is not False else None
    perception = Perception(Encoder.load(device, fastest_dtype(device)))
    drafter = None if oano else _lite(perception)
    dtype = dtype or (torch.bfloat16 if device.type == "cuda" else torch.float32)
    return TryOn(assemble(read_parts(choices.files, dtype), device, options), perception, oano, drafter, safety_filter)
