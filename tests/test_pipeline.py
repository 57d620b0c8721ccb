"""Try-ons with the shipped weights. Regions are fixed places in the example photo, not what the model finds."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub import close_session
from PIL import Image, ImageDraw

from tryon import TryOn, TryOnError
from tryon.io.photos import read_pixels
from tryon.oano import OANO

CHEST = np.s_[380:600, 215:365]
FACE = np.s_[70:205, 235:310]
FOREARM = np.s_[510:580, 148:172]


def drawn_top(colour, badge=None, sleeves=False):
    picture = Image.new("RGB", (600, 700), "white")
    half = [(60, 70), (100, 85), (175, 115)]
    half += [(215, 330), (245, 610), (185, 615), (145, 330)] if sleeves else [(255, 250), (180, 290)]
    half += [(135, 240), (140, 620)]
    outline = [(300, 115), *[(300 + x, y) for x, y in half], *[(300 - x, y) for x, y in reversed(half)]]
    draw = ImageDraw.Draw(picture)
    draw.polygon(outline, colour)
    if badge:
        draw.rectangle((215, 220, 275, 280), badge)
    return picture


def colour_of(result, region):
    return np.median(np.asarray(result.image)[region].reshape(-1, 3), 0)


@pytest.mark.parametrize("colour", [(200, 30, 40), (40, 150, 60)])
def test_the_person_wears_the_garments_colour(model, person, colour):
    assert np.abs(colour_of(model(person, drawn_top(colour), seed=0), CHEST) - colour).max() < 25


def test_a_print_lands_on_its_own_side_of_the_chest(model, person):
    pixels = np.int16(model(person, drawn_top((20, 40, 160), badge=(255, 220, 0)), seed=0).image)
    y, x = np.nonzero((pixels[..., 1] > 170) & (pixels[..., 2] < 60))
    assert 200 < x.mean() < 280
    assert 340 < y.mean() < 500
    assert len(x) > 0.75 * np.ptp(x) * np.ptp(y) > 1200  # still a filled square


def test_sleeves_follow_the_garment_not_the_old_top(model, person):
    blue = (30, 60, 200)
    short, long = (colour_of(model(person, drawn_top(blue, sleeves=s), seed=0), FOREARM) for s in (False, True))
    assert short[0] > short[1] > short[2] > 50  # skin, where the sweater was grey
    assert long[2] > long[0] + 80


def test_face_and_background_are_the_photos_own(model, person, garment):
    result, photo = model(person, garment, seed=0), read_pixels(person)
    changed = (np.asarray(result.image) != photo).any(-1)
    assert changed[CHEST].mean() > 0.99
    for region in (FACE, np.s_[:, :50], np.s_[:, -50:], np.s_[:60], np.s_[-120:]):
        assert not changed[region].any()


def test_a_result_records_how_to_make_it_again(model, person, garment):
    first = model(person, garment, prompt=" tucked  in ")
    assert (first.category, first.steps, first.oano) == ("upper", 6, True)
    assert first.instruction == "replacing the top cloth, tucked in"
    assert all(first.timings[stage] > 0 for stage in ("perception", "oano", "sampling", "decode"))
    with Image.open(person) as opened:
        again = model(opened, str(garment), "upper", "tucked in", seed=first.seed)
    assert np.array_equal(again.image, first.image)


@pytest.mark.parametrize("change", [{"seed": 1}, {"oano": False}, {"steps": 30}, {"prompt": "untucked"}])
def test_every_setting_reaches_the_picture(model, person, garment, change):
    assert not np.array_equal(
        model(person, garment, seed=0).image, model(person, garment, **{"seed": 0} | change).image
    )


def test_oano_on_and_off_start_from_the_same_noise(model, person, garment):
    idle = TryOn(model.backbone, model.perception, OANO(**model.oano.shape))
    assert np.array_equal(
        idle(person, garment, oano=True, seed=3).image, model(person, garment, oano=False, seed=3).image
    )


def test_a_small_subject_in_a_wide_photo_is_found(model, person):
    wide = np.pad(read_pixels(person), ((900, 0), (2000, 401), (0, 0)), "edge")
    result = model(Image.fromarray(wide), drawn_top((200, 30, 40)), seed=0)
    assert result.image.size == (2973, 1924)
    assert np.abs(np.median(np.asarray(result.image)[900:, 2000:][CHEST], (0, 1)) - (200, 30, 40)).max() < 25


@pytest.mark.slow
def test_a_48_megapixel_photo_gives_the_small_ones_result(model, person, garment):
    small = Image.open(person).crop((0, 0, 572, 762))
    large = model(small.resize((6000, 8000)), garment, seed=0).image
    assert large.size == (6000, 8000)
    assert (
        np.abs(np.int16(large.resize(small.size, Image.Resampling.BOX)) - model(small, garment, seed=0).image).mean()
        < 3
    )


def test_a_person_who_was_looked_at_once_gives_the_same_pictures(model, person, examples):
    seen = model.look(person)
    for name in ("oxford-shirt", "blue-jeans", "denim-jacket"):
        garment = examples / "garments" / f"{name}.jpg"
        assert np.array_equal(model(seen, garment, seed=0).image, model(person, garment, seed=0).image)


def test_reused_work_is_timed_in_only_the_first_result(model, person, garment):
    prepared = model.prepare(person, garment)
    first, (*_, second) = model.generate(prepared, seed=0), model.stream(prepared, seed=0)
    assert first.image.tobytes() == second.image.tobytes()
    for stage in ("photos", "perception", "encode"):
        assert first.timings[stage] > second.timings[stage] == 0
    assert second.timings["sampling"] > 0


def test_a_later_start_needs_no_network(model, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("It went to the network."))
    close_session()
    assert TryOn.load("lite", device="cpu").backbone.weights == model.backbone.weights


def test_weights_without_an_oano_get_the_closed_form_start(model, person, garment):
    bare = TryOn(model.backbone, model.perception)
    off, on = (bare(person, garment, oano=oano, seed=0) for oano in (None, True))
    assert (off.oano, on.start) == (False, "closed-form (untrained), from the photos")
    assert 0 < np.abs(np.int16(on.image) - off.image).mean() < 5


def test_bfloat16_agrees_with_float32(model, person, garment):
    """The fixture has one of the two, whichever this CPU is faster in."""
    other = TryOn.load("lite", device="cpu", dtype=({torch.float32, torch.bfloat16} - {model.perception.dtype}).pop())
    assert other.backbone.network.places.dtype != model.backbone.network.places.dtype
    assert 0 < np.abs(np.int16(other(person, garment, seed=0).image) - model(person, garment, seed=0).image).mean() < 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"steps": 0}, "steps"),
        ({"steps": 31}, "steps"),
        ({"steps": 6.5}, "steps"),
        ({"seed": -1}, "seed"),
        ({"category": "cape"}, "category"),
        ({"category": "hat"}, "needs flux or klein"),
        ({"length": 1.4}, "length"),
        ({"prompt": "a" * 301}, "prompt"),
        ({"oano": "off"}, "oano"),
        ({"guidance": 30}, "no guidance"),
        ({"person": None}, "person photo is missing"),
        ({"person": Image.new("RGB", (300, 400), "grey")}, "No person"),
        ({"garment": Image.new("RGB", (300, 400), "white")}, "garment photo"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(model, person, garment, settings, cause):
    with pytest.raises(TryOnError, match=cause):
        model(**{"person": person, "garment": garment} | settings)


def test_a_sideways_person_is_refused(model, person, garment):
    with pytest.raises(TryOnError, match="No person"):
        model(Image.fromarray(np.rot90(read_pixels(person))), garment)


def test_a_person_who_is_found_but_not_upright_is_told_so(model, person, garment):
    seen = model.look(person)
    turned = replace(seen, subject=replace(seen.subject, fine_probs=np.rot90(seen.subject.fine_probs)))
    with pytest.raises(TryOnError, match="not upright"):
        model(turned, garment)


def test_a_garment_in_the_persons_place_is_refused(model, garment):
    with pytest.raises(TryOnError, match="No person"):
        model(garment, garment)
