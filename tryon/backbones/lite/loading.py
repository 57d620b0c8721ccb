"""The built-in model's `Loader`. Its weights come with the package, and any machine can run it."""

from pathlib import Path

from tryon.backbones.card import Options
from tryon.backbones.lite.model import Lite
from tryon.perception import Perception


def on_disk(options: Options) -> bool:
    return True


def check(options: Options) -> None:
    """There is no large download to refuse."""


def load(options: Options, perception: Perception) -> Lite:
    return Lite(perception, *(Path(file) if file else None for file in (options.weights, options.adapter)))
