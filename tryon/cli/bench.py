"""`tryon bench`."""

from argparse import Namespace, _SubParsersAction
from pathlib import Path
from typing import Any

from tryon.backbones.card import Options
from tryon.cli.options import add_memory_option, positive
from tryon.errors import TryOnError
from tryon.settings import MIN_STEPS, Settings

VARIANTS = ("default", "compiled", "fp8", "nf4")
FOR_FLUX = ("random_weights", "base", "adapter", "variants", "size", "steps", "memory")
FOR_LITE = {
    "--sizes": ("small", "medium", "12mp", "48mp"),
    "--features": ("try-on", "compare", "garments", "triplets", "evaluation"),
    "--through": ("python", "command", "app"),
}


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    parser = commands.add_parser("bench", help="time lite through each interface, or FLUX beside a stock baseline")
    parser.set_defaults(command=bench)
    parser.add_argument("--model", choices=["lite", "flux"], help="default: lite, unless an option for flux is given")
    parser.add_argument("--repeats", type=positive, default=3)
    lite = parser.add_argument_group("lite")
    lite.add_argument("--person", type=Path, help="a photo, which is cut and scaled to each size")
    for option, choices in FOR_LITE.items():
        lite.add_argument(option, nargs="+", choices=choices, default=choices, help="default: all")
    flux = parser.add_argument_group("flux")
    flux.add_argument("--random-weights", action="store_true", help="the full-size architecture, with no download")
    flux.add_argument("--base", help="a FLUX.1-Fill folder or Hub id")
    flux.add_argument("--adapter", help="a two-branch LoRA")
    flux.add_argument("--variants", nargs="+", choices=VARIANTS, help="default: the first two")
    flux.add_argument("--size", type=positive, nargs=2, metavar=("WIDTH", "HEIGHT"), help="default: 768 1024")
    flux.add_argument("--steps", type=int, help=f"default: {MIN_STEPS}")
    add_memory_option(flux)


def bench(args: Namespace) -> None:
    Settings(steps=args.steps)
    given = [name for name in FOR_FLUX if getattr(args, name)]
    if args.model == "lite" and given:
        raise TryOnError(f"--{given[0].replace('_', '-')} is for the flux model.")
    if args.model == "flux" or given:
        from tryon.backbones.flux.files import Files
        from tryon.benchmarks import flux

        files = None if args.random_weights else Files.of(Options(base=args.base, adapter=args.adapter))
        width, height = args.size or (768, 1024)
        variants, steps = args.variants or VARIANTS[:2], args.steps or MIN_STEPS
        lines = flux.table(files, variants, (width, height), steps, args.repeats, args.memory)
    else:
        from tryon.benchmarks import lite

        lines = lite.report(args.person, args.sizes, args.features, args.through, args.repeats)
    for line in lines:
        print(line, flush=True)
