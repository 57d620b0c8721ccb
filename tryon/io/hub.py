"""Files from the Hugging Face Hub: whole ones, or a sentence that says why there are none."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
)
from huggingface_hub.utils import httpx
from safetensors import SafetensorError, safe_open

from tryon.errors import TryOnError

# A mirror may ask for a wait of years, which overflows the timeout of httpcore2's sockets.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)


def model_folder(repo: str, *others: str) -> Path:
    """Where a small model and these other files are. Only a missing or damaged one needs the network."""
    cached = {name: hub.try_to_load_from_cache(repo, name) for name in ("config.json", "model.safetensors", *others)}
    found = {name: Path(path) for name, path in cached.items() if isinstance(path, str)}
    damaged = [name for name, path in found.items() if is_damaged(path)]
    if damaged or len(found) < len(cached):
        try:
            with explained(repo):
                found = {name: Path(hub.hf_hub_download(repo, name, force_download=name in damaged)) for name in cached}
        except TryOnError as error:
            if not damaged:
                raise
            raise TryOnError(f"{found[damaged[0]]} is damaged, and must be fetched again. {error}") from error
    return found["config.json"].parent


def cached_folder(repo: str) -> Path | None:
    """The repository's folder in the Hub's cache, however little of it is there."""
    try:
        return Path(hub.snapshot_download(repo, local_files_only=True, ignore_patterns="*"))
    except (LocalEntryNotFoundError, HFValidationError):
        return None


def is_damaged(path: Path) -> bool:
    """As a full disk or a broken copy leaves a file. Of tensors, only the header and the length are read."""
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "pt"):
                pass
        elif path.suffix == ".json":
            json.loads(path.read_bytes())
    except (SafetensorError, ValueError):
        return True
    return not path.stat().st_size


@contextmanager
def explained(repo: str) -> Iterator[None]:
    page, login = f"https://huggingface.co/{repo}", "run `hf auth login`, or set HF_TOKEN (on a Space, as a secret)"
    try:
        yield
    except GatedRepoError as error:
        if hub.get_token() is None:
            raise TryOnError(
                f"{repo} needs a Hugging Face token: accept the licence at {page}, then {login}."
            ) from None
        if error.response.status_code == 401:
            raise TryOnError(f"Hugging Face refused your token: make a new one, then {login}.") from None
        raise TryOnError(
            f"Your Hugging Face account has not accepted the licence of {repo}: accept it at {page}, "
            "and let your token read gated repositories."
        ) from None
    except (RepositoryNotFoundError, RemoteEntryNotFoundError):
        raise TryOnError(f"{repo} is not on this machine, and Hugging Face has no such model for your token.") from None
    except HfHubHTTPError as error:
        status = error.response.status_code
        raise TryOnError(f"Hugging Face answered {status} for {repo}: try again later, or {login}.") from error
    except TryOnError:
        raise
    except (OSError, ValueError, RuntimeError, httpx.TransportError) as error:  # hf_xet raises a plain RuntimeError
        unreachable = ConnectionError, LocalEntryNotFoundError, httpx.TransportError
        if isinstance(error, unreachable) or isinstance(error.__cause__, unreachable) or hub.is_offline_mode():
            raise TryOnError(
                f"Hugging Face cannot be reached to fetch {repo}: connect to the internet, and unset HF_HUB_OFFLINE."
            ) from error
        raise TryOnError(
            f"The download of {repo} failed ({' '.join(str(error).split())}): check the connection and the free disk "
            "space, and try again. Behind a firewall, set HF_HUB_DISABLE_XET=1."
        ) from error
