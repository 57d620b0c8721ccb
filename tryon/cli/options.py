"""Options that several commands share."""

import atexit
import gc
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace, _ActionsContainer
from collections.abc import Sequence
from dataclasses import fields, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tryon.backbones import BACKBONES, MODELS
from tryon.backbones.card import QUANTIZATIONS, Options
from tryon.settings import FEWEST_STEPS, MAX_STEPS, STARTS

if TYPE_CHECKING:
    from tryon.perception import Perception
    from tryon.pipeline import TryOn
    from tryon.starts import AnyStart

PHOTOS = "the folder that holds viton-hd, street and home-garments"
TRIPLETS = "a folder from `tryon data triplets`"
START_NAMES = f"{', '.join(STARTS)}, a .safetensors file, or FILE.py:FUNCTION"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def taken_by(option: str) -> str:
    return "for " + " and ".join(name for name, card in BACKBONES.items() if option in card.options)


def add_sampling_options(parser: ArgumentParser) -> None:
    guided = ", ".join(f"{card.guidance:g} for {name}" for name, card in BACKBONES.items() if card.guidance is not None)
    parser.add_argument("--steps", type=int, help=f"{FEWEST_STEPS} to {MAX_STEPS}")
    parser.add_argument("--oano", action=BooleanOptionalAction, help="optimise the starting noise")
    parser.add_argument("--guidance", type=float, help=f"default: {guided}")


def add_backbone_options(parser: ArgumentParser) -> None:
    parser.add_argument("--model", default="auto", choices=MODELS, help="default: the best that this machine has")
    parser.add_argument("--weights", type=Path, help=f"{taken_by('weights')}: a file from `tryon train`")
    parser.add_argument("--base", help=f"{taken_by('base')}: a folder or Hub id in diffusers' layout")
    parser.add_argument("--adapter", help="a file from `tryon train idt`; with a base, also a Hub id")


def add_model_options(parser: ArgumentParser) -> None:
    add_backbone_options(parser)
    parser.add_argument("--oano-weights", type=Path, help="a file from `tryon train oano`")
    filtered = " and ".join(name for name, card in BACKBONES.items() if card.safety_filter)
    parser.add_argument(
        "--safety-filter",
        action=BooleanOptionalAction,
        help=f"default: on only for {filtered}. Without it, flux's licence requires that you review each result",
    )
    add_memory_option(parser)
    parser.add_argument(
        "--quantization", choices=QUANTIZATIONS, help=f"{taken_by('quantization')}; lossy: nf4 saves memory, fp8 time"
    )
    parser.add_argument("--compile", action="store_true", help=f"{taken_by('compile')}: faster after the first picture")


def add_memory_option(parser: _ActionsContainer) -> None:
    purpose = f"{taken_by('memory')}: GPU memory to plan for; default: what is free"
    parser.add_argument("--memory", type=float, metavar="GB", help=purpose)


def load_model(args: Namespace, shared: bool = False) -> "TryOn[Any]":
    """For `shared` work, each process that `accelerate launch` started takes its own device."""
    import_pipeline()
    from tryon.pipeline import TryOn

    return TryOn.load(args.model, device=_own_device() if shared else None, **_given(args))


def load_perception(weights: Path | None = None) -> "Perception":
    from tryon.compute.devices import default_device, fastest_dtype
    from tryon.perception import Perception
    from tryon.perception.encoder import Encoder

    return Perception(Encoder.load(device := default_device(), fastest_dtype(device)), weights)


def load_starts(names: Sequence[str]) -> dict[str, "AnyStart"]:
    """By the names given. It runs the files of code among them."""
    import_pipeline()
    from tryon.starts import load_start

    return {name: load_start(name) for name in names}


def training_options(args: Namespace) -> Options:
    """In training, `--compile` is the loop's option and not the backbone's."""
    return replace(Options(**_given(args)), device=_own_device(), compile=False)


def import_pipeline() -> None:
    """Torch and transformers make a million lasting objects, which the garbage collector would walk again and again."""
    if "tryon.pipeline" not in sys.modules:
        gc.disable()
        import_module("tryon.pipeline")
        gc.freeze()
        gc.enable()
        if "triton" in sys.modules:  # at exit, it lists its frozen objects as leaks; collecting them takes a second
            atexit.register(gc.unfreeze)


def _given(args: Namespace) -> dict[str, Any]:
    return {field.name: getattr(args, field.name) for field in fields(Options) if field.name in args}


def _own_device() -> str | None:
    """None without CUDA: the user has not asked for the CPU."""
    from tryon.compute import processes
    from tryon.compute.devices import default_device

    device, default = processes.state().device, default_device()
    if device.type == default.type != "cuda":
        return None
    return "cpu" if device.type == "cpu" else str(device)
