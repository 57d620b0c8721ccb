"""The data, training and evaluation commands, on a tiny set made from the example photos."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from tryon import TryOn, checkpoints
from tryon.backbones.lite import layout
from tryon.cli import main
from tryon.imaging import Box, resize, size_of
from tryon.layers import grid, sample
from tryon.perception.heads import Joint
from tryon.photos import read_pixels
from tryon.training import tables
from tryon.training.lite import data
from tryon.training.lite.alignment import align
from tryon.training.lite.examples import Examples
from tryon.training.sources import BODY_25_JOINTS

CLASSES = ["null", "hair", "top", "pants", "dress", "bag", "skin"]


def command(*words):
    assert main(list(map(str, words))) == 0


@pytest.fixture(scope="module")
def photos(model, examples, tmp_path_factory):
    """Each pair is an example person whom the shipped model has dressed."""
    root, keypoints = tmp_path_factory.mktemp("photos"), {}

    def write(pixels, path):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / path)

    people, garments = (sorted((examples / name).glob("*.jpg"))[:4] for name in ("people", "garments"))
    for n, (person, garment) in enumerate(zip(people, garments, strict=True)):
        dressed = np.array(model(person, garment, "upper", seed=0).image)
        for split in ("train", "val"):
            write(dressed, f"viton-hd/{split}/image/p{n}.png")
            write(read_pixels(garment), f"viton-hd/{split}/cloth/p{n}.png")
        body = np.zeros((25, 3))
        body[BODY_25_JOINTS] = model.perception.subject(dressed).joints / (*size_of(dressed), 1)
        keypoints[f"p{n}"] = body.tolist()
        photo = read_pixels(person)
        shares = model.perception.look(photo, Box(0, 0, *size_of(photo))).shares
        write(photo, f"street/image/s{n}.png")
        write(resize(shares, size_of(photo)).argmax(-1).clip(max=6).astype(np.uint8), f"street/label/s{n}.png")
        write(read_pixels(garment), f"home-garments/shirt/h{n}.png")
    (root / "viton-hd/keypoints.json").write_text(json.dumps(keypoints))
    (root / "street/classes.json").write_text(json.dumps(CLASSES))
    return root


@pytest.fixture(scope="module")
def lite_set(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    command("data", "lite", photos, "-o", folder)
    return folder


def test_fitted_coordinates_stay_on_the_garment_and_keep_left_from_right(lite_set):
    pairs, _ = data.read(lite_set)
    dressing = pairs["map"].float()
    cloth, left, right = dressing[:, layout.CLOTH] > 0.5, *(dressing[:, layout.LIMBS] > 0.5).unbind(1)
    alpha = sample(pairs["garment_pixels"][:, None, ..., 3], dressing[:, :2].permute(0, 2, 3, 1))[:, 0]
    assert (alpha[cloth & ~left & ~right] > 127).float().mean() > 0.9
    assert dressing[:, 2][cloth & left].mean() < -0.3 < 0.3 < dressing[:, 4][cloth & right].mean()


def test_a_stand_in_is_warped_onto_the_wearers_joints(lite_set):
    wearers, _ = data.read(lite_set)
    others = tables.take(wearers, torch.arange(4).roll(1))
    others["joints"][..., 0] += 0.125
    others["labels"] = others["labels"].roll(6, 2)
    here, there = (
        people["joints"][:, None, [Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER], :2] for people in (wearers, others)
    )
    moved = here + sample(align(wearers, others), here).permute(0, 2, 3, 1)
    assert (moved - there).abs().mean() < 0.5 * (here - there).abs().mean()


def test_mirrored_examples_keep_prints_and_sleeves_in_order(lite_set):
    torch.manual_seed(0)
    dressing = Examples(lite_set).draw(16)["map"]
    x = grid(layout.ROWS, layout.COLUMNS)[..., 0]
    for one in dressing:
        cloth = one[layout.CLOTH] > 0
        left, right = (one[layout.LIMBS] > 0) & cloth
        assert torch.corrcoef(torch.stack([x[cloth], one[0][cloth]]))[0, 1] > 0.8
        assert x[left].mean() < x[right].mean()
        assert one[2][left].mean() < 0 < one[4][right].mean()


def test_trained_weights_and_their_oano_load(lite_set, person, garment, tmp_path):
    command("train", "lite", lite_set, "-o", tmp_path, "--steps", 2, "--batch-size", 2)
    weights, oano = tmp_path / "lite.safetensors", tmp_path / "oano.safetensors"
    command("train", "oano", lite_set, "-o", tmp_path, "--steps", 2, "--batch-size", 1, "--weights", weights)
    assert {"lite-000002.png", "oano-000002.png"} <= {path.name for path in tmp_path.iterdir()}
    trained = TryOn.load("lite", weights=weights, oano_weights=oano)
    assert trained.oano.gain.weight.abs().sum() > 0
    assert trained(person, garment).image.size == Image.open(person).size


def test_perception_trains(photos, tmp_path):
    command("data", "perception", photos, "-o", tmp_path)
    command("train", "perception", tmp_path, "-o", tmp_path, "--steps", 2, "--batch-size", 2)
    tensors, _ = checkpoints.load(tmp_path / "perception.safetensors", "perception")
    assert tensors["person.joints.0.second.weight"].abs().sum() > 0  # it starts at zero


def test_evaluation_writes_scores_and_sheets(photos, tmp_path):
    command("eval", photos, "-o", tmp_path, "--limit", 3, "--paired")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert (scores["pairs"], scores["refused"]) == (3, 0)
    assert scores["colour"] < 25
    assert 0 < scores["paired distance, 6 steps"] < 0.5
    assert (tmp_path / "swaps-00.png").exists()


def test_a_folder_without_photos_is_named(tmp_path, capsys):
    assert main(["data", "lite", str(tmp_path), "-o", str(tmp_path / "set")]) == 1
    assert "has no photos" in capsys.readouterr().err
