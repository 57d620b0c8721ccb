"""The running app, through gradio_client."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError
from gradio_client.utils import Status
from huggingface_hub.utils import httpx
from PIL import Image
from pillow_heif import register_heif_opener
from stand_ins import until

from tryon.io.checkpoints import SHIPPED
from tryon.io.photos import open_photo
from tryon.ui.tasks import MAX_WAITING


@pytest.fixture
def client(address, connect):
    return connect(address)


@pytest.fixture
def photos(person, garment):
    return {"person": handle_file(person), "garment": handle_file(garment)}


def test_tryon_needs_only_two_photos_and_matches_python(client, photos, model, person, garment):
    job = client.submit(**photos, api_name="/tryon")
    path, settings = job.result()
    expected = model(person, garment, seed=settings["seed"])
    assert settings == expected.settings
    assert {"model", "weights", "oano_weights", "seed", "steps", "instruction", "oano"} <= settings.keys()
    with Image.open(path) as picture:
        assert picture.format == "PNG"
        assert np.array_equal(picture, expected.image)
        assert json.loads(picture.info["tryon"]) == settings
        assert "AI-generated" in picture.info["Comment"]
    preview, none = job.outputs()[0]
    assert none is None
    assert np.abs(np.int16(Image.open(preview).resize(expected.image.size)) - expected.image).mean() < 8


def test_compare_shows_oano_off_and_on_with_one_seed(client, photos, model, person, garment):
    left, off, right, on = client.predict(**photos, api_name="/compare")
    assert (off["oano"], off["steps"], on["oano"], on["seed"]) == (False, 6, True, off["seed"])
    for path, oano in ((left, False), (right, True)):
        assert np.array_equal(Image.open(path), model(person, garment, oano=oano, seed=on["seed"]).image)


def test_a_list_is_one_outfit_and_a_real_photo_gives_each_start_a_score(
    client, model, person, garment, examples, tmp_path
):
    outfit, how = [garment, examples / "garments" / "blue-jeans.jpg"], {"prompt": ["tucked in", ""], "length": [1, 0.8]}
    photos = {"person": handle_file(person), "garment": list(map(handle_file, outfit))}
    path, settings = client.predict(**photos, **how, start="scaled:.5", seed=1, api_name="/tryon")
    expected = model(person, outfit, **how, start="scaled:0.5", seed=1)
    assert settings == expected.settings
    assert np.array_equal(Image.open(path), expected.image)
    starts = {"left_start": "scaled:0.5", "right_start": "noise", "real": handle_file(path)}
    _, same, _, other = client.predict(**photos, **how, **starts, seed=1, api_name="/compare")
    assert abs(same["distance"]) < 1e-5 < other["distance"]


def test_only_the_two_endpoints_are_listed(client):
    assert set(client.view_api(return_format="dict")["named_endpoints"]) == {"/tryon", "/compare"}


def test_bad_input_gets_a_sentence_before_any_model_runs(client, photos, model, tmp_path, monkeypatch):
    (tmp_path / "<b>.jpg").write_text("not a picture")
    (tmp_path / "empty.png").touch()
    Image.new("1", (14000, 14300)).save(tmp_path / "huge.png")
    monkeypatch.setattr(model, "perception", None)
    for change, cause in [
        ({"garment": handle_file(tmp_path / "<b>.jpg")}, "garment photo '[^<]*' is not a picture"),
        ({"garment": handle_file(tmp_path / "empty.png")}, "'empty.png' is empty"),
        ({"person": handle_file(tmp_path / "huge.png")}, "over the limit of 64 megapixels"),
        ({"person": None}, "person photo is missing"),
        ({"person": {"url": "data:image/png;base64,AAAA"}}, "as a file"),
        ({"steps": 6.5}, "number of steps"),
        ({"steps": 5}, "from 6 to 30"),
        ({"start": "os:getcwd"}, "start must be one of"),
        ({"start": str(SHIPPED / "oano.safetensors")}, "start must be one of"),
        ({"start": "inversion"}, "needs a real photo"),
        ({"garment": []}, "An outfit has from 1"),
        ({"prompt": "a" * 301}, "at most 300 characters"),
        ({"model": "flux"}, "must be lite"),
        ({"category": "<b>hat</b>"}, "not '&lt;b&gt;hat"),
    ]:
        with pytest.raises(AppError, match=cause):
            client.predict(**photos | change, api_name="/tryon")


def test_a_truncated_file_and_a_photo_of_legs_are_named(client, photos, person, tmp_path):
    (tmp_path / "half.jpg").write_bytes(person.read_bytes()[:9000])
    Image.open(person).crop((0, 660, 572, 1024)).save(tmp_path / "legs.jpg")
    for name, cause in (("half.jpg", "'half.jpg' is damaged or cut short"), ("legs.jpg", "No person was found")):
        with pytest.raises(AppError, match=cause):
            client.predict(**photos | {"person": handle_file(tmp_path / name)}, api_name="/tryon")


def test_files_as_people_save_them_give_the_clean_result_and_lose_their_exif(client, model, person, garment, tmp_path):
    register_heif_opener()
    clean, shirt, exif = Image.open(person).resize((287, 513)), Image.open(garment).reduce(3), Image.Exif()
    exif[274], exif[271] = 6, "SecretCamera"
    clean.rotate(90, expand=True).save(tmp_path / "été 1.png", exif=exif)
    clean.save(tmp_path / "heic.jpg", "HEIF", quality=95)
    clean.convert("CMYK").save(tmp_path / "cmyk.jpg", quality=95)
    shirt.save(tmp_path / "shirt.png")
    shirt.save(tmp_path / "shirt.avif", quality=95)
    expected = np.int16(model(clean, shirt, seed=1).image)
    for name, cloth, allowed in (("été 1.png", "png", 0), ("heic.jpg", "avif", 3), ("cmyk.jpg", "png", 3)):
        files = handle_file(tmp_path / name), handle_file(tmp_path / f"shirt.{cloth}")
        job = client.submit(*files, seed=1, api_name="/tryon")
        assert np.abs(expected - Image.open(job.result()[0])).mean() <= allowed
        for output, _ in job.outputs():
            with Image.open(output) as picture:
                assert not picture.getexif()


def test_another_seed_or_garment_encodes_nothing_twice(client, photos, model, examples, monkeypatch):
    client.predict(**photos, api_name="/tryon")
    encoder, passes = model.perception.encoder, []
    monkeypatch.setattr(
        encoder, "model", lambda x, real=encoder.model, **kw: passes.append(x.shape[2:]) or real(x, **kw)
    )
    client.predict(**photos, api_name="/tryon")
    client.predict(**photos, api_name="/compare")
    assert not passes
    client.predict(photos["person"], handle_file(examples / "garments" / "denim-jacket.jpg"), api_name="/tryon")
    assert passes == [(224, 224)] * 2


def test_eight_visitors_at_once_each_get_their_own_result(address, connect, person, garment, tmp_path):
    def visit(n):
        Image.open(person).resize((200 + n, 360)).save(tmp_path / f"{n}.png")
        path, settings = connect(address).predict(
            handle_file(tmp_path / f"{n}.png"), handle_file(garment), seed=n, api_name="/tryon"
        )
        return open_photo(path).width, settings["seed"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(visit, range(8))) == [(200 + n, n) for n in range(8)]


def test_the_queue_is_bounded_tells_the_place_and_cannot_be_skipped(client, address, photos, model, monkeypatch):
    waiting = [True]

    def held(*_):
        until(lambda: not waiting)
        return iter(())

    monkeypatch.setattr(model, "stream", held)
    try:
        first = client.submit(**photos, api_name="/tryon")
        until(lambda: first.status().code == Status.PROCESSING)
        second = client.submit(**photos, api_name="/tryon")
        until(lambda: second.status().rank == 0)
        request = {"data": [None] * 11, "fn_index": client._infer_fn_index("/tryon", None), "session_hash": "another"}
        answers = [
            httpx.post(f"{address}gradio_api/queue/join", json=request).status_code for _ in range(MAX_WAITING + 1)
        ]
        assert answers.count(200) == MAX_WAITING - 1
        assert httpx.post(f"{address}gradio_api/run/tryon", json=request).status_code == 404
    finally:
        waiting.clear()
    until(lambda: httpx.get(f"{address}gradio_api/queue/status").json()["queue_size"] == 0)
