"""Where FLUX's weights are, and fetching them. Whatever can go wrong with that is found before it starts."""

import json
import logging
import math
import re
import shutil
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub as hub
import psutil
from safetensors import safe_open

from tryon.backbones.card import Options
from tryon.compute.devices import how_to_get_cuda
from tryon.errors import TryOnError
from tryon.io.hub import cached_folder, explained, is_damaged

BASE = "black-forest-labs/FLUX.1-Fill-dev"
ADAPTER = "Kunbyte/OmniTry/omnitry_v1_unified.safetensors"
MODELS = ("transformer", "vae", "text_encoder", "text_encoder_2")
TOKENIZERS = ("tokenizer", "tokenizer_2")
SCHEDULER = "scheduler/scheduler_config.json"
# The repository's root holds the transformer and the VAE a second time.
NEEDED = [f"{folder}/*.{kind}" for folder in MODELS for kind in ("json", "safetensors")]
NEEDED += [SCHEDULER, *(f"{folder}/*" for folder in TOKENIZERS)]
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
SPARE = 10**9  # bytes of disk to leave free

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Files:
    """`base` is a folder or Hub id. `adapter` is a file, a folder or Hub id that holds one, HUB_ID/FILE, or empty."""

    base: str = BASE
    adapter: str = ADAPTER

    @classmethod
    def of(cls, options: Options) -> "Files":
        """A LoRA that is to be trained starts anew, and not from OmniTry's."""
        return cls(str(options.base or BASE), str(options.adapter or ("" if options.rank else ADAPTER)))

    def on_disk(self) -> bool:
        return bool(self._local_base() and (not self.adapter or self._local_adapter()))

    def has_base(self) -> bool:
        return bool(self._local_base())

    def check(self, host_bytes: int = 0) -> None:
        """Raise unless all that is missing can be fetched, and has room.

        Without a GPU, every weight also takes `host_bytes` of memory.
        """
        missing = 0
        if not self._local_base():
            if Path(self.base).is_dir():
                raise TryOnError(f"The base {self.base} lacks files: it needs {', '.join(MODELS + TOKENIZERS)}, whole.")
            if not HUB_ID.fullmatch(self.base):
                raise TryOnError(f"The base {self.base} is neither a folder nor a Hub id.")
            with explained(self.base):
                hub.auth_check(self.base)
                missing += _bytes_to_fetch(self.base, NEEDED)
        if self.adapter and not self._local_adapter():
            repo, name = self._hub_adapter()
            with explained(repo):
                missing += _bytes_to_fetch(repo, [name])
        if host_bytes and (needed := host_bytes * self._count()) > (free := psutil.virtual_memory().available):
            raise TryOnError(
                f"Without a CUDA GPU, FLUX needs {needed / 1e9:.0f} GB of memory, and {free / 1e9:.0f} GB are free: "
                f"{how_to_get_cuda()}, or use the lite model."
            )
        if missing:
            cache = Path(hub.constants.HF_HUB_CACHE)
            cache.mkdir(parents=True, exist_ok=True)
            if (free := shutil.disk_usage(cache).free) < missing + SPARE:
                raise TryOnError(
                    f"FLUX needs {(missing + SPARE) / 1e9:.0f} GB of disk, and {cache} has {free / 1e9:.0f} GB free: "
                    "make room, or set HF_HOME to a folder on a larger disk."
                )
            log.warning("Downloading %.1f GB for FLUX to %s.", missing / 1e9, cache)

    def transformer_config(self) -> Path:
        if folder := self._local_base():
            return folder / "transformer" / "config.json"
        with explained(self.base):
            return Path(hub.hf_hub_download(self.base, "transformer/config.json"))

    def adapter_file(self) -> Path:
        if file := self._local_adapter():
            return file
        repo, name = self._hub_adapter()
        with explained(repo):
            return Path(hub.hf_hub_download(repo, name))

    def base_folder(self) -> Path:
        with explained(self.base):
            return self._local_base() or Path(hub.snapshot_download(self.base, allow_patterns=NEEDED))

    def _count(self) -> int:
        """Of the base's weights. The Hub stores each in two bytes."""
        if folder := self._local_base():
            return sum(map(_count_in, tensor_files(folder)))
        with explained(self.base):
            return sum(_sizes(self.base, NEEDED).values()) // 2

    def _local_base(self) -> Path | None:
        folder = Path(self.base) if Path(self.base).is_dir() else cached_folder(self.base)
        if folder and (damaged := next(filter(is_damaged, _needed_in(folder)), None)):
            mend = "copy it again"
            if not Path(self.base).is_dir():
                mend = f"run `hf download {self.base} {damaged.relative_to(folder).as_posix()} --force-download`"
            raise TryOnError(f"{damaged} is damaged or cut short: {mend}.")
        return folder if folder and _is_whole(folder) else None

    def _local_adapter(self) -> Path | None:
        if Path(self.adapter).is_file():
            return Path(self.adapter)
        if Path(self.adapter).is_dir():
            return Path(self.adapter) / self._only([path.name for path in Path(self.adapter).iterdir()])
        repo, name = self._split_adapter()
        found = list(folder.glob(name or "*.safetensors")) if (folder := cached_folder(repo)) else []
        return found[0] if len(found) == 1 else None

    def _hub_adapter(self) -> tuple[str, str]:
        repo, name = self._split_adapter()
        with explained(repo):
            names = hub.list_repo_files(repo)
        if name and name not in names:
            raise TryOnError(f"{repo} on Hugging Face has no file {name}.")
        return repo, name or self._only(names)

    def _split_adapter(self) -> tuple[str, str]:
        parts = (ADAPTER if ADAPTER.startswith(f"{self.adapter}/") else self.adapter).split("/")
        repo = "/".join(parts[:2])
        if not HUB_ID.fullmatch(repo) or repo.endswith(".safetensors"):
            raise TryOnError(f"The adapter {self.adapter} does not exist.")
        return repo, "/".join(parts[2:])

    def _only(self, names: list[str]) -> str:
        names = sorted(name for name in names if name.endswith(".safetensors"))
        if len(names) != 1:
            raise TryOnError(f"The adapter {self.adapter} holds {len(names)} .safetensors files: name the file itself.")
        return names[0]


def tensor_files(base: Path) -> list[Path]:
    return [path for path in _needed_in(base) if path.suffix == ".safetensors"]


def _needed_in(base: Path) -> list[Path]:
    return [path for pattern in NEEDED for path in base.glob(pattern) if path.is_file() and path.name[0] != "."]


def _count_in(path: Path) -> int:
    with safe_open(path, "pt") as file:
        return sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118


def _is_whole(base: Path) -> bool:
    """An interrupted download leaves some files out."""
    for folder in (base / name for name in MODELS):
        index = next(folder.glob("*.safetensors.index.json"), None)
        shards = set(json.loads(index.read_text())["weight_map"].values()) if index else {"*model.safetensors"}
        if not all(any(folder.glob(name)) for name in {"config.json", *shards}):
            return False
    vocabularies = "tokenizer/vocab.json", "tokenizer/merges.txt", "tokenizer_2/tokenizer.json"
    saved_as_one = (base / "tokenizer/tokenizer.json").is_file()
    needed = *vocabularies[2 * saved_as_one :], *(f"{name}/tokenizer_config.json" for name in TOKENIZERS)
    return all((base / name).is_file() for name in needed)


def _bytes_to_fetch(repo: str, patterns: list[str]) -> int:
    folder = cached_folder(repo)
    return sum(size for name, size in _sizes(repo, patterns).items() if not (folder and (folder / name).exists()))


def _sizes(repo: str, patterns: list[str]) -> dict[str, int]:
    files = hub.model_info(repo, files_metadata=True).siblings or []
    return {file.rfilename: file.size or 0 for file in files if any(fnmatch(file.rfilename, p) for p in patterns)}
