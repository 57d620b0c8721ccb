"""A command that is run again into its folder. The model is the miniature FLUX."""

import json
import shutil

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tryon.cli import main, options
from tryon.datasets import triplets
from tryon.evaluation import report
from tryon.io import checkpoints
from tryon.io.photos import read_pixels


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def all_of(folder):
    return {triplet.name: triplet for split in triplets.SPLITS for triplet in triplets.read(folder, split)}


@pytest.fixture
def tryon(flux, monkeypatch, capsys):
    monkeypatch.setattr(options, "load_model", lambda *_, **__: flux)
    return lambda *words: (main(list(map(str, words))), capsys.readouterr().err)


@pytest.fixture
def refused(tryon):
    def refused(cause, folder, *words):
        before = contents(folder)
        status, error = tryon(*words, "-o", folder)
        assert status == 1
        assert cause in error
        assert contents(folder) == before

    return refused


@pytest.fixture
def shop(dress_code, tmp_path):
    return shutil.copytree(dress_code, tmp_path / dress_code.name)


@pytest.fixture(params=["now", "0.3"])
def made(request, flux_triplets, tmp_path):
    """A copy of the set, as this release or the last one writes it."""
    folder = shutil.copytree(flux_triplets, tmp_path / "set")
    for split in triplets.SPLITS if request.param == "0.3" else []:
        rows = [json.loads(line) for line in (folder / split / "metadata.jsonl").read_text().splitlines()]
        for row in rows:
            old = {k: v for k, v in json.loads(row["made_with"]).items() if k not in ("version", "perception_weights")}
            base, adapter = old["weights"].split("+")
            row["made_with"], text = json.dumps(old | {"weights": f"{base[:12]}+{adapter}"}), PngInfo()
            text.add_text("tryon", row["made_with"])
            text.add_text("triplet", json.dumps({name: row[name] for name in ("who", "category", "wears")}))
            for role in triplets.PICTURES:
                path = folder / split / row[f"{role}_file_name"]
                Image.fromarray(read_pixels(path)).save(path, pnginfo=text if role == "person" else None)
        (folder / split / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def test_a_set_of_the_users_own_is_left_alone(refused, dress_code, tmp_path):
    row = {f"{role}_file_name": f"{role}.jpg" for role in triplets.PICTURES} | {"category": "upper"}
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / "metadata.jsonl").write_text(json.dumps(row))
    refused("metadata.jsonl is in the way", tmp_path, "data", "triplets", dress_code, "--steps", 6)


def test_an_edited_line_is_left_alone(refused, dress_code, made):
    path = made / "test" / "metadata.jsonl"
    path.write_text(path.read_text().replace('"who"', '"note": "mine", "who"', 1))
    refused("metadata.jsonl is in the way", made, "data", "triplets", dress_code, "--steps", 6)


def test_another_picture_under_a_triplets_name_is_left_alone(refused, dress_code, made):
    triplet = triplets.read(made, "test")[0]
    triplet.person.unlink()
    Image.new("RGB", (40, 40)).save(triplet.target)
    refused("target.png is in the way", made, "data", "triplets", dress_code, "--steps", 6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(["--steps", 7], "steps was 6, and is now 7"), (["--seed", 1], "seed was 0"), (["--oano"], "oano was False")],
)
def test_other_settings_are_refused(refused, dress_code, made, change, cause):
    refused(cause, made, "data", "triplets", dress_code, "--steps", 6, *change)


def test_a_renamed_catalogue_or_a_lower_limit_changes_nothing(tryon, shop, made):
    before = contents(made)
    renamed = shop.rename(shop.with_name("autumn-2"))
    for limit in (99, 2):
        assert tryon("data", "triplets", renamed, "-o", made, "--steps", 6, "--limit", limit)[0] == 0
        assert contents(made) == before


def test_changed_photos_are_made_again_and_the_rest_is_kept(tryon, shop, made):
    before, images = contents(made), shop / "dresses" / "images"
    rows = [json.loads(line) for name in before if name.endswith(".jsonl") for line in before[name].splitlines()]
    for name in ("000000_0.jpg", "000002_1.jpg"):
        Image.open(images / name).rotate(180).save(images / name)
    (images / "000004_0.jpg").unlink()
    assert tryon("data", "triplets", shop, "-o", made, "--steps", 6)[0] == 0
    after, now = contents(made), all_of(made)
    assert (len(now), len(after)) == (13, len(before) - 3)
    assert (read_pixels(now["DressCode-dresses-000000"].target) == read_pixels(images / "000000_0.jpg")).all()
    assert (read_pixels(now["DressCode-dresses-000002"].garment) == read_pixels(images / "000002_1.jpg")).all()
    for row in (row for row in rows if row["name"] in now):
        name = now[row["name"]].person.relative_to(made).as_posix()
        stale = row["who"] in ("000000", "000002") or row["wears"].endswith(("000002", "000004"))
        assert (after[name] != before[name]) == stale


def test_another_catalogue_of_the_same_name_removes_nothing(refused, shop, made):
    for path in list(shop.glob("*/images/*")):
        path.rename(path.with_name(f"9{path.name}"))
    refused("most of their photos are not in this one", made, "data", "triplets", shop, "--steps", 6)


def test_noise_pairs_follow_their_triplets(tryon, refused, flux_triplets, flux_options, tmp_path):
    folder, pairs = shutil.copytree(flux_triplets, tmp_path / "set"), tmp_path / "pairs"
    words = "data", "noise", folder, "--limit", 1, *flux_options
    assert tryon(*words, "-o", pairs)[0] == 0
    (old,) = pairs.iterdir()
    target = triplets.read(folder, "train")[0].target
    Image.open(target).rotate(180).save(target)
    assert tryon(*words, "-o", pairs)[0] == 0
    (new,) = pairs.iterdir()
    assert new != old
    metadata = folder / "train" / "metadata.jsonl"
    metadata.write_text(metadata.read_text().split("\n", 1)[1])
    refused("which this set does not have", pairs, *words)


def test_a_lora_is_resumed_only_with_the_same_inputs(tryon, refused, flux_triplets, mini, other_base, tmp_path):
    folder, run = shutil.copytree(flux_triplets, tmp_path / "set"), tmp_path / "run"
    words = "train", "idt", folder, "--model", "flux", "--base", mini["base"], "--steps", 1, "--batch-size", 1
    assert tryon(*words, "-o", run)[0] == 0
    refused("learning rate was", run, *words, "--learning-rate", 0.5)
    refused("weights was", run, *words, "--base", other_base)
    refused("clean garment was", run, *words, "--clean-garment")
    refused("other inputs", run, *words, "--adapter", run / "idt.safetensors")
    assert tryon(*words, "-o", run, "--steps", 2, "--pass-size", 1)[0] == 0
    assert checkpoints.settings_of(run / "idt-state.safetensors")["step"] == 2
    target = triplets.read(folder, "train")[0].target
    Image.open(target).rotate(180).save(target)
    refused("data was", run, *words, "--steps", 3)


def test_an_evaluation_replaces_only_an_earlier_one_and_does_so_whole(
    tryon, refused, flux_triplets, tmp_path, monkeypatch
):
    def full(*_, **__):
        raise OSError("No space left on device")

    words = "eval", flux_triplets, "--steps", 6, "--limit", 2
    (tmp_path / "tables.md").write_text("mine")
    refused("tables.md is in the way", tmp_path, *words)
    (tmp_path / "tables.md").rename(tmp_path / "notes.md")
    assert tryon(*words, "-o", tmp_path)[0] == tryon(*words, "-o", tmp_path, "--starts", "halved")[0] == 0
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["paired distance, 6 steps, halved"] != scores["paired distance, 6 steps"]
    assert (tmp_path / "notes.md").read_text() == "mine"
    monkeypatch.setattr(report, "save_sheets", full)
    refused("No space", tmp_path, *words)
