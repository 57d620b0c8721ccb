"""A click becomes a run, which replaces the one under way. Its events become the visit's records and notices."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field, replace

from PIL import Image

from tryon.errors import TryOnError
from tryon.settings import MAX_GARMENTS
from tryon.ui import recording
from tryon.ui.jobs import Event, Failed, Job, Made
from tryon.ui.models import default_choices
from tryon.ui.pictures import for_screen
from tryon.ui.records import COMPARE, NOISE, TRY_ON, Inputs, Outfit, Record
from tryon.ui.storage import MAX_RESULTS, save_picture
from tryon.ui.visits import SEVERAL, Run, Visit, VisitEnded
from tryon.ui.worker import Worker

# The pipeline's words for an argument, and the page's for its control.
WORDING = {
    "category": ("set the category", "choose its kind under “Kind of garment”"),
    "steps": ("The number of steps", "“Steps”"),
    "seed": ("The seed must be", "“Seed” must be empty, or"),
    "prompt": ("The prompt", "“Prompt”"),
    "length": ("The length", "“Longer or shorter”"),
    "guidance": ("The guidance", "“Guidance”"),
}


def start(worker: Worker, visit: Visit, tab: str, asked: dict[str, Inputs]) -> None:
    """`asked` holds the inputs for each garment, by its slot."""
    with visit.changing():
        earlier = visit.run
        visit.stop()
        visit.notices = {place: text for place, text in visit.notices.items() if place == "photos"}
        visit.refused, visit.runs, visit.asked = None, visit.runs + 1, visit.choices
        if earlier and earlier.tab != tab:
            visit.notices[earlier.tab] = "Stopped for a run on another tab. Start it again when that has finished."
        visit.unfinished.add(tab)
        progress = Progress(worker, visit, tab, asked)
        try:
            progress.begin()
        except TryOnError as error:
            progress.say(Failed(str(error), error.about))


@dataclass
class Progress:
    worker: Worker
    visit: Visit
    tab: str
    asked: dict[str, Inputs]
    events: list[Event] = field(default_factory=list)  # that are not yet in a record
    done: int = 0  # garments
    not_made: list[str] = field(default_factory=list)

    def begin(self) -> None:
        inputs = list(self.asked.values())
        if not inputs:
            raise TryOnError(f"Add from 1 to {MAX_GARMENTS} garment photos here first.", "several")
        if not (person := inputs[0].person) or not all(each.outfit for each in inputs):
            role = "garment" if person else "person"
            raise TryOnError(f"The {role} photo is missing: add one here, or pick an example.", role)
        self.model, real = self.worker.model(inputs[0].model), inputs[0].real
        outfits = [[worn.photo.path for worn in each.outfit] for each in inputs]
        job = Job(inputs[0].model, person.path, outfits, inputs[0].settings(), real=real.path if real else None)
        job = replace(job, timed=self.tab == COMPARE, inside=self.tab == NOISE)
        task, photos = self.worker.task(job, self.receive, self.finish), [p for each in inputs for p in each.photos]
        self.run, self.previews = Run(self.tab, task, photos), self.visit.folder / secrets.token_hex(16)
        self.worker.tasks.add(task)
        self.visit.run, self.visit.previews = self.run, [*self.visit.previews[-1:], self.previews]

    def receive(self, event: Event) -> None:
        with suppress(VisitEnded):
            if isinstance(event, Failed):
                self._fail(event)
            elif isinstance(event, Image.Image) and self.tab == TRY_ON:
                self._preview(event)
            else:
                self._collect(event)

    def finish(self) -> None:
        with suppress(VisitEnded), self.visit.changing():
            if self.visit.run is self.run:
                self.visit.run, self.visit.used = None, self.visit.heard
            self.visit.tidy()

    def say(self, failed: Failed) -> None:
        """Beside the cause, in the page's words."""
        visit, about = self.visit, failed.about or ""
        message = failed.message.replace(*WORDING.get(about, ("", "")))
        is_elsewhere = (about == "steps" and self.tab != TRY_ON) or (about in ("start", "real") and self.tab != COMPARE)
        place = self.tab if not about or is_elsewhere else about
        if failed.outfit is not None:
            slot, inputs = list(self.asked.items())[failed.outfit]
            if slot.startswith(SEVERAL):
                self.not_made.append(name := inputs.outfit[-1].photo.name)
                visit.notices[self.tab] = f"Not made: {', '.join(self.not_made)}. The list below gives each reason."
                visit.notices[slot] = f"{name}: {message}"
                place = place if about == "person" else slot
        visit.notices.setdefault(place, message)
        visit.refused = place
        if failed.use:
            visit.imposed |= default_choices(self.worker.model(failed.use))
            visit.choices = visit.asked = visit.choices | visit.imposed
            visit.notices[place] += " It has been chosen for you."

    def _fail(self, failed: Failed) -> None:
        with self.visit.changing():
            self.events, self.done, self.run.preview = [], self.done + 1, None
            if not self.run.task.stopped:
                self.say(failed)

    def _preview(self, picture: Image.Image) -> None:
        with self.visit.writing(), self.visit.changing():
            if not self.run.task.stopped:
                self.previews.mkdir(parents=True, exist_ok=True)
                self.run.preview = save_picture(picture, self.previews / f"preview-{self.visit.version}.jpg")
                self.run.status = self._status(picture)

    def _collect(self, event: Event) -> None:
        if isinstance(event, Made) and len(recording.made_in(self.events)) >= 2:  # it shows only in a grid
            small = for_screen(event.result.image)
            event = replace(event, result=replace(event.result, image=small, raw=small))
        self.events.append(event)
        if isinstance(event, Image.Image):
            self.run.status = self._status(event)
        if not isinstance(event, Made) or self.run.task.stopped:
            return
        inputs = list(self.asked.values())[event.outfit]
        if len(recording.made_in(self.events)) == len(inputs.sides) * inputs.seeds:
            with self.visit.draft() as folder, self.visit.writing():
                self._show(recording.RECORDERS[self.tab](inputs, self.events, folder, self.model.backbone.placement))
            self.events, self.done = [], self.done + 1

    def _show(self, record: Record) -> None:
        with (visit := self.visit).changing():
            if self.run.task.stopped:
                return
            visit.shown[self.tab], self.run.preview = record, None
            visit.unfinished.discard(self.tab)
            if isinstance(record, Outfit):
                visit.outfits = [*visit.outfits, record][-MAX_RESULTS:]

    def _status(self, preview: Image.Image) -> str:
        inputs, made = next(iter(self.asked.values())), len(recording.made_in(self.events))
        count = len(self.asked) * len(inputs.sides) * inputs.seeds
        which = f"Picture {self.done + made + 1} of {count}, step" if count > 1 else "Step"
        return f"{which} {preview.info['step']} of {inputs.sides[made % len(inputs.sides)][0]}…"
