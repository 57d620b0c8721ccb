"""An evaluation's folder. Its files appear together at the end, and replace only an earlier evaluation's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tryon.io.fingerprints import fingerprint
from tryon.io.storage import check_own, delete, write_text

NAMES = re.compile(r"scores\.json|cases\.csv|tables\.(json|md)|steps\.png|(cases|swaps|prompts|street-\w+)-\d{2,}\.png")
LEDGER = ".tryon-eval"  # a line for each file that was written: its fingerprint and its name


def check(folder: Path) -> list[Path]:
    """The earlier evaluation's files. Any other file under such a name, or one that was edited, is refused."""
    ledger = folder / LEDGER
    written = ledger.read_text().splitlines() if ledger.exists() else []
    paths = [path for path in folder.glob("*") if NAMES.fullmatch(path.name)]
    check_own(paths, lambda path: _line(path) in written, "eval")
    return paths


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A place to write. What is there at the end goes into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".", folder) as stage:
        yield Path(stage)
        if new := sorted(Path(stage).iterdir()):
            old = check(folder)
            write_text(folder / LEDGER, "".join(f"{_line(path)}\n" for path in old + new))
            for path in new:
                path.replace(folder / path.name)
            delete(set(old) - {folder / path.name for path in new})


def _line(path: Path) -> str:
    return f"{fingerprint(path)} {path.name}"
