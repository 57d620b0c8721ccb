import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from tryon import TryOn, TryOnError
from tryon.backbones.card import Options
from tryon.backbones.lite import layout
from tryon.backbones.lite.model import WEIGHTS
from tryon.backbones.loading import load_trainable
from tryon.backbones.trainable import instructions_in
from tryon.compute.timer import Timer
from tryon.datasets import triplets
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.io.storage import write_text
from tryon.training import cases
from tryon.training.idt import IDTObjective
from tryon.training.lite.trainable import TrainableLite


@pytest.fixture(scope="module")
def lite_run(command, lite_triplets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("idt")
    options = "--steps", 40, "--batch-size", 2, "--pass-size", 1, "--learning-rate", 3e-3, "--checkpointing"
    command("train", "idt", lite_triplets, "-o", folder, *options)
    return folder


def error_of(model, folder):
    trainable, source = TrainableLite(model.backbone), cases.Cases(sorted(folder.glob("cases/*")), "case", "lite")
    torch.manual_seed(0)
    batch = source.draw(6)
    noise = torch.randn(batch["target"].shape)
    clean = noise - model.backbone.velocity(trainable.encoded(batch), noise, torch.ones(()))
    return sum(trainable.errors(clean, batch["target"]).values())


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
    _, picture = model.decode(prepared, drawn, Timer(model.device))
    case = cases.case_of(TrainableLite(model.backbone), prepared, np.array(picture))
    pieces, maps = case["garment_pieces"].permute(0, 3, 1, 2) / 255, (drawn, case["target"].float())
    ours, theirs = (layout.Dressing.of(latents, case["drape"]).alphas(pieces).amax(1)[0] > 0.5 for latents in maps)
    assert (ours & theirs).sum() > 0.7 * (ours | theirs).sum()
    assert (maps[0] - maps[1])[0, 1][ours & theirs].abs().median() < 0.15 * layout.GAIN


@pytest.mark.parametrize("clean", [False, True])
def test_checkpointing_leaves_both_branches_gradients_unchanged(mini, flux_triplets, tmp_path, clean):
    trainable = load_trainable("flux", Options("cpu", rank=4, clean_garment=clean, **mini))
    objective = IDTObjective(trainable, cases.encode(trainable, triplets.read(flux_triplets, "train")[:1], tmp_path))
    batch, gradients = objective.batch(1), []
    for _ in range(2):
        objective.zero_grad()
        objective(batch)["error"].backward()
        gradients.append(
            {key: w.grad for key, w in zip(objective.keys, objective.model, strict=True) if w.grad is not None}
        )
        trainable.recompute_blocks()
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

    trainable = load_trainable("flux", Options("cpu", base=mini["base"], adapter=tmp_path / "idt.safetensors"))
    noise, sigma = torch.randn(model.backbone.noise_shape(prepared.encoded)), torch.tensor(0.7)
    with torch.inference_mode():
        as_trained = trainable.backbone.velocity(
            trainable.encoded(cases.case_of(trainable, prepared, prepared.request.person.pixels)), noise, sigma
        )
        torch.testing.assert_close(
            model.backbone.velocity(prepared.encoded, noise, sigma), as_trained, atol=5e-3, rtol=0
        )


@pytest.mark.parametrize("name", ["lite", "flux"])
def test_a_triplets_prompt_reaches_the_loss(name, model, mini, person, garment, tmp_path):
    photo = tmp_path / "person.png"
    Image.open(person).reduce(2 if name == "lite" else 16).save(photo)
    files = {"person_file_name": str(photo), "garment_file_name": str(garment), "target_file_name": str(photo)}
    rows = [files | {"category": "upper"}, files | {"category": "upper", "prompt": "knotted  à la taille"}]
    write_text(tmp_path / "train" / "metadata.jsonl", "\n".join(map(json.dumps, rows)))
    trainable = TrainableLite(model.backbone) if name == "lite" else load_trainable(name, Options("cpu", **mini))
    cases.encode(trainable, triplets.read(tmp_path, "train"), tmp_path / "cases")

    stored = [checkpoints.load(path, "case")[0] for path in (tmp_path / "cases").iterdir()]
    instructions = sorted(text for case in stored for text in instructions_in(case))
    assert instructions == ["replacing the top cloth", "replacing the top cloth, knotted à la taille"]
    noise, sigma = torch.randn(stored[0]["target"].shape), torch.ones(())
    with torch.no_grad():
        encoded = [trainable.encoded(stored[0] | {"instruction": case["instruction"]}) for case in stored]
        assert not torch.allclose(*(trainable.backbone.velocity(one, noise, sigma) for one in encoded), atol=1e-3)


def test_a_case_of_version_1_has_its_categorys_instruction(tmp_path):
    header = {"kind": "case", "version": "1", "settings": '{"backbone": "lite"}'}
    save_file({"target": torch.ones(1, 2), "category": torch.tensor([2])}, tmp_path / "old", header)
    assert instructions_in(cases.Cases([tmp_path / "old"], "case", "lite").draw(2)) == 2 * ["replacing the dress"]


def test_flux_goes_on_from_an_adapter(command, mini, flux_options, flux_triplets, tmp_path):
    command("train", "idt", flux_triplets, "-o", tmp_path, "--steps", 1, "--batch-size", 1, *flux_options)
    before, after = load_file(mini["adapter"]), load_file(tmp_path / "idt.safetensors")
    assert 0 < max((after[key] - before[key]).abs().max() for key in before) < 1e-3
