"""Noise pairs, and OANO trained on them."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from tryon import TryOn, TryOnError
from tryon.cli import main
from tryon.io import checkpoints
from tryon.oano import OANO
from tryon.training.lite.trainable import TrainableLite
from tryon.training.review import sampled


@pytest.fixture(scope="module")
def pairs(command, lite_triplets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    command("data", "noise", lite_triplets, "-o", folder, "--limit", 2, "--seeds", 2)
    return folder


def test_a_pairs_new_noise_leads_nearer_the_target_and_is_kept_only_if_the_picture_is_better(pairs, model):
    trainable, paths = TrainableLite(model.backbone), sorted(pairs.iterdir())
    assert len(paths) == 4
    for path in paths:
        pair, about = checkpoints.load(path, "noise pair")
        assert about["kept"] == (about["distances"][1] < about["distances"][0])
        assert torch.corrcoef(torch.stack([pair["noise"].flatten(), pair["better"].flatten()]))[0, 1] > 0.95
        before, after = (
            (sampled(trainable, trainable.encoded(pair), pair[name]) - pair["target"]).abs().mean()
            for name in ("noise", "better")
        )
        assert after < before


def test_the_papers_form_learns_from_pairs_and_is_fine_tuned_through_the_sampler(command, pairs, model, tmp_path):
    first, second = tmp_path / "a" / "oano.safetensors", tmp_path / "b" / "oano.safetensors"
    command("train", "oano", pairs, "-o", first.parent, "--steps", 2, "--batch-size", 2, "--svd-only")
    options = "--steps", 1, "--batch-size", 1, "--loss", "sampler", "--oano-weights", first
    command("train", "oano", pairs, "-o", second.parent, *options)
    a, b = (OANO.load(path, "lite") for path in (first, second))
    assert (b.residual, b.made_for) == (None, model.backbone.weights)
    assert a.gain.weight.abs().max() > 0
    assert not torch.equal(a.gain.weight, b.gain.weight)


def test_pairs_and_oanos_are_refused_by_other_weights(pairs, model, flux_options, tmp_path, capsys):
    assert main(list(map(str, ["train", "oano", pairs, "-o", tmp_path, *flux_options]))) == 1
    assert "is a noise pair for the lite weights" in capsys.readouterr().err
    OANO(**model.oano.shape).save(tmp_path / "oano.safetensors", "lite", "0123456789ab")
    with pytest.raises(TryOnError, match="trained for the lite weights 0123456789ab"):
        TryOn.load("lite", oano_weights=tmp_path / "oano.safetensors")


def test_only_kept_pairs_teach_the_papers_loss(pairs, tmp_path, capsys):
    folder = shutil.copytree(pairs, tmp_path / "pairs")
    for path in folder.iterdir():
        tensors, about = checkpoints.load(path, "noise pair")
        checkpoints.save(path, "noise pair", tensors, **about | {"kept": False})
    assert main(["train", "oano", str(folder), "-o", str(tmp_path)]) == 1
    assert "kept none" in capsys.readouterr().err


def test_flux_gets_an_oano_that_serves_any_size(command, flux_triplets, flux_options, mini, drawings, tmp_path):
    command("data", "noise", flux_triplets, "-o", tmp_path / "pairs", "--limit", 3, "--seeds", 3, *flux_options)
    small = "--steps", 2, "--batch-size", 1, "--learning-rate", 0.01, *flux_options
    command("train", "oano", tmp_path / "pairs", "-o", tmp_path / "a", *small)
    start = "--oano-weights", tmp_path / "a" / "oano.safetensors"
    command("train", "oano", flux_triplets, "-o", tmp_path, *start, *small)
    model = TryOn.load(oano_weights=tmp_path / "oano.safetensors", device="cpu", safety_filter=False, **mini)
    for size in ((33, 47), (130, 81)):
        person = Image.open(drawings[0]).resize(size)
        on, off = (model(person, drawings[1], oano=oano, seed=0) for oano in (None, False))
        assert (on.steps, on.oano, on.start, on.image.size) == (6, True, "oano", size)
        assert not np.array_equal(on.raw, off.raw)
