"""The file that holds the heads."""

from pathlib import Path

import torch
from torch import Tensor

from tryon.io import checkpoints
from tryon.perception.heads import FINE_LABELS, KINDS, FineLabel, Heads, Kind, Label
from tryon.perception.segmenter import Shape

SHIPPED = checkpoints.SHIPPED / "perception.safetensors"
NEVER, UNLIKELY = -1e3, -4.0  # logits
NEWEST = "garment.on_sale.bias"  # a tensor that no earlier version has
VERSION_1 = {
    "person": Shape(layers=1, width=96, blocks=0, middle=48, cells=4),
    "garment": Shape(layers=1, width=48, blocks=0, middle=48, cells=4),
}


def save_heads(path: Path, heads: Heads) -> None:
    checkpoints.save_weights(path, "perception", heads, shapes=heads.shapes)


def load_heads(path: Path) -> Heads:
    tensors, settings = checkpoints.load(path, "perception")
    heads = Heads(settings.get("shapes", VERSION_1))
    heads.load_state_dict(migrated(tensors, heads.shapes))
    return heads


def migrated(old: dict[str, Tensor], shapes: dict[str, Shape]) -> dict[str, Tensor]:
    """The tensors of any version, for heads of these shapes. A layer that was added since does nothing."""
    if NEWEST in old:
        return old
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        new = Heads(shapes).state_dict()
    for probe in ("person.away.1", "person.behind"):
        new[f"{probe}.weight"].zero_()
        new[f"{probe}.bias"].fill_(UNLIKELY)
    new = new | old if "garment.outline.bias" in old else _from_version_1(old, new)
    (kind, outline), worn = ("garment.kind.1", "garment.outline"), slice(Kind.OTHER)  # these said what is on sale
    new["garment.on_sale.weight"] = torch.cat([new[f"{kind}.weight"], new[f"{outline}.weight"]], 1)[worn].float()
    new["garment.on_sale.bias"] = (new[f"{kind}.bias"].float() + new[f"{outline}.bias"])[worn]
    return new


def _from_version_1(old: dict[str, Tensor], new: dict[str, Tensor]) -> dict[str, Tensor]:
    """Version 1 had fewer outputs. Each becomes the first of those that replace it, and the others never win."""
    labels = [FINE_LABELS[label][0] for label in list(Label)[: Label.SKIN]]
    skin = [FineLabel.TORSO, *(1 + FINE_LABELS[label][0] for label in list(Label)[Label.SKIN :])]
    outputs: dict[str, list[int]] = {
        "person.segmenter.guess": [*labels, *skin],
        "person.segmenter.fine.2": [4 * output + cell for output in (*labels, *skin) for cell in range(4)],
        "person.joints.1": list(range(len(old["person.joints.1.bias"]))),
        "garment.segmenter.guess": [0],
        "garment.segmenter.fine.2": list(range(4)),
        "garment.kind.1": [*(kinds[0] for kinds in KINDS.values()), Kind.OTHER],
    }
    tensors = new | old
    tensors["person.seated.1.bias"].fill_(NEVER)
    for layer, rows in outputs.items():
        for name, rest in ((f"{layer}.weight", 0.0), (f"{layer}.bias", NEVER)):
            tensors[name] = new[name].fill_(rest)
            tensors[name][rows] = old[name].float()
    return tensors
