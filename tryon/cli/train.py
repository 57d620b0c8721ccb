"""`tryon train`."""

from argparse import BooleanOptionalAction, Namespace, _SubParsersAction
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tryon.cli import options
from tryon.cli.options import PHOTOS, TRIPLETS, positive

if TYPE_CHECKING:
    from tryon.training.recipes import Job

DATA = {
    "perception": "a folder from `tryon data perception`",
    "matting": "a folder from `tryon data matting`",
    "lite": "a folder from `tryon data lite`",
    "painter": "a folder from `tryon data painter`",
    "idt": TRIPLETS,
    "oano": "a folder from `tryon data noise`, `tryon data triplets` or `tryon data lite`",
}


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    targets = commands.add_parser("train", help="train on a set from `tryon data`")
    targets = targets.add_subparsers(dest="target", required=True)
    for name, data in DATA.items():
        parser = targets.add_parser(name, help=f"writes {name}.safetensors")
        parser.set_defaults(command=train, compile=False)
        parser.add_argument("data", type=Path, help=data)
        parser.add_argument("-o", "--out", type=Path, required=True, help="a folder; a run in it is resumed")
        parser.add_argument("--steps", type=positive)
        parser.add_argument("--batch-size", type=positive, help="for each process")
        parser.add_argument("--pass-size", type=positive, help="accumulate a batch's gradient over passes this large")
        parser.add_argument("--learning-rate", type=float)
        parser.add_argument("--save-every", type=positive, default=500, help="steps between checkpoints and sheets")
        parser.add_argument("--seed", type=int, default=0)
        if name not in ("idt", "painter"):  # compiled, the painter's training diverges
            parser.add_argument(
                "--compile", action="store_true", help="faster after a slow start; needs a C++ compiler"
            )
        if name in ("idt", "oano"):
            options.add_backbone_options(parser)
            parser.add_argument("--checkpointing", action=BooleanOptionalAction, help="default: the backbone's own")

    parser = targets.add_parser("scale", help="writes scale.safetensors")
    parser.set_defaults(command=train_scale)
    parser.add_argument("photos", type=Path, help=PHOTOS)
    parser.add_argument("-o", "--out", type=Path, required=True, help="a folder")

    for name in ("perception", "matting", "lite", "painter"):
        targets.choices[name].add_argument("--weights", type=Path, help="start from these weights")
    parser = targets.choices["idt"]
    parser.add_argument("--rank", type=positive, default=16, help="of a new LoRA, which is what no --adapter means")
    parser.add_argument(
        "--clean-garment",
        action=BooleanOptionalAction,
        help=f"{options.taken_by('clean_garment')}: the garment's stream then runs once",
    )
    parser = targets.choices["oano"]
    parser.add_argument("--loss", choices=("pairs", "sampler"), help="default: pairs, if the set has them")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--oano-weights", type=Path, help="start from this OANO")
    start.add_argument("--svd-only", action="store_true", help="the paper's form, without the residual")


def train(args: Namespace) -> None:
    import torch

    torch.set_flush_denormal(True)  # before torch starts its threads, which inherit it; denormals slow a CPU down
    try:
        _train(args)
    finally:
        torch.set_flush_denormal(False)  # the setting is the thread's, so it would change a caller's own arithmetic


def train_scale(args: Namespace) -> None:
    from tryon.datasets.sources import Sources
    from tryon.training.lite import scale

    print(scale.train(Sources(args.photos), options.load_perception(), args.out))


def _train(args: Namespace) -> None:
    import torch

    from tryon.compute import processes

    torch.manual_seed(args.seed)
    job = _job(args)
    given = {field.name: value for field in fields(job.plan) if (value := getattr(args, field.name))}
    weights = job.train(replace(job.plan, **given), args.out)
    if processes.is_main():
        print(weights)


def _job(args: Namespace) -> "Job":
    from tryon.training import recipes

    if args.target == "perception":
        return recipes.perception(args.data, args.weights, args.out)
    if args.target in (jobs := {"matting": recipes.matting, "lite": recipes.lite, "painter": recipes.painter}):
        return jobs[args.target](args.data, args.weights)
    adapting = args.data, args.out / "cases", args.model, options.training_options(args), args.checkpointing
    return recipes.idt(*adapting) if args.target == "idt" else recipes.oano(*adapting, args.loss, args.svd_only)
