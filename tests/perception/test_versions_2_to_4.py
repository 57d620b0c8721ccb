"""Heads, sets and runs of versions 2 to 4, which lack some layers."""

import json

import pytest
import torch
from safetensors.torch import save_file

from tryon.cli import main
from tryon.datasets import tables
from tryon.datasets.targets import ANY, one_of
from tryon.io import checkpoints
from tryon.perception.heads import FineLabel, Joint
from tryon.perception.weights import SHIPPED, load_heads
from tryon.training.perception import data

LACKS = {"4": (".on_sale.",), "3": (".on_sale.", ".faint.", ".behind.")}
LACKS["2"] = (*LACKS["3"], ".pooling.", ".away.")


@pytest.fixture(params=LACKS)
def old(tmp_path, request):
    tensors, settings = checkpoints.load(SHIPPED, "perception")
    kept = {name: tensor for name, tensor in tensors.items() if not any(x in name for x in LACKS[request.param])}
    path = tmp_path / "run" / "perception.safetensors"
    path.parent.mkdir()
    save_file(kept, path, {"kind": "perception", "version": request.param, "settings": json.dumps(settings)})
    return path


@pytest.fixture
def old_set(tmp_path):
    view = {
        "pixels": torch.zeros(2, 56, 56, 3, dtype=torch.uint8),
        "features": torch.ones(2, 4, 4, 1152).to(torch.float8_e4m3fn),
        "cls_token": torch.ones(2, 384),
        "points": torch.zeros(2, 64, 2).half(),
        "targets": torch.full((2, 64), one_of(FineLabel.TOP), dtype=torch.int16),
    }
    person = {"joints": torch.zeros(2, len(Joint), 3), "seated": torch.zeros(2)}
    checkpoints.save(tmp_path / "labelled-close.safetensors", tables.KIND, view | person)
    checkpoints.save(tmp_path / "home-garment.safetensors", tables.KIND, view | {"kinds": torch.ones(2).short()})
    return tmp_path


@pytest.mark.parametrize("old", ["2"], indirect=True)
def test_the_heads_give_their_own_labels_and_refuse_nobody(old):
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator) for shape in ((1, 1152, 6, 8), (1, 384), (1, 3, 84, 112))]
    seen = load_heads(old).eval().person(*inputs)
    assert torch.allclose(seen.labels, seen.unpooled, atol=1e-4)
    assert seen.away < 0


def test_their_kinds_still_say_what_is_on_sale(old):
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator) for shape in ((1, 1152, 4, 4), (1, 384), (1, 3, 96, 96))]
    _, kinds, on_sale = load_heads(old).eval().garment(*inputs)
    assert torch.allclose(on_sale, kinds[:, : on_sale.shape[1]], atol=1e-3)


@pytest.mark.parametrize("old", ["2", "3"], indirect=True)
def test_the_newer_layers_do_nothing(old):
    heads = load_heads(old)
    assert not any(head.segmenter.faint.weight.any() for head in (heads.person, heads.garment))
    assert (heads.person.behind(torch.ones(9, heads.person.behind.in_features)) < 0).all()


def test_the_heads_open_the_same_each_time(old):
    first, second = (load_heads(old).state_dict() for _ in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_a_set_leaves_open_who_faces_away_and_what_is_on_sale(old_set):
    sets = data.read(old_set)
    assert (sets["close"][0]["away"] < 0).all()
    assert (sets["garment"][0]["on_sale"] == ANY).all()


def test_a_run_goes_on(old, old_set):
    heads = {name: tensor.clone() for name, tensor in checkpoints.load(old, "perception")[0].items()}
    state = {copy + name: tensor.float() for copy in ("model.", "average.module.") for name, tensor in heads.items()}
    state |= {"average.n_averaged": torch.tensor(5), "optimiser0.0.momentum_buffer": torch.zeros(1)}
    checkpoints.save(old.with_name("perception-state.safetensors"), "training state", state, step=5)
    assert main(["train", "perception", str(old_set), "-o", str(old.parent), "--steps", "6", "--batch-size", "1"]) == 0
    trained, _ = checkpoints.load(old, "perception")
    assert 0 < (trained[name := "person.segmenter.narrow.weight"] - heads[name]).abs().max() < 0.02
    assert trained["person.pooling.gates.2.weight"].any()
