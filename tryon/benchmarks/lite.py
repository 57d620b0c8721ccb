"""Times the built-in model's features through Python, the command and the app, and compares them within one run."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from threading import Event, Thread

import numpy as np
import psutil
import torch
from PIL import Image, ImageOps

from tryon.benchmarks.interfaces import FIRST_PREVIEW, App, Command, Inputs, Python, Stages, served
from tryon.datasets import catalogues, redressing
from tryon.imaging import Size
from tryon.io.photos import EXAMPLES, open_photo
from tryon.io.sheets import markdown_table
from tryon.perception.encoder import Encoder
from tryon.pipeline import TryOn
from tryon.settings import Settings

SIZES = {"small": (384, 512), "medium": (768, 1024), "12mp": (3000, 4000), "48mp": (6000, 8000)}
GARMENTS = [EXAMPLES / "garments" / f"{name}.jpg" for name in ("paisley-shirt", "denim-jacket", "white-t-shirt")]
BOTTOM = EXAMPLES / "garments" / "blue-jeans.jpg"
OUTFITS = 6  # in the catalogue, of which two are evaluated
# For each feature, the interfaces' methods that do it, and how they are called in the table.
FEATURES = {
    "try-on": {"try_on": "Try-on", "previews": "Try-on with previews", "thirty_steps": "30 steps, no OANO"},
    "compare": {"compare": "Comparison"},
    "garments": {"garments": f"{len(GARMENTS)} garments"},
    "outfit": {"bottom": "A bottom", "outfit": "A top and a bottom"},
    "triplets": {"triplets": f"{OUTFITS} triplets"},
    "evaluation": {"evaluation": "Evaluating 2 triplets"},
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak: float  # GB
    stages: Stages


Timings = dict[tuple[str, str, str], Timing]  # by interface, method and size


def report(
    person: Path | None, sizes: Sequence[str], features: Sequence[str], interfaces: Sequence[str], repeats: int
) -> Iterator[str]:
    """Lines of Markdown. The command and the long features run once, and the rest `repeats` times after a first."""
    photo, model = open_photo(person or EXAMPLES / "people" / "man-home.jpg"), TryOn.load("lite")
    yield f"lite {model.backbone.placement}, {model.perception.dtype}, {torch.get_num_threads()} threads\n"
    yield markdown_table(["Feature", "Size", "Through", "Seconds", "Peak GB", "Stages, ms"], [])
    timings: Timings = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        opened: dict[str, object] = {"python": Python(model), "command": Command()}
        opened |= {"app": stack.enter_context(served(folder))} if "app" in interfaces else {}
        methods = [item for feature in features for item in FEATURES[feature].items()]
        for size in sorted(sizes, key=list(SIZES).index):
            files = Files(folder / size, photo, SIZES[size], model if "evaluation" in features else None)
            for method, label in methods:
                for name in (name for name in interfaces if hasattr(opened[name], method)):
                    once = name == "command" or method in ("triplets", "evaluation")
                    runs = [_timed(opened[name], method, files.new()) for _ in range(1 if once else repeats + 1)]
                    timing = timings[name, method, size] = _median(runs[-repeats:])
                    stages = ", ".join(f"{stage} {1000 * t:.0f}" for stage, t in timing.stages.items())
                    yield f"| {label} | {size} | {name} | {timing.seconds:.2f} | {timing.peak:.2f} | {stages} |"
    yield "\n" + markdown_table(["Ratio", "Measured"], [[k, f"{v:.2f}"] for k, v in _ratios(timings, repeats)])


class Files:
    """Each run gets photos of its own, so that nothing is remembered from the last."""

    def __init__(self, folder: Path, photo: Image.Image, size: Size, maker: TryOn | None) -> None:
        self.folder, self.numbers = folder, count()
        self.person, self.garments = ImageOps.fit(photo, size, centering=(0.5, 0)), list(map(open_photo, GARMENTS))
        for n in range(OUTFITS):
            self._save(self.person, folder / "shop" / "image" / f"p{n}.jpg")
            self._save(self.garments[n % len(GARMENTS)], folder / "shop" / "cloth" / f"p{n}.jpg")
        if maker:
            redressing.build(maker, catalogues.outfits_in([folder / "shop"]), folder / "set", Settings())

    def new(self) -> Inputs:
        own = Path(mkdtemp(dir=self.folder))
        garments = [self._save(garment, own / f"garment-{n}.jpg") for n, garment in enumerate(self.garments)]
        (out := own / "out").mkdir()
        person, bottom = self._save(self.person, own / "person.jpg"), self._save(open_photo(BOTTOM), own / "bottom.jpg")
        return Inputs(person, garments, bottom, self.folder / "shop", self.folder / "set", out)

    def _save(self, picture: Image.Image, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path, quality=92, comment=str(next(self.numbers)))
        return path


def _timed(interface: object, method: str, given: Inputs) -> Timing:
    """Memory is that of the process which does the work."""
    own, done, peak = psutil.Process(interface.pid if isinstance(interface, App) else os.getpid()), Event(), [0]
    earlier = set(own.children())

    def watch() -> None:
        while not done.wait(0.02):
            with suppress(psutil.Error):
                for process in set(own.children()) - earlier if isinstance(interface, Command) else [own]:
                    peak.append(process.memory_info().rss)

    Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    try:
        stages = getattr(interface, method)(given) or {}
    finally:
        done.set()
    return Timing(time.perf_counter() - start, max(peak) / 2**30, stages)


def _median(runs: list[Timing]) -> Timing:
    stages = {stage: median(run.stages[stage] for run in runs) for stage in runs[0].stages}
    return Timing(median(run.seconds for run in runs), max(run.peak for run in runs), stages)


def _ratios(timings: Timings, repeats: int) -> Iterator[tuple[str, float]]:
    def of(interface: str, method: str = "try_on", size: str = "medium") -> Timing:
        return timings[interface, method, size]

    def sampling(timing: Timing) -> float:
        return timing.stages["sampling"] + timing.stages.get("oano", 0)

    ratios: dict[str, Callable[[], float]] = {
        "Try-on / a float32 DINOv2-small pass at 448x336": lambda: of("python").seconds / _dino_seconds(repeats),
        "Sampling: 30 steps / 6 with OANO": lambda: sampling(of("python", "thirty_steps")) / sampling(of("python")),
        "OANO / one step": lambda: 6 * of("python").stages["oano"] / of("python").stages["sampling"],
        "A top and a bottom / the top": lambda: of("python", "outfit").seconds / of("python").seconds,
        "A top and a bottom / the bottom": lambda: of("python", "outfit").seconds / of("python", "bottom").seconds,
        "App / Python": lambda: of("app").seconds / of("python").seconds,
        "App / Python, at 12 MP": lambda: of("app", size="12mp").seconds / of("python", size="12mp").seconds,
        "12 MP / 768x1024": lambda: of("python", size="12mp").seconds / of("python").seconds,
        "First preview / the whole, in the app": lambda: of("app").stages[FIRST_PREVIEW] / of("app").seconds,
    }
    for name, ratio in ratios.items():
        with suppress(KeyError):  # its parts were not timed
            yield name, ratio()


@torch.inference_mode()
def _dino_seconds(repeats: int) -> float:
    encoder, seconds = Encoder.load(torch.device("cpu"), torch.float32), []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        encoder(np.zeros((448, 336, 3), np.uint8))
        seconds.append(time.perf_counter() - start)
    return median(seconds[1:])
