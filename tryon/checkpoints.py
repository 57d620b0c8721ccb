"""Every stored file: safetensors, with a header that gives its kind, format version and settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from tryon.errors import TryOnError

SHIPPED = Path(__file__).parent / "weights"
VERSIONS = {"perception": 1, "lite": 1, "oano": 1, "training state": 1, "training set": 1}


def save(path: Path, kind: str, tensors: Mapping[str, Tensor], **settings: Any) -> None:
    """Write beside `path` and rename, so that a kill never leaves half a file in its place."""
    header = {"kind": kind, "version": str(VERSIONS[kind]), "settings": json.dumps(settings)}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, partial, header)
    partial.replace(path)


def save_weights(path: Path, kind: str, module: nn.Module, **settings: Any) -> None:
    """Store a module in float16, which halves the file."""
    save(path, kind, {name: tensor.half() for name, tensor in module.state_dict().items()}, **settings)


def load(path: str | Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and settings of a file of the given kind."""
    if not Path(path).is_file():
        raise TryOnError(f"The {kind} file {path} does not exist.")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if header.get("kind") != kind:
                raise TryOnError(f"{path} is not one of this project's {kind} files.")
            if int(header["version"]) > VERSIONS[kind]:
                raise TryOnError(f"{path} was written by a newer release: upgrade to open it.")
            return {name: file.get_tensor(name) for name in file.keys()}, json.loads(header["settings"])  # noqa: SIM118
    except SafetensorError as error:
        raise TryOnError(f"{path} is damaged, or is not a safetensors file.") from error
