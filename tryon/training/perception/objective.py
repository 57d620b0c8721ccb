"""Training the perception heads."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from tryon.compute.layers import grid, remap, signed
from tryon.datasets import poses, tables
from tryon.datasets.person_labels import CLOTH
from tryon.datasets.tables import Table
from tryon.datasets.targets import ANY, allowed, one_of, partial_nll
from tryon.imaging import Array, resize, size_of
from tryon.io.sheets import contact_sheet
from tryon.perception.heads import (
    WRISTS,
    FineLabel,
    Heads,
    Joint,
    PersonOutput,
    joint_log_probs,
    label_log_probs,
    part_log_probs,
)
from tryon.perception.weights import save_heads
from tryon.training.loop import Objective
from tryon.training.perception.migration import migrated_state
from tryon.training.perception.regions import PIECES, affinity_loss, dice_loss, impurity_loss

PALETTE = np.array([
    (255, 255, 255), (120, 60, 0), (255, 120, 0), (255, 0, 0), (0, 60, 255), (200, 0, 255), (0, 0, 90), (0, 220, 220),
    (0, 110, 110), (90, 90, 90), (255, 220, 0), (0, 200, 0), (255, 120, 160), (170, 255, 0), (255, 255, 170),
])  # fmt: skip
HELD_OUT = 24  # views at the start of each table
CHEST = 0.55  # of the way from the neck to the pelvis
# Cloth that is missed stays in a try-on as a scrap, and a hand or a bag that is missed is painted over.
COSTLY, COST = CLOTH | one_of(FineLabel.HAND, FineLabel.CARRIED), 1.5
SHARES = {"close": 0.35, "full": 0.2, "tall": 0.12, "wide": 0.05, "garment": 0.55}  # of the batch size


class PerceptionObjective(Objective):
    name = "perception"
    model: Heads

    def __init__(self, sets: dict[str, list[Table]], heads: Heads) -> None:
        """`sets` has the tables of each framing."""
        super().__init__()
        self.model = heads
        self.held, self.sets = {}, {}
        for framing, parts in sets.items():
            cuts = [min(HELD_OUT, tables.length(table) // 2) for table in parts]
            self.held[framing] = tables.joined(
                [tables.take(t, torch.arange(n)) for t, n in zip(parts, cuts, strict=True)]
            )
            self.sets[framing] = [
                {name: rows[n:] for name, rows in t.items()} for t, n in zip(parts, cuts, strict=True)
            ]

    def batch(self, size: int) -> Table:
        batch: Table = {}
        for framing, parts in self.sets.items():
            lengths = torch.tensor([float(tables.length(table)) for table in parts])
            chosen = lengths.multinomial(max(1, round(size * SHARES[framing])), replacement=True)
            rows = tables.joined([tables.draw(parts[n], 1) for n in chosen])
            batch |= {f"{framing}.{name}": column for name, column in rows.items()}
        return batch

    def forward(self, batch: Table) -> dict[str, Tensor]:
        losses: Table = defaultdict(lambda: torch.zeros(()))
        for framing in self.sets:
            views = {name.split(".")[1]: column for name, column in batch.items() if name.startswith(f"{framing}.")}
            is_garment, share = framing == "garment", SHARES[framing]
            found = _garment_losses(self.model, views) if is_garment else _person_losses(self.model, views, share)
            for name, loss in found.items():
                losses[name] = losses[name] + loss
        return dict(losses)

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        device, rows, scores = next(model.parameters()).device, [], {}
        for framing, held in self.held.items():
            views = {name: column.to(device) for name, column in held.items()}
            logits, *_ = _outputs(model, views, signed(views["pixels"]))
            found, known = _log_probs(_at_points(logits, views), framing).argmax(1), views["targets"] != ANY
            right = allowed(views["targets"], len(FineLabel)).gather(1, found[:, None])[:, 0]
            scores[f"{framing} accuracy"] = float(right[known].float().mean())
            shown = slice(None, None, max(1, len(logits) // 10))
            labels = _log_probs(logits[shown], framing).argmax(1).cpu().numpy()
            rows.append([tinted(*view) for view in zip(held["pixels"][shown].numpy(), labels, strict=True)])
        return contact_sheet(rows), scores

    def export(self, model: Any, path: Path) -> None:
        save_heads(path, model)

    def migrated(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        return migrated_state(state, self.model.shapes)


def tinted(pixels: Array, labels: Array) -> Array:
    return 0.6 * pixels + 0.4 * resize(PALETTE[labels].astype(np.uint8), size_of(pixels))


def no_bottom_on_chest(views: Table) -> Tensor:
    """The targets. Labels may call a denim jacket jeans, or leave open which piece of a suit is the bottom."""
    neck, pelvis = views["joints"][:, Joint.NECK, None], views["joints"][:, Joint.PELVIS, None]
    upright = (neck[..., 2] > 0) & (pelvis[..., 2] > 0) & (pelvis[..., 1] > neck[..., 1])
    on_chest = upright & (views["points"][..., 1] < neck[..., 1].lerp(pelvis[..., 1], CHEST))
    targets, bottom = views["targets"], int(one_of(FineLabel.BOTTOM))
    instead = torch.where(targets == bottom, int(one_of(FineLabel.OUTER, FineLabel.TOP, FineLabel.DRESS)), targets)
    return torch.where(on_chest & (targets != ANY), instead & ~bottom, targets)


def _garment_losses(heads: Heads, views: Table) -> Table:
    logits, kinds, on_sale = _outputs(heads, views, _faded(views["pixels"]))
    log_probs, targets = part_log_probs(_at_points(logits, views)), views["targets"]
    on_sale = partial_nll(on_sale.log_softmax(1), views["on_sale"])
    return {
        "parts": 3 * partial_nll(log_probs, targets).mean(),
        "pieces": 0.7 * dice_loss(log_probs, targets, PIECES),
        "kind": 0.1 * (partial_nll(kinds.log_softmax(1), views["kinds"]) + on_sale).mean(),
    }


def _person_losses(heads: Heads, views: Table, share: float) -> Table:
    seen, targets = PersonOutput(*_outputs(heads, views, _faded(views["pixels"]))), no_bottom_on_chest(views)

    def sample(maps: Tensor, every: int) -> tuple[Tensor, Tensor]:
        chosen = slice(int(torch.randint(every, ())), None, every)
        return remap(maps, views["points"][:, None, chosen])[:, :, 0], targets[:, chosen]

    (logits, wanted), (unpooled, few) = sample(seen.labels, 2), sample(seen.unpooled, 4)
    log_probs, wrists = label_log_probs(logits), views["joints"][:, WRISTS, 2]
    losses = {
        "labels": 2 * _label_loss(log_probs, wanted),
        "unpooled": _label_loss(label_log_probs(unpooled), few),
        "dice": dice_loss(log_probs, wanted),
        "impurity": 0.5 * impurity_loss(log_probs, wanted),
        "affinity": affinity_loss(*sample(seen.embedding, 16)),
        "joints": 0.6 * _joint_loss(seen.joints, views["joints"]),
        "behind": 0.5 * _probe_loss(seen.behind, torch.where(wrists > 0, wrists == poses.BEHIND, poses.UNKNOWN)),
        "seated": 0.1 * _probe_loss(seen.seated, views["seated"]),
        "away": 0.1 * _probe_loss(seen.away, views["away"]),
    }
    return {name: share * loss for name, loss in losses.items()}


def _label_loss(log_probs: Tensor, targets: Tensor) -> Tensor:
    return (partial_nll(log_probs, targets) * torch.where(targets & ~int(COSTLY) == 0, COST, 1.0)).mean()


def _probe_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """An unknown truth is free."""
    return F.binary_cross_entropy_with_logits(logits, truth.clamp(min=0), (truth >= 0).float())


def _outputs(heads: Heads, views: Table, pixels: Tensor) -> tuple[Tensor, ...]:
    head = heads.garment if "kinds" in views else heads.person
    return head(views["features"].permute(0, 3, 1, 2).float(), views["cls_token"], pixels)


def _log_probs(logits: Tensor, framing: str) -> Tensor:
    return part_log_probs(logits) if framing == "garment" else label_log_probs(logits)


def _at_points(logits: Tensor, views: Table) -> Tensor:
    """(B, C, N). Read between the cells, so that the loss places an edge within one."""
    return remap(logits, views["points"][:, None])[:, :, 0]


def _faded(pixels: Tensor) -> Tensor:
    """Less contrast at random, so that the heads learn faint edges such as white on light grey."""
    gain, level = torch.rand(2, len(pixels), 1, 1, 1, device=pixels.device)
    gain = (0.4 + 1.5 * gain).clamp(max=1)
    return signed(pixels) * gain + (1 - gain) * (2 * level - 1)


def _joint_loss(logits: Tensor, joints: Tensor) -> Tensor:
    """Cross-entropy against a small blob at each joint, or against "not in the picture". An unknown one is free."""
    rows, columns = logits.shape[-2:]
    offsets = (
        (grid(rows, columns, logits.device) - joints[..., None, None, :2]) * joints.new_tensor([columns, rows]) / 2
    )
    blob = (-offsets.square().sum(-1) / (2 * 0.6**2)).flatten(2).softmax(-1)
    present = ((joints[..., 2:] > 0) & (joints[..., :2].abs() < 1).all(-1, keepdim=True)).float()
    target = F.pad(blob * present, (0, 1)) + F.pad(1 - present, (rows * columns, 0))
    return -((target * joint_log_probs(logits)).sum(-1) * (joints[..., 2] >= 0)).mean()
