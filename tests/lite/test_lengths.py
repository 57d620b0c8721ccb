"""A prompt's length, or else the garment's own, holds through all the sampling steps."""

import numpy as np
import pytest
import torch

from tryon.backbones.lite import layout
from tryon.compute.layers import grid
from tryon.evaluation.dyeing import dyed, worn_dye
from tryon.imaging import pixel_centres, size_of
from tryon.perception.body import Body
from tryon.training.lite.objective import MISJUDGED, misjudged
from tryon.training.lite.prompts import Style
from tryon.training.lite.targets import HEMS, near_drapes_length


@pytest.mark.parametrize(("prompt", "style"), [("knee length", Style.KNEE), ("midi length", Style.MIDI)])
def test_a_dress_ends_where_its_prompt_says(model, examples, prompt, style):
    person = model.look(examples / "people" / "woman-studio.jpg")
    dress = dyed(examples / "garments" / "floral-dress.jpg", "dress", model.perception)
    body = Body.of(model.perception.full_length(person.pixels, person.subject).joints)
    across, along = body.on_trunk(pixel_centres(size_of(person.pixels)))
    cloth = worn_dye(person, model(person, dress, "dress", prompt, seed=0))
    assert along[cloth & (np.abs(across) < 0.15)].max() == pytest.approx(HEMS[style], abs=0.2)


def test_only_the_coordinates_that_a_prompt_tells_are_misjudged():
    torch.manual_seed(0)
    maps, told = torch.ones(40, 11, 2, 2), torch.arange(40) % 2 == 0
    errors = misjudged(maps, told) - maps
    assert not errors[~told].any()
    assert not errors[:, 6:].any()
    assert -MISJUDGED <= errors.min() < -0.1 < 0.1 < errors.max() <= MISJUDGED


@pytest.mark.parametrize("stretch", [0.85, 1.2])
def test_a_fitted_top_keeps_most_of_its_drapes_length(stretch):
    x, y = grid(layout.ROWS, layout.COLUMNS).unbind(-1)
    drape, body = torch.stack([x, y] * 3 + [y + 0.8] * 3), grid(128, 128)[..., 1] < 0.4
    fitted = drape[:6].clone()
    fitted[1] = (y + 0.8) * stretch - 0.8
    moved = near_drapes_length(fitted, drape, body)
    before, after = (float(y[each[1] < 0.4].max()) - 0.4 for each in (fitted, moved))
    assert abs(after) < 0.4 * abs(before)
    assert torch.equal(moved[:, y < -0.6], fitted[:, y < -0.6])
