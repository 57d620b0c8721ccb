"""`tryon serve` and `tryon run`."""

import sys
from argparse import Namespace, _SubParsersAction
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tryon.cli.options import add_model_options, add_sampling_options, import_pipeline, load_model
from tryon.errors import TryOnError
from tryon.settings import CHOICES, KEEP_MINUTES, Settings, random_seed


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    parser = commands.add_parser("serve", help="open the app")
    parser.set_defaults(command=serve)
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine only")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--open", action="store_true", help="also open the page in a browser")
    parser.add_argument("--examples", type=Path, metavar="DIR", help="your own garments, or people/ and garments/")
    parser.add_argument("--keep", type=float, default=KEEP_MINUTES, metavar="MINUTES", help="for which photos are kept")
    add_model_options(parser)

    parser = commands.add_parser("run", help="dress one person in one or more garments")
    parser.set_defaults(command=run)
    parser.add_argument("person", type=Path, metavar="PERSON")
    parser.add_argument("garments", type=Path, nargs="+", metavar="GARMENT", help="a photo, or a folder of them")
    parser.add_argument(
        "-o", "--out", type=Path, required=True, help="a folder; for one garment, also a .png, .jpg or .webp file"
    )
    parser.add_argument("--format", choices=("png", "jpg", "webp"), help="of the results in a folder; default: png")
    parser.add_argument("--category", default="auto", choices=CHOICES)
    parser.add_argument("--prompt", default="", help='how to wear it, such as "tucked in"')
    parser.add_argument("--seed", type=int, help="default: a random one")
    add_sampling_options(parser)
    add_model_options(parser)


def serve(args: Namespace) -> None:
    if args.port is not None and not 0 < args.port < 2**16:
        raise TryOnError(f"The port must be from 1 to 65535, not {args.port}.")
    if args.examples and not args.examples.is_dir():
        raise TryOnError(f"The examples {args.examples} must be a folder.")
    if not 0 < args.keep < 10**6:
        raise TryOnError(f"The time to keep photos must be a number of minutes above 0, not {args.keep}.")
    import_pipeline()
    from tryon import ui

    options = {name: getattr(args, name) for name in ("host", "port", "examples", "keep")}
    ui.serve(load_model(args), open_browser=args.open, **options)


def run(args: Namespace) -> int:
    """A garment that fails is named, and the others are still made."""
    from tryon.cli import batch
    from tryon.io.photos import open_photo

    seed = random_seed() if args.seed is None else args.seed
    settings = Settings(args.category, args.prompt, args.steps, args.oano, seed, args.guidance)
    targets = batch.planned(args.person, args.garments, args.out, args.format)
    person = open_photo(args.person, "person")

    def opens(target: batch.Target) -> list[batch.Target]:
        open_photo(target.garment, "garment")
        return [target]

    def dress(target: batch.Target) -> Iterator[batch.Target]:
        result = model.run(seen, target.garment, settings)
        batch.check_replaceable([target.out])  # again: a batch can take hours
        result.save(target.out)
        oano = result.start or ("on" if result.oano else "off")
        print(f"{target.out}: {result.category}, {result.steps} steps, OANO {oano}, seed {seed}")
        for note in result.notes:
            print(note, file=sys.stderr)
        yield target

    if not (usable := batch.passing(targets, opens, named=False)):
        return 1
    model = load_model(args)
    seen = model.look(person)
    return int(batch.passing(usable, dress, named=len(targets) > 1) != targets)
