"""The content filter that FLUX's licence asks for. A picture passes only when the classifier has cleared it."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import httpx
from PIL import Image
from safetensors import SafetensorError
from torch import nn

from tryon.errors import TryOnError
from tryon.imaging import size_of
from tryon.request import Frame, Person

NAME = "Falconsai/nsfw_image_detection"
LABEL, THRESHOLD = "nsfw", 0.85


class SafetyFilter:
    def __init__(self, model: Any, processor: Any, device: torch.device) -> None:
        labels = {name.lower(): int(index) for index, name in model.config.id2label.items()}
        if LABEL not in labels:
            raise TryOnError(f"The content filter {model.name_or_path} has no label {LABEL!r}, so it cannot be used.")
        self.model: nn.Module = model.to(device).eval().requires_grad_(False)
        self.processor, self.device, self.index = processor, device, labels[LABEL]

    @classmethod
    def load(cls, name: str | Path, device: torch.device) -> "SafetyFilter":
        from transformers import AutoImageProcessor, AutoModelForImageClassification

        try:
            model, loaded = AutoModelForImageClassification.from_pretrained(
                name, use_safetensors=True, output_loading_info=True
            )
            processor = AutoImageProcessor.from_pretrained(name, backend="pil")
        except (OSError, ValueError, RuntimeError, SafetensorError, httpx.TransportError) as error:
            raise TryOnError(
                f"The content filter {name} could not be loaded, and the model does not run without it: connect to the "
                f"internet once, so that it can be fetched, or mend a damaged copy: hf download {name} --force-download"
            ) from error
        if loaded["missing_keys"]:
            raise TryOnError(f"The content filter {name} lacks some of its weights, so it cannot be used.")
        return cls(model, processor, device)

    def clears_frame(self, person: Person, frame: Frame, *others: Image.Image) -> bool:
        """It also looks at the subject from close up, since it misses a small figure in a wide photo."""
        pictures = [Image.fromarray(frame.pixels), *others]
        if person.subject:
            window = person.subject.box.within(frame.box, size_of(frame.pixels))
            pictures.append(Image.fromarray(window.cut(frame.pixels, window.size)))
        return self.clears(pictures)

    def clears(self, pictures: list[Image.Image]) -> bool:
        small = [picture.reduce(max(1, min(picture.size) // 448)) for picture in pictures]
        pixels = self.processor(small, return_tensors="pt").pixel_values.to(self.device)
        return bool((self.model(pixels).logits.softmax(-1)[:, self.index] < THRESHOLD).all())  # NaN is not below it
