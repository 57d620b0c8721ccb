"""klein against its stock pipeline, on a miniature."""

import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import Flux2KleinPipeline
from einops import rearrange
from torch.nn import functional as F

from tryon import TryOn
from tryon.backbones.klein.model import GARMENT_AREA, reference_of
from tryon.io.photos import read_pixels
from tryon.sampler import euler_steps


def packed(latents):
    return rearrange(latents, "1 c (h y) (w x) -> 1 (h w) (c y x)", y=2, x=2)


def from_stock(stock, result, photos, **options):
    """Its picture from the result's instruction and start, and its latents after each step."""
    steps = []
    (picture,) = stock(
        image=list(photos),
        prompt=result.instruction,
        num_inference_steps=result.steps,
        latents=F.pixel_unshuffle(result.noise, 2),
        callback_on_step_end=lambda pipeline, n, time, given: steps.append(given["latents"]) or {},
        **options,
    ).images
    return np.int16(picture), steps


@pytest.mark.parametrize(("steps", "categories"), [(6, ["upper"]), (30, ["upper"]), (6, ["shoes", "hat"])])
@torch.inference_mode()
def test_every_stage_matches(klein, stock, photos, steps, categories):
    person, *garments = photos = photos[: 1 + len(categories)]
    prepared, backbone = klein.prepare(person, garments, categories), klein.backbone
    result = klein.generate(prepared, steps, seed=0)
    picture, latents = from_stock(stock, result, photos)

    assert torch.allclose(prepared.encoded.text, stock.encode_prompt(result.instruction)[0], atol=1e-5)
    pixels = [stock.image_processor.preprocess(photo) for photo in photos]
    references = stock.prepare_image_latents(pixels, 1, None, "cpu", torch.float32)[0]
    assert torch.allclose(torch.cat(list(map(packed, prepared.encoded.references)), 1), references, atol=1e-4)
    noise, sigmas = backbone.start(prepared.encoded, result.noise, steps, None)
    assert torch.equal(sigmas, stock.scheduler.sigmas)
    ours = euler_steps(lambda x, sigma: backbone.velocity(prepared.encoded, x, sigma), noise, sigmas)
    assert all(torch.allclose(packed(a.latents), b, atol=1e-4) for a, b in zip(ours, latents, strict=True))
    assert np.abs(picture - result.raw).max() <= 1 < picture.std()


def test_weights_that_are_not_distilled_are_guided_as_the_stock_pipeline_guides_them(base, photos, tmp_path):
    base = shutil.copytree(base, tmp_path / "base")
    (index := base / "model_index.json").write_text(json.dumps(json.loads(index.read_text()) | {"is_distilled": False}))
    result = TryOn.load("klein", base=base, device="cpu", safety_filter=False)(*photos[:2], "hat", seed=0)
    assert (result.guidance, result.steps) == (4, 30)
    assert np.abs(from_stock(Flux2KleinPipeline.from_pretrained(base), result, photos[:2])[0] - result.raw).max() <= 1


def test_a_base_in_shards_or_as_a_variant_gives_the_same_picture(klein, stock, photos, tmp_path):
    stock.save_pretrained(tmp_path, variant="fp32", max_shard_size="50KB")
    other = TryOn.load("klein", base=tmp_path, device="cpu", safety_filter=False)
    assert np.abs(np.int16(other(*photos[:2], "hat", seed=0).raw) - klein(*photos[:2], "hat", seed=0).raw).max() <= 1


def test_an_outfit_is_one_pass_whose_text_is_read_once(klein, photos, monkeypatch):
    backbone, (person, *garments), calls = klein.backbone, photos, []
    monkeypatch.setattr(backbone, "velocity", lambda *args, real=backbone.velocity: calls.append(1) or real(*args))
    result = klein(person, garments, ["bag", "shoes"], ["over the shoulder", ""], seed=0)
    assert (len(calls), result.steps, result.oano, result.category) == (6, 6, False, "shoes+bag")
    assert result.instruction == (
        "Replace only the shoes in image 1 with the shoes from image 2; add the bag from image 3 to the person in "
        "image 1, over the shoulder. Leave the face, pose, other clothes and background unchanged."
    )
    assert (
        klein(person, garments[::-1], ["shoes", "bag"], ["", "over the shoulder"], start=result.noise).raw.tobytes()
        == result.raw.tobytes()
    )
    assert backbone.text(result.instruction) is backbone.text(result.instruction)


@pytest.mark.parametrize("start", ["closed-form", "low-pass", "scaled:0.5"])
def test_a_start_reaches_the_picture(klein, photos, start):
    prepared = klein.prepare(*photos[:2], "hat")
    assert klein.generate(prepared, seed=0, start=start).raw.tobytes() != klein.generate(prepared, seed=0).raw.tobytes()


def test_a_shops_model_is_left_out_of_the_reference(klein, photos, person, garment):
    worn, flat = (klein.prepare(photos[0], photo, "upper").request for photo in (person, garment))
    red, _, blue = np.moveaxis(np.int16(reference := reference_of(worn)), -1, 0)
    assert (red > blue + 40).mean() < 0.005 < (np.diff(np.int16(read_pixels(person))[..., [2, 0]]) > 40).mean()  # skin
    assert (reference.max(-1) < 110).mean() > 0.3  # his sweater
    assert 0.9 * GARMENT_AREA < reference_of(flat)[..., 0].size <= GARMENT_AREA
