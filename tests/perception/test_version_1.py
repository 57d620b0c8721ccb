"""Heads, sets and runs from before version 2 of the heads."""

from pathlib import Path

import pytest
import torch

from tryon.cli import main
from tryon.datasets.targets import one_of
from tryon.io import checkpoints
from tryon.io.photos import read_pixels
from tryon.perception import Perception
from tryon.perception.heads import FineLabel, Joint, Label
from tryon.training.perception import data

HEADS = Path(__file__).with_name("version-1.safetensors")


def test_the_heads_still_see(model, person, examples):
    old = Perception(model.perception.encoder, HEADS)
    photo = read_pixels(person)
    new = model.perception.subject(photo)
    seen = old.look(photo, new.box)
    assert (seen.probs.argmax(-1) == new.probs.argmax(-1)).mean() > 0.95
    assert {Label.FACE, Label.HAND, Label.UPPER, Label.LOWER} <= set(seen.probs.argmax(-1).flat)
    assert abs(seen.joints - new.joints)[: Joint.LEFT_KNEE, :2].max() < 40
    assert not seen.joints[Joint.LEFT_KNEE :, 2].round(3).any()
    jeans = read_pixels(examples / "garments" / "blue-jeans.jpg")
    assert old.cutout(jeans).category == "lower"
    assert abs(old.cutout(jeans).alpha.mean() - model.perception.cutout(jeans).alpha.mean()) < 0.02


@pytest.fixture
def old_set(tmp_path):
    def table(name, width, height, **columns):
        columns["pixels"] = torch.zeros(height, width, 3, dtype=torch.uint8)
        columns |= {"features": torch.ones(height // 14, width // 14, 384).half(), "summary": torch.ones(384)}
        rows = {key: torch.stack([column] * 2) for key, column in columns.items()}
        checkpoints.save(tmp_path / f"{name}-views.safetensors", "training set", rows)

    upper, unknown = (torch.full((192, 144), value, dtype=torch.uint8) for value in (Label.UPPER, 255))
    table("street", 252, 336, labels=upper, skin=unknown, joints=torch.zeros(11, 3))
    table("studio", 252, 336, labels=unknown, skin=torch.ones_like(upper), joints=torch.full((11, 3), 0.5))
    table("garments", 224, 224, mask=torch.ones(128, 128, dtype=torch.uint8), kind=torch.tensor(1))
    return tmp_path


def test_a_label_of_the_set_allows_each_finer_one(old_set):
    street, studio = data.read(old_set)["close"]
    assert (street["targets"] == one_of(FineLabel.TOP, FineLabel.OUTER)).all()
    assert (studio["targets"] == one_of(*range(FineLabel.TORSO), FineLabel.FACE)).all()
    assert (street["joints"][..., 2] < 0).all()
    assert (studio["joints"][..., 2] > 0).sum(1).tolist() == [11, 11]


def test_a_run_goes_on(old_set):
    heads, _ = checkpoints.load(HEADS, "perception")
    state = {copy + name: tensor.float() for copy in ("model.", "average.module.") for name, tensor in heads.items()}
    state["average.n_averaged"] = torch.tensor(5)
    checkpoints.save(old_set / "run" / "perception-state.safetensors", "training state", state, step=5)
    checkpoints.save(old_set / "run" / "perception.safetensors", "perception", heads)
    words = ["train", "perception", old_set, "-o", old_set / "run", "--steps", 6, "--batch-size", 1]
    assert main(list(map(str, words))) == 0
    trained, _ = checkpoints.load(old_set / "run" / "perception.safetensors", "perception")
    assert 0 < (trained[name := "person.segmenter.narrow.weight"] - heads[name]).abs().max() < 0.02
