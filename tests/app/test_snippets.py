"""The API's snippets run as they are printed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import playwright
import pytest
from gradio_client import handle_file
from huggingface_hub.utils import httpx
from PIL import Image
from playwright.sync_api import expect


@pytest.fixture
def run(plain, tmp_path):
    """What a command prints, in a folder that holds the two photos."""
    for name, photo in (("person", plain.me), ("garment", plain.blue)):
        Image.open(photo).save(tmp_path / f"{name}.jpg")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GRADIO_TEMP_DIR": str(tmp_path), "HF_HUB_DISABLE_TELEMETRY": "1"}
    return lambda *command: subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)


@pytest.fixture
def endpoints(quick):
    return httpx.get(f"{quick.address}gradio_api/info").json()["named_endpoints"]


@pytest.mark.slow
def test_the_pages_snippets_run(visit, quick, run):
    if not shutil.which("curl"):
        (pytest.fail if os.getenv("CI") else pytest.skip)("curl is not on PATH")
    visitor = visit(quick.address)
    visitor.unfold("Use via API")
    expect(visitor.page.locator("#api pre")).to_have_count(4)
    python, javascript, curl, command = visitor.page.locator("#api pre").all_inner_texts()
    for printed in (
        run(sys.executable, "-c", python),
        run(Path(playwright.__file__).with_name("driver") / "node", "--input-type=module", "-e", javascript),
        run("bash", "-c", curl),
        run("bash", "-c", command),
    ):
        assert "try-on.png" in printed
        assert "replacing the bottom cloth" in printed
    visitor.page.goto(f"{quick.address}?view=api-recorder")
    visitor.ready()
    assert visitor.page.locator("#api-recorder").count() == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["/tryon", "/compare"])
def test_the_snippets_that_gradio_generates_run_with_the_defaults(endpoints, run, name):
    snippets = endpoints[name]["code_snippets"]
    assert "'steps': 6" in run(sys.executable, "-c", snippets["python"])
    answer = json.loads(run("bash", "-c", snippets["cli"].replace("{command}", "gradio")))
    settings = [value for value in answer.values() if isinstance(value, dict)]
    expected = [(6, False)] if name == "/tryon" else [(6, False), (6, True)]
    assert [(side["steps"], side["oano"]) for side in settings] == expected


def test_whole_numbers_are_documented_as_such_and_may_be_sent_as_floats(endpoints, quick, connect, plain):
    types = {p["parameter_name"]: p["python_type"]["type"] for e in endpoints.values() for p in e["parameters"]}
    assert [types[name] for name in ("steps", "left_steps", "seed", "oano", "left_oano")] == 3 * ["int"] + 2 * ["bool"]
    assert {p["parameter_name"]: p["parameter_default"] for p in endpoints["/tryon"]["parameters"]}["oano"] is None
    photos = handle_file(plain.me), handle_file(plain.red)
    _, settings = connect(quick.address).predict(*photos, steps=7.0, seed=3.0, api_name="/tryon")
    assert (settings["steps"], settings["seed"]) == (7, 3)
