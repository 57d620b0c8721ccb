"""The folder that holds every upload and picture: private, limited in size, and gone when the app stops."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock, Thread

import psutil
from gradio.utils import get_upload_folder
from PIL import Image

from tryon.errors import TryOnError
from tryon.io.photos import save_png

PREFIX = "tryon-app-"
MAX_STORED = 2 * 2**30  # bytes, of all visitors together. An upload that would pass it is refused
MAX_RESULTS = 24  # of one visitor
GRACE = 120  # seconds for which a visitor's files outlast the connection, so that a short drop loses nothing
SWEEP_SECONDS = 2.0
ABANDONED = 20  # seconds without a sweep, after which a folder whose process is gone counts as a crash's
EXAMPLES, VISITS = "examples", "visits"  # the folders that do not belong to the API

log = logging.getLogger(__name__)


class Storage:
    def __init__(self, folder: Path, keep: float, clock: Callable[[], float] = time.time) -> None:
        """`keep` is in seconds."""
        self.folder, self.keep, self.clock = folder, keep, clock
        self.sweeps: list[Callable[[], None]] = []  # each deletes what is due
        self.arriving, self.lock = 0, Lock()

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """Set bytes aside while an upload arrives."""
        with self.lock:
            if _size(self.folder) - _size(self.folder / EXAMPLES) + self.arriving + size > MAX_STORED:
                raise TryOnError("The server has no room for more photos just now: try again in a few minutes.")
            self.arriving += size
        try:
            yield
        finally:
            with self.lock:
                self.arriving -= size

    def sweep(self) -> None:
        self.folder.mkdir(0o700, exist_ok=True)
        self.folder.touch()
        for other in self.folder.parent.glob(f"{PREFIX}*"):
            with suppress(FileNotFoundError):
                if self.clock() - other.stat().st_mtime > ABANDONED and not _has_owner(other):
                    remove(other)
        for sweep in self.sweeps:
            sweep()


@contextmanager
def private_storage(keep: float, clock: Callable[[], float]) -> Iterator[Storage]:
    """It is Gradio's folder too, and only this user can read it."""
    parent, before, stop = Path(get_upload_folder()), os.environ.get("GRADIO_TEMP_DIR"), Event()
    parent.mkdir(parents=True, exist_ok=True)

    def sweep() -> None:
        while not stop.wait(SWEEP_SECONDS):
            try:
                storage.sweep()
            except Exception:  # the sweeps must go on
                log.exception("Some photos could not be deleted yet.")

    with TemporaryDirectory(prefix=_prefix(os.getpid()), dir=parent, ignore_cleanup_errors=True) as folder:
        storage, sweeper = Storage(Path(folder).resolve(), keep, clock), Thread(target=sweep, daemon=True)
        os.environ["GRADIO_TEMP_DIR"] = str(storage.folder)
        storage.sweep()
        sweeper.start()
        try:
            yield storage
        finally:
            stop.set()
            sweeper.join()
            del os.environ["GRADIO_TEMP_DIR"]
            os.environ.update({"GRADIO_TEMP_DIR": before} if before else {})


def save_picture(picture: Image.Image, path: Path) -> Path:
    """`path` ends in .png or .jpg."""
    if path.suffix == ".png":
        save_png(picture, path)
    else:
        picture.save(path, quality=90)
    return path


def remove(folder: Path) -> None:
    """Windows keeps a file that is open, which a later sweep then deletes."""
    shutil.rmtree(folder, ignore_errors=True)


def _prefix(pid: int) -> str:
    """With the process's start, since its id may be given to another."""
    return f"{PREFIX}{pid}-{psutil.Process(pid).create_time():.0f}-"


def _has_owner(folder: Path) -> bool:
    with suppress(ValueError, psutil.Error):
        return folder.name.startswith(_prefix(int(folder.name.removeprefix(PREFIX).partition("-")[0])))
    return False


def _size(folder: Path) -> int:
    total = 0
    for root, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(root, name).stat().st_size
    return total
