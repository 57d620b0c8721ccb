"""Cards, and a backbone that the package has never heard of. This module is its loader."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from tryon import TryOn, TryOnError
from tryon.backbones import BACKBONES, BUILT_IN, loading
from tryon.backbones.card import Options
from tryon.backbones.flux.files import Files
from tryon.backbones.flux.loading import read_parts
from tryon.backbones.large.base import SCHEDULER
from tryon.backbones.lite.text import TextEncoder
from tryon.imaging import Box, size_of
from tryon.instruction import TASKS
from tryon.request import Frame
from tryon.sampler import schedule
from tryon.training.lite.prompts import WORDINGS

CARD = replace(BUILT_IN, name="negative", steps=9, guidance=2.0, options=("base",), loader=__name__, oano=None)


class Negative:
    card, weights, placement = CARD, "none", "on the CPU"

    def __init__(self):
        self.inversions = 0

    def inverted(self, person):
        self.inversions += 1
        return 255 - person.pixels

    def encode(self, request):
        return request.person.state(self.inverted)

    def noise_shape(self, encoded):
        return 1, 1, 2, 2

    def start(self, encoded, noise, steps, draft):
        return noise, schedule(steps, 1)

    def velocity(self, encoded, latents, sigma):
        return latents

    def decode(self, encoded, latents):
        return Frame(encoded, Box(0, 0, *size_of(encoded)))


def check(options):
    if options.base == "nowhere":
        raise TryOnError("There is no such base.")


def load(options, perception):
    return Negative()


def test_a_line_in_the_table_adds_a_backbone(model, drawings, monkeypatch):
    monkeypatch.setitem(BACKBONES, CARD.name, CARD)
    monkeypatch.setattr(loading.Encoder, "load", lambda *_: model.perception.encoder)
    added = TryOn.load("negative")
    person = added.look(drawings[0])
    for result in (added(person, drawings[1]), added(person, drawings[0])):
        assert (result.model, result.steps, result.guidance, result.oano) == ("negative", 9, 2, False)
        assert np.array_equal(result.image, 255 - person.pixels)
    assert added.backbone.inversions == 1
    with pytest.raises(TryOnError, match="no such base"):
        TryOn.load("negative", base="nowhere")
    with pytest.raises(TryOnError, match="lite model takes no base: that is for flux or klein or negative"):
        TryOn.load("lite", base="any")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("lite", Options(base="x"), "lite model takes no base"),
        ("lite", Options(clean_garment=False), "lite model takes no clean garment"),
        ("flux", Options(weights="x"), "flux model takes no weights"),
        ("other", Options(), "one of auto, flux, klein, lite"),
    ],
)
def test_use_and_training_refuse_the_same_options(name, options, cause):
    for load_one in (loading.load, loading.load_trainable):
        with pytest.raises(TryOnError, match=cause):
            load_one(name, options)


def test_lite_was_trained_on_the_prompts_that_it_declares():
    trained = {phrase for group in WORDINGS.values() for phrase in group.split("|")}
    assert {prompt for prompts in BUILT_IN.prompts.values() for prompt in prompts} < trained


@pytest.mark.parametrize(("dtype", "allowed"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_the_shipped_tasks_are_t5s_reading_of_them(dtype, allowed):
    text, instructions = TextEncoder(torch.device("cpu"), dtype), [*TASKS.values(), "replacing the dress, in daylight"]
    assert text.tasks.keys() == set(TASKS.values())
    remembered, read = text.remembered(instructions), text(instructions)
    assert torch.equal(remembered["words"], read["words"])
    ours, theirs = (batch["text"][read["words"]] for batch in (remembered, read))
    assert (ours - theirs).norm() < allowed * theirs.norm()


def test_flux_takes_its_shift_from_the_base_and_has_one_without(mini, tmp_path):
    base = shutil.copytree(mini["base"], tmp_path / "base")
    (base / SCHEDULER).write_text('{"max_shift": 2.0}')
    assert read_parts(Files(str(base), ""), torch.float32).scheduler.config.max_shift == 2
    (base / SCHEDULER).unlink()
    config = read_parts(Files(str(base), ""), torch.float32).scheduler.config
    assert (config.base_shift, config.max_shift, config.base_image_seq_len, config.max_image_seq_len) == (
        0.5,
        1.15,
        256,
        4096,
    )
