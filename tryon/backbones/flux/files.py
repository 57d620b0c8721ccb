"""Where FLUX's weights and its adapter are."""

from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hub

from tryon.backbones.card import Options
from tryon.backbones.large.base import HUB_ID, Base, Layout, bytes_to_fetch
from tryon.errors import TryOnError
from tryon.io.hub import cached_folder, explained

BASE = "black-forest-labs/FLUX.1-Fill-dev"
ADAPTER = "Kunbyte/OmniTry/omnitry_v1_unified.safetensors"
LAYOUT = Layout("FLUX", ("transformer", "vae", "text_encoder", "text_encoder_2"), ("tokenizer", "tokenizer_2"))


@dataclass(frozen=True)
class Files:
    """`base` is a folder or Hub id. `adapter` is a file, a folder or Hub id that holds one, HUB_ID/FILE, or empty."""

    base: str = BASE
    adapter: str = ADAPTER

    @classmethod
    def of(cls, options: Options) -> "Files":
        """A LoRA that is to be trained starts anew, and not from OmniTry's."""
        return cls(str(options.base or BASE), str(options.adapter or ("" if options.rank else ADAPTER)))

    @property
    def model(self) -> Base:
        return Base(self.base, LAYOUT)

    def on_disk(self) -> bool:
        return bool(self.model.local() and (not self.adapter or self._local_adapter()))

    def missing_adapter_bytes(self) -> int:
        """It raises unless they can be fetched."""
        if not self.adapter or self._local_adapter():
            return 0
        repo, name = self._hub_adapter()
        with explained(repo):
            return bytes_to_fetch(repo, [name])

    def adapter_file(self) -> Path:
        if file := self._local_adapter():
            return file
        repo, name = self._hub_adapter()
        with explained(repo):
            return Path(hub.hf_hub_download(repo, name))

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
