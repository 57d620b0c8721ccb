"""The running app, through its API."""

import json

import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from tryon.ui import build_app, launch
from tryon.ui.handlers import instruction_for


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(tmp_path_factory.mktemp("gradio")))
        app = build_app(model)
        yield Client(
            launch(app, block=False),
            verbose=False,
            analytics_enabled=False,
            download_files=tmp_path_factory.mktemp("got"),
        )
        app.close()


def test_tryon_needs_only_two_photos_and_matches_python(client, model, person, garment):
    path, settings = client.predict(person=handle_file(person), garment=handle_file(garment), api_name="/tryon")
    expected = model(person, garment, seed=settings["seed"])
    assert settings == expected.settings
    with Image.open(path) as picture:
        assert picture.format == "PNG"
        assert np.array_equal(picture, expected.image)
        assert json.loads(picture.info["tryon"]) == settings


def test_compare_shows_oano_off_and_on_with_one_seed(client, model, person, garment):
    left, off, right, on = client.predict(person=handle_file(person), garment=handle_file(garment), api_name="/compare")
    assert (off["oano"], off["steps"]) == (False, 6)
    assert on == off | {"oano": True}
    for path, oano in ((left, False), (right, True)):
        assert np.array_equal(Image.open(path), model(person, garment, oano=oano, seed=on["seed"]).image)


def test_bad_input_gets_a_sentence(client, person, garment, tmp_path):
    (tmp_path / "notes.jpg").write_text("not a picture")
    good = {"person": handle_file(person), "garment": handle_file(garment)}
    for change, cause in [
        ({"garment": handle_file(tmp_path / "notes.jpg")}, "garment photo 'notes.jpg' is not a picture"),
        ({"person": None}, "person photo is missing"),
        ({"steps": 31}, "number of steps"),
        ({"category": "<b>hat</b>"}, "not '&lt;b&gt;hat"),
    ]:
        with pytest.raises(AppError, match=cause):
            client.predict(**good | change, api_name="/tryon")


def test_only_the_two_endpoints_are_listed(client):
    assert set(client.view_api(return_format="dict")["named_endpoints"]) == {"/tryon", "/compare"}


def test_the_instruction_follows_the_controls():
    assert instruction_for("dress", "knee length") == "replacing the dress, knee length"
    assert instruction_for("auto", "", {"category": "lower"}) == "replacing the bottom cloth"
