"""Every stored file: safetensors, with a header that gives its kind, format version and settings."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from tryon.errors import TryOnError
from tryon.io.storage import replacing

SHIPPED = Path(__file__).parents[1] / "weights"
VERSIONS = {
    "perception": 5,
    "matting": 1,
    "lite": 2,
    "painter": 1,
    "scale": 1,
    "oano": 2,
    "training state": 2,
    "training set": 3,
    "adapter": 1,
    "case": 3,
    "noise pair": 4,
    "encoded tasks": 1,
    "start": 1,
}


def save(path: Path, kind: str, tensors: Mapping[str, Tensor], **settings: Any) -> None:
    header = {"kind": kind, "version": str(VERSIONS[kind]), "settings": json.dumps(settings)}
    with replacing(path) as partial:
        try:
            save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, partial, header)
        except SafetensorError as error:
            raise OSError(f"{path} could not be written ({error}): make room on its disk, and try again.") from error


def save_weights(path: Path, kind: str, module: nn.Module, **settings: Any) -> None:
    """Store a module in float16, which halves the file."""
    save(path, kind, {name: tensor.half() for name, tensor in module.state_dict().items()}, **settings)


def load(path: str | Path, kind: str, backbone: str | None = None) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and settings of a file of the given kind, which must be for `backbone` if one is given."""
    if not Path(path).is_file():
        raise TryOnError(f"The {kind} file {path} does not exist.")
    with _opened(path) as file:
        header = file.metadata() or {}
        if header.get("kind") != kind:
            raise TryOnError(f"{path} is not one of this project's {kind} files.")
        settings = _settings(path, header)
        if backbone and settings["backbone"] != backbone:
            name = {"oano": "an OANO", "adapter": "an adapter"}.get(kind, f"a {kind}")
            raise TryOnError(f"{path} is {name} for the {settings['backbone']} model, not for {backbone}.")
        return {name: file.get_tensor(name) for name in file.keys()}, settings  # noqa: SIM118


def only_tensor(path: Path) -> Tensor:
    """Of a file of any kind, or of one from elsewhere."""
    settings_of(path)  # it refuses a newer version
    with _opened(path) as file:
        if len(names := file.keys()) != 1:
            raise TryOnError(f"{path} must hold one tensor, and holds {len(names)}.")
        return file.get_tensor(names[0])


def settings_of(path: str | Path) -> dict[str, Any]:
    """From the header alone, whatever the kind. A safetensors file from elsewhere has none."""
    with _opened(path) as file:
        header = file.metadata() or {}
    return _settings(path, header) if header.get("kind") in VERSIONS else {}


def kind_of(path: Path) -> str | None:
    """None for any file but this project's."""
    try:
        with _opened(path) as file:
            kind = (file.metadata() or {}).get("kind")
    except TryOnError:
        return None
    return kind if kind in VERSIONS else None


def _settings(path: str | Path, header: dict[str, str]) -> dict[str, Any]:
    if int(header["version"]) > VERSIONS[header["kind"]]:
        raise TryOnError(f"{path} was written by a newer release: upgrade to open it.")
    return json.loads(header["settings"])


@contextmanager
def _opened(path: str | Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except SafetensorError as error:
        raise TryOnError(f"{path} is damaged, or is not a safetensors file.") from error
