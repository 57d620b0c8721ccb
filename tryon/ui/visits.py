"""One page's photos, results and messages. The page only shows them, so a reload or a short drop loses nothing."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import RLock

from tryon.ui.records import TRY_ON, Choices, Outfit, Photo, Record, Worn
from tryon.ui.storage import GRACE, VISITS, Storage, remove
from tryon.ui.tasks import Task, Tasks

SEVERAL = "several-"  # with a number, one of several garments' slot. The others are "person", "garment" and "real"
RUN = "run"  # the slot for which starts and stops compete
MENDED = {"person": [], "garment": ["category"], "real": ["start"]}  # the notices that a slot's new photo ends
CONTROLS = {"start": ["left_start", "right_start", "more_starts"]}  # of a notice that is about several
RELOAD = 10  # seconds for which a run outlasts its page, which may only be reloading


class VisitEnded(Exception):
    """Its photos are deleted, and nothing more may be written for it."""


@dataclass
class Run:
    tab: str
    task: Task
    photos: list[Photo]
    status: str = "Starting…"
    preview: Path | None = None


class Visit:
    def __init__(self, folder: Path, now: float, tasks: Tasks) -> None:
        self.folder, self.tasks, self.ended = folder, tasks, False
        self.lock, self.disk = RLock(), RLock()  # `disk` is held for longer, and is taken first
        self.version = 0
        self.used = self.heard = now
        self.left: float | None = None  # when its page said that it was closing
        self.photos: dict[str, Photo] = {}  # by slot
        self.worn: list[Worn] = []  # the outfit so far, to which the garment in its slot is added
        self.bad_files: dict[str, str] = {}  # by slot, why it has no photo
        self.latest: dict[str, int] = {}  # by slot, the number of the visitor's last choice for it
        self.notices: dict[str, str] = {}  # by slot, control or tab
        self.refused: str | None = None  # the place of the notice that ended the last run
        self.choices: Choices = {}
        self.asked: Choices = {}  # as they were for the last run
        self.imposed: Choices = {}  # for the controls to take
        self.run: Run | None = None
        self.runs = 0
        self.previews: list[Path] = []  # the last two runs' folders, from which a page may still be loading
        self.unfinished: set[str] = set()  # tabs whose last run has made nothing
        self.shown: dict[str, Record] = {}  # by tab
        self.outfits: list[Outfit] = []  # from the oldest
        self.drafts: set[Path] = set()  # folders that are being filled

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock:
            if self.ended:
                raise VisitEnded
            try:
                yield
            finally:
                self.version += 1

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The visit cannot end meanwhile, so no file is written after the others were deleted."""
        with self.disk:
            if self.ended:
                raise VisitEnded
            yield

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A new folder, which stays only if the visit has taken what is in it by the end."""
        folder = self.folder / secrets.token_hex(16)
        with self.lock:
            self.drafts.add(folder)
        try:
            with self.writing():
                folder.mkdir(parents=True)
            yield folder
        finally:
            with self.lock:
                self.drafts.remove(folder)
            self.tidy()

    def tidy(self) -> None:
        """Delete what the page can no longer show or use."""
        with self.lock:
            if self.ended:
                return
            records = [*self.outfits, *self.shown.values()]
            photos = [*self.photos.values(), *(self.run.photos if self.run else [])]
            photos += [worn.photo for worn in self.worn] + [photo for r in records for photo in r.inputs.photos]
            kept = self.drafts | {record.folder for record in records} | {photo.view.parent for photo in photos}
            for folder in set(self.folder.glob("*")) - kept - set(self.previews):
                remove(folder)

    def is_latest(self, slot: str, number: int) -> bool:
        """The page numbers its visitor's choices, since they may arrive in another order."""
        self.latest[slot] = max(number, self.latest.get(slot, 0))
        return number == self.latest[slot]

    def choose(self, slot: str, number: int, photo: Photo | None = None, problem: str | None = None) -> None:
        """Fill or empty a slot, unless the visitor has made a later choice for it."""
        with self.changing():
            if not self.is_latest(slot, number):
                return
            for mended in (self.photos, self.bad_files, self.notices):
                mended.pop(slot, None)
            for place in ("photos", "delete", *MENDED.get(slot, ["several", TRY_ON])):
                self.notices.pop(place, None)
            self.photos |= {slot: photo} if photo else {}
            self.bad_files |= {slot: problem} if problem else {}
            self.tidy()

    def keep(self, number: int) -> None:
        """The shown result's garments become the outfit so far, on its own person photo."""
        with self.changing():
            if isinstance(shown := self.shown.get(TRY_ON), Outfit):
                self.worn = list(shown.inputs.outfit)
                self.choose("person", number, shown.inputs.person)
                self.choose("garment", number)

    def take_off(self, garment: str) -> Worn | None:
        """By its id."""
        with self.changing():
            found = next((worn for worn in self.worn if worn.id == garment), None)
            self.worn = [worn for worn in self.worn if worn is not found]
            self.notices.pop("category", None)
            return found

    def swap(self, garment: str, number: int) -> None:
        """It goes back into the garment's slot, and one that was tried there joins the outfit. A new one stays."""
        with self.changing():
            held, shown = self.photos.get("garment"), self.shown.get(TRY_ON)
            tried = [worn for worn in (shown.inputs.outfit if shown else ()) if worn.photo == held]
            if (found := self.take_off(garment)) and (tried or not held):
                self.worn += [worn for worn in tried if worn not in self.worn and worn != found]
                self.imposed |= {"category": found.category, "prompt": found.prompt, "length": found.length}
                self.choose("garment", number, found.photo)

    def adopt(self, choices: Choices) -> None:
        with self.lock:
            before, self.choices = self.problems(), choices
            self.version += self.problems() != before

    def problems(self) -> dict[str, str]:
        """By place. A control's is mended for as long as it differs from what the last run was asked."""

        def is_as_asked(place: str) -> bool:
            return all(self.choices.get(name) == self.asked.get(name) for name in CONTROLS.get(place, [place]))

        unmended = {place: text for place, text in self.notices.items() if is_as_asked(place)}
        return unmended | self.bad_files

    def holds_photos(self) -> bool:
        return bool(self.photos or self.shown or self.worn)

    def several(self) -> dict[str, Photo]:
        return {slot: self.photos[slot] for slot in sorted(self.photos) if slot.startswith(SEVERAL)}

    def stop(self, notice: str | None = None) -> None:
        with self.changing():
            if self.run:
                self.tasks.stop(self.run.task)
                self.notices |= {self.run.tab: notice} if notice else {}
            self.run = None

    def end(self) -> None:
        with self.lock:
            if not self.ended:
                self.stop()
            self.ended = True
        with self.disk:
            remove(self.folder)


class Visits:
    def __init__(self, storage: Storage, tasks: Tasks) -> None:
        self.storage, self.tasks, self.lock = storage, tasks, RLock()
        self.folder, self.open = storage.folder / VISITS, dict[str, Visit]()
        self.start = secrets.token_hex(4)  # begins each key, so that one from before a restart is known as such
        storage.sweeps.append(self.sweep)

    def new(self) -> str:
        """The visit's key. It is not the folder's name, which shows in the address of any picture."""
        key = self.start + secrets.token_hex(16)
        with self.lock:
            self.open[key] = Visit(self.folder / secrets.token_hex(16), self.storage.clock(), self.tasks)
        return key

    def get(self, key: str, use: bool = True) -> Visit:
        visit = self.open.get(key)
        if visit is None or visit.ended:
            raise VisitEnded
        visit.heard, visit.left = self.storage.clock(), None
        visit.used = visit.heard if use or visit.run else visit.used
        return visit

    def end_all(self) -> None:
        for visit in list(self.open.values()):
            visit.end()

    def sweep(self) -> None:
        now = self.storage.clock()
        for key, visit in list(self.open.items()):
            expired = visit.holds_photos() and now > visit.used + self.storage.keep
            if visit.ended or expired or now > visit.heard + GRACE:
                visit.end()
                self.open.pop(key, None)
            elif visit.run and visit.left and now > visit.left + RELOAD:
                visit.stop("The run was stopped, since the page was closed. Start it again.")
        with self.lock:
            for folder in set(self.folder.glob("*")) - {visit.folder for visit in list(self.open.values())}:
                remove(folder)
