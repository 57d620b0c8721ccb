"""`tryon data`."""

from argparse import Namespace, _SubParsersAction
from importlib import import_module
from pathlib import Path
from typing import Any

from tryon.cli import options
from tryon.cli.options import PHOTOS, TRIPLETS, positive
from tryon.errors import TryOnError
from tryon.settings import Settings

TABLES = {
    "lite": ("the built-in model's flow and its OANO", "tryon.training.lite.data"),
    "painter": ("the built-in model's painter", "tryon.training.lite.painter.data"),
    "perception": ("the perception heads", "tryon.training.perception.data"),
    "matting": ("the matting network", "tryon.training.matting.data"),
}


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    sets = commands.add_parser("data", help="build a training set").add_subparsers(dest="target", required=True)
    for name, (purpose, _) in TABLES.items():
        parser = sets.add_parser(name, help=f"for {purpose}")
        parser.set_defaults(command=tables, perception=None)
        parser.add_argument("photos", type=Path, help=PHOTOS)
        if name != "perception":
            parser.add_argument("--perception", type=Path, help="a file from `tryon train perception`")

    parser = sets.add_parser("triplets", help="re-dress each person of a catalogue: the paper's MFVT set")
    parser.set_defaults(command=make_triplets)
    parser.add_argument("catalogues", type=Path, nargs="+", help="folders laid out as VITON-HD or DressCode")
    parser.add_argument("--seed", type=int, default=0)
    options.add_sampling_options(parser)
    options.add_model_options(parser)

    parser = sets.add_parser("noise", help="noise pairs for OANO, by inversion")
    parser.set_defaults(command=make_noise_pairs)
    parser.add_argument("triplets", type=Path, help=TRIPLETS)
    parser.add_argument("--seeds", type=positive, default=1, help="noises for each triplet")
    options.add_backbone_options(parser)

    for name, parser in sets.choices.items():
        parser.add_argument(
            "-o", "--out", type=Path, required=True, help="a folder; what still fits the inputs is kept"
        )
        if name in ("triplets", "noise"):
            parser.add_argument("--limit", type=positive, help="use only the first so many")


def tables(args: Namespace) -> None:
    from tryon.datasets.sources import Sources

    import_module(TABLES[args.target][1]).build(
        Sources(args.photos), args.out, options.load_perception(args.perception)
    )


def make_triplets(args: Namespace) -> None:
    settings = Settings(steps=args.steps, oano=args.oano, seed=args.seed, guidance=args.guidance)
    from tryon.datasets import catalogues, redressing

    outfits = catalogues.outfits_in(args.catalogues)
    if counts := redressing.build(options.load_model(args, shared=True), outfits, args.out, settings, args.limit):
        if not any(counts.values()):
            raise TryOnError("No triplet could be made.")
        print(f"{args.out}: {counts['train']} training and {counts['test']} test triplets")


def make_noise_pairs(args: Namespace) -> None:
    from tryon.backbones.loading import load_trainable
    from tryon.compute import processes
    from tryon.datasets import triplets
    from tryon.training import noise_pairs

    chosen = triplets.read(args.triplets, "train")
    trainable = load_trainable(args.model, options.training_options(args))
    if not (kept := noise_pairs.build(trainable, chosen, args.out, args.seeds, args.limit)):
        raise TryOnError("No noise pair could be made.")
    if processes.is_main():
        print(f"{args.out}: the quality filter kept {sum(kept)} of {len(kept)} pairs")
