"""A large model's weights in diffusers' layout, and fetching them. What can go wrong is found before that starts."""

import json
import logging
import math
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import torch
from diffusers import FlowMatchEulerDiscreteScheduler
from safetensors import safe_open

from tryon.errors import TryOnError
from tryon.io.fingerprints import fingerprint, of_files
from tryon.io.hub import cached_folder, explained, is_damaged

SCHEDULER = "scheduler/scheduler_config.json"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
SPARE = 10**9  # bytes of disk to leave free

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    title: str  # for messages
    models: tuple[str, ...]  # folders of weights
    tokenizers: tuple[str, ...]
    others: tuple[str, ...] = ()  # files that it needs too

    @property
    def needed(self) -> list[str]:
        """Patterns. A repository's root holds some weights a second time."""
        weights = [f"{folder}/*.{kind}" for folder in self.models for kind in ("json", "safetensors")]
        return [*weights, SCHEDULER, *(f"{folder}/*" for folder in self.tokenizers), *self.others]

    def files_in(self, folder: Path) -> list[Path]:
        return [
            path for pattern in self.needed for path in folder.glob(pattern) if path.is_file() and path.name[0] != "."
        ]

    def is_whole(self, folder: Path) -> bool:
        """An interrupted download leaves some files out."""
        for part in (folder / name for name in self.models):
            index = next(part.glob("*.safetensors.index*.json"), None)
            shards = set(json.loads(index.read_text())["weight_map"].values()) if index else {"*model.*safetensors"}
            if not all(any(part.glob(name)) for name in {"config.json", *shards}):
                return False
        for part in (folder / name for name in self.tokenizers):
            vocabulary = ["tokenizer.json"] if (part / "tokenizer.json").is_file() else ["vocab.json", "merges.txt"]
            if not all((part / name).is_file() for name in ("tokenizer_config.json", *vocabulary)):
                return False
        return all((folder / name).is_file() for name in self.others)


@dataclass(frozen=True)
class Base:
    name: str  # a folder or a Hub id
    layout: Layout

    def local(self) -> Path | None:
        """Its folder, if all of it is on this machine."""
        folder = Path(self.name) if Path(self.name).is_dir() else cached_folder(self.name)
        if folder and (damaged := next(filter(is_damaged, self.layout.files_in(folder)), None)):
            mend = "copy it again"
            if not Path(self.name).is_dir():
                mend = f"run `hf download {self.name} {damaged.relative_to(folder).as_posix()} --force-download`"
            raise TryOnError(f"{damaged} is damaged or cut short: {mend}.")
        return folder if folder and self.layout.is_whole(folder) else None

    def missing_bytes(self) -> int:
        """It raises unless they can be fetched."""
        if self.local():
            return 0
        if Path(self.name).is_dir():
            parts = ", ".join(self.layout.models + self.layout.tokenizers + self.layout.others)
            raise TryOnError(f"The base {self.name} lacks files: it needs {parts}, whole and as safetensors.")
        if not HUB_ID.fullmatch(self.name):
            raise TryOnError(f"The base {self.name} is neither a folder nor a Hub id.")
        with explained(self.name):
            hub.auth_check(self.name)
            return bytes_to_fetch(self.name, self.layout.needed)

    def count(self) -> int:
        """Of its weights. The Hub stores each in two bytes."""
        if folder := self.local():
            return sum(map(_count_in, self._tensor_files(folder)))
        with explained(self.name):
            return sum(_sizes(self.name, self.layout.needed).values()) // 2

    def transformer_config(self) -> Path:
        if folder := self.local():
            return folder / "transformer" / "config.json"
        with explained(self.name):
            return Path(hub.hf_hub_download(self.name, "transformer/config.json"))

    def folder(self) -> Path:
        with explained(self.name):
            return self.local() or Path(hub.snapshot_download(self.name, allow_patterns=self.layout.needed))

    def fingerprint(self) -> str:
        folder = self.folder()
        return f"{fingerprint(self.transformer_config())}.{of_files(folder, self._tensor_files(folder))}"

    def models(self, classes: Mapping[str, Any], dtype: torch.dtype) -> list[Any]:
        """Frozen and in host memory, from a class for each folder. One may be saved as a variant, such as fp16."""
        folder, models = self.folder(), []
        for name, kind in classes.items():
            variant = min(_variant(path) for path in (folder / name).glob("*model*.safetensors")) or None
            model = kind.from_pretrained(folder / name, dtype=dtype, variant=variant, use_safetensors=True)
            models.append(model.requires_grad_(False))
        return models

    def scheduler(self) -> FlowMatchEulerDiscreteScheduler:
        """A base need not have one: the class's own shifts are FLUX.1's."""
        config = self.folder() / SCHEDULER
        return FlowMatchEulerDiscreteScheduler.from_config(json.loads(config.read_bytes()) if config.is_file() else {})

    def _tensor_files(self, folder: Path) -> list[Path]:
        return [path for path in self.layout.files_in(folder) if path.suffix == ".safetensors"]


def check_disk(title: str, missing: int) -> None:
    """For so many bytes, whose download is then announced."""
    if missing:
        cache = Path(hub.constants.HF_HUB_CACHE)
        cache.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(cache).free) < missing + SPARE:
            raise TryOnError(
                f"{title} needs {(missing + SPARE) / 1e9:.0f} GB of disk, and {cache} has {free / 1e9:.0f} GB free: "
                "make room, or set HF_HOME to a folder on a larger disk."
            )
        log.warning("Downloading %.1f GB for %s to %s.", missing / 1e9, title, cache)


def _variant(path: Path) -> str:
    return path.stem.partition(".")[2].partition("-")[0]


def _count_in(path: Path) -> int:
    with safe_open(path, "pt") as file:
        return sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118


def bytes_to_fetch(repo: str, patterns: list[str]) -> int:
    folder = cached_folder(repo)
    return sum(size for name, size in _sizes(repo, patterns).items() if not (folder and (folder / name).exists()))


def _sizes(repo: str, patterns: list[str]) -> dict[str, int]:
    files = hub.model_info(repo, files_metadata=True).siblings or []
    return {file.rfilename: file.size or 0 for file in files if any(fnmatch(file.rfilename, p) for p in patterns)}
