"""Runs jobs: each model in a line of its own, so that the built-in one never waits for a GPU."""

from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import gradio as gr

from tryon.errors import TryOnError
from tryon.pipeline import TryOn
from tryon.ui import jobs
from tryon.ui.jobs import Encodings, Event, Failed, Job
from tryon.ui.main_thread import MainThread
from tryon.ui.models import needs_gpu
from tryon.ui.tasks import MAX_WAITING, Task, Tasks
from tryon.ui.zero_gpu import ZeroGPU, refusal


class Worker:
    def __init__(self, models: list[TryOn], main: MainThread, gpu: Callable[..., Any] | None = None) -> None:
        """The first model is the default. ZeroGPU wants `gpu` used even when every model is on the CPU."""
        self.models = {model.card.name: model for model in models}
        self.default, self.main, self.zero_gpu = models[0].card.name, main, ZeroGPU(self.models, gpu) if gpu else None
        self.latest: dict[str, Encodings] = {name: {} for name in self.models}  # so that nothing is encoded twice
        # ZeroGPU has a queue of its own. To wait in a second could outlast a visitor's token.
        self.tasks = Tasks({name: MAX_WAITING if self.uses_quota(name) else 1 for name in self.models})

    def model(self, name: object) -> TryOn:
        if not isinstance(name, str) or name not in self.models:
            raise TryOnError(f"The model must be {' or '.join(self.models)}, not {name!r}.", "model")
        return self.models[name]

    def uses_quota(self, name: str) -> bool:
        return self.zero_gpu is not None and needs_gpu(self.model(name))

    def task(self, job: Job, receive: Callable[[Event], None], finish: Callable[[], None]) -> Task:
        """For `tasks.add`. `finish` follows the last event, or a stop, once the task has begun."""
        job.check(self.model(job.model))

        def work(task: Task) -> None:
            try:
                with closing(self._events(job)) as events:
                    while not task.stopped and (event := next(events, None)) is not None:
                        receive(event)
            except Exception:
                if not task.stopped:  # else its photos may have been deleted under it
                    receive(Failed("The server failed to make this picture: try again, or use other photos."))
                    raise
            finally:
                self.forget_deleted()
                finish()

        return Task(work, job.model)

    def forget_deleted(self) -> None:
        for latest in self.latest.values():
            for slot, (key, _) in list(latest.items()):
                if not all(part.exists() for part in key if isinstance(part, Path)):
                    latest.pop(slot, None)

    def _events(self, job: Job) -> Generator[Event, None, None]:
        model = self.models[job.model]
        try:
            if self.zero_gpu and self.uses_quota(job.model):
                yield from self.zero_gpu.events(job)
            else:
                events = jobs.work(model, job, self.latest[job.model], range(len(job.outfits)))
                # On ZeroGPU, `spaces` emulates CUDA on the main thread, which slows every call of torch there.
                yield from events if self.zero_gpu or needs_gpu(model) else self.main.relay(events)
        except gr.Error as error:
            yield refusal(error, next((name for name in self.models if not self.uses_quota(name)), None))
