"""The OANO switch on FLUX."""

import numpy as np
import pytest
import torch
from PIL import Image

from tryon import TryOn, TryOnError
from tryon.io.checkpoints import SHIPPED
from tryon.oano import DRAFT_RANK, NOISE_SHARE, OANO, closed_form_start


def test_the_closed_form_start_is_a_low_rank_draft_under_noise():
    noise, draft, garment = torch.randn(2, 16, 24, 18), torch.randn(1, 16, 24, 18), torch.randn(1, 16, 24, 18)
    clean = (closed_form_start(noise, draft, garment) - NOISE_SHARE * noise) / (1 - NOISE_SHARE)
    assert torch.allclose(clean[1:], garment, atol=1e-4)
    kept = torch.linalg.svdvals(draft[0]) * (torch.arange(18) < DRAFT_RANK)
    assert torch.allclose(torch.linalg.svdvals(clean[0]), kept, atol=1e-3)


def test_with_no_checkpoint_it_starts_from_lites_draft(flux, model, person, garment, monkeypatch):
    person, drafts, start = Image.open(person).reduce(4), [], flux.backbone.start
    monkeypatch.setattr(flux.backbone, "start", lambda *args: drafts.append(args[-1]) or start(*args))
    off, on = (flux(person, garment, steps=6, oano=oano, seed=3) for oano in (False, True))
    (draft,) = (each for each in drafts if each is not None)
    assert np.array_equal(draft, model(person, garment, seed=3).image)
    assert on.settings == off.settings | {"oano": True, "start": "closed-form (untrained), from lite's draft"}
    assert not np.array_equal(on.raw, off.raw)
    assert np.array_equal(flux(person, garment, steps=6, start=on.noise).raw, on.raw)


def test_what_lite_refuses_starts_from_the_photo(flux, drawings):
    _, garment = drawings
    assert flux(garment, garment, steps=6, oano=True).start == "closed-form (untrained), from the person photo"


def test_a_trained_checkpoint_makes_six_steps_with_oano_the_default(mini, flux, drawings, tmp_path):
    oano = OANO(16, 32)
    torch.nn.init.normal_(oano.residual[1].weight, std=0.05)
    oano.save(tmp_path / "oano.safetensors", "flux")
    model = TryOn.load(device="cpu", safety_filter=False, oano_weights=tmp_path / "oano.safetensors", **mini)
    on, off = (model(*drawings, oano=oano, seed=1) for oano in (None, False))
    assert (on.model, on.steps, on.oano, on.start) == ("flux", 6, True, "oano")
    assert not np.array_equal(on.raw, off.raw)
    assert np.array_equal(off.raw, flux(*drawings, steps=6, seed=1).raw)


def test_lites_checkpoint_is_refused(mini):
    with pytest.raises(TryOnError, match="OANO for the lite model"):
        TryOn.load("flux", oano_weights=SHIPPED / "oano.safetensors", **mini)
