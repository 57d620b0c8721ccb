"""The road from two photos to a try-on. `TryOn.run` walks it:

photos -> perception -> instruction -> encode -> noise -> OANO -> sampler -> decode -> paste back
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, Generic

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tryon.backbones import BUILT_IN, loading
from tryon.backbones.card import File, Options
from tryon.backbones.protocol import Backbone, Encoded
from tryon.compute.timer import Timer
from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.instruction import build_instruction
from tryon.io.photos import Photo, read_pixels
from tryon.oano import OANO
from tryon.paste import paste_back, paste_preview
from tryon.perception import Perception
from tryon.perception.heads import KINDS
from tryon.request import Frame, Person, Request
from tryon.result import Result
from tryon.safety import SafetyFilter
from tryon.sampler import Step, euler_steps, finite, seeded_noise
from tryon.settings import MIN_STEPS, Settings, random_seed


@dataclass(frozen=True)
class Prepared(Generic[Encoded]):
    """Two photos and an instruction, encoded. Any number of pictures can be generated from it."""

    request: Request
    encoded: Encoded
    timer: Timer


@dataclass(frozen=True)
class Start:
    """Where the sampler begins, and the settings that led there."""

    latents: Tensor
    sigmas: Tensor
    steps: int
    oano: bool
    seed: int
    stand_in: str | None  # for a trained OANO, if anything was


class TryOn(Generic[Encoded]):
    options = Options()  # those with which it was loaded

    def __init__(
        self,
        backbone: Backbone[Encoded],
        perception: Perception,
        oano: OANO | None = None,
        drafter: "TryOn[Any] | None" = None,
        safety_filter: SafetyFilter | None = None,
    ) -> None:
        """With no trained `oano`, the OANO switch starts from the `drafter`'s try-on."""
        if oano:
            oano.check(backbone.card.name, backbone.weights)
        self.backbone, self.card, self.perception, self.device = backbone, backbone.card, perception, perception.device
        self.oano = oano.to(self.device) if oano else None
        self.drafter, self.safety_filter = drafter, safety_filter
        self.default_steps = MIN_STEPS if oano else self.card.steps

    @classmethod
    def load(
        cls,
        model: str = "auto",
        *,
        device: str | torch.device | None = None,
        dtype: torch.dtype | None = None,
        weights: File = None,
        oano_weights: File = None,
        base: File = None,
        adapter: File = None,
        safety_filter: bool | File = None,
        memory: float | None = None,
        quantization: str | None = None,
        compile: bool = False,
    ) -> "TryOn[Any]":
        """Each backbone's card says which options it takes, and whether its `safety_filter` is on by default."""
        options = Options(
            device=device,
            dtype=dtype,
            weights=weights,
            oano_weights=oano_weights,
            base=base,
            adapter=adapter,
            safety_filter=safety_filter,
            memory=memory,
            quantization=quantization,
            compile=compile,
        )
        loaded = cls._of(loading.load(model, options))
        loaded.options = options
        return loaded

    def companion(self) -> "TryOn[Any]":
        """The built-in model, to offer beside this one. It gets a content filter of its own, if one was asked for."""
        return self._of(loading.load(BUILT_IN.name, Options(safety_filter=self.options.safety_filter)))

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
        return self.run(person, garment, Settings(category, prompt, steps, oano, seed, guidance))

    def run(self, person: Photo | Person, garment: Photo, settings: Settings) -> Result:
        timer = Timer(self.device)
        request = self.perceive(person, garment, settings, timer)
        prepared = self.encode(request, timer)
        start = self.start(prepared, settings, timer)
        *_, last = self.sample(prepared, start, timer)
        return self.finish(prepared, start, last.latents, timer)

    def prepare(
        self,
        person: Photo | Person,
        garment: Photo,
        category: str = "auto",
        prompt: str = "",
        guidance: float | None = None,
    ) -> Prepared[Encoded]:
        """The first half of `run`. From it, `generate` and `stream` make any number of pictures."""
        timer = Timer(self.device)
        return self.encode(self.perceive(person, garment, Settings(category, prompt, guidance=guidance), timer), timer)

    def generate(
        self, prepared: Prepared[Encoded], steps: int | None = None, oano: bool | None = None, seed: int | None = None
    ) -> Result:
        timer = Timer(self.device).take_over(prepared.timer)
        start = self.start(prepared, Settings(steps=steps, oano=oano, seed=seed), timer)
        *_, last = self.sample(prepared, start, timer)
        return self.finish(prepared, start, last.latents, timer)

    def stream(
        self,
        prepared: Prepared[Encoded],
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        every: float = 1.0,
        exact: bool = False,
    ) -> Iterator[Image.Image | Result]:
        """A small preview after the first step and then after each `every` seconds of sampling; last, the result.

        A preview's info holds its "step". An `exact` one is drawn as the result is, which may take longer.
        """
        timer = Timer(self.device).take_over(prepared.timer)
        start = self.start(prepared, Settings(steps=steps, oano=oano, seed=seed), timer)
        due = 0 if every < inf else inf
        for number, step in enumerate(self.sample(prepared, start, timer), 1):
            if number < start.steps and timer.seconds["sampling"] >= due:
                due = timer.seconds["sampling"] + every
                if preview := self._preview(prepared, step.clean, exact, timer):
                    preview.info["step"] = number
                    yield preview
        yield self.finish(prepared, start, step.latents, timer)

    def warm_up(self, prepared: Prepared[Encoded]) -> None:
        """Do the work that is left for the first picture, so that the timings of several can be compared."""
        with prepared.timer.stage("warm-up"):
            unread = Timer(self.device)
            first = next(self.sample(prepared, self.start(prepared, Settings(seed=0), unread), unread))
            self.decode(prepared, first.clean, unread)

    @torch.inference_mode()
    def look(self, person: Photo) -> Person:
        """Pass the result in place of the photo, and a further garment does not encode the person again."""
        timer = Timer(self.device)
        with timer.stage("photos"):
            pixels = read_pixels(person, "person")
        with timer.stage("perception"):
            return Person(pixels, self.perception.subject(pixels), self.perception, timer)

    @torch.inference_mode()
    def perceive(self, person: Photo | Person, garment: Photo, settings: Settings, timer: Timer) -> Request:
        if settings.guidance is not None and self.card.guidance is None:
            raise TryOnError(f"The {self.card.name} model has no guidance setting.", "guidance")
        with timer.stage("photos"):
            product = read_pixels(garment, "garment")
        person = person if isinstance(person, Person) else self.look(person)
        with timer.take_over(person.timer).stage("perception"):
            cutout = self.perception.cutout(product, settings.category)
        is_auto = settings.category == "auto"
        category = (cutout.category if cutout else "upper") if is_auto else settings.category
        return Request(
            person=person,
            garment=product,
            cutout=cutout,
            category=category,
            guessed=is_auto and (cutout is None or cutout.kind not in KINDS[category]),
            instruction=build_instruction(category, settings.prompt),
            guidance=self.card.guidance if settings.guidance is None else settings.guidance,
        )

    @torch.inference_mode()
    def encode(self, request: Request, timer: Timer) -> Prepared[Encoded]:
        with timer.stage("encode"):
            return Prepared(request, self.backbone.encode(request), timer)

    @torch.inference_mode()
    def start(self, prepared: Prepared[Encoded], settings: Settings, timer: Timer) -> Start:
        steps = int(settings.steps or self.default_steps)
        oano = bool(self.oano if settings.oano is None else settings.oano)
        seed = random_seed() if settings.seed is None else int(settings.seed)
        with timer.stage("oano" if oano else "noise"):
            noise = seeded_noise(self.backbone.noise_shape(prepared.encoded), seed).to(self.device)
            draft, stand_in = None, None
            if oano and self.oano:
                noise = self.oano(noise, self.backbone.outfit(prepared.encoded))
            elif oano:
                draft, source = self._draft(prepared.request, seed)
                stand_in = f"closed-form (untrained), from {source}"
            latents, sigmas = self.backbone.start(prepared.encoded, noise, steps, draft)
        return Start(latents, sigmas, steps, oano, seed, stand_in)

    @torch.inference_mode()
    def sample(self, prepared: Prepared[Encoded], start: Start, timer: Timer) -> Iterator[Step]:
        steps = euler_steps(partial(self.backbone.velocity, prepared.encoded), start.latents, start.sigmas)
        for _ in range(start.steps):
            with timer.stage("sampling"):
                step = next(steps)
            yield step

    @torch.inference_mode()
    def decode(self, prepared: Prepared[Encoded], latents: Tensor, timer: Timer) -> tuple[Frame, Image.Image]:
        """The model's frame, and the whole photo. The content filter has not seen them."""
        with timer.stage("decode"):
            frame = self.backbone.decode(prepared.encoded, finite(latents))
        with timer.stage("paste"):
            return frame, paste_back(prepared.request.person, frame)

    @torch.inference_mode()
    def finish(self, prepared: Prepared[Encoded], start: Start, latents: Tensor, timer: Timer) -> Result:
        request, (frame, image) = prepared.request, self.decode(prepared, latents, timer)
        if self.safety_filter:
            with timer.stage("filter"):
                if not self.safety_filter.clears_frame(request.person, frame, image):
                    raise TryOnError("The content filter withheld this result: try other photos, or another seed.")
        return Result(
            image=image,
            raw=Image.fromarray(frame.pixels),
            model=self.card.name,
            instruction=request.instruction,
            category=request.category,
            steps=start.steps,
            oano=start.oano,
            seed=start.seed,
            timings=timer.seconds,
            guidance=request.guidance,
            start=start.stand_in,
            weights=self.backbone.weights,
            oano_weights=self.oano.fingerprint if start.oano and self.oano else None,
            perception_weights=self.perception.weights,
            notes=frame.notes,
        )

    def _draft(self, request: Request, seed: int) -> tuple[Array, str]:
        if self.drafter is None:
            return request.person.pixels, "the photos"
        try:
            prepared = self.drafter.encode(request, Timer(self.device))
        except TryOnError:  # the drafter's limits are not this backbone's
            return request.person.pixels, "the person photo"
        draft = self.drafter.generate(prepared, seed=seed)
        return np.asarray(draft.image), f"{draft.model}'s draft"

    @torch.inference_mode()
    def _preview(self, prepared: Prepared[Encoded], latents: Tensor, exact: bool, timer: Timer) -> Image.Image | None:
        """None if the content filter withholds it."""
        person, draw = prepared.request.person, self.backbone.decode if exact else self.backbone.preview
        with timer.stage("previews"):
            frame = draw(prepared.encoded, finite(latents))
            if self.safety_filter and not self.safety_filter.clears_frame(person, frame):
                return None
            return paste_preview(person, frame)

    @classmethod
    def _of(cls, parts: loading.Components) -> "TryOn[Any]":
        drafter = cls._of(parts.drafter) if parts.drafter else None
        return cls(parts.backbone, parts.perception, parts.oano, drafter, parts.safety_filter)
