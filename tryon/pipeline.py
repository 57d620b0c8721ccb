"""The road from two photos to a try-on:

photos -> perception -> instruction -> encode -> noise -> OANO -> sampler -> decode -> paste back
"""

import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tryon.backbones import Backbone, Frame, Request
from tryon.errors import TryOnError
from tryon.imaging import Array, Box, resize, size_of, thumbnail
from tryon.instruction import CATEGORIES, build_instruction
from tryon.io.photos import Photo, read_pixels
from tryon.oano import OANO
from tryon.paste import paste_back
from tryon.perception import Perception, Subject
from tryon.result import Result
from tryon.safety import SafetyFilter
from tryon.sampler import euler_steps, seeded_noise
from tryon.settings import MIN_STEPS, Settings, random_seed

PREVIEW_SIDE = 640


@dataclass(frozen=True)
class Person:
    """A person photo, read and perceived. It can be dressed in any number of garments."""

    pixels: Array
    subject: Subject | None
    timings: dict[str, float]
    memo: dict[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Prepared:
    """Two photos and an instruction, encoded. Any number of pictures can be generated from it."""

    request: Request
    encoded: Any
    timings: dict[str, float]


class TryOn:
    def __init__(
        self,
        backbone: Backbone[Any],
        perception: Perception,
        oano: OANO | None = None,
        drafter: "TryOn | None" = None,
        safety_filter: SafetyFilter | None = None,
    ) -> None:
        """With no trained `oano`, the OANO switch starts from the `drafter`'s try-on."""
        if oano:
            oano.check(backbone.name, backbone.weights)
        self.backbone, self.perception, self.device = backbone, perception, perception.device
        self.oano = oano.to(self.device) if oano else None
        self.drafter, self.safety_filter = drafter, safety_filter
        self.default_steps = MIN_STEPS if oano else backbone.default_steps

    @classmethod
    def load(
        cls,
        model: str = "auto",
        *,
        device: str | torch.device | None = None,
        dtype: torch.dtype | None = None,
        weights: str | Path | None = None,
        oano_weights: str | Path | None = None,
        base: str | Path | None = None,
        adapter: str | Path | None = None,
        safety_filter: bool | str | Path | None = None,
        memory: float | None = None,
        quantization: str | None = None,
        compile: bool = False,
    ) -> "TryOn":
        """`weights` is for lite; `base`, `memory`, `quantization` and `compile` are for flux.

        The `safety_filter` is on by default for flux, and off for lite.
        """
        from tryon.loading import FluxChoices, load

        flux = FluxChoices(base, adapter, safety_filter, memory, quantization, compile)
        return load(model, device, dtype, weights, oano_weights, flux)

    def __call__(
        self,
        person: Photo | Person,
        garment: Photo,
        category: str = "auto",
        prompt: str = "",
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> Result:
        """The person wearing the garment. Bad input raises TryOnError, whose message names the cause."""
        Settings(category, prompt, steps, oano, seed, guidance)
        return self.generate(self.prepare(person, garment, category, prompt, guidance), steps, oano, seed)

    @torch.inference_mode()
    def look(self, person: Photo) -> Person:
        """Pass the result in place of the photo, and a further garment does not encode the person again."""
        timings: dict[str, float] = {}
        with self._stage(timings, "photos"):
            photo = read_pixels(person, "person")
        with self._stage(timings, "perception"):
            subject = self.perception.subject(photo)
        return Person(photo, subject, timings)

    @torch.inference_mode()
    def prepare(
        self,
        person: Photo | Person,
        garment: Photo,
        category: str = "auto",
        prompt: str = "",
        guidance: float | None = None,
    ) -> Prepared:
        Settings(category, prompt, guidance=guidance)
        if guidance is None:
            guidance = self.backbone.default_guidance
        elif self.backbone.default_guidance is None:
            raise TryOnError(f"The {self.backbone.name} model has no guidance setting.")
        timings: dict[str, float] = {}
        with self._stage(timings, "photos"):
            product = read_pixels(garment, "garment")
        person = person if isinstance(person, Person) else self.look(person)
        timings = {stage: seconds + timings.get(stage, 0) for stage, seconds in _spent(person.timings).items()}
        with self._stage(timings, "perception"):
            cutout = self.perception.cutout(product, category)
        guessed = category == "auto" and (cutout is None or cutout.kind not in CATEGORIES)
        if category == "auto":
            category = cutout.category if cutout else "upper"
        instruction = build_instruction(category, prompt)
        found = person.subject, cutout, category, guessed
        return self.encode(Request(person.pixels, product, *found, instruction, guidance, person.memo), timings)

    @torch.inference_mode()
    def encode(self, request: Request, timings: dict[str, float]) -> Prepared:
        with self._stage(timings, "encode"):
            encoded = self.backbone.encode(request)
        return Prepared(request, encoded, timings)

    def generate(
        self, prepared: Prepared, steps: int | None = None, oano: bool | None = None, seed: int | None = None
    ) -> Result:
        (result,) = self.stream(prepared, steps, oano, seed, every=inf)
        assert isinstance(result, Result)
        return result

    @torch.inference_mode()
    def stream(
        self,
        prepared: Prepared,
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        every: float = 1.0,
        exact: bool = False,
    ) -> Iterator[Image.Image | Result]:
        """A small preview after the first step and then after each `every` seconds of sampling; last, the result.

        A preview's info holds its "step". An `exact` one is drawn as the result is, which may take longer.
        """
        Settings(steps=steps, oano=oano, seed=seed)
        backbone, request, encoded, timings = (
            self.backbone,
            prepared.request,
            prepared.encoded,
            _spent(prepared.timings),
        )
        steps = int(steps or self.default_steps)
        oano = bool(self.oano if oano is None else oano)
        seed = random_seed() if seed is None else int(seed)

        with self._stage(timings, "oano" if oano else "noise"):
            latents, sigmas, start = self.start(prepared, steps, oano, seed)
        walk, due = euler_steps(partial(backbone.velocity, encoded), latents, sigmas), inf if every == inf else 0.0
        for done in range(1, steps + 1):
            with self._stage(timings, "sampling"):
                step = next(walk)
            if done < steps and timings["sampling"] >= due:
                with self._stage(timings, "previews"):
                    preview, due = self._preview(prepared, step.clean, exact), timings["sampling"] + every
                if preview:
                    preview.info["step"] = done
                    yield preview
        frame, image = self.picture(prepared, step.latents, timings)
        if self.safety_filter:
            with self._stage(timings, "filter"):
                if not self._is_clear(request, frame, image):
                    raise TryOnError("The content filter withheld this result: try other photos, or another seed.")
        settings = backbone.name, request.instruction, request.category, steps, oano, seed
        weights = backbone.weights, self.oano.fingerprint if oano and self.oano else None, self.perception.weights
        yield Result(image, Image.fromarray(frame.pixels), *settings, timings, request.guidance, start, *weights)

    @torch.inference_mode()
    def warm_up(self, prepared: Prepared) -> None:
        """Do the work that is left for the first picture, so that the timings of several can be compared."""
        with self._stage(prepared.timings, "warm-up"):
            latents, sigmas, _ = self.start(prepared, self.default_steps, bool(self.oano), 0)
            step = next(euler_steps(partial(self.backbone.velocity, prepared.encoded), latents, sigmas))
            self.picture(prepared, step.clean, {})

    def picture(self, prepared: Prepared, latents: Tensor, timings: dict[str, float]) -> tuple[Frame, Image.Image]:
        """Finished latents as the model's frame, and as the whole photo. The content filter has not seen them."""
        with self._stage(timings, "decode"):
            frame = self.backbone.decode(prepared.encoded, _finite(latents))
        with self._stage(timings, "paste"):
            return frame, paste_back(prepared.request, frame, self.perception)

    def start(self, prepared: Prepared, steps: int, oano: bool, seed: int) -> tuple[Tensor, Tensor, str | None]:
        """The first latents, the sigmas, and what stood in for a trained OANO."""
        noise = seeded_noise(self.backbone.noise_shape(prepared.encoded), seed).to(self.device)
        draft, name = None, None
        if oano and self.oano:
            noise = self.oano(noise, self.backbone.outfit(prepared.encoded))
        elif oano:
            draft, source = self._draft(prepared.request, seed)
            name = f"closed-form (untrained), from {source}"
        return *self.backbone.start(prepared.encoded, noise, steps, draft), name

    def _draft(self, request: Request, seed: int) -> tuple[Array, str]:
        if self.drafter is None:
            return request.person, "the photos"
        try:
            encoded = self.drafter.backbone.encode(request)
        except TryOnError:  # the drafter's limits are not this backbone's
            return request.person, "the person photo"
        draft = self.drafter.generate(Prepared(request, encoded, {}), seed=seed)
        return np.asarray(draft.image), f"{draft.model}'s draft"

    def _preview(self, prepared: Prepared, latents: Tensor, exact: bool) -> Image.Image | None:
        """None if the content filter withholds it."""
        draw = self.backbone.decode if exact else self.backbone.preview
        request, frame = prepared.request, draw(prepared.encoded, _finite(latents))
        if not self._is_clear(request, frame):
            return None
        if "thumbnail" not in request.memo:
            request.memo["thumbnail"] = thumbnail(request.person, PREVIEW_SIDE)
        preview = Image.fromarray(request.memo["thumbnail"])
        box = frame.box.within(Box(0, 0, *size_of(request.person)), preview.size)
        preview.paste(Image.fromarray(resize(frame.pixels, box.size)), (box.left, box.top))
        return preview

    def _is_clear(self, request: Request, frame: Frame, *others: Image.Image) -> bool:
        """The filter also sees the subject from close up, since it misses a small figure in a wide photo."""
        if self.safety_filter is None:
            return True
        pictures = [Image.fromarray(frame.pixels), *others]
        if request.subject:
            window = request.subject.box.within(frame.box, size_of(frame.pixels))
            pictures.append(Image.fromarray(window.cut(frame.pixels, window.size)))
        return self.safety_filter.clears(pictures)

    @contextmanager
    def _stage(self, timings: dict[str, float], name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        except torch.OutOfMemoryError as error:
            traceback.clear_frames(error.__traceback__)  # they hold the failed stage's tensors
            torch.cuda.empty_cache()
            raise TryOnError(
                "The GPU ran out of memory: close other programs that use it, try a smaller person photo, "
                "or load the model again so that it plans for the memory that is free."
            ) from None
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        timings[name] = timings.get(name, 0) + time.perf_counter() - start


def _spent(timings: dict[str, float]) -> dict[str, float]:
    """Hand the timings over, so that work which is reused counts in only the first result."""
    taken = dict(timings)
    timings.update(dict.fromkeys(timings, 0.0))
    return taken


def _finite(latents: Tensor) -> Tensor:
    if not latents.isfinite().all():
        raise TryOnError("The model's numbers overflowed: load it with dtype=torch.float32.")
    return latents
