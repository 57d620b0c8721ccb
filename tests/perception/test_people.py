"""What the shipped heads see of a person. Regions are fixed places in the example photos."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from tryon import TryOnError
from tryon.imaging import pixel_centres, size_of
from tryon.io.photos import read_pixels
from tryon.perception.framing import torso_length
from tryon.perception.heads import LEGS, FineLabel, Joint


@pytest.fixture(scope="module")
def woman(examples):
    """In an open black jacket over a white top, with pale jeans and white shoes."""
    return read_pixels(examples / "people" / "woman-studio.jpg")


@pytest.fixture(scope="module")
def close(model, woman):
    return model.perception.subject(woman)


@pytest.fixture(scope="module")
def full(model, woman, close):
    return model.perception.full_length(woman, close)


@pytest.mark.parametrize(
    ("x", "y", "label"),
    [
        (215, 340, FineLabel.OUTER),
        (285, 340, FineLabel.TOP),
        (240, 640, FineLabel.BOTTOM),
        (282, 170, FineLabel.FACE),
        (60, 500, FineLabel.BACKGROUND),
    ],
)
def test_each_layer_has_its_own_label(full, x, y, label):
    column, row = ((full.box.locate(np.array([x, y])) + 1) / 2 * size_of(full.fine_probs)).astype(int).clip(0)
    assert full.fine_probs[row, column].argmax() == label


def test_legs_run_from_the_hips_to_the_shoes(full):
    shoes = np.argwhere(full.fine_probs.argmax(-1) == FineLabel.SHOES)[:, 0].min() / len(full.fine_probs)
    torso, shoes = torso_length(full.joints), full.box.top + shoes * full.box.height
    for hip, knee, ankle in full.joints[list(LEGS), 1]:
        assert abs(knee - (hip + ankle) / 2) < 0.15 * torso
        assert abs(ankle - shoes) < 0.15 * torso
    assert full.joints[Joint.LEFT_ANKLE, 0] < full.joints[Joint.RIGHT_ANKLE, 0]


@pytest.mark.parametrize(("size", "corner"), [((1170, 5000), (300, 3100)), ((5000, 1500), (3700, 300))])
def test_a_person_is_found_in_a_screenshot_or_a_panorama(model, woman, close, size, corner):
    photo = Image.new("RGB", size, "white")
    photo.paste(Image.fromarray(woman), corner)
    neck = model.perception.subject(np.array(photo)).joints[Joint.NECK, :2]
    assert np.abs(neck - corner - close.joints[Joint.NECK, :2]).max() < 15


def test_a_person_is_found_in_a_dim_photo(model, woman, close):
    neck = model.perception.subject(woman // 6).joints[Joint.NECK, :2]
    assert np.abs(neck - close.joints[Joint.NECK, :2]).max() < 15


@pytest.mark.parametrize("look", ["subject", "cutout"])
def test_memory_follows_the_pixels_and_not_the_shape(model, look):
    photo = np.zeros((60_000, 32, 3), np.uint8)
    tracemalloc.start()
    getattr(model.perception, look)(photo)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # a square of that height takes 10 GB


def test_swapped_photos_are_named(model, person, garment):
    with pytest.raises(TryOnError, match="swap the two photos"):
        model(garment, person)


def test_nobody_who_faces_the_camera_is_seen_from_behind(model, examples):
    subjects = [model.perception.subject(read_pixels(path)) for path in (examples / "people").glob("*.jpg")]
    assert subjects
    assert not any(subject.faces_away for subject in subjects)


def test_a_look_reports_the_probe_for_backs(model, woman, close, monkeypatch):
    monkeypatch.setattr(model.perception.heads.person.away, "forward", lambda _: torch.ones(1, 1))
    assert model.perception.look(woman, close.box).faces_away


def test_a_person_seen_from_behind_is_asked_to_turn_round(model, woman, close, garment, monkeypatch):
    monkeypatch.setattr(model.perception, "subject", lambda _: replace(close, faces_away=True))
    with pytest.raises(TryOnError, match="seen from behind"):
        model(Image.fromarray(woman), garment)


def test_a_seated_person_is_refused_for_trousers_only(model, woman, close, garment, examples, monkeypatch):
    assert not close.is_seated
    monkeypatch.setattr(model.perception, "subject", lambda _: replace(close, is_seated=True))
    person = model.look(Image.fromarray(woman))
    with pytest.raises(TryOnError, match="seated.*standing photo"):
        model(person, examples / "garments" / "blue-jeans.jpg")
    assert model(person, garment).category == "upper"


def test_new_trousers_leave_a_denim_jacket_alone(model, examples):
    photo = read_pixels(examples / "people" / "woman-park.jpg")
    person = model.look(Image.fromarray(photo))
    neck, pelvis = person.subject.joints[[Joint.NECK, Joint.PELVIS], 1]
    result, waist = model(person, examples / "garments" / "black-jeans.jpg", seed=0), round(0.35 * neck + 0.65 * pelvis)
    assert np.array_equal(np.asarray(result.image)[:waist], photo[:waist])


@pytest.mark.parametrize(("half", "is_wider"), [(0.6, False), (1.15, True)])
def test_the_window_takes_in_a_wide_gown(model, full, monkeypatch, half, is_wider):
    torso, (x, y) = torso_length(full.joints), full.joints[Joint.NECK, :2]
    close = replace(full, joints=full.joints + np.float32([1000, 0, 0]))

    def look(photo, box, size):
        points = pixel_centres((48, 96)) * np.divide(box.size, (48, 96)) + (box.left - 1000 - x, box.top - y)
        gown = (np.abs(points[..., 0]) < half * torso) & (np.abs(points[..., 1] / torso - 1.2) < 1.2)
        return replace(close, box=box, fine_probs=np.eye(len(FineLabel), dtype=np.float32)[gown * FineLabel.DRESS])

    monkeypatch.setattr(model.perception, "look", look)
    width = model.perception.full_length(np.zeros((2000, 3000, 3), np.uint8), close).box.width
    assert width > 2 * half * torso
    assert (width > 2.1 * torso) == is_wider
