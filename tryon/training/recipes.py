"""What `tryon train` can train: for each, its objective, its default recipe, and the inputs that its run records."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tryon.backbones.card import File, Options
from tryon.backbones.lite.network import DressingNetwork
from tryon.backbones.lite.painter import Painter
from tryon.backbones.loading import load_trainable
from tryon.backbones.trainable import Recipe, Trainable
from tryon.compute import processes
from tryon.datasets import triplets
from tryon.datasets.triplets import Triplet
from tryon.errors import TryOnError
from tryon.io.checkpoints import kind_of
from tryon.io.fingerprints import fingerprint, of_files, of_values
from tryon.io.storage import check_no_input
from tryon.oano import OANO
from tryon.perception.heads import Heads
from tryon.perception.matting import Matting
from tryon.perception.weights import load_heads
from tryon.training import cases, loop, noise_pairs
from tryon.training.cases import BatchSource
from tryon.training.idt import IDTObjective
from tryon.training.lite import data as lite_data
from tryon.training.lite.examples import Examples
from tryon.training.lite.migration import network_for
from tryon.training.lite.objective import LiteObjective
from tryon.training.lite.painter import data as painter_data
from tryon.training.lite.painter.objective import PainterObjective
from tryon.training.loop import Objective, Plan
from tryon.training.matting import data as matting_data
from tryon.training.matting.objective import MattingObjective
from tryon.training.oano import OANOObjective
from tryon.training.perception import data as perception_data
from tryon.training.perception.migration import shapes_of_run
from tryon.training.perception.objective import PerceptionObjective

# A LoRA's recipe is its backbone's.
PERCEPTION = Recipe(4800, 16, 2.5e-3)
MATTING = Recipe(5000, 16, 2e-3)
LITE = Recipe(17_500, 16, 1.2e-3)
LITE_FROM_WEIGHTS = replace(LITE, steps=4400)
PAINTER = Recipe(7000, 12, 1e-3)
OANO_THROUGH_SAMPLER = Recipe(700, 4, 2e-3)
PAIR_EPOCHS, PAIR_BATCH, PAIR_RATE = 150, 64, 1e-3  # the paper's, which gives no learning rate

Inputs = dict[str, object]


@dataclass(frozen=True)
class Job:
    name: str
    objective: Callable[[], Objective]  # slow: it reads or encodes the set
    recipe: Recipe
    inputs: Inputs  # what the run records, beside its plan
    starts: tuple[File, ...] = ()  # the files that it starts from
    largest_pass: int | None = None

    @property
    def plan(self) -> Plan:
        size = self.recipe.batch_size
        if self.recipe.whole_batch:
            size = max(1, size // processes.state().num_processes)
        return Plan(self.recipe.steps, size, self.recipe.learning_rate)

    def train(self, plan: Plan, folder: Path) -> Path:
        """Returns the path of the weights. A folder that holds another run is refused before the slow work."""
        plan = replace(plan, pass_size=min(filter(None, [plan.batch_size, plan.pass_size, self.largest_pass])))
        run = loop.checked_run(self.name, plan, folder, self.inputs)
        check_no_input([run.weights], [Path(start) for start in self.starts if start])
        return loop.train(self.objective(), plan, folder, self.inputs)


def perception(data: Path, weights: Path | None, folder: Path) -> Job:
    """`folder` is the run's."""
    inputs: Inputs = {"data": _fingerprint_of_set(data), "start": weights and fingerprint(weights)}

    def objective() -> Objective:
        heads = load_heads(weights) if weights else Heads(shapes_of_run(folder))
        return PerceptionObjective(perception_data.read(data), heads)

    return Job("perception", objective, PERCEPTION, inputs, (weights,))


def matting(data: Path, weights: Path | None) -> Job:
    start = Matting.load(weights).requires_grad_() if weights else Matting()
    inputs: Inputs = {"data": _fingerprint_of_set(data), "start": weights and fingerprint(weights)}
    return Job("matting", lambda: MattingObjective(matting_data.read(data), start), MATTING, inputs, (weights,))


def lite(data: Path, weights: Path | None) -> Job:
    start = DressingNetwork.load(weights)[0] if weights else None
    inputs: Inputs = {"data": _fingerprint_of_set(data), "start": weights and fingerprint(weights)}
    recipe = LITE_FROM_WEIGHTS if weights else LITE

    def objective() -> Objective:
        examples = Examples(data)
        return LiteObjective(examples, network_for(examples.draped, start))

    return Job("lite", objective, recipe, inputs, (weights,))


def painter(data: Path, weights: Path | None) -> Job:
    start = Painter.load(weights).requires_grad_() if weights else Painter()
    inputs: Inputs = {"data": _fingerprint_of_set(data), "start": weights and fingerprint(weights)}
    return Job("painter", lambda: PainterObjective(painter_data.read(data), start), PAINTER, inputs, (weights,))


def idt(data: Path, cache: Path, model: str, options: Options, checkpointing: bool | None) -> Job:
    """`cache` is a folder for the encoded triplets."""
    chosen = triplets.read(data, "train")
    trainable = _trainable(model, options, checkpointing)
    inputs = _inputs(trainable, data, chosen) | trainable.adapter_settings
    inputs["rank"] = None if options.adapter else options.rank
    is_in_weights = "+" in trainable.backbone.weights
    inputs["start"] = fingerprint(options.adapter) if options.adapter and not is_in_weights else None

    def objective() -> Objective:
        return IDTObjective(trainable, cases.encode(trainable, chosen, cache))

    return Job("idt", objective, trainable.lora_recipe, inputs, (options.weights, options.adapter), trainable.pass_size)


def oano(
    data: Path, cache: Path, model: str, options: Options, checkpointing: bool | None, loss: str | None, svd_only: bool
) -> Job:
    """`data` holds noise pairs, the built-in model's tables, or triplets. The first two say which backbone it is."""
    pairs_for, tables_for = noise_pairs.backbone_of(data), lite_data.backbone_of(data)
    chosen = [] if pairs_for or tables_for else triplets.read(data, "train")
    if loss == "pairs" and not pairs_for:
        raise TryOnError(f"{data} holds no noise pairs: make them with `tryon data noise`.")
    if tables_for and model not in ("auto", tables_for):
        raise TryOnError(f"{data} is a set for the {tables_for} model, not for {model}: use a triplet set.")
    trainable = _trainable((pairs_for or tables_for or model) if model == "auto" else model, options, checkpointing)

    on_pairs, recipe = bool(pairs_for) and loss != "sampler", OANO_THROUGH_SAMPLER
    source: BatchSource | None = Examples(data) if tables_for else None
    if pairs_for:
        source = pairs = noise_pairs.read(data, trainable, only_kept=on_pairs)
        if on_pairs:
            steps = max(1, PAIR_EPOCHS * len(pairs.training) // PAIR_BATCH)
            recipe = Recipe(steps, PAIR_BATCH, PAIR_RATE, whole_batch=True)
    start = OANO.load(options.oano_weights, trainable.backbone.card.name) if options.oano_weights else None
    inputs = _inputs(trainable, data, chosen)
    inputs |= {"loss": "pairs" if on_pairs else "sampler", "svd_only": svd_only, "start": start and start.fingerprint}

    def objective() -> Objective:
        return OANOObjective(trainable, source or cases.encode(trainable, chosen, cache), on_pairs, start, not svd_only)

    starts = options.weights, options.adapter, options.oano_weights
    return Job("oano", objective, recipe, inputs, starts, trainable.pass_size)


def _trainable(model: str, options: Options, checkpointing: bool | None) -> Trainable:
    trainable = load_trainable(model, options)
    if trainable.checkpointing if checkpointing is None else checkpointing:
        trainable.recompute_blocks()
    return trainable


def _inputs(trainable: Trainable, data: Path, chosen: list[Triplet]) -> Inputs:
    return {
        "backbone": trainable.backbone.card.name,
        "weights": trainable.backbone.weights,
        "data": of_values(sorted(cases.names_of(chosen))) if chosen else _fingerprint_of_set(data),
        "perception": trainable.perception.weights if chosen else None,
    }


def _fingerprint_of_set(folder: Path) -> str:
    """Of its tables or noise pairs alone, since a run may share the folder."""
    files = [path for path in folder.glob("*.safetensors") if kind_of(path) in ("training set", "noise pair")]
    return of_files(folder, files)
