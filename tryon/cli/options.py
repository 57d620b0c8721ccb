"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace, _ActionsContainer
from pathlib import Path
from typing import TYPE_CHECKING

from tryon.settings import MAX_STEPS, MIN_STEPS, MODELS, QUANTIZATIONS

if TYPE_CHECKING:
    from tryon.pipeline import TryOn
    from tryon.training.trainees import Trainee

PHOTOS = "the folder that holds viton-hd, street and home-garments"
TRIPLETS = "a folder from `tryon data triplets`"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def add_sampling_options(parser: ArgumentParser) -> None:
    parser.add_argument("--steps", type=int, help=f"{MIN_STEPS} to {MAX_STEPS}")
    parser.add_argument("--oano", action=BooleanOptionalAction, help="optimise the starting noise")
    parser.add_argument("--guidance", type=float, help="for flux; default: 30")


def add_backbone_options(parser: ArgumentParser, models: tuple[str, ...] = MODELS[1:]) -> None:
    parser.add_argument("--model", default=models[0], choices=models, help="default: %(default)s")
    parser.add_argument("--weights", type=Path, help="for lite: a file from `tryon train lite`")
    parser.add_argument("--base", help="for flux: a FLUX.1-Fill folder or Hub id")
    parser.add_argument("--adapter", help="a file from `tryon train idt`; for flux, also a Hub id")


def add_model_options(parser: ArgumentParser) -> None:
    add_backbone_options(parser, MODELS)
    parser.add_argument("--oano-weights", type=Path, help="a file from `tryon train oano`")
    parser.add_argument(
        "--safety-filter",
        action=BooleanOptionalAction,
        help="default: off for lite; on for flux, whose licence otherwise requires that you review each result",
    )
    flux = parser.add_argument_group("flux")
    add_memory_option(flux)
    flux.add_argument("--quantization", choices=QUANTIZATIONS, help="lossy: nf4 saves memory, fp8 time")
    flux.add_argument("--compile", action="store_true", help="faster after a slow first picture")


def add_memory_option(parser: _ActionsContainer) -> None:
    parser.add_argument("--memory", type=float, metavar="GB", help="GPU memory to plan for; default: what is free")


def load_model(args: Namespace, shared: bool = False) -> "TryOn":
    """For `shared` work, each process that `accelerate launch` started takes its own device."""
    from tryon.pipeline import TryOn

    options = "weights", "oano_weights", "base", "adapter", "safety_filter", "memory", "quantization", "compile"
    return TryOn.load(args.model, device=_own_device() if shared else None, **{n: getattr(args, n) for n in options})


def load_trainee(args: Namespace) -> "Trainee":
    from tryon.training.trainees.loading import load

    new_lora = {"rank": args.rank, "clean_garment": args.clean_garment} if args.target == "idt" else {}
    return load(args.model, _own_device(), args.weights, args.base, args.adapter, **new_lora)


def _own_device() -> str | None:
    """None without CUDA: the user has not asked for the CPU."""
    from tryon.compute import processes
    from tryon.compute.devices import default_device

    device, default = processes.state().device, default_device()
    if device.type == default.type != "cuda":
        return None
    return "cpu" if device.type == "cpu" else str(device)
