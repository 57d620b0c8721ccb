import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tryon import TryOn, TryOnError
from tryon.backbones.flux.files import Files
from tryon.backbones.lite import WEIGHTS, layout
from tryon.datasets import triplets
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.training import cases
from tryon.training.idt import IDTObjective
from tryon.training.trainees.flux import FluxTrainee
from tryon.training.trainees.lite import LiteTrainee


@pytest.fixture(scope="module")
def lite_run(command, lite_triplets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("idt")
    options = "--steps", 8, "--batch-size", 2, "--pass-size", 1, "--learning-rate", 3e-3, "--checkpointing"
    command("train", "idt", lite_triplets, "-o", folder, *options)
    return folder


def error_of(model, folder):
    trainee, source = LiteTrainee(model), cases.Cases(sorted(folder.glob("cases/*")), "case", "lite")
    torch.manual_seed(0)
    batch = source.draw(6)
    noise = torch.randn(batch["target"].shape)
    clean = noise - model.backbone.velocity(trainee.encoded(batch), noise, torch.ones(()))
    return sum(trainee.errors(clean, batch["target"]).values())


def test_a_lora_on_lite_learns_and_loads_with_the_shipped_oano(lite_run, model, person, garment):
    adapted = TryOn.load(adapter=lite_run / "idt.safetensors", device="cpu")
    assert error_of(adapted, lite_run) < 0.97 * error_of(model, lite_run)
    result = adapted(person, garment)
    assert result.oano
    assert result.weights == f"{model.backbone.weights}+{fingerprint(lite_run / 'idt.safetensors')}"


def test_an_adapter_is_refused_by_other_backbones(lite_run, mini, tmp_path):
    tensors, settings = checkpoints.load(WEIGHTS, "lite")
    checkpoints.save(tmp_path / "other.safetensors", "lite", tensors | {"places": -tensors["places"]}, **settings)
    with pytest.raises(TryOnError, match="was trained on the lite weights"):
        TryOn.load("lite", weights=tmp_path / "other.safetensors", adapter=lite_run / "idt.safetensors")
    with pytest.raises(TryOnError, match="adapter for the lite model"):
        TryOn.load("flux", base=mini["base"], adapter=lite_run / "idt.safetensors", safety_filter=False)
    with pytest.raises(TryOnError, match="not one of this project's adapter files"):
        TryOn.load("lite", adapter=mini["adapter"])


@pytest.mark.parametrize(("name", "category"), [("blue-jeans", "lower"), ("floral-dress", "dress")])
def test_lite_recovers_the_map_of_a_photo(model, examples, name, category):
    prepared = model.prepare(examples / "people" / "woman-studio.jpg", examples / "garments" / f"{name}.jpg", category)
    noise = torch.zeros(model.backbone.noise_shape(prepared.encoded))
    with torch.inference_mode():
        drawn = noise - model.backbone.velocity(prepared.encoded, noise, torch.ones(()))
    found = LiteTrainee(model).case(prepared, np.array(model.picture(prepared, drawn, {})[1]))["target"]
    ours, theirs = (dressing[0, layout.CLOTH] > 0 for dressing in (drawn, found))
    assert (ours & theirs).sum() > 0.7 * (ours | theirs).sum()
    assert (drawn - found)[0, 1][ours & theirs].abs().median() < 0.15


@pytest.mark.parametrize("clean", [False, True])
def test_checkpointing_leaves_both_branches_gradients_unchanged(mini, flux_triplets, tmp_path, clean):
    trainee = FluxTrainee(Files(str(mini["base"]), str(mini["adapter"])), torch.device("cpu"), 4, clean)
    objective = IDTObjective(trainee, cases.encode(trainee, triplets.read(flux_triplets, "train")[:1], tmp_path))
    batch, gradients = objective.batch(1), []
    for _ in range(2):
        objective.zero_grad()
        objective(batch)["error"].backward()
        gradients.append(
            {key: w.grad for key, w in zip(objective.keys, objective.model, strict=True) if w.grad is not None}
        )
        trainee.recompute_blocks()
    for branch in ("vtryon_lora", "garment_lora"):
        assert gradients[0][f"transformer_blocks.0.attn.to_k.lora_B.{branch}.weight"].abs().max() > 0
    torch.testing.assert_close(*gradients)


def test_a_new_flux_lora_with_a_clean_garment_runs_that_stream_once(command, mini, flux_triplets, drawings, tmp_path):
    options = "--model", "flux", "--base", mini["base"], "--rank", 2, "--clean-garment", "--learning-rate", 0.01
    command("train", "idt", flux_triplets, "-o", tmp_path, "--steps", 2, "--batch-size", 2, *options)
    tensors, settings = checkpoints.load(tmp_path / "idt.safetensors", "adapter")
    assert settings == {"backbone": "flux", "clean_garment": True}
    assert tensors["x_embedder.lora_B.garment_lora.weight"].abs().max() > 0

    model = TryOn.load(base=mini["base"], adapter=tmp_path / "idt.safetensors", device="cpu", safety_filter=False)
    streams, passes = model.backbone.streams, []
    streams.transformer.x_embedder.register_forward_hook(lambda *_: passes.append(streams.switch.is_garment))
    prepared = model.prepare(*drawings, "upper")
    for oano in (False, True):
        model.generate(prepared, steps=6, oano=oano)
    assert passes == [True] + [False] * 12

    trainee = FluxTrainee(Files(str(mini["base"]), str(tmp_path / "idt.safetensors")), torch.device("cpu"), 2)
    noise, sigma = torch.randn(model.backbone.noise_shape(prepared.encoded)), torch.tensor(0.7)
    with torch.inference_mode():
        as_trained = trainee.flux.velocity(
            trainee.encoded(trainee.case(prepared, prepared.request.person)), noise, sigma
        )
        torch.testing.assert_close(
            model.backbone.velocity(prepared.encoded, noise, sigma), as_trained, atol=5e-3, rtol=0
        )


def test_flux_goes_on_from_an_adapter(command, mini, flux_options, flux_triplets, tmp_path):
    command("train", "idt", flux_triplets, "-o", tmp_path, "--steps", 1, "--batch-size", 1, *flux_options)
    before, after = load_file(mini["adapter"]), load_file(tmp_path / "idt.safetensors")
    assert 0 < max((after[key] - before[key]).abs().max() for key in before) < 1e-3
