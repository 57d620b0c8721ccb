"""Starts: what becomes of the seed's noise before the first step. Every start is sampled on the same sigmas."""

import hashlib
import pkgutil
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tryon.backbones.protocol import Backbone
from tryon.errors import TryOnError
from tryon.imaging import Array, Size, resize, size_of
from tryon.io import checkpoints
from tryon.io.fingerprints import LENGTH
from tryon.io.photos import Photo, read_pixels
from tryon.oano import OANO
from tryon.result import Result
from tryon.sampler import invert
from tryon.settings import MIN_STEPS, STARTS, built_in_start

StartFunction = Callable[[Tensor, Tensor], Tensor]  # (noise, outfit) -> noise
UNDONE = 3  # of six steps, by inversion
CLOSED_FORM = "closed-form (untrained), from "


@dataclass(frozen=True)
class Inversion:
    """The start that leads to a real `photo` of the person in the garment: an upper bound for the others."""

    photo: Photo


AnyStart = str | PathLike[str] | Tensor | StartFunction | Inversion


class Given(NamedTuple):
    """What a start may read."""

    backbone: Backbone[Any]
    encoded: Any
    size: Size  # of the person photo
    oano: OANO | None
    draft: Callable[[], tuple[Array, str]]  # a rough try-on, and what made it


def started(start: AnyStart, noise: Tensor, given: Given) -> tuple[Tensor, str]:
    """The first latents, and the start's name as a result records it. `start` comes from `resolved`."""
    backbone, encoded = given.backbone, given.encoded
    check_start(start, backbone, given.oano)
    if isinstance(start, Tensor):
        digest = hashlib.sha256(start.detach().float().cpu().numpy().tobytes()).hexdigest()
        return _checked(start, noise, "The start"), f"tensor {digest[:LENGTH]}"
    if isinstance(start, Inversion):
        target = backbone.latents_of(encoded, fitted_to(read_pixels(start.photo, "real"), given.size))
        return inverted(backbone, encoded, noise, target), "inversion"
    if isinstance(start, OANO):
        return start.to(noise.device)(noise, backbone.outfit(encoded)), f"oano {start.fingerprint or 'module'}"
    if callable(start):
        name = f"function {getattr(start, '__name__', type(start).__name__)}"
        with torch.inference_mode(False):  # it may use autograd, or work in place
            return _checked(start(noise.clone(), backbone.outfit(encoded).clone()), noise, f"The {name}"), name
    return _built_in(str(start), noise, given)


def check_start(start: AnyStart, backbone: Backbone[Any], oano: OANO | None) -> None:
    """Raise unless the model can take it."""
    if isinstance(start, OANO):
        start.check(backbone.card.name, backbone.weights)
    if isinstance(start, str) and start == "svd" and not oano:
        raise TryOnError("The start svd is a part of OANO, and this model has none: choose another start.", "start")


def with_real(start: Any, photo: Photo | None) -> Any:
    """The name "inversion" stands for that of whichever real `photo` is at hand."""
    return Inversion(photo) if photo and isinstance(start, str) and start == "inversion" else start


def resolved(start: object, own: Mapping[str, AnyStart]) -> AnyStart:
    """A name is a built-in start, one of the model's `own`, or a .safetensors file. It never loads code."""
    if isinstance(start, Tensor | Inversion) or callable(start):
        return start
    if isinstance(start, str):
        if start in own:
            return resolved(own[start], {})
        if name := built_in_start("closed-form" if start.startswith(CLOSED_FORM) else start):
            return name
    if isinstance(start, PathLike) or (isinstance(start, str) and start.endswith(".safetensors")):
        return _read(Path(start))
    names = ", ".join([*STARTS, *own])
    raise TryOnError(f"The start must be a tensor, a function or one of {names}, not {start!r}.", "start")


def load_start(name: str) -> AnyStart:
    """As the command reads one: a built-in start, `inversion:PHOTO`, a file, `FILE.py:FUNCTION` or `MODULE:FUNCTION`.

    It runs the code that it is given, so `name` must never come from a visitor.
    """
    if name.startswith("inversion:"):
        return Inversion(Path(name.removeprefix("inversion:")))
    if built_in := built_in_start(name):
        return built_in
    source, _, function = name.rpartition(":")
    if Path(name).is_file() or not function.isidentifier() or not source:
        return resolved(Path(name) if Path(name).is_file() else name, {})
    try:
        found = runpy.run_path(source)[function] if source.endswith(".py") else pkgutil.resolve_name(name)
    except (OSError, ImportError, KeyError, AttributeError, SyntaxError, ValueError) as error:
        raise TryOnError(f"The start {name} could not be loaded ({type(error).__name__}: {error}).", "start") from error
    if not callable(found):
        raise TryOnError(f"The start {name} is not a function of the noise and the outfit.", "start")
    return found


def save_start(result: Result, path: str | Path) -> None:
    """`start=path` then gives the same picture, from the same photos and settings."""
    checkpoints.save(Path(path), "start", {"noise": result.noise}, **result.settings)


def low_pass(noise: Tensor, cutoff: float) -> Tensor:
    """Only the frequencies up to `cutoff` times the highest, each as strong as it was."""
    down, across = (2 * torch.fft.fftfreq(side, device=noise.device).abs() for side in noise.shape[-2:])
    return torch.fft.ifft2(torch.fft.fft2(noise) * (down[:, None].maximum(across) <= cutoff)).real


def inverted(backbone: Backbone[Any], encoded: Any, noise: Tensor, target: Tensor) -> Tensor:
    """Go part of the way from `noise` straight to the `target`, then run the sampler backward from there.

    Inverting the target itself would give a noise that owes nothing to the first, and so no pair to learn from.
    """
    sigmas = backbone.start(encoded, noise, MIN_STEPS, None)[1][: UNDONE + 1]
    midway = target[: len(noise)].to(noise).lerp(noise, float(sigmas[-1]))
    return invert(partial(backbone.velocity, encoded), midway, sigmas)


def fitted_to(real: Array, size: Size) -> Array:
    """A real photo at the size of the person photo, which it must match but for its scale."""
    check_same_shape(size_of(real), size)
    return resize(real, size)


def check_same_shape(real: Size, person: Size) -> None:
    if abs(real[0] / real[1] * person[1] / person[0] - 1) > 0.02:
        raise TryOnError(
            f"The real photo is {real[0]}x{real[1]} and the person photo {person[0]}x{person[1]}: "
            "crop it to the same shape, with the person in the same place.",
            "real",
        )


def _built_in(name: str, noise: Tensor, given: Given) -> tuple[Tensor, str]:
    (kind, _, number), backbone, encoded = name.partition(":"), given.backbone, given.encoded
    if kind == "noise":
        return noise, name
    if kind in ("scaled", "low-pass"):
        return noise * float(number) if kind == "scaled" else low_pass(noise, float(number)), name
    if kind in ("oano", "svd") and given.oano:
        return given.oano(noise, backbone.outfit(encoded), residual=kind == "oano"), name
    if kind == "inversion":
        raise TryOnError(
            "Inversion needs a real photo of the person in the garment: give start=Inversion(PHOTO), "
            "or --start inversion:PHOTO.",
            "start",
        )
    draft, source = given.draft()
    return backbone.start(encoded, noise, MIN_STEPS, draft)[0], CLOSED_FORM + source


def _read(path: Path) -> Tensor | OANO:
    """An OANO, a saved start, or any safetensors file of one tensor."""
    if not path.is_file():
        raise TryOnError(f"The start {path} does not exist.", "start")
    if checkpoints.kind_of(path) == "oano":
        return OANO.load(path, checkpoints.settings_of(path)["backbone"])
    return checkpoints.only_tensor(path)


def _checked(start: object, noise: Tensor, what: str) -> Tensor:
    if not isinstance(start, Tensor) or start.shape != noise.shape:
        found = f"the shape {tuple(start.shape)}" if isinstance(start, Tensor) else type(start).__name__
        raise TryOnError(f"{what} must give a tensor of the shape {tuple(noise.shape)}, not {found}.", "start")
    if not start.isfinite().all():
        raise TryOnError(f"{what} gives numbers that are not finite.", "start")
    return start.detach().to(noise, copy=True)
