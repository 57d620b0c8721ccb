"""A `lite` file of version 1, with its adapter and its OANO."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tryon import TryOn, TryOnError
from tryon.backbones.lite.layout import UNDRAPED
from tryon.backbones.lite.network import ADAPTED, DressingNetwork
from tryon.backbones.lora import attach
from tryon.backbones.trainable import lora_weights
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.io.photos import read_pixels
from tryon.oano import OANO
from tryon.training import cases
from tryon.training.lite.migration import network_for
from tryon.training.lite.trainable import TrainableLite


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """It lays any garment on the middle of the window."""
    folder, network = tmp_path_factory.mktemp("old"), DressingNetwork(64, 1, draped=False)
    network.coarse.bias.data[6:9] = torch.tensor([-1, -1, 1])
    settings = json.dumps({"width": 64, "depth": 1, "categories": ["upper"]})
    tensors = {name: tensor.half() for name, tensor in network.state_dict().items()}
    assert not [name for name in tensors if "drape" in name]
    save_file(tensors, folder / "lite", {"kind": "lite", "version": "1", "settings": settings})
    weights = fingerprint(folder / "lite")
    OANO(UNDRAPED, 64).save(folder / "oano", "lite", weights)
    attach(network, ADAPTED, {}, 4)
    checkpoints.save(folder / "adapter", "adapter", lora_weights(network), backbone="lite", weights=weights)
    files = {"weights": folder / "lite", "oano_weights": folder / "oano", "adapter": folder / "adapter"}
    return TryOn.load("lite", device="cpu", **files)


def test_it_gives_a_try_on(old, person, garment):
    result, chest = old(person, garment, seed=0), np.s_[400:480, 260:310]
    assert result.oano
    assert (
        np.abs(
            np.median(np.asarray(result.image)[chest], (0, 1))
            - np.median(read_pixels(garment)[500:700, 380:460], (0, 1))
        ).max()
        < 30
    )


def test_its_cases_are_its_own_and_are_refused_by_newer_weights(old, model, person, garment):
    case = cases.case_of(TrainableLite(old.backbone), old.prepare(person, garment), read_pixels(person))
    assert old.backbone.noise_shape(TrainableLite(old.backbone).encoded(case)) == case["target"].shape
    with pytest.raises(TryOnError, match="different versions"):
        TrainableLite(model.backbone).encoded(case)


def test_it_can_start_a_network_with_a_drape():
    start = DressingNetwork(64, 1, draped=False)
    new = network_for(True, start)
    assert new.draped
    assert torch.equal(new.idt.qkv.weight, start.idt.qkv.weight)
    with pytest.raises(TryOnError, match="different versions"):
        network_for(False, new)
