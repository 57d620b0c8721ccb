"""Outfits, outer layers and lengths, with the shipped weights. Regions are fixed places in the example photos."""

import numpy as np
import pytest
from PIL import Image

from tryon import TryOnError
from tryon.cli import main
from tryon.instruction import asks_open
from tryon.result import settings_in

# In man-studio.jpg: a charcoal sweater, and blue jeans.
BREASTBONE, FLANK, THIGH, FACE = (
    np.s_[380:520, 277:293],
    np.s_[400:520, 205:235],
    np.s_[760:860, 210:255],
    np.s_[70:205, 235:310],
)


@pytest.fixture(scope="module")
def man(model, person):
    return model.look(person)


@pytest.fixture(scope="module")
def named(examples):
    return lambda *names: [examples / "garments" / f"{name}.jpg" for name in names]


def colour(result, region):
    return np.median(np.asarray(result.image)[region].reshape(-1, 3), 0)


def test_an_outfit_is_layered_by_kind_in_any_order_and_painted_once(model, man, named):
    outfit, calls = named("leather-jacket", "white-t-shirt", "black-jeans"), []
    with model.backbone.painter.register_forward_hook(lambda *_: calls.append(1)):
        result = model(man, outfit, prompt="open", seed=0)
    assert (result.category, len(calls), result.notes) == ("lower+upper+outer", 1, ())
    assert colour(result, BREASTBONE).min() > 190
    assert colour(result, FLANK)[0] > colour(result, FLANK)[2] + 25
    assert colour(result, THIGH).max() < 60
    assert (np.asarray(result.image)[FACE] == man.pixels[FACE]).all()
    assert np.array_equal(model(man, outfit[::-1], prompt="open", start=result.noise).image, result.image)


def test_a_list_of_one_is_that_garment(model, man, garment):
    alone, listed = (model(man, given, seed=0, steps=1) for given in (garment, [garment]))
    assert np.array_equal(alone.image, listed.image)
    assert alone.settings == listed.settings


def test_an_open_jacket_shows_the_persons_own_top_and_a_closed_one_hides_it(model, man, named):
    (jacket,) = named("denim-jacket")
    opened, closed = model(man, jacket, prompt="unbuttoned", seed=0), model(man, jacket, "outer", seed=0)
    assert opened.category == "outer"
    assert ["goes over the top" in note for note in opened.notes] == [True]
    assert np.abs(np.int16(opened.image) - man.pixels)[BREASTBONE].mean() < 3
    assert min(colour(closed, BREASTBONE)[2], colour(opened, FLANK)[2]) > 130


def test_an_outer_layer_takes_the_old_coats_place_and_bares_nothing(model, examples, named):
    """In woman-studio.jpg, a black jacket is open over a white top."""
    result = model(examples / "people" / "woman-studio.jpg", named("denim-jacket"), "outer", "open", seed=0)
    pixels = np.int16(result.image)[290:430, 200:370]
    assert (pixels.max(-1) < 50).mean() < 0.01
    assert (pixels[..., 0] > pixels[..., 2] + 30).mean() < 0.01
    assert colour(result, np.s_[310:420, 275:295]).min() > 170


def test_a_tucked_top_goes_inside_the_new_bottom(model, man, named):
    waist = np.s_[590:610, 230:340]
    tucked, loose = (model(man, named("white-t-shirt", "black-jeans"), prompt=p, seed=0) for p in ("tucked in", ""))
    assert colour(tucked, waist).max() < 70 < 170 < colour(loose, waist).min()
    assert not tucked.notes


def test_the_length_moves_the_hem_and_is_recorded(model, man, named):
    shirt = named("white-t-shirt")
    results = [model(man, shirt, length=length, seed=0) for length in (0.9, 1, 1.2)]
    shorter, own, longer = (
        np.flatnonzero(np.asarray(result.image)[:800, 240].min(-1) > 190).max() for result in results
    )
    assert (longer - own) / (own - shorter) == pytest.approx(2, abs=0.6)
    assert longer > own + 50
    assert results[2].settings["length"] == 1.2


def test_shorter_trousers_bare_the_shins(model, examples, named):
    result = model(examples / "people" / "woman-studio.jpg", named("black-jeans"), length=0.7, seed=0)
    red, _, blue = colour(result, np.s_[830:850, 248:268])
    assert red > blue + 30


@pytest.mark.parametrize(
    ("garments", "settings", "cause"),
    [
        (
            ["blue-jeans", "black-jeans"],
            {},
            "Two garments would be the bottom .*'blue-jeans.jpg' and 'black-jeans.jpg'",
        ),
        (["white-t-shirt", "floral-dress"], {}, "Two garments would be the top or dress"),
        (["white-t-shirt", "blue-jeans"], {"category": ["upper"]}, "one for each of the 2"),
        (["white-t-shirt", "blue-jeans"], {"category": ["upper", "shoes"]}, "'shoes' needs flux or klein"),
        ([], {}, "An outfit has from 1"),
    ],
)
def test_an_outfit_that_cannot_be_gets_a_sentence(model, man, named, garments, settings, cause):
    with pytest.raises(TryOnError, match=cause):
        model(man, named(*garments), **settings)


def test_a_refusal_names_its_garment(model, man, garment):
    with pytest.raises(TryOnError, match="garment 2 was not recognised"):
        model(man, [garment, blank := Image.new("RGB", (300, 400), "white")])
    with pytest.raises(TryOnError, match="garment 2 cannot be worn. No garment was found"):
        model(man, [garment, blank], ["upper", "lower"])


@pytest.mark.parametrize(
    "prompt",
    ["open", "Worn OPEN, please", "unzipped", "leave it undone", "not buttoned up", "sleeves rolled up and open"],
)
def test_these_open_a_coat(prompt):
    assert asks_open(prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "",
        "closed",
        "not open",
        "don't leave it open",
        "open-neck",
        "top button undone",
        "with the collar unbuttoned",
        "for the opening night",
    ],
)
def test_these_do_not(prompt):
    assert not asks_open(prompt)


def test_the_command_makes_one_picture_of_an_outfit(flux, mini, drawings, tmp_path):
    person, garment = drawings
    words = ["run", person, garment, person, "--outfit", "-o", tmp_path, "--category", "hat", "--category", "shoes"]
    words += ["--model", "flux", "--base", mini["base"], "--adapter", mini["adapter"], "--no-safety-filter"]
    assert main(list(map(str, [*words, "--steps", 2, "--seed", 1]))) == 0
    shod = flux(person, person, "shoes", steps=2, seed=1)
    assert np.array_equal(Image.open(tmp_path / "outfit.png"), flux(shod.image, garment, "hat", steps=2, seed=1).image)
    assert settings_in(tmp_path / "outfit.png")["instruction"] == "replacing the shoe; trying on hat"

    first = flux(person, [garment, person], ["hat", "shoes"], steps=2, start="closed-form")
    assert np.array_equal(
        flux(person, [garment, person], ["hat", "shoes"], steps=2, start=first.noise).image, first.image
    )
