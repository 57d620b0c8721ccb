"""The one training loop: any objective, on CPU or CUDA, resumable."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from PIL import Image
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from tryon.compute import processes
from tryon.compute.devices import fastest_dtype, precision
from tryon.datasets.tables import Table
from tryon.errors import TryOnError
from tryon.io.storage import replacing
from tryon.training.optimisers import optimiser_state, optimisers_for, restore_optimisers
from tryon.training.runs import Run


class Objective(nn.Module, ABC):
    """What to train. `model` holds the parameters that learn, and `forward` turns a batch into named losses."""

    name: str
    model: nn.Module
    momentum = 0.95

    @abstractmethod
    def batch(self, size: int) -> Table:
        """Random examples, drawn with torch's global generator."""

    @abstractmethod
    def review(self, model: nn.Module) -> tuple[Image.Image, dict[str, float]]:
        """A contact sheet and scores, on examples that are not trained on."""

    @abstractmethod
    def export(self, model: nn.Module, path: Path) -> None:
        """Write the weights that users load."""

    def migrated(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """A stored training state, in the model's present layout."""
        return state


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int = 16
    learning_rate: float = 1e-3
    save_every: int = 500
    seed: int = 0
    compile: bool = False
    pass_size: int | None = None  # a larger batch accumulates its gradient

    @property
    def passes(self) -> list[int]:
        most = self.pass_size or self.batch_size
        return [min(most, self.batch_size - done) for done in range(0, self.batch_size, most)]

    def rate(self, step: int) -> float:
        """Warm up, hold, then fall over the last 40%. A run that still holds can be resumed with other `steps`."""
        return self.learning_rate * min((step + 1) / min(100, self.steps), 1, (1 - step / self.steps) / 0.4)


def checked_run(name: str, plan: Plan, folder: Path, inputs: Mapping[str, object]) -> Run:
    """The size of a pass, compiling and the time between checkpoints may change: they do not decide the weights."""
    batch = plan.batch_size * processes.state().num_processes
    settings = {"whole_batch": batch, "learning_rate": plan.learning_rate, "seed": plan.seed}
    run = Run(folder, name, plan.steps, {**inputs, **settings})
    run.check()
    return run


def train(objective: Objective, plan: Plan, folder: Path, inputs: Mapping[str, object] | None = None) -> Path:
    """Train, or go on from the state in `folder` if it had the same `inputs`. Returns the path of the weights."""
    sharing = DistributedDataParallelKwargs(find_unused_parameters=True)  # a clean garment leaves its last layers idle
    accelerator = Accelerator(cpu=processes.state().device.type == "cpu", kwargs_handlers=[sharing])
    run = checked_run(objective.name, plan, folder, inputs or {})
    model = objective.to(accelerator.device).model
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / max(1, min(plan.steps / 30, 200))))
    both = nn.ModuleDict({"model": model, "average": average})
    optimisers = optimisers_for(model, objective.momentum)
    start = _resume(run, objective, both, optimisers) if run.state.exists() else 0
    accelerator.wait_for_everyone()

    def save(step: int) -> None:
        run.save(step, both.state_dict() | optimiser_state(optimisers), partial(objective.export, average.module))

    if start == plan.steps and accelerator.is_main_process and not run.has_weights():
        save(start)
    if plan.compile:
        objective.compile(dynamic=False)
    losses_of = accelerator.prepare(objective)
    dtype = fastest_dtype(accelerator.device)
    recent: dict[str, float] = {}

    quiet = not accelerator.is_main_process
    progress = tqdm(range(start, plan.steps), objective.name, plan.steps, initial=start, disable=quiet)
    for step in progress:
        torch.manual_seed(hash((plan.seed, step, accelerator.process_index)))  # so a resumed run equals an unbroken one
        model.train()
        losses: Counter[str] = Counter()
        for left, size in reversed(list(enumerate(plan.passes))):
            batch = {name: column.to(accelerator.device) for name, column in objective.batch(size).items()}
            with accelerator.no_sync(losses_of) if left else nullcontext(), _fastest_attention(accelerator.device):
                with precision(accelerator.device, dtype):
                    weighted = {name: loss * size / plan.batch_size for name, loss in losses_of(batch).items()}
                accelerator.backward(sum(weighted.values()))
            losses.update({name: loss.item() for name, loss in weighted.items()})
        if not torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
            raise TryOnError(f"Training stopped at step {step} on a non-finite loss: lower the learning rate.")
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = plan.rate(step)
            optimiser.step()
            optimiser.zero_grad()
        average.update_parameters(model)
        recent = {name: 0.97 * recent.get(name, loss) + 0.03 * loss for name, loss in losses.items()}
        progress.set_postfix(recent, refresh=False)

        done = step + 1
        if accelerator.is_main_process and (done % plan.save_every == 0 or done == plan.steps):
            save(done)
            with torch.no_grad():
                sheet, scores = objective.review(average.module.eval())
            with replacing(run.sheet(done)) as file:
                sheet.save(file, "PNG")
            progress.write(f"step {done}, held out: " + ", ".join(f"{k} {v:.4f}" for k, v in scores.items()))
    accelerator.wait_for_everyone()
    return run.weights


def _fastest_attention(device: torch.device) -> AbstractContextManager[object]:
    """On a CPU, plain matrix products train three times faster than the fused kernel."""
    if device.type != "cpu":
        return nullcontext()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # the CPU's kernel reads this too
    return sdpa_kernel(SDPBackend.MATH)


def _resume(run: Run, objective: Objective, modules: nn.Module, optimisers: list[torch.optim.Optimizer]) -> int:
    tensors, step = run.resumed()
    tensors = objective.migrated(tensors)
    if any(name not in tensors or tensors[name].shape != own.shape for name, own in modules.state_dict().items()):
        raise TryOnError(
            f"{run.state} is the state of a run with another model or shape: choose another output folder."
        )
    modules.load_state_dict({name: tensors[name] for name in modules.state_dict()})
    restore_optimisers(optimisers, tensors)
    return step
