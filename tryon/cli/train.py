"""`tryon train`."""

from argparse import BooleanOptionalAction, Namespace, _SubParsersAction
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tryon.cli import options
from tryon.cli.options import TRIPLETS, positive
from tryon.errors import TryOnError
from tryon.io.fingerprints import fingerprint, of_files, of_values
from tryon.io.storage import check_no_input

if TYPE_CHECKING:
    from tryon.training.cases import Source
    from tryon.training.loop import Objective
    from tryon.training.trainees import Trainee

DATA = {
    "perception": "a folder from `tryon data perception`",
    "lite": "a folder from `tryon data lite`",
    "idt": TRIPLETS,
    "oano": "a folder from `tryon data noise`, `tryon data triplets` or `tryon data lite`",
}
# Steps, each process's batch size, and the learning rate.
RECIPES = {"perception": (4400, 12, 2e-3), "lite": (4400, 16, 1.2e-3), "idt": (200, 8, 1e-3), "oano": (700, 4, 2e-3)}
# The paper's, whose batch is that of all processes together. It gives no learning rate.
FLUX_IDT, PAIRS = (15_000, 16, 1e-4), (150, 64, 1e-3)  # on pairs, it counts epochs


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
        if name != "idt":
            parser.add_argument(
                "--compile", action="store_true", help="faster after a slow start; needs a C++ compiler"
            )
        if name in ("idt", "oano"):
            options.add_backbone_options(parser)
            parser.add_argument("--checkpointing", action=BooleanOptionalAction, help="default: on for flux")

    targets.choices["lite"].add_argument("--weights", type=Path, help="start from these weights")
    parser = targets.choices["idt"]
    parser.add_argument("--rank", type=positive, default=16, help="of a new LoRA, which is what no --adapter means")
    parser.add_argument(
        "--clean-garment", action=BooleanOptionalAction, help="for flux: the garment's stream then runs once"
    )
    parser = targets.choices["oano"]
    parser.add_argument("--loss", choices=("pairs", "sampler"), help="default: pairs, if the set has them")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--oano-weights", type=Path, help="start from this OANO")
    start.add_argument("--svd-only", action="store_true", help="the paper's form, without the residual")


def train(args: Namespace) -> None:
    import torch

    torch.set_flush_denormal(True)  # before torch starts its threads, which inherit it; denormals slow a CPU down
    from tryon.compute import processes
    from tryon.training import loop

    torch.manual_seed(args.seed)
    job = _adapting(args) if args.target in ("idt", "oano") else _from_scratch(args)
    steps, size, rate = job.recipe
    steps, size, rate = args.steps or steps, args.batch_size or size, args.learning_rate or rate
    plan = loop.Plan(steps, size, rate, args.save_every, args.seed, args.compile, min(args.pass_size or size, job.most))
    run = loop.checked_run(args.target, plan, args.out, job.inputs)  # before the cases are encoded, which is slow
    starts = (getattr(args, name, None) for name in ("weights", "adapter", "oano_weights"))
    check_no_input([run.weights], [Path(start) for start in starts if start])
    weights = loop.train(job.objective(), plan, args.out, job.inputs)
    if processes.is_main():
        print(weights)


class Job(NamedTuple):
    objective: Callable[[], "Objective"]
    recipe: tuple[int, int, float]
    inputs: dict[str, object]  # what the run records, beside its plan
    most: int = 2**16  # the largest pass that it takes


def _from_scratch(args: Namespace) -> Job:
    from tryon.backbones.lite.network import DressingNetwork
    from tryon.training.lite.examples import Examples
    from tryon.training.lite.objective import LiteObjective
    from tryon.training.perception import data
    from tryon.training.perception.objective import PerceptionObjective

    inputs: dict[str, object] = {"data": _fingerprint_of_set(args.data)}
    if args.target == "perception":
        return Job(lambda: PerceptionObjective(data.read(args.data)), RECIPES["perception"], inputs)
    network = DressingNetwork.load(args.weights)[0].requires_grad_() if args.weights else DressingNetwork()
    inputs["start"] = args.weights and fingerprint(args.weights)
    return Job(lambda: LiteObjective(Examples(args.data), network), RECIPES["lite"], inputs)


def _adapting(args: Namespace) -> Job:
    from tryon.compute import processes
    from tryon.datasets import triplets
    from tryon.oano import OANO
    from tryon.training import cases, noise_pairs
    from tryon.training.idt import IDTObjective
    from tryon.training.oano import OANOObjective

    def shared(steps: int, batch_size: int, rate: float) -> tuple[int, int, float]:
        return steps, max(1, batch_size // processes.state().num_processes), rate

    has_pairs = args.target == "oano" and noise_pairs.is_set(args.data)
    is_lite_set = args.target == "oano" and args.model == "lite" and (args.data / "pairs.safetensors").exists()
    chosen = [] if has_pairs or is_lite_set else triplets.read(args.data, "train")
    if args.target == "oano" and args.loss == "pairs" and not has_pairs:
        raise TryOnError(f"{args.data} holds no noise pairs: make them with `tryon data noise`.")
    trainee: Trainee = options.load_trainee(args)
    if args.model == "flux" if args.checkpointing is None else args.checkpointing:
        trainee.recompute_blocks()
    inputs: dict[str, object] = {
        "backbone": args.model,
        "weights": trainee.model.backbone.weights,
        "data": of_values(sorted(cases.names_of(chosen))) if chosen else _fingerprint_of_set(args.data),
        "perception": trainee.model.perception.weights if chosen else None,
    }

    def encoded() -> "Source":
        return cases.encode(trainee, chosen, args.out / "cases")

    if args.target == "idt":
        recipe = shared(*FLUX_IDT) if args.model == "flux" else RECIPES["idt"]
        inputs |= trainee.adapter_settings | {"rank": None if args.adapter else args.rank, "start": None}
        if args.adapter and args.model == "lite":  # flux's is a part of its weights
            inputs["start"] = fingerprint(args.adapter)
        return Job(lambda: IDTObjective(trainee, encoded()), recipe, inputs, trainee.pass_size)

    on_pairs, recipe = has_pairs and args.loss != "sampler", RECIPES["oano"]
    source: Source | None = None
    if has_pairs:
        source = pairs = noise_pairs.read(args.data, trainee.model, on_pairs)
        if on_pairs:
            recipe = shared(max(1, PAIRS[0] * len(pairs.training) // PAIRS[1]), *PAIRS[1:])
    elif is_lite_set:
        from tryon.training.lite.examples import Examples

        source = Examples(args.data)
    start = OANO.load(args.oano_weights, args.model) if args.oano_weights else None
    inputs |= {"loss": "pairs" if on_pairs else "sampler", "svd_only": args.svd_only}
    inputs["start"] = start.fingerprint if start else None

    def objective() -> "Objective":
        return OANOObjective(trainee, source or encoded(), on_pairs, start, not args.svd_only)

    return Job(objective, recipe, inputs, trainee.pass_size)


def _fingerprint_of_set(folder: Path) -> str:
    """Of its tables or noise pairs alone, since a run may share the folder."""
    from tryon.io.checkpoints import kind_of

    files = [path for path in folder.glob("*.safetensors") if kind_of(path) in ("training set", "noise pair")]
    return of_files(folder, files)
