"""Writing files whole, and only over a command's own."""

import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tryon.errors import TryOnError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write, which is then renamed to `path`, so that neither a kill nor a full disk leaves half a file."""
    if path.exists() and not path.is_file():  # a pipe or a device is written to, and never replaced
        yield path
        return
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    partial = real.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield partial
        if real.exists():
            shutil.copymode(real, partial)
        partial.replace(real)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")


def delete(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def check_own(paths: Iterable[Path], is_own: Callable[[Path], bool], command: str) -> None:
    """Refuse, before any work, unless each path is free or holds the command's own output. An empty file is free."""
    for path in paths:
        real = path.resolve()
        if real.exists() and not (real.is_file() and (not real.stat().st_size or is_own(real))):
            raise TryOnError(
                f"{path} is in the way, and is not as `tryon {command}` wrote it: move it, or choose another output."
            )


def check_no_input(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Under whatever name: through a link, or a folder that is not there yet."""
    given = {_identity(path) for path in inputs} - {None}
    for path in outputs:
        if _identity(path) in given:
            raise TryOnError(f"The output {path} would overwrite one of the inputs: choose another place.")


def _identity(path: Path) -> tuple[int, int] | None:
    real = path.resolve()
    return (real.stat().st_dev, real.stat().st_ino) if real.exists() else None
