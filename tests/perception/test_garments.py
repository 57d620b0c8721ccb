"""What the shipped heads see of a garment."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw

from tryon import TryOnError
from tryon.imaging import Box, blur, resize, shrink, size_of
from tryon.io.photos import read_pixels
from tryon.perception.cutouts import in_context, worn_category, worn_probs
from tryon.perception.heads import FineLabel, Joint, Kind, Part
from tryon.perception.subjects import Subject


def mask_of(cutout, photo):
    mask, (in_photo, in_box) = np.zeros(photo.shape[:2], bool), cutout.box.overlap(size_of(photo))
    mask[in_photo] = resize(cutout.matte, cutout.box.size)[in_box] > 0.5
    return mask


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("white-t-shirt", Kind.TOP),
        ("leather-jacket", Kind.OUTER),
        ("blue-jeans", Kind.LEGGED),
        ("floral-dress", Kind.DRESS),
    ],
)
def test_kinds(model, examples, name, kind):
    assert model.perception.cutout(read_pixels(examples / "garments" / f"{name}.jpg")).kind == kind


def test_a_clean_skirt_on_white_is_no_top(model):
    assert model.perception.cutout(read_pixels(Path(__file__).parents[1] / "pleated-skirt.jpg")).kind == Kind.SKIRT


def test_a_shirt_has_two_sleeves_and_an_inside_at_the_neck(model, garment):
    cutout = model.perception.cutout(read_pixels(garment))
    places = {part: np.argwhere((cutout.parts == part) & (cutout.alpha > 0.5)) / 224 for part in Part}
    assert places[Part.LEFT_LIMB][:, 1].max() < 0.4 < 0.6 < places[Part.RIGHT_LIMB][:, 1].min()
    assert cutout.parts[18, 112] == Part.INSIDE
    assert (np.abs(places[Part.INSIDE][:, 0] - 0.5) > 0.3).all()  # the rest is the back of the hem
    assert len(places[Part.BODY]) > 2 * len(places[Part.LEFT_LIMB])
    assert not len(places[Part.HOOD])


def wearer_of(rows, has_head=True):
    """So many rows of each label, from the neck down."""
    labels = np.repeat([FineLabel.FACE if has_head else FineLabel.BACKGROUND, *rows], [20, *rows.values()])
    probs, joints = np.eye(len(FineLabel), dtype=np.float32)[np.tile(labels[:, None], 40)], np.zeros((len(Joint), 3))
    joints[[Joint.NECK, Joint.PELVIS]] = (20, 20, 1), (20, 60, 1)
    return Subject(Box(0, 0, 40, len(labels)), None, None, None, probs, joints, False)


def favouring(kind, by):
    return np.where(np.arange(len(Kind)) == kind, 0.0, -by)


def test_trousers_are_taken_off_a_model_shown_from_the_waist_down(model, person):
    photo = read_pixels(person)[480:]
    cutout = model.perception.cutout(photo)
    assert (cutout.category, cutout.worn) == ("lower", True)
    assert np.median(np.diff(np.int16(photo[mask_of(cutout, photo)])[:, [0, 2]])) > 20  # denim is blue
    assert not mask_of(cutout, photo)[:60].any()


@pytest.mark.parametrize(("likely", "category"), [(Kind.TOP, "upper"), (Kind.LEGGED, "lower"), (Kind.DRESS, "upper")])
def test_what_is_on_sale_is_something_that_the_model_wears(likely, category):
    assert worn_category(wearer_of({FineLabel.TOP: 60, FineLabel.BOTTOM: 40}), favouring(likely, 3)) == category


@pytest.mark.parametrize(
    ("has_head", "likely", "category"),
    [(False, Kind.SKIRT, "lower"), (False, Kind.DRESS, "dress"), (True, Kind.SKIRT, "dress")],
)
def test_a_long_skirt_from_the_waist_down_is_a_bottom_though_it_is_labelled_a_dress(has_head, likely, category):
    wearer = wearer_of({FineLabel.DRESS: 100}, has_head)
    assert worn_category(wearer, favouring(likely, 30 if has_head else 3)) == category
    assert worn_probs(wearer, "lower").any() != has_head


def test_what_is_labelled_a_dress_below_a_top_is_a_skirt():
    wearer = wearer_of({FineLabel.TOP: 30, FineLabel.DRESS: 70})
    assert worn_probs(wearer, "lower")[:, 0].nonzero()[0].tolist() == list(range(50, 120))
    assert worn_probs(wearer, "upper")[:, 0].nonzero()[0].tolist() == list(range(20, 50))


def test_a_close_look_at_a_skirt_takes_its_label_and_the_joints_out_of_view_from_the_overview():
    overview = wearer_of({FineLabel.TOP: 30, FineLabel.BOTTOM: 70})
    close = replace(wearer_of({FineLabel.DRESS: 50}, has_head=False), box=Box(0, 40, 40, 70))
    seen = in_context(replace(close, joints=close.joints + (1, 25, 0)), overview)
    assert (seen.fine_probs[20:].argmax(-1) == FineLabel.BOTTOM).all()
    assert seen.joints[[Joint.NECK, Joint.PELVIS], :2].tolist() == [[20, 20], [21, 85]]


@pytest.mark.parametrize("spots", [100, 200])
def test_a_black_and_white_print_on_white_has_no_holes(model, garment, spots):
    photo = read_pixels(garment)
    true = mask_of(model.perception.cutout(photo), photo)
    is_black = true & (blur(np.random.default_rng(0).normal(size=true.shape), len(photo) / spots) > 0)
    printed = np.where(is_black[..., None], 15, np.full(3, 245)).astype(np.uint8)
    assert mask_of(model.perception.cutout(printed), printed)[shrink(true, 0.015 * len(photo))].mean() > 0.98


def test_white_cloth_on_off_white_keeps_its_outline(model, garment):
    photo = read_pixels(garment)
    true = mask_of(model.perception.cutout(photo), photo)
    pale = np.where(true[..., None], 227 + photo.mean(-1, keepdims=True) / 14, np.full(3, 245)).astype(np.uint8)
    found = mask_of(model.perception.cutout(pale), pale)
    assert (found & true).sum() > 0.97 * (found | true).sum()


def test_a_print_of_the_backdrops_colour_is_no_hole(model, examples):
    picture = Image.open(examples / "garments" / "grey-sweatshirt.jpg").convert("RGB")
    x, y = np.array(picture.size) // 2
    ImageDraw.Draw(picture).circle((x, y), x // 4, picture.getpixel((0, 0)))
    photo = np.array(picture)
    assert mask_of(model.perception.cutout(photo), photo)[y - x // 4 : y + x // 4, x - x // 4 : x + x // 4].all()


def test_bold_white_letters_are_no_holes(model, garment):
    picture = ImageChops.multiply(shirt := Image.open(garment).convert("RGB"), Image.new("RGB", shirt.size, "navy"))
    whole = mask_of(model.perception.cutout(np.array(shirt)), np.array(shirt))
    picture = Image.composite(picture, shirt, Image.fromarray(whole))
    letters, (x, y) = Image.new("1", shirt.size), np.multiply(shirt.size, (0.5, 0.4))
    ImageDraw.Draw(letters).text((x, y), "HOP", 1, anchor="mm", font_size=x // 3, stroke_width=x // 90)
    picture.paste(shirt.getpixel((0, 0)), mask=letters)
    photo = np.array(picture)
    assert mask_of(model.perception.cutout(photo), photo)[np.array(letters)].mean() > 0.99


def test_a_garment_is_found_in_a_long_screenshot(model, examples):
    jeans, page = (
        Image.open(examples / "garments" / "blue-jeans.jpg").resize((700, 900)),
        Image.new("RGB", (1170, 5000), "white"),
    )
    page.paste(jeans, (200, 2000))
    for row in range(3000, 4000, 80):
        ImageDraw.Draw(page).text((100, row), "Straight leg jeans, five pockets, $59", "black", font_size=50)
    alone, photo = np.array(jeans), np.array(page)
    found, true = mask_of(model.perception.cutout(photo), photo), mask_of(model.perception.cutout(alone), alone)
    assert (found[2000:2900, 200:900] & true).sum() > 0.95 * max(found.sum(), true.sum())


def test_a_close_up_is_refused(model, person, examples):
    shirt = Image.open(examples / "garments" / "paisley-shirt.jpg")
    detail = shirt.crop((0.4 * shirt.width, 0.25 * shirt.height, 0.65 * shirt.width, 0.5 * shirt.height))
    with pytest.raises(TryOnError, match="close-up"):
        model(person, detail, "upper")
