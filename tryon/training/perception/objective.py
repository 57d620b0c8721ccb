"""Training the perception heads."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.compute.layers import grid, signed
from tryon.datasets import tables
from tryon.datasets.sources import UNKNOWN
from tryon.datasets.tables import Table
from tryon.imaging import Array, resize, size_of
from tryon.io import checkpoints
from tryon.io.sheets import contact_sheet
from tryon.perception.encoder import loaded_features
from tryon.perception.heads import Heads, Label, joint_log_probs, label_probs
from tryon.training.loop import Objective

PALETTE = np.array([
    (255, 255, 255), (120, 60, 0), (255, 0, 0), (0, 60, 255), (200, 0, 255),
    (0, 220, 220), (255, 220, 0), (0, 200, 0), (255, 120, 160),
])  # fmt: skip
HELD_OUT = 60


class PerceptionObjective(Objective):
    name = "perception"
    model: Heads

    def __init__(self, sets: dict[str, Table]) -> None:
        super().__init__()
        self.model = Heads()
        cuts = {name: min(HELD_OUT, tables.length(table) // 2) for name, table in sets.items()}
        self.held = {name: {k: v[: cuts[name]] for k, v in table.items()} for name, table in sets.items()}
        self.sets = {name: {k: v[cuts[name] :] for k, v in table.items()} for name, table in sets.items()}

    def batch(self, size: int) -> Table:
        street, studio = tables.draw(self.sets["street"], size), tables.draw(self.sets["studio"], (size + 1) // 2)
        garments = tables.draw(self.sets["garments"], (size + 1) // 2)
        people = {name: torch.cat([street[name], studio[name]]) for name in street}
        return people | {f"garment_{name}": column for name, column in garments.items()}

    def forward(self, batch: Table) -> dict[str, Tensor]:
        labels, skin, joints = self.model.person(loaded_features(batch["features"]), _recoloured(batch["pixels"]))
        features, pixels = loaded_features(batch["garment_features"]), _recoloured(batch["garment_pixels"])
        mask, kind = self.model.garment(features, batch["garment_summary"], pixels)
        studio = (batch["joints"][..., 2] > 0).any(1)
        probs = labels.softmax(1)
        is_skin = probs[:, Label.SKIN].detach()
        skin_loss = F.cross_entropy(skin, batch["skin"].long(), ignore_index=UNKNOWN, reduction="none")
        known = batch["garment_mask"] != UNKNOWN
        return {
            "labels": 2 * F.cross_entropy(labels, batch["labels"].long(), ignore_index=UNKNOWN),
            "no_dress": probs[studio, Label.DRESS].mean(),  # everyone in the studio set wears a top
            "skin": 0.2 * (skin_loss * is_skin).sum() / is_skin[studio].sum(),
            "joints": 0.2 * _joint_loss(joints[studio], batch["joints"][studio]),
            "cut_out": 4 * F.binary_cross_entropy_with_logits(mask, batch["garment_mask"].float(), known.float()),
            "kind": 0.3 * F.cross_entropy(kind, batch["garment_kind"], label_smoothing=0.02),
        }

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        device = next(model.parameters()).device
        rows, scores = [], {}
        for name in ("street", "studio"):
            held = self.held[name]
            inputs = loaded_features(held["features"]).to(device), signed(held["pixels"]).to(device)
            labels = label_probs(*model.person(*inputs)[:2]).argmax(1).cpu()
            rows.append([tinted(p.numpy(), q.numpy()) for p, q in zip(held["pixels"][:10], labels, strict=False)])
            if name == "street":
                for label in (Label.HAIR, Label.UPPER, Label.LOWER, Label.SKIN):
                    found, true = labels.clamp(max=Label.SKIN) == label, held["labels"] == label
                    scores[f"{label.name.lower()} IoU"] = float((found & true).sum() / (found | true).sum())
        held = self.held["garments"]
        features, pixels = loaded_features(held["features"]).to(device), signed(held["pixels"]).to(device)
        masks = (model.garment(features, held["summary"].to(device), pixels)[0] > 0).long().cpu()
        rows.append([tinted(p.numpy(), 2 * q.numpy()) for p, q in zip(held["pixels"][:10], masks, strict=False)])
        return contact_sheet(rows), scores

    def export(self, model: nn.Module, path: Path) -> None:
        checkpoints.save_weights(path, "perception", model)


def tinted(pixels: Array, labels: Array) -> Array:
    return 0.6 * pixels + 0.4 * resize(PALETTE[labels].astype(np.uint8), size_of(pixels))


def _recoloured(pixels: Tensor) -> Tensor:
    """Less contrast at random, so that the heads learn faint edges such as white on light grey."""
    gain, level = torch.rand(2, len(pixels), 1, 1, 1, device=pixels.device)
    gain = (0.3 + gain).clamp(max=1)
    return signed(pixels) * gain + (1 - gain) * (2 * level - 1)


def _joint_loss(logits: Tensor, joints: Tensor) -> Tensor:
    """Cross-entropy against a small blob at each joint, or against "not in the picture"."""
    rows, columns = logits.shape[-2:]
    offsets = (
        (grid(rows, columns, logits.device) - joints[..., None, None, :2]) * joints.new_tensor([columns, rows]) / 2
    )
    blob = (-offsets.square().sum(-1) / (2 * 0.6**2)).flatten(2).softmax(-1)
    present = ((joints[..., 2:] > 0.1) & (joints[..., :2].abs() < 1).all(-1, keepdim=True)).float()
    return -(torch.cat([blob * present, 1 - present], -1) * joint_log_probs(logits)).sum(-1).mean()
