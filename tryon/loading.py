"""Which model to load, and putting its parts together."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from tryon import safety
from tryon.backbones.lite import Lite
from tryon.compute.devices import chosen_device, fastest_dtype
from tryon.errors import TryOnError
from tryon.io import checkpoints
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
    safety_filter: bool | File = None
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

    if model == "flux":
        return _flux(device, dtype, oano_weights, flux)
    if model == "auto":
        try:
            _check_auto(chosen_device(device), flux)
            return _flux(device, dtype, None, flux)
        except TryOnError as error:
            log.warning("Using the built-in lite model. %s\n%s", error, GET_FLUX)
    if unused := [name for name in ("memory", "compile") if getattr(flux, name)]:
        log.warning("The lite model does not use %s: that is for flux.", " or ".join(unused))
    lite = load_lite(device, dtype, weights, oano_weights, flux.adapter if model == "lite" else None)
    lite.safety_filter = _filter(flux.safety_filter or False, lite.device)
    return lite


def load_lite(
    device: str | torch.device | None = None,
    dtype: torch.dtype | None = None,
    weights: File = None,
    oano_weights: File = None,
    adapter: File = None,
) -> TryOn:
    """On ZeroGPU the default is the CPU: lite is quick there, and visitors keep their GPU quota."""
    where = chosen_device(device or ("cpu" if os.getenv("SPACES_ZERO_GPU") else None))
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


def _filter(choice: bool | File, device: torch.device) -> safety.SafetyFilter | None:
    if choice is False:
        return None
    return safety.SafetyFilter.load(safety.NAME if choice is None or choice is True else choice, device)


def _flux(
    asked: str | torch.device | None, dtype: torch.dtype | None, oano_weights: File, choices: FluxChoices
) -> TryOn:
    """All that is small is loaded first: it may fail, and the memory plan counts on what it leaves free."""
    from tryon.backbones.flux.loading import assemble, check_machine, read_parts
    from tryon.backbones.flux.placement import Options

    device = chosen_device(asked)
    options = Options(choices.memory, choices.quantization, choices.compile)
    options.check(device)
    oano = OANO.load(oano_weights, "flux") if oano_weights else None
    check_machine(choices.files, asked, dtype)
    safety_filter = _filter(choices.safety_filter, device)
    perception = Perception(Encoder.load(device, fastest_dtype(device)))
    drafter = None if oano else _lite(perception)
    dtype = dtype or (torch.bfloat16 if device.type == "cuda" else torch.float32)
    return TryOn(assemble(read_parts(choices.files, dtype), device, options), perception, oano, drafter, safety_filter)
