"""The data, training and evaluation commands, on a tiny set made from the example photos."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tryon import TryOn
from tryon.backbones.lite import layout
from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.layout import Dressing
from tryon.backbones.lite.model import WEIGHTS
from tryon.backbones.lite.network import DressingNetwork
from tryon.backbones.lite.painter import Painter
from tryon.backbones.lite.registration import fit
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
from tryon.perception.matting import Matting
from tryon.training import recipes
from tryon.training.lite.alignment import align, is_top
from tryon.training.lite.examples import Examples
from tryon.training.lite.prompts import FRAMES, WORDINGS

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


def pieces_of(batch):
    """(B, 3, H, W) masks, and the coordinates."""
    dressing = Dressing.of(batch["map"], batch["drape"])
    return dressing.alphas(batch["garment_pieces"].permute(0, 3, 1, 2) / 255) > 0.5, dressing.coordinates


def test_a_fit_moves_the_drape_onto_the_worn_garment(pairs):
    pieces, worn = pairs["garment_pieces"].permute(0, 3, 1, 2) / 255, is_top(pairs["labels"])
    pairs["drape"][:, 0:6:2] += 0.1

    def iou(coordinates):
        cloth = layout.warped_pieces(pieces, coordinates).amax(1) > 0.5
        return (cloth & worn).sum() / (cloth | worn).sum()

    assert iou(fit(pairs)["coordinates"]) > max(0.8, iou(pairs["drape"]) + 0.05)


@pytest.mark.parametrize("name", ["drawn-tops", "bottoms", "dresses"])
def test_a_drawn_garment_is_laid_on_its_wearer_the_right_way_up(parts, name):
    masks, coordinates = pieces_of(parts[name].make(parts[name].training, vary=False))
    for body, at in zip(masks[:, 0], coordinates, strict=True):
        for axis in (0, 1):
            places = grid(layout.ROWS, layout.COLUMNS)[..., axis]
            assert torch.corrcoef(torch.stack([places[body], at[axis][body]]))[0, 1] > 0.8


def test_a_set_without_drapes_trains_a_network_of_version_1(lite_set, tmp_path):
    for path in lite_set.glob("*.safetensors"):
        table = {name: x for name, x in tables.read(path).items() if name not in ("drape", "garment_pieces")}
        table |= {"map": torch.cat([table["map"], table["map"][:, -2:]], 1)} if "map" in table else {}
        table |= {"joints": table["joints"][:, :11]} if "joints" in table else {}
        checkpoints.save(tmp_path / path.name.replace("drawn-", ""), tables.KIND, table)
    (tmp_path / "tops.safetensors").unlink()
    command("train", "lite", tmp_path, "-o", tmp_path / "run", "--steps", 1, "--batch-size", 4)
    assert DressingNetwork.load(tmp_path / "run" / "lite.safetensors")[0].channels == layout.UNDRAPED


def test_a_set_of_tops_alone_still_trains(lite_set, tmp_path):
    for name in ("pairs", "maps", "street"):
        (tmp_path / f"{name}.safetensors").symlink_to(lite_set / f"{name}.safetensors")
    examples = Examples(tmp_path)
    assert examples.categories == ["upper"]
    assert len(examples.draw(3)["target"]) == 3


def test_no_trained_wording_is_used_in_evaluation():
    trained = {frame.format(phrase) for frame in FRAMES for group in WORDINGS.values() for phrase in group.split("|")}
    assert not trained & {prompt for pair in LOOSE_AND_TUCKED for prompt in pair}
    assert not trained & {wording for wording, *_ in (steering.HEMS | steering.CUFFS | steering.LENGTHS).values()}


def test_a_stand_in_is_warped_onto_the_wearers_joints(pairs):
    wearers = pairs | {"bulky": torch.zeros(4, dtype=torch.bool), "joints": pairs["joints"][:, : Joint.LEFT_KNEE]}
    others = tables.take(wearers, torch.arange(4).roll(1))
    others["joints"][..., 0] += 0.125
    others["labels"] = others["labels"].roll(6, 2)
    here, there = (
        people["joints"][:, None, [Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER], :2] for people in (wearers, others)
    )
    moved = here + remap(align(wearers, others), here).permute(0, 2, 3, 1)
    assert (moved - there).abs().mean() < 0.5 * (here - there).abs().mean()


def test_mirrored_examples_keep_prints_and_sleeves_in_order(parts):
    torch.manual_seed(0)
    x = grid(layout.ROWS, layout.COLUMNS)[..., 0]
    for (body, left, right), at in zip(*pieces_of(parts["pairs"].make(torch.arange(16) % 4)), strict=True):
        assert torch.corrcoef(torch.stack([x[body], at[0][body]]))[0, 1] > 0.8
        assert x[left].mean() < x[right].mean()
        assert at[2][left].mean() < 0 < at[4][right].mean()


def test_the_painter_trains(training_photos, tmp_path):
    command("data", "painter", training_photos, "-o", tmp_path)
    command("train", "painter", tmp_path, "-o", tmp_path, "--steps", 2, "--batch-size", 2)
    painter = Painter.load(tmp_path / "painter.safetensors")
    assert all(layer.weight.abs().sum() > 0 for layer in (painter.head[-1], painter.fitter[-1]))  # they start at zero


def test_the_matting_network_trains(training_photos, tmp_path):
    command("data", "matting", training_photos, "-o", tmp_path)
    command("train", "matting", tmp_path, "-o", tmp_path, "--steps", 2, "--batch-size", 8)
    assert Matting.load(tmp_path / "matting.safetensors").head.weight.abs().sum() > 0  # it starts at zero


def test_the_scale_is_fitted_to_the_labelled_hems(model, training_photos, tmp_path, monkeypatch):
    (tmp_path / "hems.json").write_text(json.dumps({"p1": 1.6}))
    monkeypatch.setattr("tryon.training.lite.scale.HEMS", tmp_path / "hems.json")
    command("train", "scale", training_photos, "-o", tmp_path)
    weight = checkpoints.load(tmp_path / "scale.safetensors", "scale")[0]["weight"]
    monkeypatch.setattr("tryon.backbones.lite.scale._probe", lambda: weight)
    cutout = model.perception.cutout(read_pixels(training_photos / "viton-hd" / "train" / "cloth" / "p1.png"), "upper")
    assert Garment.of(cutout, "upper").hem == pytest.approx(1.6, abs=0.1)


def test_trained_weights_and_their_oano_load(lite_set, person, garment, tmp_path):
    command("train", "lite", lite_set, "-o", tmp_path, "--steps", 2, "--batch-size", 2)
    weights, oano = tmp_path / "lite.safetensors", tmp_path / "oano.safetensors"
    command("train", "oano", lite_set, "-o", tmp_path, "--steps", 2, "--batch-size", 1, "--weights", weights)
    assert {"lite-000002.png", "oano-000002.png"} <= {path.name for path in tmp_path.iterdir()}
    trained = TryOn.load("lite", weights=weights, oano_weights=oano)
    assert trained.card.categories == ("upper", "lower", "dress", "outer")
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
    assert 0.5 < scores["cut, top's length"] < 1.5
    assert not {"close-ups told apart", "realism"} & scores.keys()  # three cases are too few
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
