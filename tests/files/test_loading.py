"""Devices, options and the small models' files."""

import json
import shutil
from pathlib import Path

import huggingface_hub as hub
import pytest
import torch
from safetensors.torch import save_file
from torch.torch_version import TorchVersion

import tryon
from tryon import TryOn, TryOnError, safety
from tryon.backbones.lite import text
from tryon.compute.devices import default_device
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.perception import encoder

CPU = torch.device("cpu")
LOADERS = {text.NAME: lambda: text.TextEncoder(CPU), encoder.NAME: lambda: encoder.Encoder.load(CPU, torch.float32)}


@pytest.fixture
def offline(model, tmp_path, monkeypatch):
    """Gives a cached model's folder in a new cache, whose files are links to the real ones."""

    def folder_of(repo):
        real = Path(hub.try_to_load_from_cache(repo, "config.json")).parent
        copy = tmp_path / real.parents[1].name
        shutil.copytree(real.parents[1] / "refs", copy / "refs")
        shutil.copytree(real, copy / "snapshots" / real.name, copy_function=lambda a, b: Path(b).symlink_to(a))
        monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
        return copy / "snapshots" / real.name

    return folder_of


def test_a_missing_tokenizer_is_not_replaced_by_an_empty_one(offline):
    folder = offline(text.NAME)
    for name in ("tokenizer.json", "spiece.model"):
        (folder / name).unlink(missing_ok=True)
    with pytest.raises(TryOnError, match="cannot be reached to fetch google-t5/t5-small"):
        text.TextEncoder(CPU)


@pytest.mark.parametrize(
    ("repo", "name"), [(text.NAME, "tokenizer.json"), (text.NAME, "config.json"), (encoder.NAME, "model.safetensors")]
)
def test_a_truncated_file_is_named(offline, repo, name):
    path = offline(repo) / name
    with path.open("rb") as file:
        start = file.read(min(path.stat().st_size // 2, 10**5))
    path.unlink()  # the link, so that the real file is not written to
    path.write_bytes(start)
    with pytest.raises(TryOnError, match=f"{name} is damaged.*connect to the internet"):
        LOADERS[repo]()


@pytest.mark.parametrize(("version", "device"), [("2.8.0", "cpu"), ("2.12.1", "cpu"), ("2.13.0", "mps")])
def test_mps_is_the_default_only_where_torch_can_run_lite_on_it(monkeypatch, version, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))
    assert default_device().type == device
    if device == "cpu":
        with pytest.raises(TryOnError, match="MPS needs torch 2.13"):
            TryOn.load("lite", device="mps")


@pytest.fixture
def quickly(model, monkeypatch):
    monkeypatch.setattr(encoder.Encoder, "load", lambda *_: model.perception.encoder)
    monkeypatch.setattr("tryon.backbones.lite.loading.load", lambda *_: model.backbone)


@pytest.mark.parametrize("name", ["lite", "auto"])
def test_lite_uses_a_filter_that_it_is_given(quickly, classifier, person, garment, name, monkeypatch):
    monkeypatch.setattr(safety, "NAME", classifier(normal=0.0, nsfw=9.0))
    assert TryOn.load(name, device="cpu").safety_filter is None
    assert TryOn.load(name, device="cpu", safety_filter=True).safety_filter
    with pytest.raises(TryOnError, match="withheld"):
        TryOn.load(name, device="cpu", safety_filter=safety.NAME)(person, garment)


def test_the_model_beside_flux_gets_the_filter_that_was_asked_for(quickly, mini, flux, classifier, person, garment):
    filtered = TryOn.load("flux", device="cpu", safety_filter=classifier(normal=0.0, nsfw=9.0), **mini)
    with pytest.raises(TryOnError, match="withheld"):
        filtered.companion()(person, garment)
    assert (flux.companion().card.name, flux.companion().safety_filter) == ("lite", None)


def test_a_truncated_filter_is_named(quickly, classifier):
    weights = classifier(normal=0.0, nsfw=9.0) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(TryOnError, match="damaged"):
        TryOn.load("lite", safety_filter=weights.parent)


def test_lite_says_which_options_it_does_not_use(quickly, caplog):
    TryOn.load("lite", safety_filter=False)
    assert not caplog.text
    TryOn.load("lite", memory=8, compile=True)
    assert "does not use memory or compile" in caplog.text


def test_a_result_records_the_version_and_the_perception_weights(model, person, garment):
    settings = model(person, garment).settings
    assert settings["version"] == tryon.__version__
    assert settings["perception_weights"] == fingerprint(checkpoints.SHIPPED / "perception.safetensors")


def test_an_oano_of_version_1_opens_but_does_not_pass_as_checked(model, tmp_path, caplog):
    TryOn(model.backbone, model.perception, model.oano)
    assert not caplog.text
    settings = json.dumps({"backbone": "lite", "shape": model.oano.shape})
    save_file(model.oano.state_dict(), tmp_path / "old", {"kind": "oano", "version": "1", "settings": settings})
    old = TryOn(model.backbone, model.perception, type(model.oano).load(tmp_path / "old", "lite"))
    assert torch.equal(old.oano.gain.weight, model.oano.gain.weight)
    assert "does not say exactly which weights" in caplog.text
