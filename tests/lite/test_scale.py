"""The probe for a garment's scale."""

import numpy as np
import pytest
import torch

from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.pattern import SHOULDER_LINE
from tryon.datasets import tables
from tryon.io.photos import read_pixels
from tryon.training.lite import scale


def hem_of(model, photo, category):
    return Garment.of(model.perception.cutout(photo, category), category).hem


@pytest.mark.parametrize("name", ["white-t-shirt", "oxford-shirt", "grey-sweatshirt"])
def test_an_ordinary_top_ends_between_the_waistband_and_the_thigh(model, examples, name):
    assert 0.9 < hem_of(model, read_pixels(examples / "garments" / f"{name}.jpg"), "upper") < 1.35


@pytest.mark.parametrize(("name", "category"), [("white-t-shirt", "upper"), ("floral-dress", "dress")])
def test_a_longer_garment_is_not_scaled_back_to_the_usual_length(model, examples, name, category):
    photo = read_pixels(examples / "garments" / f"{name}.jpg")
    cutout = model.perception.cutout(photo, category)
    short, long = (hem_of(model, scale.recut(photo, cutout, by), category) - SHOULDER_LINE for by in (0.9, 1.2))
    assert 0.75 < np.log(long / short) / np.log(1.2 / 0.9) < 1.25


def test_a_flared_dress_is_not_scaled_down(model, examples):
    photo = read_pixels(examples / "garments" / "floral-dress.jpg")
    flared = scale.recut(photo, model.perception.cutout(photo, "dress"), flare=1.35)
    assert hem_of(model, flared, "dress") == pytest.approx(hem_of(model, photo, "dress"), abs=0.1)


def test_a_change_holds_the_fit_whatever_the_labels_error():
    def row(inputs, target):
        return {"inputs": 100 * torch.tensor(inputs), "target": torch.tensor(target), "weight": np.array(1.0)}

    own, changed = row([1.0, 0.0], 0.3), row([1.0, 0.5], 0.2)
    change = scale.change_between(own, changed)
    assert change["inputs"].tolist() == [0, 50]
    slopes = [
        50 * scale.fit(tables.stacked([dict(r) for r in rows]))[1] for rows in ([own, changed], [own, changed, change])
    ]
    assert slopes[0] > -0.05
    assert slopes[1] == pytest.approx(-0.1, abs=0.015)


def test_the_fit_is_a_weighted_ridge_regression():
    x, y, weight = (
        torch.rand(5, *shape, generator=torch.Generator().manual_seed(n)) for n, shape in enumerate([(9,), (), ()])
    )
    primal = torch.linalg.solve(x.T @ (weight[:, None] * x) + scale.RIDGE * torch.eye(9), x.T @ (weight * y))
    assert torch.allclose(scale.fit({"inputs": x, "target": y, "weight": weight}), primal, rtol=1e-3)
