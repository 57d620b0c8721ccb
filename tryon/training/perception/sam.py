"""SAM 2.1, which gives the training photos' labels their edges. The app never loads it."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from transformers import Sam2Config, Sam2Model

from tryon.imaging import Array, distance_to, resize, size_of
from tryon.io.hub import model_folder
from tryon.perception.encoder import normalised

NAME = "facebook/sam2.1-hiera-tiny"
SIDE = 512  # half its own, which is four times as fast and as large as the training photos
POINTS = 3


class Sam:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        folder = model_folder(NAME)
        config = Sam2Config.from_pretrained(folder)
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
        config.prompt_encoder_config.image_size = SIDE
        self.model = Sam2Model.from_pretrained(folder, config=config, dtype=dtype).to(device).requires_grad_(False)

    def embed(self, photo: Array) -> list[Tensor]:
        return self.model.get_image_embeddings(
            normalised(resize(photo, (SIDE, SIDE))).to(self.model.device, self.model.dtype)
        )

    def candidates(self, photo: Array, masks: Sequence[Array]) -> Array:
        """(len(masks), 3, H, W) logits: three readings of each rough mask, from its box and its innermost points."""
        scale = SIDE / np.array(size_of(photo), np.float32)
        boxes = np.array([cv2.boundingRect(mask.view(np.uint8)) for mask in masks], np.float32).reshape(-1, 2, 2)
        points = np.array([_innermost(mask) for mask in masks], np.float32)
        prompts = {
            "input_boxes": torch.from_numpy(boxes.cumsum(1) * scale).flatten(1),
            "input_points": torch.from_numpy(points * scale),
            "input_labels": torch.ones(len(masks), POINTS, dtype=torch.long),
        }
        prompts = {name: prompt[None].to(self.model.device) for name, prompt in prompts.items()}
        logits = self.model(image_embeddings=self.embed(photo), **prompts).pred_masks[0].float().cpu().numpy()
        return np.array([[resize(reading, size_of(photo)) for reading in readings] for readings in logits])

    def snapped(self, photo: Array, masks: Sequence[Array]) -> list[tuple[Array, float]]:
        """For each rough mask, the logits of the reading that is most like it, and their IoU."""
        found = []
        for mask, readings in zip(masks, self.candidates(photo, masks), strict=True):
            ious = ((readings > 0) & mask).sum((1, 2)) / ((readings > 0) | mask).sum((1, 2))
            found.append((readings[ious.argmax()], float(ious.max())))
        return found


def _innermost(mask: Array) -> list[tuple[int, int]]:
    """Points that are deep inside the mask and far from each other."""
    depth, points = distance_to(~np.pad(mask, 1))[1:-1, 1:-1], []
    rows, columns = np.ogrid[: mask.shape[0], : mask.shape[1]]
    apart = np.ones_like(depth)
    for _ in range(POINTS):
        y, x = np.unravel_index((depth * apart).argmax(), depth.shape)
        points.append((int(x), int(y)))
        away = np.hypot(columns - x, rows - y)
        apart = np.minimum(apart, away) if len(points) > 1 else away
    return points
