import pytest
import torch
from PIL import Image

from tryon import Result, TryOn, TryOnError, safety


@pytest.fixture
def filtered(flux, classifier):
    def build(**logits):
        screen = safety.SafetyFilter.load(classifier(**logits), flux.device)
        return TryOn(flux.backbone, flux.perception, safety_filter=screen)

    return build


def test_a_cleared_request_gives_previews_and_then_the_same_result(filtered, flux, drawings):
    model = filtered(normal=0.0, nsfw=1.7)  # a score of 0.846
    *previews, result = model.stream(model.prepare(*drawings), steps=6, seed=0, every=0)
    assert [type(preview) for preview in previews] == 5 * [Image.Image]
    assert isinstance(result, Result)
    assert result.image == flux(*drawings, steps=6, seed=0).image


@pytest.mark.parametrize("logit", [1.8, torch.nan], ids=["over the threshold", "broken"])
def test_nothing_is_shown_unless_it_is_cleared(filtered, drawings, logit):
    model = filtered(nsfw=logit, normal=0.0)
    with pytest.raises(TryOnError, match="content filter withheld"):
        next(model.stream(model.prepare(*drawings), steps=6, every=0))


def test_it_sees_the_raw_frame_the_result_and_the_subject(filtered, person, garment, monkeypatch):
    model, seen = filtered(normal=1.0, nsfw=0.0), []
    monkeypatch.setattr(model.safety_filter, "clears", lambda pictures: seen.extend(pictures) or True)
    result = model(Image.open(person).reduce(4), garment, steps=6)
    assert [picture.tobytes() for picture in seen[:2]] == [result.raw.tobytes(), result.image.tobytes()]
    assert len(seen) == 3


def test_it_is_on_by_default_and_needs_its_label(mini, classifier, monkeypatch, tmp_path):
    for folder, cause in ((classifier(cat=0.0, dog=0.0), "no label 'nsfw'"), (tmp_path, "could not be loaded")):
        monkeypatch.setattr(safety, "NAME", folder)
        with pytest.raises(TryOnError, match=cause):
            TryOn.load("flux", device="cpu", **mini)
