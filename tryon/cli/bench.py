"""`tryon bench`."""

from argparse import Namespace, _SubParsersAction
from typing import Any

from tryon.cli.options import add_memory_option, positive
from tryon.settings import MIN_STEPS, Settings

VARIANTS = ("default", "compiled", "fp8", "nf4")


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    parser = commands.add_parser("bench", help="time FLUX beside a stock baseline")
    parser.set_defaults(command=bench)
    parser.add_argument("--model", default="flux", choices=["flux"])
    parser.add_argument("--random-weights", action="store_true", help="the full-size architecture, with no download")
    parser.add_argument("--base", help="a FLUX.1-Fill folder or Hub id")
    parser.add_argument("--adapter", help="a two-branch LoRA")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS[:2], help="what to time")
    parser.add_argument("--size", type=positive, nargs=2, default=(768, 1024), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--steps", type=int, default=MIN_STEPS)
    parser.add_argument("--repeats", type=positive, default=3)
    add_memory_option(parser)


def bench(args: Namespace) -> None:
    Settings(steps=args.steps)
    from tryon.evaluation import speed
    from tryon.loading import FluxChoices

    files = None if args.random_weights else FluxChoices(args.base, args.adapter).files
    for line in speed.table(files, args.variants, tuple(args.size), args.steps, args.repeats, args.memory):
        print(line, flush=True)
