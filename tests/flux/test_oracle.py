"""The miniature FLUX against the reference code's numbers, on each device that there is."""

import json
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import numpy as np
import pytest
import torch
from einops import rearrange
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from safetensors.torch import load_file, save_file

from tryon import TryOn, TryOnError, __version__
from tryon.backbones.card import QUANTIZATIONS
from tryon.backbones.flux.files import Files
from tryon.backbones.flux.loading import assemble, read_parts
from tryon.backbones.flux.text import tokenizers_in
from tryon.backbones.large.canvas import MAX_AREA, canvas_size, garment_canvas, person_canvas
from tryon.backbones.large.placement import MemoryPlan
from tryon.benchmarks.flux import baseline
from tryon.imaging import Box
from tryon.io.photos import open_photo
from tryon.request import Frame
from tryon.sampler import sample, seeded_noise

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=cuda)]


@pytest.fixture(params=["top", "dress"])
def case(request, oracle):
    folder = oracle / "cases" / request.param
    case = json.loads((folder / "case.json").read_text()) | load_file(folder / "expected.safetensors")
    photos = {
        "photos": (folder / "person.png", folder / "garment.png"),
        "png": np.int16(Image.open(folder / "expected.png")),
    }
    return case | photos | {"category": {"top": "upper", "dress": "dress"}[request.param]}


def packed(latents):
    return rearrange(latents, "s c (h y) (w x) -> s (h w) (c y x)", y=2, x=2)


def both(case, name):
    return torch.stack([case[f"person_{name}"], case[f"garment_{name}"]])


def gap(got, expected):
    return float((got.float().cpu() - expected).norm() / expected.norm())


def assert_streams_match(got, expected, tolerance):
    assert max(map(gap, packed(got), expected)) < tolerance


def test_every_stage_matches(flux, case, mini):
    prepared = flux.prepare(*case["photos"], case["category"], guidance=case["guidance"])
    backbone, encoded, request = flux.backbone, prepared.encoded, prepared.request
    size = case["width"], case["height"]
    assert request.instruction == case["prompt"]
    assert np.array_equal(person_canvas(request.person.pixels, size), case["person_pixels"])
    assert np.array_equal(garment_canvas(request.garment, size), case["garment_pixels"])
    for tokenize, name in zip(tokenizers_in(mini["base"]), ("clip_ids", "t5_ids"), strict=True):
        assert tokenize(request.instruction)[0].tolist() == case[name].tolist()
    assert gap(encoded.text.tokens[0], case["prompt_embeds"]) < 1e-4
    assert gap(encoded.text.pooled[0], case["pooled_embeds"]) < 1e-4
    assert_streams_match(encoded.latents, both(case, "cond")[..., :64], 5e-4)

    noise, sigmas = backbone.start(
        encoded, seeded_noise(backbone.noise_shape(encoded), case["seed"]), case["steps"], None
    )
    assert_streams_match(noise, both(case, "noise"), 1e-6)
    assert gap(sigmas, case["sigmas"]) < 1e-6
    with torch.inference_mode():
        assert_streams_match(backbone.velocity(encoded, noise, sigmas[0]), both(case, "velocity"), 2e-4)
        latents = sample(lambda x, sigma: backbone.velocity(encoded, x, sigma), noise, sigmas)
        assert_streams_match(latents, both(case, "latents"), 2e-4)
        assert np.abs(backbone.decode(encoded, latents).pixels / 255 - case["image"].numpy()).max() < 1e-3 + 0.5 / 255


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("memory", [None, 0.001], ids=["resident", "offloaded"])
def test_the_picture_matches_for_the_cases_seed(case, mini, device, memory, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model = TryOn.load("flux", device=device, dtype=torch.float32, safety_filter=False, memory=memory, **mini)
    monkeypatch.setattr(model.perception, "subject", lambda _: None)
    result = model(*case["photos"], case["category"], steps=case["steps"], seed=case["seed"], guidance=case["guidance"])
    assert np.abs(case["png"] - result.raw).max() <= 1
    assert np.abs(np.int16(result.raw.resize(result.image.size)) - result.image).mean() < 6  # nobody, so all is taken
    assert result.image.size == open_photo(case["photos"][0]).size


def first_velocity_gap(backbone, flux, case, device):
    request = flux.prepare(*case["photos"], case["category"], guidance=case["guidance"]).request
    with torch.inference_mode():
        encoded = backbone.encode(request)
        noise = seeded_noise(backbone.noise_shape(encoded), case["seed"]).to(device)
        return gap(packed(backbone.velocity(encoded, noise, torch.ones((), device=device))), both(case, "velocity"))


@pytest.mark.parametrize(
    ("device", "options", "allowed"),
    [
        ("cpu", MemoryPlan(), 1.1),
        pytest.param("cuda", MemoryPlan(), 1.1, marks=cuda),
        pytest.param("cuda", MemoryPlan(compile=True), 1.1, marks=cuda),
    ],
)
def test_bfloat16_stays_as_near_float32_as_the_baseline(flux, case, mini, device, options, allowed):
    files, device = Files(**{name: str(path) for name, path in mini.items()}), torch.device(device)
    ours = first_velocity_gap(assemble(read_parts(files, torch.bfloat16), device, options), flux, case, device)
    stock = first_velocity_gap(baseline(read_parts(files, torch.bfloat16), device), flux, case, device)
    assert ours < allowed * stock < 0.2


@cuda
@pytest.mark.parametrize(("quantization", "package"), QUANTIZATIONS.items())
def test_a_quantized_model_keeps_its_adapter(flux, case, mini, quantization, package, tmp_path):
    pytest.importorskip(package)
    save_file({key: 0 * value for key, value in load_file(mini["adapter"]).items()}, tmp_path / "zero.safetensors")

    def gap_with(**changes):
        model = TryOn.load("flux", device="cuda", safety_filter=False, **mini | changes)
        return first_velocity_gap(model.backbone, flux, case, "cuda")

    assert gap_with() < gap_with(quantization=quantization) < 0.7 * gap_with(adapter=tmp_path)


def test_defaults_and_prompt(flux, drawings):
    result = flux(*drawings, "lower", " rolled  up", seed=0)
    assert result.settings == {
        "model": "flux",
        "instruction": "replacing the bottom cloth, rolled up",
        "category": "lower",
        "steps": 20,
        "oano": False,
        "seed": 0,
        "guidance": 30,
        "start": "noise",
        "length": 1,
        "weights": flux.backbone.weights,
        "perception_weights": flux.perception.weights,
        "version": __version__,
    }


@pytest.mark.parametrize("size", [(90, 160), (128, 128), (161, 97)])
def test_a_circle_stays_round_in_any_frame(flux, drawings, size, monkeypatch):
    photo, canvases = Image.new("RGB", size, "white"), []
    ImageDraw.Draw(photo).circle((size[0] / 2, size[1] / 2), 30, "black")
    monkeypatch.setattr(flux.backbone, "_latent", lambda x, real=flux.backbone._latent: canvases.append(x) or real(x))
    monkeypatch.setattr(flux.backbone, "decode", lambda *_: Frame(canvases[0], Box(0, 0, *size), redrawn=True))
    result = flux(photo, drawings[1], "upper", steps=6).image
    rows, columns = np.nonzero(np.asarray(result)[..., 0] < 128)
    assert result.size == size
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=1)


def test_perception_refuses_nothing_on_its_behalf(flux):
    blank = Image.new("RGB", (50, 70), "white")
    assert flux(blank, blank, steps=6).image.size == (50, 70)


def test_threads_each_get_their_own_picture(flux, drawings):
    def picture(seed):
        return flux(*drawings, "upper", steps=6, seed=seed).image.tobytes()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(picture, range(3))) == list(map(picture, range(3)))


@pytest.mark.parametrize("layer", ["streams.transformer.proj_out", "vae.decoder"])
def test_overflow_is_an_error_and_not_a_black_picture(flux, drawings, layer):
    hook = attrgetter(layer)(flux.backbone).register_forward_hook(lambda _, __, out: out * torch.nan)
    with hook, pytest.raises(TryOnError, match="overflowed"):
        flux(*drawings, steps=6)


def test_running_out_of_memory_gives_a_sentence_and_the_next_request_works(flux, drawings):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    expected = flux(*drawings, steps=6, seed=1).image
    block = flux.backbone.streams.transformer.single_transformer_blocks[1]
    with block.register_forward_hook(exhaust), pytest.raises(TryOnError, match="ran out of memory"):
        flux(*drawings, steps=6)
    assert not any(processor.garment for processor in flux.backbone.streams.processors.values())
    assert flux(*drawings, steps=6, seed=1).image == expected


@given(st.integers(32, 9000), st.integers(32, 7000))
def test_the_canvas_is_whole_tokens_and_never_enlarges(width, height):
    across, down = canvas_size((width, height))
    assert across % 16 == down % 16 == 0
    assert across <= width and down <= height and across * down <= MAX_AREA
    assert (across + 17) * (down + 17) > min(width * height, MAX_AREA)
    assert garment_canvas(np.zeros((3000, 32, 3), np.uint8), (across, down)).shape == (down, across, 3)
