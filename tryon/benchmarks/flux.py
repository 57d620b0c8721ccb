"""Times FLUX beside a baseline that runs as the reference code does: eager, with both adapters unmerged."""

import gc
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np
import torch
from PIL import Image

from tryon import safety
from tryon.backbones.flux.files import Files
from tryon.backbones.flux.loading import Parts, assemble, check_machine, read_parts, unmerged
from tryon.backbones.flux.model import Flux
from tryon.backbones.flux.placement import GB, MemoryPlan
from tryon.benchmarks.random_weights import RandomPerception, random_filter, random_parts
from tryon.compute.devices import default_device, fastest_dtype
from tryon.errors import TryOnError
from tryon.imaging import Size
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


@dataclass(frozen=True)
class Timing:
    step: float  # seconds, like the next two
    whole: float
    first: float
    peak: float  # GB of GPU memory
    stages: dict[str, float]


def table(
    files: Files | None, variants: Sequence[str], size: Size, steps: int, repeats: int, memory: float | None = None
) -> Iterator[str]:
    """Lines of Markdown. No `files` means random weights. `memory` caps the GPU, as if the card had that many GB."""
    device = default_device()
    if files is None and device.type != "cuda":
        raise TryOnError("Timing the full-size FLUX needs a CUDA GPU.")
    chosen = {name: replace(VARIANTS[name], memory=memory and memory - CONTEXT) for name in variants}
    for options in chosen.values():
        options.check(device)
    if files:
        check_machine(files, None)
    if memory and device.type == "cuda":
        torch.cuda.set_per_process_memory_fraction(min(1.0, (memory - CONTEXT) * GB / torch.cuda.mem_get_info()[1]))

    card = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    yield f"{card}, torch {torch.__version__}, {size[0]}x{size[1]}, {steps} steps\n"
    yield "| Variant | s a step | Ratio | End to end, s | First call, s | Peak GB | Other stages, ms |"
    yield "|---" * 7 + "|"
    stock = None
    for name, plan in {"baseline": None, **chosen}.items():
        try:
            timing = measure(_model(files, plan, device), size, steps, repeats)
        except (torch.OutOfMemoryError, TryOnError) as error:
            yield f"| {name} | {'Out of memory' if isinstance(error, torch.OutOfMemoryError) else error} |"
            continue
        stock = stock if plan else timing.step
        ratio = f"{stock / timing.step:.2f}" if stock else ""
        stages = ", ".join(f"{stage} {1000 * t:.0f}" for stage, t in timing.stages.items() if stage != "sampling")
        cells = f"{timing.step:.3f}", ratio, f"{timing.whole:.2f}", f"{timing.first:.1f}", f"{timing.peak:.1f}"
        yield f"| {' | '.join([name, *cells, stages])} |"


def baseline(parts: Parts, device: torch.device) -> Flux:
    return unmerged(parts, device, remembered=0)


def measure(model: TryOn, size: Size, steps: int, repeats: int) -> Timing:
    """Medians of `repeats` try-ons after a first, each of new photos."""
    seconds, timings, on_gpu = [], [], model.device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    for seed in range(repeats + 1):
        colours = np.random.default_rng(seed).integers(0, 256, (2, 16, 12, 3), np.uint8)
        person, garment = (Image.fromarray(pixels).resize(size) for pixels in colours)
        start = time.perf_counter()
        timings.append(model(person, garment, "upper", steps=steps, seed=seed).timings)
        seconds.append(time.perf_counter() - start)
    stages = {stage: median(timing[stage] for timing in timings[1:]) for stage in timings[0]}
    peak = torch.cuda.max_memory_reserved() / GB if on_gpu else 0.0
    return Timing(stages["sampling"] / steps, median(seconds[1:]), seconds[0], peak, stages)


def _model(files: Files | None, options: MemoryPlan | None, device: torch.device) -> TryOn:
    gc.collect()
    torch.compiler.reset()
    torch.cuda.empty_cache()
    dtype = fastest_dtype(device)
    if files:
        perception, screen = Perception(Encoder.load(device, dtype)), safety.SafetyFilter.load(safety.NAME, device)
    else:
        perception, screen = RandomPerception(device, dtype), random_filter(device)
    parts = read_parts(files, dtype) if files else random_parts(dtype)
    backbone = assemble(parts, device, options) if options else baseline(parts, device)
    return TryOn(backbone, perception, safety_filter=screen)
