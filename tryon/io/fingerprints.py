"""Short names for exact contents, by which a file or a run records what it was made from."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LENGTH = 12


def fingerprint(path: str | Path) -> str:
    """The start of the file's SHA-256. The Hub's cache names a large file by that, so those are not read."""
    real = Path(path).resolve()
    if real.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", real.name):
        return real.name[:LENGTH]
    with real.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]


def of_values(values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:LENGTH]


def of_files(root: Path, paths: Iterable[Path]) -> str:
    """Of their contents and their names within `root`, which may itself be moved."""
    named = dict(sorted((path.relative_to(root).as_posix(), path) for path in paths))
    with ThreadPoolExecutor(8) as pool:
        return of_values([list(named), list(pool.map(fingerprint, named.values()))])


def same_weights(recorded: str, weights: str) -> bool:
    """Both are BASE or BASE+ADAPTER. FLUX's base is CONFIGURATION.TENSORS, and release 0.3 left the tensors out."""
    return recorded in (weights, re.sub(r"\.\w+", "", weights))


def differences(recorded: Mapping[str, object], now: Mapping[str, object]) -> str:
    """In words, and empty if there are none. What the record does not name is not compared."""

    def same(name: str) -> bool:
        return same_weights(str(recorded[name]), str(now[name])) if name == "weights" else recorded[name] == now[name]

    changed = [name for name in now if name in recorded and not same(name)]
    return "; ".join(f"{name.replace('_', ' ')} was {recorded[name]}, and is now {now[name]}" for name in changed)
