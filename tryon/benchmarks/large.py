"""Times the large models, each beside its baseline, in one run."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from statistics import median
from typing import Any

import numpy as np
import torch
from PIL import Image

from tryon import safety
from tryon.backbones import BACKBONES
from tryon.backbones.card import Options
from tryon.backbones.large.placement import GB, MemoryPlan
from tryon.backbones.protocol import Backbone
from tryon.benchmarks.random_weights import RandomPerception, random_filter
from tryon.compute.devices import default_device, fastest_dtype
from tryon.errors import TryOnError
from tryon.imaging import Size
from tryon.io.sheets import markdown_table
from tryon.perception import Perception
from tryon.perception.encoder import Encoder
from tryon.pipeline import TryOn

VARIANTS = {
    "default": MemoryPlan(),
    "compiled": MemoryPlan(compile=True),
    "fp8": MemoryPlan(quantization="fp8", compile=True),
    "nf4": MemoryPlan(quantization="nf4"),
}
CONTEXT = 0.6  # GB that CUDA itself takes on a card
HEADS = ("Variant", "s a step", "Ratio", "End to end, s", "Ratio", "First call, s", "Peak GB", "Other stages, ms")
Run = Callable[[Image.Image, Image.Image, int, int], dict[str, float]]  # person, garment, steps and seed give timings


@dataclass(frozen=True)
class Contender:
    """What `contender(options, random)` gives, in this package's module of each large backbone's name."""

    check: Callable[[Options], None]
    baseline: Callable[[torch.device, float | None], Run]  # under so many GB
    ours: Callable[[MemoryPlan, torch.device], Run]


@dataclass(frozen=True)
class Timing:
    step: float  # seconds, like the next two
    whole: float
    first: float
    peak: float  # GB of GPU memory
    stages: dict[str, float]


def table(
    names: Sequence[str],
    options: Options,
    random: bool,
    variants: Sequence[str],
    size: Size,
    steps: int,
    repeats: int,
) -> Iterator[str]:
    """Lines of Markdown. The options' `memory` caps the GPU, as if the card had that many GB."""
    device, memory = default_device(), options.memory and options.memory - CONTEXT
    if random and device.type != "cuda":
        raise TryOnError("Timing a full-size model with random weights needs a CUDA GPU.")
    plans = {name: replace(VARIANTS[name], memory=memory) for name in variants}
    contenders = {name: import_module(f"tryon.benchmarks.{name}").contender(options, random) for name in names}
    for plan in plans.values():
        plan.check(device)
    for contender in [] if random else contenders.values():
        contender.check(options)
    if memory and device.type == "cuda":
        torch.cuda.set_per_process_memory_fraction(min(1.0, memory * GB / torch.cuda.mem_get_info()[1]))

    card = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    yield f"{card}, torch {torch.__version__}, {size[0]}x{size[1]}, {steps} steps\n"
    yield markdown_table(HEADS, [])
    for name, contender in contenders.items():
        makers = {"baseline": partial(contender.baseline, device, memory)}
        makers |= {variant: partial(contender.ours, plan, device) for variant, plan in plans.items()}
        stock = None
        for variant, make in makers.items():
            timing = _timed(make, device, size, steps, repeats)
            stock = timing if variant == "baseline" else stock
            yield _row(f"{name}, {variant}", timing, stock)
        if (own := BACKBONES[name].steps) != steps and len(names) > 1:
            yield _row(f"{name}, baseline at its {own} steps", _timed(makers["baseline"], device, size, own, repeats))


def through_pipeline(make: Callable[[], Backbone[Any]], device: torch.device, random: bool) -> Run:
    """With perception and the content filter, which are loaded first, as they are for a user."""
    dtype = fastest_dtype(device)
    perception = RandomPerception(device, dtype) if random else Perception(Encoder.load(device, dtype))
    screen = random_filter(device) if random else safety.SafetyFilter.load(safety.NAME, device)
    model = TryOn(make(), perception, safety_filter=screen)
    return lambda person, garment, steps, seed: model(person, garment, "upper", steps=steps, seed=seed).timings


def measure(run: Run, device: torch.device, size: Size, steps: int, repeats: int) -> Timing:
    """Medians of `repeats` try-ons after a first, each of new photos."""
    seconds, timings, on_gpu = [], [], device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    for seed in range(repeats + 1):
        colours = np.random.default_rng(seed).integers(0, 256, (2, 16, 12, 3), np.uint8)
        person, garment = (Image.fromarray(pixels).resize(size) for pixels in colours)
        start = time.perf_counter()
        timings.append(run(person, garment, steps, seed))
        seconds.append(time.perf_counter() - start)
    stages = {stage: median(timing[stage] for timing in timings[1:]) for stage in timings[0]}
    peak = torch.cuda.max_memory_reserved() / GB if on_gpu else 0.0
    return Timing(stages["sampling"] / steps, median(seconds[1:]), seconds[0], peak, stages)


def _timed(make: Callable[[], Run], device: torch.device, size: Size, steps: int, repeats: int) -> Timing | str:
    """Or why it could not run."""
    gc.collect()
    torch.compiler.reset()
    torch.cuda.empty_cache()
    try:
        return measure(make(), device, size, steps, repeats)
    except (torch.OutOfMemoryError, TryOnError) as error:
        return "Out of memory" if isinstance(error, torch.OutOfMemoryError) else str(error)


def _row(name: str, timing: Timing | str, stock: Timing | str | None = None) -> str:
    if isinstance(timing, str):
        return f"| {name} | {timing} |"
    step, whole = ("", "")
    if isinstance(stock, Timing):
        step = f"{stock.step / timing.step:.2f}" if stock.stages.keys() == timing.stages.keys() else ""
        whole = f"{stock.whole / timing.whole:.2f}"
    stages = ", ".join(f"{stage} {1000 * t:.0f}" for stage, t in timing.stages.items() if stage != "sampling")
    cells = f"{timing.step:.3f}", step, f"{timing.whole:.2f}", whole, f"{timing.first:.1f}", f"{timing.peak:.1f}"
    return f"| {' | '.join([name, *cells, stages])} |"
