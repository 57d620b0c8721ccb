"""Pasting back a frame in which every pixel has drifted, as it does through a VAE."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from tryon.backbones.large.canvas import canvas_size, person_canvas
from tryon.imaging import Box, blur, resize, size_of
from tryon.io.photos import read_pixels
from tryon.paste import paste_back
from tryon.request import Frame

TORSO, FACE = np.s_[300:620, 200:380], np.s_[95:185, 250:300]


def drifted(photo, shift=(6, 3, -5)):
    canvas = blur(person_canvas(photo, canvas_size(size_of(photo))), 0.7)
    grain = np.random.default_rng(0).normal(0, 1.5, canvas.shape)
    return (0.98 * canvas + shift + grain).round().clip(0, 255).astype(np.uint8)


@pytest.fixture
def paste(model):
    def paste(photo, drawn):
        frame = Frame(drawn, Box(0, 0, *size_of(photo)), redrawn=True)
        return np.asarray(paste_back(model.look(Image.fromarray(photo)), frame))

    return paste


@pytest.mark.parametrize("scale", [1, 3])
def test_face_and_far_background_are_the_uploads_own(paste, person, scale):
    photo = resize(read_pixels(person), (572 * scale, 1024 * scale))
    changed = (paste(photo, drifted(photo)) != photo).any(-1)[::scale, ::scale]
    assert changed[TORSO].mean() > 0.9
    for region in (FACE, np.s_[:, :50], np.s_[:, -50:], np.s_[:150, :120]):
        assert not changed[region].any()


def test_a_same_colour_swap_leaves_no_holes(paste, person):
    """The new top is the old one with a weave one level deep: no threshold on differences would find it."""
    photo = read_pixels(person)
    weave = np.indices(photo.shape[:2]).sum(0) % 2 * 2 - 1
    drawn = photo.astype(int)
    drawn[TORSO] += weave[TORSO][..., None]
    change = (paste(photo, drawn.clip(0, 255).astype(np.uint8)).astype(int) - photo)[..., 1]
    assert (change == weave)[TORSO].mean() > 0.99


def test_drift_leaves_no_seam(paste, person):
    photo = read_pixels(person)
    drawn = drifted(photo, (12, 8, -9))
    plain, pasted = (
        np.abs(blur(picture.astype(np.float32) - photo, 4)).max(-1)
        for picture in (resize(drawn, size_of(photo)), paste(photo, drawn))
    )
    backdrop = np.s_[:, :110]  # the seam runs down it
    assert plain[backdrop].mean() > 8
    assert pasted[backdrop].max() < 2.5


def test_a_wider_garment_is_taken_whole(paste, person):
    photo = read_pixels(person)
    cape = np.zeros(photo.shape[:2], np.uint8)
    cv2.fillPoly(cape, [np.array([(200, 270), (370, 270), (565, 800), (5, 800)])], 1)
    drawn = np.where(cape[..., None], np.uint8([170, 30, 40]), photo)
    assert np.abs(paste(photo, drawn)[cape > 0].astype(int) - (170, 30, 40)).max() <= 6


def test_what_a_narrower_garment_uncovers_is_taken_too(paste, person):
    photo = read_pixels(person)
    drawn = photo.copy()
    drawn[300:700, 100:200] = photo[300:700, 60:61]
    assert np.abs(paste(photo, drawn).astype(int) - drawn)[310:690, 130:200].max() <= 4


def test_new_glasses_stay_on_the_face_and_the_rest_of_it_is_the_uploads_own(model, person):
    seen, photo = model.look(person), read_pixels(person)
    drawn, lenses, mouth = photo.copy(), np.s_[118:132, 243:305], np.s_[178:186, 262:286]
    drawn[lenses] -= np.minimum(drawn[lenses], 6)  # they are all but clear
    cv2.rectangle(drawn, (240, 114), (308, 135), (10, 10, 60), 2)
    drawn[mouth] += 5
    frame = Frame(drawn, Box(0, 0, *size_of(photo)), redrawn=True, on_head=True)
    worn, lost = (np.int16(paste_back(seen, replace(frame, on_head=on_head))) for on_head in (True, False))
    assert np.abs(worn - drawn)[113:137, 246:302].max() <= 2
    assert (worn[mouth] == photo[mouth]).all()
    assert np.abs(lost - drawn)[113:137, 246:302].max() > 50


def test_a_small_subject_keeps_their_face(paste, person):
    photo = np.pad(read_pixels(person), ((700, 0), (1500, 900), (0, 0)), "edge")
    changed = (paste(photo, drifted(photo)) != photo).any(-1)
    assert changed[700:, 1500:][TORSO].mean() > 0.9
    assert not changed[700:, 1500:][FACE].any()
    assert not changed[:, :1200].any()
