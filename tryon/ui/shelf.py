"""The app's files: a private folder that holds each visit's uploads and pictures, for a limited time."""

import os
import secrets
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, RLock, Thread

from gradio.utils import get_upload_folder
from PIL import Image

from tryon.io.photos import save_png
from tryon.settings import KEEP_MINUTES

PREFIX = "tryon-app-"
ROOM = {
    "upload": 24,
    "result": 24,
    "slider": 48,
    "research": 28,
    "view": 32,
}  # for each visit; past that, the oldest goes
GRACE = 120  # seconds after a page closes, since a phone also drops the connection when it changes app
LASTING = "examples"  # the one folder that is not swept


@dataclass
class Visit:
    """Each file, by kind and from the oldest, with the time at which it was last written."""

    files: dict[str, dict[Path, int]] = field(default_factory=lambda: defaultdict(dict))
    ends: float = 0


class Shelf:
    def __init__(self, folder: Path, keep: float) -> None:
        self.folder, self.keep, self.lock = folder, keep, RLock()
        self.visits: dict[str, Visit] = defaultdict(Visit)
        self.after_deleting: list[Callable[[], None]] = []

    def put(self, visit: str, picture: Image.Image, name: str, kind: str = "view") -> str:
        """The path of a new file, which nobody can guess. `name` ends in .png or .jpg."""
        path = self.folder / secrets.token_hex(16) / name
        path.parent.mkdir()
        if path.suffix == ".png":
            save_png(picture, path)
        else:
            picture.save(path, quality=90)
        self.hold(visit, path, kind)
        return str(path)

    def hold(self, visit: str, file: str | Path | None, kind: str = "upload") -> None:
        """Count a file as the visit's, and as just used."""
        path = Path(file or "")
        with self.lock:
            if path.parent.parent != self.folder or path.parent.name == LASTING or not path.exists():
                return
            kind = next((name for name, files in self.visits[visit].files.items() if path in files), kind)
            files = self.visits[visit].files[kind]
            path.touch()
            files.pop(path, None)
            files[path] = path.stat().st_mtime_ns
            self.visits[visit].ends = time.time() + self.keep
            for old in list(files)[: -ROOM[kind]]:
                self._delete(old, files.pop(old))

    def end(self, visit: str, after: float = 0) -> None:
        """Delete the visit's files `after` so many seconds, unless it goes on."""
        with self.lock:
            self.visits[visit].ends = time.time() + after
        self.sweep()

    def sweep(self) -> None:
        with self.lock:
            self.folder.mkdir(0o700, exist_ok=True)
            self.folder.touch()  # tells another start of the app that this folder is in use
            ended = [self.visits.pop(name) for name, visit in list(self.visits.items()) if visit.ends <= time.time()]
            old = [item for visit in ended for files in visit.files.values() for item in files.items()]
            for path, written in old:
                self._delete(path, written)
            stale = [p for p in self.folder.glob("*/*") if p.parent.name != LASTING and _age(p) > self.keep]
            for path in stale:
                _remove(path)
        for forget in self.after_deleting if old or stale else []:
            forget()

    def _delete(self, path: Path, written: int) -> None:
        """Gradio gives equal uploads one path, so it stays if anyone else holds it or has sent it since."""
        others = [files for visit in self.visits.values() for files in visit.files.values() if path in files]
        with suppress(FileNotFoundError):
            if others and path.stat().st_mtime_ns == written:
                others[0][path] = written
            elif path.stat().st_mtime_ns == written:
                _remove(path)


@contextmanager
def private_shelf(keep: float) -> Iterator[Shelf]:
    """It is Gradio's folder too, and only this user can read it. `keep` is in seconds."""
    parent, before, stop = Path(get_upload_folder()), os.environ.get("GRADIO_TEMP_DIR"), Event()
    parent.mkdir(parents=True, exist_ok=True)
    for left in parent.glob(f"{PREFIX}*"):  # by a crash
        if _age(left) > 60 * KEEP_MINUTES:
            shutil.rmtree(left, ignore_errors=True)

    def sweep() -> None:
        while not stop.wait(min(15, keep / 4)):
            shelf.sweep()

    with TemporaryDirectory(prefix=PREFIX, dir=parent, ignore_cleanup_errors=True) as folder:
        shelf, sweeper = Shelf(Path(folder).resolve(), keep), Thread(target=sweep, daemon=True)
        os.environ["GRADIO_TEMP_DIR"] = str(shelf.folder)
        sweeper.start()
        try:
            yield shelf
        finally:
            stop.set()
            sweeper.join()
            del os.environ["GRADIO_TEMP_DIR"]
            os.environ.update({"GRADIO_TEMP_DIR": before} if before else {})


def _age(path: Path) -> float:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime
    return 0


def _remove(path: Path) -> None:
    with suppress(OSError):  # it may be gone, or its folder may hold the same upload under another name
        path.unlink()
        path.parent.rmdir()
