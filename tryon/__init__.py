"""Mask-free virtual try-on in six steps, after FDM-MFVT."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tryon.errors import TryOnError

if TYPE_CHECKING:
    from tryon.pipeline import TryOn
    from tryon.result import Result

__version__ = "0.10.0"
__all__ = ["Result", "TryOn", "TryOnError"]


def __getattr__(name: str) -> Any:
    """Import the pipeline, and torch with it, only when it is asked for."""
    if name in __all__:
        return getattr(import_module("tryon.pipeline"), name)
    raise AttributeError(f"module 'tryon' has no attribute {name!r}")
