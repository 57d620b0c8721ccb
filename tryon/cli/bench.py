"""`tryon bench`."""

from argparse import Namespace, _SubParsersAction
from pathlib import Path
from typing import Any

from tryon.backbones import BACKBONES
from tryon.backbones.card import Options
from tryon.cli.options import add_memory_option, positive
from tryon.errors import TryOnError
from tryon.settings import MIN_STEPS, Settings

VARIANTS = ("default", "compiled", "fp8", "nf4")
FOR_LARGE = ("random_weights", "base", "adapter", "variants", "size", "steps", "memory")
FOR_LITE = {
    "--sizes": ("small", "medium", "12mp", "48mp"),
    "--features": ("try-on", "compare", "garments", "outfit", "triplets", "evaluation"),
    "--through": ("python", "command", "app"),
}


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    parser = commands.add_parser("bench", help="time lite through each interface, or a GPU model beside its stock code")
    parser.set_defaults(command=bench)
    default = "default: lite; with --random-weights, flux and klein; with another of their options, flux"
    parser.add_argument("--model", choices=list(BACKBONES), help=default)
    parser.add_argument("--repeats", type=positive, default=3)
    lite = parser.add_argument_group("lite")
    lite.add_argument("--person", type=Path, help="a photo, which is cut and scaled to each size")
    for option, choices in FOR_LITE.items():
        lite.add_argument(option, nargs="+", choices=choices, default=choices, help="default: all")
    large = parser.add_argument_group("flux and klein")
    large.add_argument("--random-weights", action="store_true", help="the full-size architecture, with no download")
    large.add_argument("--base", help="a folder or Hub id in diffusers' layout")
    large.add_argument("--adapter", help="for flux, a two-branch LoRA")
    large.add_argument("--variants", nargs="+", choices=VARIANTS, help="default: the first two")
    large.add_argument("--size", type=positive, nargs=2, metavar=("WIDTH", "HEIGHT"), help="default: 768 1024")
    large.add_argument("--steps", type=int, help=f"default: {MIN_STEPS}")
    add_memory_option(large)


def bench(args: Namespace) -> None:
    Settings(steps=args.steps)
    given = [name for name in FOR_LARGE if getattr(args, name)]
    if args.model == "lite" and given:
        raise TryOnError(f"--{given[0].replace('_', '-')} is for the flux and klein models.")
    if args.model not in (None, "lite") or given:
        from tryon.benchmarks import large

        names = [args.model] if args.model else ["flux", "klein"] if args.random_weights else ["flux"]
        options = Options(base=args.base, adapter=args.adapter, memory=args.memory)
        width, height = args.size or (768, 1024)
        variants, steps = args.variants or VARIANTS[:2], args.steps or MIN_STEPS
        lines = large.table(names, options, args.random_weights, variants, (width, height), steps, args.repeats)
    else:
        from tryon.benchmarks import lite

        lines = lite.report(args.person, args.sizes, args.features, args.through, args.repeats)
    for line in lines:
        print(line, flush=True)
