"""Bottoms, dresses and prompts, with the shipped weights. Regions are fixed places in the example photos."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tryon import TryOn, TryOnError
from tryon.io.photos import read_pixels

# In woman-studio.jpg: a black jacket over a white top, and pale jeans.
CHEST, HIPS, THIGH, SHIN = (
    np.s_[300:380, 265:305],
    np.s_[490:540, 240:330],
    np.s_[620:660, 225:255],
    np.s_[810:840, 228:248],
)
SKIRT = Path(__file__).with_name("pleated-skirt.jpg")  # a drawing
HEAD = np.s_[120:200, 255:305]


@pytest.fixture(scope="module")
def woman(examples):
    return examples / "people" / "woman-studio.jpg"


@pytest.fixture
def dressed(model, woman, examples):
    def dressed(garment, **settings):
        garment = examples / "garments" / f"{garment}.jpg" if isinstance(garment, str) else garment
        return model(woman, garment, seed=0, **settings)

    return dressed


def colour(result, region):
    return np.median(np.asarray(result.image)[region].reshape(-1, 3), 0)


def is_skin(rgb):
    return rgb[0] > rgb[1] + 15 and rgb[1] > rgb[2] + 5 and rgb[0] < 1.7 * rgb[1]


def changed(result, photo):
    return (np.asarray(result.image) != read_pixels(photo)).any(-1)


def test_trousers_cover_the_legs_and_leave_the_top(dressed, woman):
    result = dressed("black-jeans")
    assert (result.category, result.instruction) == ("lower", "replacing the bottom cloth")
    assert all(colour(result, region).max() < 60 for region in (HIPS, THIGH, SHIN))
    assert not changed(result, woman)[:400].any()


def test_a_skirt_bares_the_shins(dressed):
    result = dressed(SKIRT, category="lower")
    assert np.abs(colour(result, HIPS) - (163, 75, 48)).max() < 25
    assert is_skin(colour(result, SHIN))


def test_a_dress_replaces_both_top_and_trousers(dressed, woman):
    result = dressed("floral-dress")
    assert result.category == "dress"
    assert all(np.abs(colour(result, region) - (28, 44, 92)).max() < 25 for region in (CHEST, HIPS))
    assert is_skin(colour(result, SHIN))
    assert not changed(result, woman)[HEAD].any()


def test_the_prompt_sets_the_hem(dressed):
    def hem(prompt):
        pixels = np.int16(dressed(SKIRT, category="lower", prompt=prompt).image)
        return np.flatnonzero(((pixels[..., 0] > 2 * pixels[..., 1]) & (pixels[..., 0] > 110)).sum(1) > 50).max()

    assert hem("mini length") + 40 < hem("knee length") < hem("ankle length") - 40


def test_the_prompt_shortens_sleeves(model, person, garment):
    forearm = np.s_[510:580, 148:172]
    plain, short = (colour(model(person, garment, prompt=prompt, seed=0), forearm) for prompt in ("", "short sleeves"))
    assert is_skin(short)
    assert not is_skin(plain)


@pytest.mark.parametrize(("category", "region", "source"), [("auto", CHEST, (450, 290)), ("lower", THIGH, (800, 230))])
def test_a_garment_is_taken_off_someone_else(dressed, person, category, region, source):
    y, x = source
    worn = np.median(read_pixels(person)[y - 30 : y + 30, x - 15 : x + 15], (0, 1))
    assert np.abs(colour(dressed(person, category=category), region) - worn).max() < 25


def test_a_transparent_garment_gives_the_same_as_one_on_white(dressed):
    clear = Image.new("RGBA", (400, 500))
    ImageDraw.Draw(clear).polygon([(130, 60), (270, 60), (360, 440), (40, 440)], (20, 120, 60, 255))
    on_white = Image.alpha_composite(Image.new("RGBA", clear.size, "white"), clear).convert("RGB")
    assert dressed(clear, category="lower").image == dressed(on_white, category="lower").image


@pytest.mark.parametrize(("garment", "part"), [("blue-jeans", "legs"), ("floral-dress", "body")])
def test_a_photo_without_the_needed_part_is_refused(model, woman, examples, garment, part):
    with pytest.raises(TryOnError, match=f"must show the {part}"):
        model(Image.open(woman).crop((0, 0, 572, 470)), examples / "garments" / f"{garment}.jpg")


def test_of_two_people_the_larger_is_dressed(model, person, woman, examples):
    small = np.pad(read_pixels(woman)[::2, ::2], ((256, 256), (0, 0), (0, 0)), "edge")
    photo = Image.fromarray(np.hstack([small, read_pixels(person)]))
    moved = changed(model(photo, examples / "garments" / "paisley-shirt.jpg", seed=0), photo)
    assert moved[380:600, 500:650].all()
    assert not moved[:, :286].any()


def test_a_neighbour_keeps_their_clothes(model, person, woman, examples):
    photo = Image.fromarray(np.hstack([read_pixels(woman)[:, :425], read_pixels(person)[:, 110:]]))
    moved = changed(model(photo, examples / "garments" / "floral-dress.jpg", seed=0), photo)
    hers, his = moved[300:900, 220:350].mean(), moved[300:900, 540:670].mean()
    assert min(hers, his) == 0
    assert max(hers, his) > 0.7


def test_weights_serve_only_the_categories_that_they_were_trained_on(model, woman, examples, tmp_path):
    model.backbone.network.save(tmp_path / "tops.safetensors", ["upper"])
    with pytest.raises(TryOnError, match="only tops, not dresses"):
        TryOn.load(weights=tmp_path / "tops.safetensors")(woman, examples / "garments" / "floral-dress.jpg")
