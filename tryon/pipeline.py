"""The road from two photos to a try-on:

photos -> perception -> instruction -> encode -> noise -> OANO -> sampler -> decode -> paste back
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from tryon import checkpoints
from tryon.backbones import Backbone, Frame, Request
from tryon.backbones.lite import Lite
from tryon.devices import default_device, fastest_dtype
from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.instruction import CATEGORIES, build_instruction
from tryon.oano import OANO
from tryon.perception import Cutout, Perception
from tryon.photos import Photo, provenance, read_pixels, save_png
from tryon.sampler import sample, seeded_noise
from tryon.settings import MODELS, Settings, random_seed


@dataclass(frozen=True)
class Result:
    image: Image.Image  # the size of the person photo; untouched pixels are the photo's own
    raw: Image.Image  # the model's frame before pasting back
    model: str
    instruction: str
    category: str
    steps: int
    oano: bool
    seed: int
    timings: dict[str, float]  # seconds, by stage

    def __post_init__(self) -> None:
        self.image.info.update(provenance(self.settings).items())

    @property
    def settings(self) -> dict[str, object]:
        """What it takes, with the two photos, to make this picture again."""
        return {name: getattr(self, name) for name in ("model", "instruction", "category", "steps", "oano", "seed")}

    def save(self, path: str | Path) -> None:
        """Write a PNG that records the settings."""
        save_png(self.image, Path(path))


@dataclass(frozen=True)
class Prepared:
    """Two photos and an instruction, encoded. Any number of pictures can be generated from it."""

    request: Request
    encoded: Any
    timings: dict[str, float]


class TryOn:
    def __init__(self, backbone: Backbone[Any], perception: Perception, oano: OANO | None = None) -> None:
        self.backbone, self.perception, self.device = backbone, perception, perception.device
        self.oano = oano.to(self.device) if oano else None

    @classmethod
    def load(
        cls,
        model: str = "auto",
        *,
        device: str | torch.device | None = None,
        dtype: torch.dtype | None = None,
        weights: str | Path | None = None,
        oano_weights: str | Path | None = None,
    ) -> "TryOn":
        """`weights` and `oano_weights` are files from `tryon train`, in place of the shipped ones."""
        if model not in MODELS:
            raise TryOnError(f"The model must be one of {', '.join(MODELS)}, not {model!r}.")
        if weights is None:  # the shipped OANO suits the shipped weights only
            oano_weights = oano_weights or checkpoints.SHIPPED / "oano.safetensors"
        oano = OANO.load(oano_weights, Lite.name) if oano_weights else None
        device = torch.device(device or default_device())
        perception = Perception(device, dtype or fastest_dtype(device))
        return cls(Lite(perception.encoder, Path(weights) if weights else None), perception, oano)

    def __call__(
        self,
        person: Photo,
        garment: Photo,
        category: str = "auto",
        prompt: str = "",
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> Result:
        """The person wearing the garment. Bad input raises TryOnError, whose message names the cause."""
        Settings(category, prompt, steps, oano, seed)
        return self.generate(self.prepare(person, garment, category, prompt, guidance), steps, oano, seed)

    @torch.inference_mode()
    def prepare(
        self, person: Photo, garment: Photo, category: str = "auto", prompt: str = "", guidance: float | None = None
    ) -> Prepared:
        Settings(category, prompt)
        if guidance is None:
            guidance = self.backbone.default_guidance
        elif self.backbone.default_guidance is None:
            raise TryOnError(f"The {self.backbone.name} model has no guidance setting.")
        timings: dict[str, float] = {}
        with self._timed(timings, "photos"):
            photo, product = read_pixels(person, "person"), read_pixels(garment, "garment")
        with self._timed(timings, "perception"):
            subject, cutout = self.perception.subject(photo), self.perception.cutout(product)
        category = _category_of(cutout) if category == "auto" else category
        request = Request(photo, product, subject, cutout, category, build_instruction(category, prompt), guidance)
        with self._timed(timings, "encode"):
            encoded = self.backbone.encode(request)
        return Prepared(request, encoded, timings)

    @torch.inference_mode()
    def generate(
        self, prepared: Prepared, steps: int | None = None, oano: bool | None = None, seed: int | None = None
    ) -> Result:
        Settings(steps=steps, oano=oano, seed=seed)
        backbone, request, encoded, timings = self.backbone, prepared.request, prepared.encoded, dict(prepared.timings)
        steps = int(steps or backbone.default_steps)
        oano = bool(self.oano if oano is None else oano)
        seed = random_seed() if seed is None else int(seed)

        noise = seeded_noise(backbone.noise_shape(encoded), seed).to(self.device)
        if oano:
            if self.oano is None:
                raise TryOnError("No OANO is loaded for these weights: give its file, or turn OANO off.")
            with self._timed(timings, "oano"):
                noise = self.oano(noise, backbone.outfit(encoded))
        with self._timed(timings, "sampling"):
            latents = sample(partial(backbone.velocity, encoded), *backbone.start(encoded, noise, steps))
        if not latents.isfinite().all():
            raise TryOnError("The model's numbers overflowed: load it with dtype=torch.float32.")
        with self._timed(timings, "decode"):
            frame = backbone.decode(encoded, latents)
        with self._timed(timings, "paste"):
            image = paste_back(request.person, frame)
        raw = Image.fromarray(frame.pixels)
        return Result(image, raw, backbone.name, request.instruction, request.category, steps, oano, seed, timings)

    @contextmanager
    def _timed(self, timings: dict[str, float], stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        timings[stage] = time.perf_counter() - start


def paste_back(photo: Array, frame: Frame) -> Image.Image:
    """The photo, at its own size, with the frame in its place."""
    image = Image.fromarray(photo)
    image.paste(
        Image.fromarray(frame.pixels).resize(frame.box.size, Image.Resampling.LANCZOS), (frame.box.left, frame.box.top)
    )
    return image


def _category_of(cutout: Cutout | None) -> str:
    if cutout is None or cutout.kind not in CATEGORIES:
        raise TryOnError(
            "The garment photo does not seem to show a top, a bottom or a dress: if it does, set the category."
        )
    return cutout.kind
