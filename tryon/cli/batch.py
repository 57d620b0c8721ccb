"""Which garments `tryon run` is given, and where each result goes."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tryon.errors import Refused, TryOnError, each_alone
from tryon.io.photos import files_under, is_picture
from tryon.io.storage import check_no_input, check_own
from tryon.result import settings_in
from tryon.settings import OUTPUT_FORMATS


class Target(NamedTuple):
    garments: list[Path]  # one, or an outfit
    out: Path

    @property
    def start_file(self) -> Path:
        return self.out.with_suffix(".safetensors")


def planned(person: Path, given: list[Path], out: Path, kind: str | None, outfit: bool = False) -> list[Target]:
    """Each garment, or the `outfit`, with the path of its result. None holds anything but an earlier result."""
    found = [each for path in given for each in _garments(path, person)]
    photos = [path for path, _ in found]
    garments = [(photos, Path("outfit"))] if outfit else [([path], name) for path, name in found]
    suffix, is_folder = out.suffix.lower(), out.resolve().is_dir()
    if (
        is_folder
        or not suffix
        or (suffix not in OUTPUT_FORMATS and not outfit and (len(given) > 1 or given[0].is_dir()))
    ):
        targets = list(_in_folder(out, [name for _, name in garments], f".{kind or 'png'}"))
    elif suffix not in OUTPUT_FORMATS:
        raise TryOnError(f"The output {out} must be a .png, .jpg or .webp file, or a folder.")
    elif len(garments) > 1:
        raise TryOnError(f"The output {out} must be a folder, with room for each garment's result.")
    elif kind and OUTPUT_FORMATS[f".{kind}"] != OUTPUT_FORMATS[suffix]:
        raise TryOnError(f"The output {out} is not a .{kind} file: leave --format out, or rename it.")
    else:
        targets = [out]
    for folder in {parent for target in targets for parent in target.resolve().parents}:
        if folder.exists() and not folder.is_dir():
            raise TryOnError(f"The output must be in a folder, and {folder} is a file: choose another place.")
    check_no_input(targets, [person, *photos])
    check_replaceable(targets)
    return list(map(Target, [worn for worn, _ in garments], targets))


def passing(targets: list[Target], work: Callable[[Target], Iterable[Target]], named: bool) -> list[Target]:
    """Those that are not refused. Each refusal goes to standard error, `named` after its garment or not."""
    passed = []
    for outcome in each_alone(targets, work):
        if isinstance(outcome, Refused):
            print(f"{outcome.item.garments[0].name}: {outcome.message}" if named else outcome.message, file=sys.stderr)
        else:
            passed.append(outcome)
    return passed


def check_replaceable(targets: list[Path]) -> None:
    check_own(targets, lambda path: bool(settings_in(path)), "run")


def check_starts_replaceable(targets: list[Target]) -> None:
    from tryon.io.checkpoints import kind_of

    check_own([target.start_file for target in targets], lambda path: kind_of(path) == "start", "run")


def _garments(path: Path, person: Path) -> list[tuple[Path, Path]]:
    """Each with the name for its result. A folder gives its pictures, other than the person and earlier results."""
    if not path.is_dir():
        return [(path, Path(path.name))]
    pictures = [file for file in files_under(path) if is_picture(file) and file.resolve() != person.resolve()]
    if not (found := [(file, file.relative_to(path)) for file in pictures if not settings_in(file)]):
        raise TryOnError(f"The folder {path} holds no garment photos: add some, or name another.")
    return found


def _in_folder(folder: Path, names: list[Path], suffix: str) -> Iterator[Path]:
    taken: set[str] = set()  # in lower case, as some file systems compare names
    for name in names:
        paths = (folder / name.parent / f"{name.stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        yield (path := next(path for path in paths if str(path).lower() not in taken))
        taken.add(str(path).lower())
