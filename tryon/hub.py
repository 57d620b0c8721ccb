"""The small models that come from the Hugging Face Hub."""

from huggingface_hub import try_to_load_from_cache


def is_cached(repo: str, *files: str) -> bool:
    """Whether the model and these other files are on disk. A start then needs no network, and does not wait for one."""
    return all(
        isinstance(try_to_load_from_cache(repo, name), str) for name in ("config.json", "model.safetensors", *files)
    )
