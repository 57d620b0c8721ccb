"""The data, training and evaluation commands, on a tiny set made from the example photos."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tryon import TryOn
from tryon.backbones.lite import layout
from tryon.backbones.lite.model import WEIGHTS
from tryon.cli import main
from tryon.compute.layers import grid, remap
from tryon.datasets import tables
from tryon.datasets.sources import BODY_25_JOINTS, Sources
from tryon.evaluation import steering
from tryon.evaluation.steering import LOOSE_AND_TUCKED
from tryon.imaging import Box, resize, size_of
from tryon.io import checkpoints
from tryon.io.photos import read_pixels
from tryon.perception.heads import Joint
from tryon.training import recipes
from tryon.training.lite import bottoms
from tryon.training.lite.alignment import align
from tryon.training.lite.data import read
from tryon.training.lite.examples import Examples
from tryon.training.lite.legs import plain_legs
from tryon.training.lite.prompts import FRAMES, WORDINGS, Style

CLASSES = ["null", "hair", "top", "pants", "dress", "bag", "skin"]


def command(*words):
    assert main(list(map(str, words))) == 0


@pytest.fixture(scope="module")
def training_photos(model, examples, tmp_path_factory):
    """Each pair is an example person whom the shipped model has dressed."""
    root, keypoints = tmp_path_factory.mktemp("photos"), {}

    def write(pixels, path):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / path)

    people = sorted((examples / "people").glob("*.jpg"))[:4]
    tops = "denim-jacket", "grey-sweatshirt", "leather-jacket", "oxford-shirt"
    garments = [examples / "garments" / f"{name}.jpg" for name in tops]
    for n, (person, garment) in enumerate(zip(people, garments, strict=True)):
        dressed = np.array(model(person, garment, "upper", seed=0).image)
        for split in ("train", "val"):
            write(dressed, f"viton-hd/{split}/image/p{n}.png")
            write(read_pixels(garment), f"viton-hd/{split}/cloth/p{n}.png")
        body = np.zeros((25, 3))
        body[BODY_25_JOINTS] = model.perception.full_length(dressed, model.perception.subject(dressed)).joints
        body /= (*size_of(dressed), 1)
        keypoints[f"p{n}"] = body.tolist()
        photo = read_pixels(person)
        probs = model.perception.look(photo, Box(0, 0, *size_of(photo))).probs
        write(photo, f"street/image/s{n}.png")
        write(resize(probs, size_of(photo)).argmax(-1).clip(max=6).astype(np.uint8), f"street/label/s{n}.png")
        write(read_pixels(garment), f"home-garments/shirt/h{n}.png")
    worn = {
        "pants": (examples / "garments" / "blue-jeans.jpg", "lower"),
        "skirt": (Path(__file__).with_name("pleated-skirt.jpg"), "lower"),
        "dress": (examples / "garments" / "floral-dress.jpg", "dress"),
    }
    for kind, (garment, category) in worn.items():  # these names fall in the training split
        write(read_pixels(garment), f"home-garments/{kind}/{kind}-1.png")
        dressed = model(examples / "people" / "woman-studio.jpg", garment, category, seed=0).image
        write(np.array(dressed), f"street/image/{kind}-1.png")
    (root / "street/tags.json").write_text(json.dumps({f"{kind}-1": [kind] for kind in worn}))
    (root / "viton-hd/keypoints.json").write_text(json.dumps(keypoints))
    (root / "street/classes.json").write_text(json.dumps(CLASSES))
    return root


@pytest.fixture(scope="module")
def lite_set(training_photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    command("data", "lite", training_photos, "-o", folder)
    return folder


@pytest.fixture(scope="module")
def parts(lite_set):
    return Examples(lite_set).parts


@pytest.fixture
def pairs(lite_set):
    return tables.read(lite_set / "pairs.safetensors") | tables.read(lite_set / "maps.safetensors")


def test_fitted_coordinates_stay_on_the_garment_and_keep_left_from_right(pairs):
    dressing = pairs["map"].float()
    cloth, left, right = dressing[:, layout.CLOTH] > 0.5, *(dressing[:, layout.LIMBS] > 0.5).unbind(1)
    alpha = remap(pairs["garment_pixels"][:, None, ..., 3], dressing[:, :2].permute(0, 2, 3, 1))[:, 0]
    assert (alpha[cloth & ~left & ~right] > 127).float().mean() > 0.9
    assert dressing[:, 2][cloth & left].mean() < -0.3 < 0.3 < dressing[:, 4][cloth & right].mean()


@pytest.mark.parametrize("name", ["bottoms", "dresses"])
def test_a_drawn_garment_is_laid_on_its_wearer_the_right_way_up(parts, name):
    part = parts[name]
    batch = part.make(part.training, vary=False)
    for dressing, garment in zip(batch["map"], batch["garment_pixels"], strict=True):
        cloth = (dressing[layout.CLOTH] > 0.5) & (dressing[layout.LIMBS] < 0).all(0)
        cloth = cloth if name == "dresses" else dressing[layout.CLOTH] > 0.5
        on_garment = remap(garment[None, None, ..., 3], dressing[None, :2].permute(0, 2, 3, 1))[0, 0] > 127
        assert on_garment[cloth].float().mean() > 0.6
        for axis in (0, 1):
            places = grid(layout.ROWS, layout.COLUMNS)[..., axis]
            assert torch.corrcoef(torch.stack([places[cloth], dressing[axis][cloth]]))[0, 1] > 0.8


def test_a_set_of_tops_alone_still_trains(lite_set, tmp_path):
    for name in ("pairs", "maps", "street"):
        (tmp_path / f"{name}.safetensors").symlink_to(lite_set / f"{name}.safetensors")
    examples = Examples(tmp_path)
    assert examples.categories == ["upper"]
    assert len(examples.draw(3)["target"]) == 3


def test_every_style_has_as_many_wordings_and_none_is_used_in_evaluation():
    assert len({len(WORDINGS[style].split("|")) for style in Style}) == 1
    trained = {frame.format(phrase) for frame in FRAMES for group in WORDINGS.values() for phrase in group.split("|")}
    assert not trained & {prompt for pair in LOOSE_AND_TUCKED for prompt in pair}


def test_a_stand_in_is_warped_onto_the_wearers_joints(pairs):
    wearers = pairs | {"bulky": torch.zeros(4, dtype=torch.bool)}
    others = tables.take(wearers, torch.arange(4).roll(1))
    others["joints"][..., 0] += 0.125
    others["labels"] = others["labels"].roll(6, 2)
    here, there = (
        people["joints"][:, None, [Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER], :2] for people in (wearers, others)
    )
    moved = here + remap(align(wearers, others), here).permute(0, 2, 3, 1)
    assert (moved - there).abs().mean() < 0.5 * (here - there).abs().mean()


def test_drawn_bottoms_follow_the_garments_length_and_flare(lite_set):
    _, legs = next(plain_legs(read(lite_set)[0][-1].people))

    def worn(length, flare):
        rows = np.arange(128)[:, None]
        alpha = (
            (abs(np.arange(128) - 63.5) < 15 + flare * (rows - 12).clip(0) / length) & (rows >= 5) & (rows < 5 + length)
        )
        cloth = bottoms.drawn(legs, alpha, bottoms.flat_length(alpha), has_legs=False)[layout.CLOTH] > 0
        return np.flatnonzero(cloth.any(1)).max(), cloth.sum(1).max()

    mini, pencil, flared = worn(30, 4), worn(55, 4), worn(55, 35)
    assert mini[0] + 12 < pencil[0] == pytest.approx(flared[0], abs=4)
    assert flared[1] > 1.3 * pencil[1]


def test_mirrored_examples_keep_prints_and_sleeves_in_order(parts):
    torch.manual_seed(0)
    dressing = parts["pairs"].make(torch.arange(16) % 4)["map"]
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
    assert trained.card.categories == ("upper", "lower", "dress")
    assert trained.oano.gain.weight.abs().sum() > 0
    assert trained(person, garment).image.size == size_of(read_pixels(person))


def test_perception_trains(training_photos, tmp_path):
    command("data", "perception", training_photos, "-o", tmp_path)
    command("train", "perception", tmp_path, "-o", tmp_path, "--steps", 2, "--batch-size", 2)
    tensors, _ = checkpoints.load(tmp_path / "perception.safetensors", "perception")
    assert tensors["person.joints.0.second.weight"].abs().sum() > 0  # it starts at zero


def test_evaluation_writes_scores_and_sheets(model, training_photos, tmp_path, monkeypatch):
    monkeypatch.setattr("tryon.datasets.sources.held_out", lambda *_: True)
    command("eval", training_photos, "-o", tmp_path, "--limit", 3, "--paired")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert (scores["pairs"], scores["refused"]) == (3, 0)
    assert scores["colour"] < 25
    assert 0 < scores["paired distance, 6 steps"] < 0.5
    assert scores["street pants, colour right"] > 0.5
    steered = steering.evaluate(model, Sources(training_photos, "val").pairs()[:3], tmp_path)
    assert scores["untucked is longer"] == steered["untucked is longer"]
    assert scores["auto category"] == 1
    assert (tmp_path / "swaps-00.png").exists()


def test_an_untucked_shirt_is_longer(model, examples, tmp_path):
    people, shirts = ("woman-studio", "woman-park", "woman-blazer"), ("oxford-shirt", "white-t-shirt", "paisley-shirt")
    pairs = [
        (examples / "people" / f"{person}.jpg", examples / "garments" / f"{shirt}.jpg")
        for person, shirt in zip(people, shirts, strict=True)
    ]
    assert steering.evaluate(model, pairs, tmp_path)["untucked is longer"] > 0.5


def test_lite_trains_from_scratch_for_as_long_as_the_docs_say(tmp_path):
    docs = (Path(__file__).parents[1] / "docs" / "training.md").read_text("utf-8")
    scratch, further = (recipes.lite(tmp_path, weights).plan.steps for weights in (None, WEIGHTS))
    assert f"{scratch:,} steps from scratch, and {further:,} from `--weights`" in docs


def test_a_folder_without_photos_is_named(tmp_path, capsys):
    assert main(["data", "lite", str(tmp_path), "-o", str(tmp_path / "set")]) == 1
    assert "has no photos" in capsys.readouterr().err
