"""The Space, in a process of its own: importing `spaces` patches torch."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from packaging.requirements import Requirement
from PIL import Image

ROOT = Path(__file__).parents[2]


def zero_gpu(tmp_path):
    """Nothing is sent to the scheduler's address."""
    places = {name: str(tmp_path / name) for name in ("GRADIO_TEMP_DIR", "ZEROGPU_OFFLOAD_DIR")}
    names = {"SPACES_ZERO_GPU": "true", "SPACES_ZERO_DEVICE_API_URL": "unused", "SPACE_ID": "someone/try-on"}
    return (
        os.environ
        | places
        | names
        | {"PYTHONUNBUFFERED": "1", "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(tmp_path / "none")}
    )


@contextmanager
def space(tmp_path, *arguments):
    """A client, and a list that holds the Space's events once it has stopped."""
    command, lines = [sys.executable, Path(__file__).with_name("space.py"), *arguments], []
    with subprocess.Popen(command, env=zero_gpu(tmp_path), stdout=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stdout:
                lines.append(line.strip())
                if address := re.search(r"http://127.0.0.1:\d+", line):
                    break
            yield Client(address[0], verbose=False, analytics_enabled=False, download_files=tmp_path), lines
        finally:
            process.terminate()
            lines += process.communicate()[0].splitlines()
            lines[:] = [line for line in lines if line.startswith(("registered", "reserved", "forked"))]


@pytest.mark.slow
def test_flux_runs_in_a_forked_worker(tmp_path, mini, flux, drawings):
    photos = dict(zip(("person", "garment"), map(handle_file, drawings), strict=True))
    with space(tmp_path, *mini.values()) as (client, events):
        for bad in ({"steps": 99}, {"guidance": -1}, {"garment": handle_file(__file__)}):
            with pytest.raises(AppError):
                client.predict(**photos | bad, api_name="/tryon")
        with pytest.raises(AppError, match="for another 1:02:03. The lite model needs none"):
            client.predict(**photos, steps=30, api_name="/tryon")
        job = client.submit(**photos, steps=10, seed=4, api_name="/tryon")
        path, settings = job.result()
        _, off, _, on = client.predict(**photos, left_steps=14, api_name="/compare")

    assert events == ["registered", "reserved 37", "reserved 19", "forked True", "reserved 28", "forked True"]
    assert len(job.outputs()) == 10
    expected = flux(*drawings, steps=10, seed=4)
    assert settings == expected.settings
    assert np.abs(np.int16(Image.open(path)) - expected.image).max() <= 1
    assert (off["seed"], off["oano"]) == (on["seed"], False)
    assert on["start"].startswith("closed-form")


@pytest.mark.slow
def test_without_the_secret_it_starts_on_lite_and_uses_no_quota(tmp_path, person, garment):
    with space(tmp_path) as (client, events):
        _, settings = client.predict(handle_file(person), handle_file(garment), api_name="/tryon")
    assert settings["model"] == "lite"
    assert events == ["registered"]


@pytest.mark.slow
def test_flux_loads_and_merges_under_emulated_cuda(tmp_path, mini, flux):
    script = f"""
import zero_gpu, torch
from tryon import TryOn
model = TryOn.load(base=r"{mini["base"]}", adapter=r"{mini["adapter"]}", safety_filter=False, dtype=torch.float32)
weights = list(model.backbone.streams.transformer.parameters())
print({{weight.device.type for weight in weights}}, sum(float(weight.cpu().square().sum()) for weight in weights))
"""
    command = [sys.executable, "-c", script]
    devices, total = subprocess.check_output(
        command, env=zero_gpu(tmp_path), cwd=Path(__file__).parent, text=True
    ).split()
    assert devices == "{'cuda'}"
    expected = sum(float(weight.square().sum()) for weight in flux.backbone.streams.transformer.parameters())
    assert float(total) == pytest.approx(expected, rel=1e-6)


def test_the_repository_is_a_space():
    card = yaml.safe_load((ROOT / "README.md").read_text().split("---")[1])
    needs = {need.name: need for need in map(Requirement, (ROOT / "requirements.txt").read_text().split())}
    assert (card["sdk"], card["python_version"]) == ("gradio", "3.12")
    assert (ROOT / card["app_file"]).is_file()
    assert len(card["short_description"]) <= 60
    assert card["sdk_version"] in needs["gradio"].specifier
    assert not needs["torch"].specifier
    assert not {"spaces", "torchvision"} & needs.keys()
