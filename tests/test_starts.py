"""Starts: the built-in ones, a researcher's own, and stored ones."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file

from tryon import TryOnError
from tryon.cli import main
from tryon.io.checkpoints import SHIPPED
from tryon.result import settings_in
from tryon.sampler import seeded_noise
from tryon.settings import built_in_start
from tryon.starts import Inversion, load_start, low_pass, save_start


@pytest.fixture(scope="module")
def small(person, garment):
    return Image.open(person).reduce(2), Image.open(garment).reduce(2)


@pytest.fixture(scope="module")
def prepared(model, small):
    return model.prepare(*small)


@pytest.mark.parametrize("start", ["noise", "oano", "svd", "scaled:0.5", "low-pass:0.25", "closed-form"])
def test_a_results_noise_gives_its_picture_again_whatever_the_seed(model, prepared, start):
    first = model.generate(prepared, steps=2, seed=1, start=start)
    again = model.generate(prepared, steps=2, seed=2, start=first.noise)
    assert np.array_equal(first.image, again.image)
    assert first.settings["start"].startswith(start)
    assert again.start.startswith("tensor ")
    assert torch.equal(first.noise, seeded_noise(first.noise.shape, 1)) == (start == "noise")
    assert (first.oano, first.oano_weights is not None) == (start == "oano", start in ("oano", "svd"))


def test_a_function_is_given_the_seeds_noise_and_the_outfit_and_may_change_them(model, prepared):
    def halved(noise, outfit):
        assert torch.equal(outfit, model.backbone.outfit(prepared.encoded))
        outfit.zero_()
        return noise.mul_(0.5)

    own, named = (model.generate(prepared, 2, seed=3, start=start) for start in (halved, "scaled:0.5"))
    assert own.start == "function halved"
    assert np.array_equal(own.image, named.image)
    assert model.backbone.outfit(prepared.encoded).any()


def test_recorded_settings_and_a_models_own_names_give_that_start(model, prepared, monkeypatch):
    monkeypatch.setitem(model.starts, "mine", "halved")
    first = model.generate(prepared, 1, start="mine")
    assert first.start == "scaled:0.5"
    assert torch.equal(model.generate(prepared, 1, first.oano, first.seed, first.start).noise, first.noise)


def test_inversion_leads_to_the_real_photo(model, small, prepared):
    real = model(*small, prompt="tucked in", seed=0).image
    inverted, plain = (model.generate(prepared, seed=0, start=start) for start in (Inversion(real), "noise"))
    assert inverted.start == "inversion"
    assert np.abs(np.int16(inverted.image) - real).mean() < np.abs(np.int16(plain.image) - real).mean()
    with pytest.raises(TryOnError, match="same shape"):
        model.generate(prepared, start=Inversion(real.resize((200, 200))))


def test_a_start_is_saved_and_loaded(model, prepared, tmp_path):
    result = model.generate(prepared, 1)
    save_start(result, tmp_path / "ours.safetensors")
    save_file({"latents": result.noise}, tmp_path / "theirs.safetensors")
    for start in (tmp_path / "ours.safetensors", str(tmp_path / "theirs.safetensors")):
        assert torch.equal(model.generate(prepared, 1, start=start).noise, result.noise)
    assert torch.equal(
        model.generate(prepared, 1, seed=result.seed, start=SHIPPED / "oano.safetensors").noise, result.noise
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"start": "warm"}, "one of noise, oano"),
        ({"start": "os:getcwd"}, "one of noise, oano"),
        ({"start": "scaled:nan"}, "takes a number"),
        ({"start": "low-pass:3"}, "from 0 to 1"),
        ({"start": "inversion"}, "needs a real photo"),
        ({"start": "gone.safetensors"}, "does not exist"),
        ({"start": torch.zeros(3)}, r"shape \(1, 11, 128, 96\), not the shape \(3,\)"),
        ({"start": lambda noise, outfit: None}, "not NoneType"),
        ({"start": lambda noise, outfit: noise / 0}, "not finite"),
        ({"start": "noise", "oano": True}, "not both"),
    ],
)
def test_a_bad_start_is_named(model, prepared, settings, cause):
    with pytest.raises(TryOnError, match=cause):
        model.generate(prepared, **settings)


@given(st.integers(0, 2000))
def test_a_recorded_scale_names_itself(thousandths):
    name = built_in_start(f"scaled:{thousandths / 1000}")
    assert float(name.partition(":")[2]) == thousandths / 1000
    assert built_in_start(name) == name


@given(st.floats(0, 1))
def test_a_low_pass_keeps_slow_waves_whole_and_drops_fast_ones(cutoff):
    waves = torch.stack([(torch.arange(32) * torch.pi * n / 16).cos().expand(8, 32) for n in range(17)])
    kept = (torch.arange(17) / 16 <= cutoff).view(-1, 1, 1)
    assert torch.allclose(low_pass(waves, cutoff), waves * kept, atol=1e-4)


def test_the_command_loads_a_function_by_name_and_saves_its_start(drawings, mini, flux, tmp_path, capsys):
    (tmp_path / "mine.py").write_text("def negated(noise, outfit):\n    return -noise\nsteps = 3\n")
    words = ["run", *drawings, "-o", tmp_path / "out.png", "--model", "flux", "--base", mini["base"], "--adapter"]
    words += [mini["adapter"], "--no-safety-filter", "--category", "hat", "--steps", 1, "--seed", 0, "--save-start"]
    assert main([*map(str, words), "--start", f"{tmp_path / 'mine.py'}:negated"]) == 0
    assert settings_in(tmp_path / "out.png")["start"] == "function negated"
    saved = load_start(str(tmp_path / "out.safetensors"))
    assert torch.equal(saved, -seeded_noise(saved.shape, 0))
    for name, cause in (
        ("mine.py:gone", "KeyError"),
        ("gone.py:f", "could not be loaded"),
        ("mine.py:steps", "not a func"),
    ):
        with pytest.raises(TryOnError, match=cause):
            load_start(str(tmp_path / name))
    (tmp_path / "out.safetensors").write_text("mine")
    assert main(list(map(str, words))) == 1
    assert "is in the way" in capsys.readouterr().err
