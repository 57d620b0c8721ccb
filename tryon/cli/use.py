"""`tryon serve` and `tryon run`."""

import sys
from argparse import Namespace, _SubParsersAction
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tryon.cli.options import (
    START_NAMES,
    add_model_options,
    add_sampling_options,
    import_pipeline,
    load_model,
    load_starts,
)
from tryon.errors import TryOnError
from tryon.settings import CHOICES, KEEP_MINUTES, MAX_LENGTH, MIN_LENGTH, Settings, random_seed


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    parser = commands.add_parser("serve", help="open the app")
    parser.set_defaults(command=serve)
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine only")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--open", action="store_true", help="also open the page in a browser")
    parser.add_argument("--examples", type=Path, metavar="DIR", help="your own garments, or people/ and garments/")
    parser.add_argument("--keep", type=float, default=KEEP_MINUTES, metavar="MINUTES", help="for which photos are kept")
    parser.add_argument("--starts", nargs="+", default=[], metavar="START", help="your own, which Compare then offers")
    add_model_options(parser)

    parser = commands.add_parser("run", help="dress one person in one or more garments")
    parser.set_defaults(command=run)
    parser.add_argument("person", type=Path, metavar="PERSON")
    parser.add_argument("garments", type=Path, nargs="+", metavar="GARMENT", help="a photo, or a folder of them")
    parser.add_argument(
        "-o", "--out", type=Path, required=True, help="a folder; for one garment, also a .png, .jpg or .webp file"
    )
    parser.add_argument("--format", choices=("png", "jpg", "webp"), help="of the results in a folder; default: png")
    parser.add_argument("--outfit", action="store_true", help="wear all the garments at once, in one picture")
    each = "; with --outfit, give it once for all garments or once for each"
    parser.add_argument("--category", action="append", choices=CHOICES, help=f"default: auto{each}")
    parser.add_argument("--prompt", action="append", help=f'how to wear it, such as "tucked in"{each}')
    lengths = f"{MIN_LENGTH} to {MAX_LENGTH} times the garment's own"
    parser.add_argument("--length", action="append", type=float, help=lengths + each)
    parser.add_argument("--start", help=f"{START_NAMES}; inversion takes a real photo, as inversion:PHOTO")
    parser.add_argument("--save-start", action="store_true", help="also write each result's start, as .safetensors")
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
    starts = {_public_name(name): start for name, start in load_starts(args.starts).items()}
    if len(starts) < len(set(args.starts)):
        raise TryOnError("Two of the starts have one name: rename a file or a function.")
    (model := load_model(args)).starts |= starts
    ui.serve(model, open_browser=args.open, **options)


def run(args: Namespace) -> int:
    """A garment that fails is named, and the others are still made."""
    from tryon.cli import batch
    from tryon.io.photos import open_photo

    seed = random_seed() if args.seed is None else args.seed
    given = {name: values for name in ("category", "prompt", "length") if (values := getattr(args, name))}
    worn = {name: values if args.outfit and len(values) > 1 else values[-1] for name, values in given.items()}
    settings = Settings(steps=args.steps, oano=args.oano, seed=seed, guidance=args.guidance, start=args.start, **worn)
    targets = batch.planned(args.person, args.garments, args.out, args.format, args.outfit)
    settings.wearings(len(targets[0].garments))
    person = open_photo(args.person, "person")

    def opens(target: batch.Target) -> list[batch.Target]:
        for garment in target.garments:
            open_photo(garment, "garment")
        return [target]

    def dress(target: batch.Target) -> Iterator[batch.Target]:
        result = model.run(seen, target.garments, settings)
        batch.check_replaceable([target.out])  # again: a batch can take hours
        result.save(target.out)
        if args.save_start:
            batch.check_starts_replaceable([target])
            save_start(result, target.start_file)
        print(f"{target.out}: {result.category}, {result.steps} steps, {result.start_in_words}, seed {seed}")
        for note in result.notes:
            print(note, file=sys.stderr)
        yield target

    if not (usable := batch.passing(targets, opens, named=False)):
        return 1
    settings = replace(settings, start=load_starts([args.start] if args.start else []).get(args.start))
    from tryon.starts import save_start

    batch.check_starts_replaceable(targets if args.save_start else [])
    model = load_model(args)
    seen = model.look(person)
    return int(batch.passing(usable, dress, named=len(targets) > 1) != targets)


def _public_name(start: str) -> str:
    """Visitors see no folders of this machine."""
    return Path(start).name
