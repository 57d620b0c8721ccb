"""The road from a person and an outfit to a try-on. `TryOn.run` and `TryOn.dress` walk it:

photos -> perception -> instruction -> encode -> start -> sampler -> decode -> paste back
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tryon.backbones import BUILT_IN, loading
from tryon.backbones.card import File, Options
from tryon.backbones.protocol import Backbone
from tryon.compute.timer import Timer
from tryon.errors import TryOnError
from tryon.imaging import Array, size_of
from tryon.io.photos import Photo, read_pixels
from tryon.oano import OANO
from tryon.outfit import check_settings, instructed, layered, names_of
from tryon.paste import paste_back, paste_preview
from tryon.perception import Perception
from tryon.request import Frame, Person, Request, instruction_of
from tryon.result import Result
from tryon.safety import SafetyFilter
from tryon.sampler import Step, euler_steps, finite, seeded_noise
from tryon.settings import MIN_STEPS, Settings, listed, random_seed
from tryon.starts import AnyStart, Given, resolved, started

Outfit = Photo | Sequence[Photo]


@dataclass(frozen=True)
class Prepared[Encoded]:
    """A person and garments, encoded. Any number of pictures can be generated from it."""

    outfit: tuple[Request, ...]  # from the innermost
    encoded: Encoded
    timer: Timer
    later: tuple[Request, ...] = ()  # garments that each take a pass of their own

    @property
    def request(self) -> Request:
        return self.outfit[0]


@dataclass(frozen=True)
class Start:
    """Where the sampler begins, and the settings that led there."""

    latents: Tensor
    sigmas: Tensor
    steps: int
    oano: bool
    seed: int
    name: str


class TryOn[Encoded]:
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
        self.starts: dict[str, AnyStart] = {}  # a researcher's own, which can then be given by name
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
        """The built-in model, on the CPU, to offer beside this one. It gets a content filter if one was asked for."""
        options = Options(device="cpu", safety_filter=self.options.safety_filter)
        companion = self._of(loading.load(BUILT_IN.name, options))
        companion.starts = self.starts
        return companion

    def __call__(
        self,
        person: Photo | Person,
        garment: Outfit,
        category: str | Sequence[str] = "auto",
        prompt: str | Sequence[str] = "",
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        guidance: float | None = None,
        start: AnyStart | None = None,
        length: float | Sequence[float] = 1.0,
    ) -> Result:
        """The person wearing the garment, or a list of them. Bad input raises TryOnError, which names the cause."""
        return self.run(person, garment, Settings(category, prompt, steps, oano, seed, guidance, start, length))

    def run(self, person: Photo | Person, garment: Outfit, settings: Settings) -> Result:
        timer = Timer(self.device)
        outfit = self.perceive(person, garment, settings, timer)
        prepared = self.encode(outfit, timer)
        return self.generate(prepared, settings.steps, settings.oano, settings.seed, settings.start)

    def prepare(
        self,
        person: Photo | Person,
        garment: Outfit,
        category: str | Sequence[str] = "auto",
        prompt: str | Sequence[str] = "",
        guidance: float | None = None,
        length: float | Sequence[float] = 1.0,
    ) -> Prepared[Encoded]:
        """The first half of `run`. From it, `generate` and `stream` make any number of pictures."""
        timer, settings = Timer(self.device), Settings(category, prompt, guidance=guidance, length=length)
        return self.encode(self.perceive(person, garment, settings, timer), timer)

    def generate(
        self,
        prepared: Prepared[Encoded],
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        start: AnyStart | None = None,
    ) -> Result:
        (result,) = self.stream(prepared, steps, oano, seed, inf, start=start)
        assert isinstance(result, Result)
        return result

    def stream(
        self,
        prepared: Prepared[Encoded],
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        every: float = 1.0,
        exact: bool = False,
        start: AnyStart | None = None,
    ) -> Iterator[Image.Image | Result]:
        """A small preview after the first step and then after each `every` seconds of sampling; last, the result.

        A preview's info holds its "step". An `exact` one is drawn as the result is, which may take longer.
        """
        settings, result = Settings(steps=steps, oano=oano, seed=seed, start=start), None
        for _ in range(1 + len(prepared.later)):
            for made in self.dress(prepared, settings, every, exact, result):
                if isinstance(made, Result):
                    result = made
                else:
                    yield made
        assert result
        yield result

    def dress(
        self, prepared: Prepared[Encoded], settings: Settings, every: float, exact: bool, inner: Result | None = None
    ) -> Iterator[Image.Image | Result]:
        """One pass of `stream`: the first, or with the `inner` result so far, the next garment's over that."""
        done, passes = inner.category.count("+") + 1 if inner else 0, 1 + len(prepared.later)
        if inner:
            request = replace(prepared.later[done - 1], person=self.look(inner.image))
            prepared, settings = self.encode([request], request.person.timer), replace(settings, seed=inner.seed)
        timer = Timer(self.device).take_over(prepared.timer)
        start = self.start(prepared, settings, timer, done, passes)
        due = 0 if every < inf else inf
        for number, step in enumerate(self.sample(prepared, start, timer), 1):
            if number < start.steps and timer.seconds["sampling"] >= due:
                due = timer.seconds["sampling"] + every
                if preview := self._preview(prepared, step.clean, exact, timer):
                    preview.info["step"] = number
                    yield preview
        result = self.finish(prepared, start, step.latents, timer)
        yield result.over(inner) if inner else result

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
    def perceive(self, person: Photo | Person, garment: Outfit, settings: Settings, timer: Timer) -> Sequence[Request]:
        check_settings(self.card, settings, len(garments := listed(garment)))
        guidance = self.card.guidance if settings.guidance is None else settings.guidance
        with timer.stage("photos"):
            photos = [read_pixels(photo, "garment") for photo in garments]
        person = person if isinstance(person, Person) else self.look(person)
        with timer.take_over(person.timer).stage("perception"):
            return layered(self.card, person, photos, settings.wearings(len(photos)), names_of(garments), guidance)

    @torch.inference_mode()
    def encode(self, outfit: Sequence[Request], timer: Timer) -> Prepared[Encoded]:
        count = len(outfit) if self.card.whole_outfits else 1
        with timer.stage("encode"):
            return Prepared(tuple(outfit[:count]), self.backbone.encode(*outfit[:count]), timer, tuple(outfit[count:]))

    @torch.inference_mode()
    def start(
        self, prepared: Prepared[Encoded], settings: Settings, timer: Timer, done: int = 0, passes: int = 1
    ) -> Start:
        """A tensor may hold a start for each of the `passes`, of which so many are `done`."""
        steps = int(settings.steps or self.default_steps)
        seed = random_seed() if settings.seed is None else int(settings.seed)
        default = "oano" if (self.oano if settings.oano is None else settings.oano) else "noise"
        start = resolved(default if settings.start is None else settings.start, self.starts)
        oano, shape = isinstance(start, str) and start == "oano", self.backbone.noise_shape(prepared.encoded)
        if isinstance(start, Tensor) and start.shape[:1] == (passes * shape[0],):
            start = start.chunk(passes)[done]
        with timer.stage("oano" if oano else "noise"):
            noise, size = seeded_noise(shape, seed).to(self.device), size_of(prepared.request.person.pixels)
            given = Given(self.backbone, prepared.encoded, size, self.oano, partial(self._draft, prepared.outfit, seed))
            latents, name = started(start, noise, given)
            latents, sigmas = self.backbone.start(prepared.encoded, latents, steps, None)
        return Start(latents, sigmas, steps, oano, seed, name)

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
            instruction=instruction_of(prepared.outfit),
            category="+".join(each.category for each in prepared.outfit),
            steps=start.steps,
            oano=start.oano,
            seed=start.seed,
            timings=timer.seconds,
            first_latents=start.latents.float().cpu().numpy(),
            guidance=request.guidance,
            start=start.name,
            length=[each.length for each in prepared.outfit] if prepared.outfit[1:] else request.length,
            weights=self.backbone.weights,
            oano_weights=self.oano.fingerprint if start.name in ("oano", "svd") and self.oano else None,
            perception_weights=self.perception.weights,
            notes=(*(note for each in prepared.outfit for note in each.notes), *frame.notes),
        )

    def _draft(self, outfit: Sequence[Request], seed: int) -> tuple[Array, str]:
        photo = outfit[0].person.pixels
        if self.drafter is None:
            return photo, "the photos"
        try:
            prepared = self.drafter.encode(instructed(self.drafter.card, outfit), Timer(self.device))
        except TryOnError:  # the drafter's limits are not this backbone's
            return photo, "the person photo"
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
