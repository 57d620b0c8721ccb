"""`tryon data lite` run again into its folder. A table's rows are stand-ins that hold the photo's bytes."""

from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import save_file

from tryon import TryOnError
from tryon.datasets import tables
from tryon.datasets.sources import Sources
from tryon.io.storage import write_text
from tryon.training.lite import data

PHOTO = "viton-hd/train/image/a.jpg"


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Gives what each table that was made holds."""
    made = []

    def rows(sources, _):
        made.append((sources.root / PHOTO).read_text())
        return [{"x": torch.tensor(list(made[-1].encode()))}]

    for name in ("pair_rows", "street_rows", "figure_rows", "unpaired_garments"):
        monkeypatch.setattr(data.people, name, rows if name in ("pair_rows", "street_rows") else lambda *_: [])
    for name in ("true_maps", "altered_rows"):
        monkeypatch.setattr(data, name, lambda pairs: [{"y": pairs["x"][0]}])
    for name in (PHOTO, PHOTO.replace("image", "cloth")):
        write_text(tmp_path / "photos" / name, "one")

    def build(photos="photos", heads="a"):
        made.clear()
        data.build(Sources(tmp_path / photos), tmp_path, SimpleNamespace(weights=heads))
        return made

    return build


def test_tables_are_kept_until_the_photos_or_the_heads_change(build, tmp_path):
    assert build() == ["one", "one"]
    (tmp_path / "photos").rename(tmp_path / "moved")
    assert build("moved") == []
    write_text(tmp_path / "moved" / PHOTO, "two")
    assert build("moved") == ["two", "two"]
    assert bytes(tables.read(tmp_path / "maps.safetensors")["y"][0].tolist()) == b"two"
    assert build("moved", heads="b") == ["two", "two"]
    with pytest.raises(TryOnError, match="has no photos"):
        build("mistyped")
    assert build("moved", heads="b") == []


def test_a_table_of_version_1_opens_and_is_not_mixed_into_a_new_set(build, tmp_path):
    path = tmp_path / "dresses.safetensors"
    save_file({"x": torch.ones(1)}, path, {"kind": "training set", "version": "1", "settings": "{}"})
    assert tables.read(path) == {"x": 1}
    build()
    assert not path.exists()


def test_another_file_under_a_tables_name_is_left_alone(build, tmp_path):
    write_text(tmp_path / "tops.safetensors", "mine")
    with pytest.raises(TryOnError, match="tops.safetensors is in the way"):
        build()
    assert (tmp_path / "tops.safetensors").read_text() == "mine"
