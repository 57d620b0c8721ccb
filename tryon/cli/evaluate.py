"""`tryon eval`."""

import json
import sys
from argparse import Namespace, _SubParsersAction
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tryon.cli import options
from tryon.cli.options import PHOTOS, TRIPLETS, positive
from tryon.errors import TryOnError
from tryon.settings import MAX_STEPS, MIN_STEPS, Settings

if TYPE_CHECKING:
    from tryon.datasets.sources import Sources
    from tryon.evaluation.ablations import Ablations
    from tryon.pipeline import TryOn

PARTS = ("swaps", "street", "cut", "prompts", "categories", "people")
METRICS = ("ssim", "lpips", "fid", "kid", "close-ups")


def add_commands(commands: "_SubParsersAction[Any]") -> None:
    parser = commands.add_parser("eval", help="score a model, and write the paper's tables")
    parser.set_defaults(command=evaluate)
    parser.add_argument("data", type=Path, help=f"{TRIPLETS}, or {PHOTOS}")
    parser.add_argument("-o", "--out", type=Path, required=True, help="a folder for scores, tables and contact sheets")
    parser.add_argument("--limit", type=positive, help="use only the first photos of each set")
    group = parser.add_argument_group("the paper's tables")
    group.add_argument(
        "--steps", type=int, nargs="+", help="1 to 30; three or more give a plot; default: 6 12 30, or 6 30"
    )
    group.add_argument("--seeds", type=positive, default=1, help="how many, for each case")
    group.add_argument("--metrics", nargs="+", default=[], choices=METRICS, help="add these")
    group.add_argument("--starts", nargs="+", default=[], metavar="START", help=f"add these: {options.START_NAMES}")
    group = parser.add_argument_group("for a folder of photos")
    group.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    group.add_argument("--paired", action="store_true", help="add the paper's tables, from the swaps")
    options.add_model_options(parser)


def evaluate(args: Namespace) -> None:
    for steps in args.steps or []:
        Settings(steps=steps)
    from tryon.datasets import triplets
    from tryon.datasets.sources import Sources
    from tryon.evaluation import outputs, report
    from tryon.evaluation.ablations import Ablations

    is_set = triplets.is_set(args.data)
    steps = {MIN_STEPS, *(args.steps or ([12, MAX_STEPS] if is_set else [MAX_STEPS]))}
    if len(steps) > 2 and not find_spec("matplotlib"):
        raise TryOnError('The plot needs another package: pip install "fdm-tryon[eval]", or give --steps 6 30.')
    sources = Sources(args.data, "val")
    cases: list[Any] = (triplets.read(args.data, "test") if is_set else sources.pairs())[: args.limit]
    outputs.check(args.out)
    starts = options.load_starts(args.starts)
    model = options.load_model(args, shared=True)
    wanted = is_set or ((args.paired or starts or args.seeds > 1) and "swaps" in args.parts)
    ablations = Ablations(model, steps, starts, args.metrics, args.seeds) if wanted else None
    with outputs.staged(args.out) as folder:
        scores = _score(model, ablations, cases, None if is_set else sources, args, folder)
    for name, score in scores.items():
        print(f"{name}: {score:.4g}")
    if scores.get("pairs", scores.get("cases", report.FEWEST)) < report.FEWEST:
        print(report.TOO_FEW, file=sys.stderr)


def _score(
    model: "TryOn",
    ablations: "Ablations | None",
    cases: list[Any],
    sources: "Sources | None",
    args: Namespace,
    folder: Path,
) -> dict[str, float]:
    """With no `sources`, the cases are triplets. Only the main process writes, and gets the scores."""
    from tryon.compute import processes
    from tryon.evaluation import cut, perception, report, steering, street, swaps

    scores: dict[str, float] = {}
    scored = ablations.of_triplets(cases) if ablations and not sources else []
    if sources:
        if "swaps" in args.parts:
            scores, scored = swaps.evaluate(model, cases, folder, ablations)
        parts = {
            "street": lambda: street.evaluate(model, sources, folder, args.limit),
            "cut": lambda: cut.evaluate(model, sources, args.limit),
            "prompts": lambda: steering.evaluate(model, cases, folder) | steering.followed(model, sources, args.limit),
            "categories": lambda: perception.of_garments(model.perception, sources, args.limit),
            "people": lambda: perception.of_people(model.perception, sources, args.limit),
        }
        scores |= {name: score for part in parts if part in args.parts for name, score in parts[part]().items()}
    if not processes.is_main():
        return {}
    if ablations:
        table = report.write(scored, ablations, folder)
        scores |= {"cases": len(scored)} | {
            f"paired distance, {name}": row[report.DISTANCE]["mean"] for name, row in table.items()
        }
        if len({variant.steps for variant in ablations.variants}) > 2:
            report.plot(table, ablations.variants, folder / "steps.png")
    (folder / "scores.json").write_text(json.dumps(scores, indent=2) + "\n")
    return scores
