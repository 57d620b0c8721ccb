"""A try-on, and how it was made."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from tryon.photos import provenance, save_png


@dataclass(frozen=True)
class Result:
    image: Image.Image  # the size of the person photo; untouched pixels are the photo's own
    raw: Image.Image  # the model's frame before pasting back
    model: str
    instruction: str
    category: str
    steps: int
    oano: bool
    seed: int
    timings: dict[str, float]  # seconds, by stage
    guidance: float | None = None
    start: str | None = None  # what stood in for a trained OANO, if anything did
    weights: str | None = None  # fingerprints: the backbone's, and the OANO's if one was used
    oano_weights: str | None = None

    def __post_init__(self) -> None:
        for picture in (self.image, self.raw):
            picture.info.update(provenance(self.settings).items())

    @property
    def settings(self) -> dict[str, object]:
        """What it takes, with the two photos, to make this picture again."""
        names = (
            "model",
            "instruction",
            "category",
            "steps",
            "oano",
            "seed",
            "guidance",
            "start",
            "weights",
            "oano_weights",
        )
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def save(self, path: str | Path) -> None:
        """Write a PNG that records the settings."""
        save_png(self.image, Path(path))
