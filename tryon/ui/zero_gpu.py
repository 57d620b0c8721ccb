"""A job on ZeroGPU, where each call reserves GPU time against its visitor's quota, and runs in a forked process."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import gradio as gr

from tryon.pipeline import TryOn
from tryon.ui.jobs import Event, Failed, Job, Made, work

SECONDS_TO_START, MOST_SECONDS = 10, 40  # the latter, for a call of several sides
INVERSION_STEPS = 9


class ZeroGPU:
    def __init__(self, models: Mapping[str, TryOn], gpu: Callable[..., Any]) -> None:
        """`gpu` is `spaces.GPU`."""

        def forked(job: Job, outfit: int) -> Iterator[Event]:
            yield from work(models[job.model], job, {}, [outfit])

        self.models, self.forked = models, gpu(forked, duration=self.seconds)

    def reserved(self, job: Job, outfit: int) -> Iterator[Event]:
        """From version 0.53, `spaces` raises errors of its own, which only a Space can import."""
        try:
            yield from self.forked(job, outfit)
        except Exception as error:
            if not isinstance(detail := getattr(error, "detail", None), dict):
                raise
            raise gr.Error(detail["message"], title=detail["title"]) from error

    def seconds(self, job: Job, outfit: int) -> int:
        model = self.models[job.model]
        steps = sum(side.steps or model.default_steps for side in job.sides) + job.timed
        steps += INVERSION_STEPS * sum(side.start == "inversion" for side in job.sides)
        garments = len(job.outfits[outfit]) if model.card.whole_outfits else 1
        return round(SECONDS_TO_START + model.card.step_seconds * garments * steps)

    def events(self, job: Job) -> Iterator[Event]:
        """Time is reserved for one garment and a few sides at a time, so that no call asks for a whole quota."""
        for outfit in range(len(job.outfits)):
            for part in self._parts(job, outfit):
                for event in self._passes(part, outfit):
                    yield event
                if isinstance(event, Failed):
                    if event.outfit is None:
                        return
                    break

    def _parts(self, job: Job, outfit: int) -> Iterator[Job]:
        part = replace(job, sides=job.sides[:1])
        for side in job.sides[1:]:
            larger = replace(part, sides=[*part.sides, side])
            if self.seconds(larger, outfit) > MOST_SECONDS:
                yield part
                larger = replace(job, sides=[side], timed=False)
            part = larger
        yield part

    def _passes(self, job: Job, outfit: int) -> Iterator[Event]:
        job = replace(job, inner=[None] * len(job.sides))
        for _ in range(0 if self.models[job.model].card.whole_outfits else len(job.outfits[outfit]) - 1):
            results = []
            for event in self.reserved(job, outfit):
                if isinstance(event, Made):
                    results.append(event.result)
                elif not job.inside or isinstance(event, Failed):
                    yield event
            if len(results) < len(job.sides):
                return
            job = replace(job, inner=results, timed=False)
        yield from self.reserved(job, outfit)


def refusal(error: gr.Error, free: str | None) -> Failed:
    """ZeroGPU's messages are HTML. `free` is a model that needs no quota."""
    title, message = error.title.lower(), re.sub("<[^>]*>", "", error.message).rstrip(". ")
    if "duration" in title:
        return Failed("This needs more GPU time than your account may reserve at once: take fewer steps.", "steps")
    if "quota" not in title:
        return Failed(f"{error.title}: {message}. Try again.")
    wait = re.search(r"Try again in ([^.]*\d)", message)
    offer = f" The {free} model needs none: try again with it." if free else ""
    return Failed(
        f"Your GPU quota has run out {f'for another {wait[1]}' if wait else 'for now'}.{offer}", "model", use=free
    )
