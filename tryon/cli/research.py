"""`tryon data`, `tryon train` and `tryon eval`."""

import json
from argparse import ArgumentTypeError, Namespace, _SubParsersAction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tryon.cli.use import add_model_options, load_model

if TYPE_CHECKING:
    from tryon.training.loop import Objective

PHOTOS = "the folder that holds viton-hd, street and home-garments"
PARTS = ("swaps", "street", "prompts", "categories")
# Steps, batch size and learning rate of the shipped weights.
RECIPES = {"perception": (4400, 12, 2e-3), "lite": (2800, 16, 2e-3), "oano": (400, 4, 1e-3)}


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    sets = commands.add_parser("data", help="build a training set from folders of photos")
    sets = sets.add_subparsers(dest="target", required=True)
    for name, purpose in (("lite", "the built-in model and its OANO"), ("perception", "the perception heads")):
        parser = sets.add_parser(name, help=f"for {purpose}")
        parser.set_defaults(command=data, perception=None)
        parser.add_argument("photos", type=Path, help=PHOTOS)
        parser.add_argument("-o", "--out", type=Path, required=True, help="a folder; tables already in it are kept")
        if name == "lite":
            parser.add_argument("--perception", type=Path, help="a file from `tryon train perception`")

    targets = commands.add_parser("train", help="train on a set from `tryon data`")
    targets = targets.add_subparsers(dest="target", required=True)
    for name, (steps, batch_size, rate) in RECIPES.items():
        parser = targets.add_parser(name, help=f"writes {name}.safetensors")
        parser.set_defaults(command=train)
        parser.add_argument("data", type=Path, help="the folder that `tryon data` wrote")
        parser.add_argument("-o", "--out", type=Path, required=True, help="a folder; a run in it is resumed")
        parser.add_argument("--steps", type=positive, default=steps)
        parser.add_argument("--batch-size", type=positive, default=batch_size)
        parser.add_argument("--learning-rate", type=float, default=rate)
        parser.add_argument("--save-every", type=positive, default=500, help="steps between checkpoints and sheets")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--compile", action="store_true", help="faster after a slow start; needs a C++ compiler")
        if name != "perception":
            purpose = "start from these weights" if name == "lite" else "the weights to serve (default: the shipped)"
            parser.add_argument("--weights", type=Path, help=purpose)

    parser = commands.add_parser("eval", help="score a model on the validation photos")
    parser.set_defaults(command=evaluate)
    parser.add_argument("photos", type=Path, help=PHOTOS)
    parser.add_argument("-o", "--out", type=Path, required=True, help="a folder for scores.json and contact sheets")
    parser.add_argument("--limit", type=positive, help="use only the first photos of each set")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--paired", action="store_true", help="add the paired distance, by steps and OANO")
    add_model_options(parser)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def data(args: Namespace) -> None:
    from tryon.devices import default_device, fastest_dtype
    from tryon.perception import Perception
    from tryon.perception.encoder import Encoder
    from tryon.training.lite import data as lite
    from tryon.training.perception import data as perception
    from tryon.training.sources import Sources

    device = default_device()
    heads = Perception(Encoder.load(device, fastest_dtype(device)), args.perception)
    (lite if args.target == "lite" else perception).build(Sources(args.photos), args.out, heads)


def train(args: Namespace) -> None:
    import torch

    torch.set_flush_denormal(True)  # before torch starts its threads, which inherit it; denormals slow a CPU down
    from tryon.training import loop

    torch.manual_seed(args.seed)
    plan = loop.Plan(args.steps, args.batch_size, args.learning_rate, args.save_every, args.seed, args.compile)
    print(loop.train(_objective(args), plan, args.out))


def evaluate(args: Namespace) -> None:
    from tryon.evaluation import steering, street, swaps
    from tryon.training.sources import Sources

    sources = Sources(args.photos, "val")
    pairs, model = sources.pairs()[: args.limit], load_model(args)
    parts = {
        "swaps": lambda: swaps.evaluate(model, pairs, args.out, args.paired),
        "street": lambda: street.evaluate(model, sources, args.out, args.limit),
        "prompts": lambda: steering.evaluate(model, pairs, args.out),
        "categories": lambda: street.categories(model, sources, args.limit),
    }
    args.out.mkdir(parents=True, exist_ok=True)
    scores = {name: score for part in args.parts for name, score in parts[part]().items()}
    (args.out / "scores.json").write_text(json.dumps(scores, indent=2) + "\n")
    for name, score in scores.items():
        print(f"{name}: {score:.4g}")


def _objective(args: Namespace) -> "Objective":
    from tryon.backbones.lite.network import DressingNetwork
    from tryon.checkpoints import SHIPPED
    from tryon.training.lite.examples import Examples
    from tryon.training.lite.objective import LiteObjective
    from tryon.training.oano import OANOObjective
    from tryon.training.perception import data
    from tryon.training.perception.objective import PerceptionObjective

    if args.target == "perception":
        return PerceptionObjective(data.read(args.data))
    if args.target == "oano":
        return OANOObjective(Examples(args.data), DressingNetwork.load(args.weights or SHIPPED / "lite.safetensors")[0])
    network = DressingNetwork.load(args.weights)[0].requires_grad_() if args.weights else DressingNetwork()
    return LiteObjective(Examples(args.data), network)
