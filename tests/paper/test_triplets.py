import json
import shutil

import datasets
import numpy as np
import pytest
from PIL import Image

from tryon import TryOnError
from tryon.cli import main
from tryon.datasets import triplets
from tryon.io.photos import read_pixels


def rows_of(folder, split):
    return [json.loads(line) for line in (folder / split / "metadata.jsonl").read_text().splitlines()]


def test_the_input_is_generated_and_the_target_is_the_real_photo(lite_triplets, catalogue, model):
    row, triplet = rows_of(lite_triplets, "train")[0], triplets.read(lite_triplets, "train")[0]
    own, other = (row[name].rsplit("-", 1)[1] for name in ("name", "wears"))
    assert own != other
    assert np.array_equal(read_pixels(triplet.target), read_pixels(catalogue / "image" / f"{own}.png"))
    assert np.array_equal(read_pixels(triplet.garment), read_pixels(catalogue / "cloth" / f"{own}.jpg"))
    again = model(
        triplet.target, catalogue / "cloth" / f"{other}.jpg", "upper", seed=json.loads(row["made_with"])["seed"]
    )
    assert np.array_equal(read_pixels(triplet.person), again.image)


def test_the_split_is_seventy_thirty_and_shares_no_person_or_garment(flux_triplets):
    train, test = (rows_of(flux_triplets, split) for split in triplets.SPLITS)
    assert (len(train), len(test)) == (10, 4)
    for field in ("who", "wears"):
        assert not {row[field] for row in train} & {row[field] for row in test}
    assert {(row["category"], "dresses" in row["wears"]) for row in train} == {("dress", True), ("lower", False)}


def test_datasets_loads_a_set(lite_triplets, tmp_path):
    loaded = datasets.load_dataset("imagefolder", data_dir=lite_triplets, cache_dir=tmp_path)
    assert loaded.num_rows == {"train": 5, "test": 2}
    row = loaded["test"][0]
    assert row["category"] == "upper"
    assert isinstance(row["garment"], Image.Image)
    assert row["person"].size == row["target"].size


def test_it_resumes_and_names_a_bad_file(command, lite_triplets, catalogue, tmp_path, capsys):
    folder, shop = shutil.copytree(lite_triplets, tmp_path / "set"), tmp_path / catalogue.parent.name / "shop"
    shutil.copytree(catalogue, shop)
    (shop / "image" / "broken.jpg").write_text("not a picture")
    shutil.copy(shop / "cloth" / "00000_00.jpg", shop / "cloth" / "broken.jpg")
    lost, *kept = sorted(folder.glob("*/*-person.png"), reverse=True)
    lost.unlink()
    times = [path.stat().st_mtime_ns for path in kept]
    command("data", "triplets", shop, "-o", folder, "--model", "lite")
    assert "'broken.jpg' is not a picture" in capsys.readouterr().err
    assert [path.stat().st_mtime_ns for path in kept] == times
    assert sum(len(triplets.read(folder, split)) for split in triplets.SPLITS) == 7


def test_an_unknown_layout_is_named(tmp_path, capsys):
    assert main(["data", "triplets", str(tmp_path), "-o", str(tmp_path / "set")]) == 1
    assert "neither VITON-HD's layout" in capsys.readouterr().err


def test_metadata_is_read_as_editors_save_it_or_its_fault_is_named(lite_triplets, tmp_path):
    row, path = rows_of(lite_triplets, "test")[0], tmp_path / "test" / "metadata.jsonl"
    path.parent.mkdir()
    path.write_bytes(b"\xef\xbb\xbf" + json.dumps(row).encode() + b"\r\n\r\n")
    assert [triplet.name for triplet in triplets.read(tmp_path, "test")] == [row["name"]]
    for line, cause in [
        (json.dumps(row | {"version": 99}), "newer release"),
        (json.dumps(row | {"category": "hat"}), "category 'hat'"),
        (json.dumps(row | {"prompt": 5}), "prompt that is not text"),
        ('{"category": "upper"}', "lacks 'person_file_name'"),
        ("{oops", "not a JSON object"),
    ]:
        path.write_text("\n" + line)
        with pytest.raises(TryOnError, match=f"Line 2 .*{cause}"):
            triplets.read(tmp_path, "test")
