"""The painter's guarantees and its examples."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tryon.backbones.lite import layout
from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.fitting import on_scene
from tryon.backbones.lite.guarantees import guarantee
from tryon.backbones.lite.guides import BONES, TIP, Layer, bare_limbs, coarse_guides
from tryon.backbones.lite.scene import prepare_scene
from tryon.backbones.lite.undressing import undress
from tryon.compute.layers import grid, remap
from tryon.imaging import Box, resize, shrink, size_of
from tryon.io.photos import read_pixels
from tryon.perception.body import Body, OnLimb, nearer
from tryon.perception.heads import ARMS, FineLabel, Joint
from tryon.training.lite.painter.examples import UNKNOWN, example_of, varied
from tryon.training.lite.painter.old_clothes import misfit

MARK = torch.tensor([0.0, 255, 0])


@pytest.fixture(scope="module")
def woman(model, examples):
    return model.look(examples / "people" / "woman-studio.jpg")


def scene_of(person):
    return prepare_scene(person.pixels, [person.subject], person.perception.matting)


def paint_only(layer, model, monkeypatch):
    """A painter that would put that layer everywhere, in the colour MARK."""
    forward = model.backbone.painter.forward

    def marked(*guides):
        painting = forward(*guides)
        painting.logits[:, layer] = 99
        painting.colours[:, layer] = MARK.view(3, 1, 1)
        return painting

    monkeypatch.setattr(model.backbone.painter, "forward", marked)


@pytest.fixture
def all_skin(model, monkeypatch):
    paint_only(Layer.SKIN, model, monkeypatch)


def test_real_skin_stays_skin_whatever_the_painter_says(model, woman, examples, monkeypatch):
    paint_only(Layer.BACKGROUND, model, monkeypatch)
    result = np.asarray(model(woman, examples / "garments" / "floral-dress.jpg", seed=0).image, int)
    scene = scene_of(woman)
    greener = np.diff(scene.box.cut(np.float32(result - woman.pixels), size_of(scene.labels))[..., :2])[..., 0] > 100
    assert greener.mean() > 0.05
    assert not greener[shrink(scene.labels == FineLabel.TORSO, 3.5)].any()


def test_a_bare_arm_is_whole_whatever_the_painter_says(model, woman, examples, monkeypatch):
    paint_only(Layer.BACKGROUND, model, monkeypatch)
    result = np.asarray(model(woman, examples / "garments" / "white-t-shirt.jpg", seed=0).image, int)
    x, y = woman.subject.joints[np.array(ARMS)[:, 1:], :2].mean(1).round().astype(int).T
    red, green, _ = result[y, x].T
    assert (red > green).all()


def test_hips_stay_slim_under_a_wide_coat_whatever_the_painter_says(woman):
    scene = scene_of(woman)
    across, along = (resize(x, size_of(scene.labels)) for x in scene.trunk)
    is_coat, is_trousers = (np.abs(across) < 0.6) & (along < 1.2), np.abs(across) < 0.3
    labels = np.select([is_coat, is_trousers], [FineLabel.OUTER, FineLabel.BOTTOM]).astype(np.uint8)
    scene, logits = replace(scene, labels=labels), np.zeros((len(Layer), *labels.shape), np.float32)
    logits[Layer.OTHER], nothing = 9, SimpleNamespace(alphas=np.zeros((3, *labels.shape), np.float32))
    window, no_skin, no_arms = Box(0, 0, *size_of(labels)), labels > 99, np.zeros(scene.cells.shape[:2])
    guarantee(logits, window, scene, undress(scene, "upper"), [nothing], no_skin, no_arms)
    painted = np.abs(across)[(logits.argmax(0) == Layer.OTHER) & (np.abs(along - 1.05) < 0.05) & is_coat]
    assert 0.3 < painted.max() < 0.42


@pytest.mark.parametrize("is_sleeved", [False, True])
def test_under_new_trousers_a_dress_keeps_its_sleeves_and_nothing_beside_a_bare_arm(woman, is_sleeved):
    scene = scene_of(woman)
    arm = nearer(scene.arms)
    along, gap, on_arm = (resize(x, size_of(scene.labels)) for x in (scene.trunk[1], arm.gap, arm.along))
    labels = np.where((gap < 0.05) & (not is_sleeved), FineLabel.ARM, FineLabel.DRESS).astype(np.uint8)
    beside = (np.abs(gap - 0.08) < 0.01) & (along > 0.85) & (on_arm < 1)
    assert undress(replace(scene, labels=labels), "lower").old[beside].mean() == (not is_sleeved)


def test_cloth_behind_a_thin_wrist_is_no_cuff(woman):
    scene = replace(scene_of(woman), behind=np.zeros((2, 2), bool))
    gap, along = (resize(x, size_of(scene.labels)) for x in (nearer(scene.arms).gap, nearer(scene.arms).along))
    labels = np.where((gap < 0.04) & (along > 0.4), FineLabel.ARM, FineLabel.TOP).astype(np.uint8)
    forearms = undress(replace(scene, labels=labels), "upper").forearms
    assert forearms[(gap < 0.02) & (np.abs(along - 0.9) < 0.1)].all()
    assert not forearms[along < 0.44].any()


@pytest.mark.parametrize("has_midriff", [False, True])
def test_a_top_goes_on_down_into_a_lower_waistband(woman, has_midriff):
    scene = scene_of(woman)
    across, along = (resize(x, size_of(scene.labels)) for x in scene.trunk)
    labels = np.where(along < 0.65, FineLabel.TOP, FineLabel.BOTTOM).astype(np.uint8)
    labels[(np.abs(along - 0.6) < 0.05) & has_midriff] = FineLabel.TORSO
    waist = (np.abs(across) < 0.05) & (np.abs(along - 0.72) < 0.03)
    assert undress(replace(scene, labels=labels), "lower").clothed[waist].mean() == (not has_midriff)


def test_doubt_beside_a_garment_that_stays_takes_nothing_off(woman):
    scene = scene_of(woman)
    across, along = (resize(x, size_of(scene.labels)) for x in scene.trunk)
    labels = np.where(np.abs(across) < 0.3, FineLabel.DRESS, FineLabel.BACKGROUND).astype(np.uint8)
    old = undress(replace(scene, labels=labels, coverage=np.full_like(scene.coverage, 0.1)), "upper").old
    assert old[(labels == FineLabel.BACKGROUND) & (np.abs(along - 0.4) < 0.1)].all()
    assert not old[along > 1.35].any()


def test_a_glove_gives_no_colour_to_a_painted_arm():
    labels, pixels = np.zeros((64, 32), np.uint8), np.full((64, 32, 3), 20, np.uint8)
    labels[:16], labels[48:], pixels[:16] = FineLabel.FACE, FineLabel.HAND, (200, 150, 125)
    guides = coarse_guides(pixels, labels, labels == 0, np.zeros((16, 8, BONES)), np.zeros((16, 8)), np.zeros(3))
    assert (guides[10, 4, 3:6] + 1) * 127.5 == pytest.approx([200, 150, 125], abs=1)


def test_no_skin_is_painted_over_the_breasts_or_the_groin(model, woman, examples, all_skin):
    result, body = (
        np.asarray(model(woman, examples / "garments" / "floral-dress.jpg", seed=0).image),
        Body.of(woman.subject.joints),
    )
    is_marked = (result[..., 1] > 200) & (result[..., 0] < 80)
    neck, pelvis = body.joints[[Joint.NECK, Joint.PELVIS]]

    def marked(across, along):
        x, y = (neck + along * (pelvis - neck) + (across * body.torso, 0)).round().astype(int)
        return is_marked[y - 4 : y + 5, x - 4 : x + 5].any()

    assert marked(0, 0.7)
    assert not any(marked(*place) for place in [(-0.15, 0.39), (0.15, 0.39), (0, 1.1), (-0.15, 1.1), (0.15, 1.1)])


def test_the_face_is_the_photos_own_whatever_the_painter_says(model, woman, garment, all_skin):
    x, y = woman.subject.joints[Joint.NOSE, :2].round().astype(int)
    face = np.s_[y - 25 : y + 25, x - 20 : x + 20]
    assert (np.asarray(model(woman, garment, seed=0).image)[face] == woman.pixels[face]).all()


@pytest.mark.parametrize(
    ("prompt", "noted"), [("", False), ("short sleeves", False), ("with sequins all over", True), ("midi length", True)]
)
def test_a_prompt_that_changes_nothing_is_noted(model, woman, garment, prompt, noted):
    result = model(woman, garment, prompt=prompt, seed=0)
    assert ["changed nothing" in note for note in result.notes] == [True] * noted
    assert "notes" not in result.settings


def test_a_sleeve_goes_behind_the_body_with_its_arm(model, woman, garment):
    scene = replace(scene_of(woman), behind=np.array([[True, True], [False, False]]))
    shirt, latents = Garment.of(model.perception.cutout(read_pixels(garment)), "upper"), torch.ones(1, 11, 8, 6)
    latents[:, layout.COORDINATES] = 0
    in_front = on_scene(latents, woman.subject.box, scene, shirt, draped=True).limbs[0].numpy() > 0
    along = scene.arms[0].along
    assert not in_front[0][along > 0.2].any()
    assert in_front[0][along < 0.1].all()
    assert in_front[1].all()


@pytest.mark.parametrize(("end", "bare"), [(TIP, [False, True, True]), (0.8, [False, True, False])])
def test_a_limb_is_bare_from_its_cuff_to_where_it_is_hidden(end, bare):
    limb = OnLimb(np.zeros(3), np.array([0.1, 0.5, 1.0]), np.zeros(3))
    assert (bare_limbs([limb, limb], 2 * [(0.3, end)]) > 0).tolist() == bare


@pytest.fixture
def drawn(woman, monkeypatch):
    """Each misfit is shifted by a cell, since a slight one is no larger than the error of resampling."""
    monkeypatch.setattr("tryon.training.lite.painter.examples.misfit", lambda *given: misfit(*given) + 1)
    scene, rng = scene_of(woman), np.random.default_rng(0)
    assert (scene.labels == FineLabel.OUTER).any()
    return [example_of(*varied(scene.pixels, scene.labels, scene.body.joints, rng), rng) for _ in range(8)]


def test_an_example_shows_no_pixel_of_what_is_to_be_painted(drawn):
    for crop in drawn:
        asked = crop["layers"] != UNKNOWN
        assert asked.any()
        assert (crop["layers"][asked & (crop["fine"][..., 5] > 0)] == Layer.SKIN).all()  # a stub's outline
        assert not crop["fine"][asked][:, [0, 1, 2, 4, 6, 7]].any()


def test_the_true_flow_puts_a_misfitted_garment_back(drawn):
    errors = []
    for fitting in drawn:
        moved, flow, true = (
            torch.from_numpy(x) for x in (fitting["guides"][..., 0], fitting["flow"], fitting["outline"])
        )
        at = grid(*true.shape) + flow * 2 / torch.tensor(true.shape[::-1])
        errors.append([(x - true).abs().mean() for x in (remap(moved[None, None], at[None])[0, 0], moved)])
    after, before = np.transpose(errors)
    assert (after < before).all()
    assert after.sum() < 0.55 * before.sum()
