"""A tiny catalogue in both layouts, and its triplets from each backbone."""

import pytest
from PIL import Image

from tryon.cli import main

PEOPLE = "man-studio", "woman-studio"
TOPS = "denim-jacket", "grey-sweatshirt", "leather-jacket", "oxford-shirt", "paisley-shirt"


@pytest.fixture(scope="session")
def command():
    def run(*words):
        assert main(list(map(str, words))) == 0

    return run


@pytest.fixture(scope="session")
def flux_options(mini):
    return "--model", "flux", "--base", mini["base"], "--adapter", mini["adapter"]


@pytest.fixture(scope="session")
def catalogue(model, examples, tmp_path_factory):
    """VITON-HD's layout: seven outfits, in which the shipped model has dressed the example people."""
    root = tmp_path_factory.mktemp("shop") / "shop"
    for part in ("image", "cloth"):
        (root / part).mkdir(parents=True)
    for n in range(7):
        person = Image.open(examples / "people" / f"{PEOPLE[n % 2]}.jpg").reduce(2)
        garment = Image.open(examples / "garments" / f"{TOPS[n % 5]}.jpg").reduce(2)
        model(person, garment, "upper", seed=0).image.save(root / "image" / f"0000{n}_00.png")
        garment.save(root / "cloth" / f"0000{n}_00.jpg")
    return root


@pytest.fixture(scope="session")
def lite_triplets(command, catalogue, tmp_path_factory):
    folder = tmp_path_factory.mktemp("triplets")
    command("data", "triplets", catalogue, "-o", folder, "--model", "lite")
    return folder


@pytest.fixture(scope="session")
def dress_code(drawings, tmp_path_factory):
    """DressCode's layout: fourteen small drawings, of two categories and two sizes."""
    root = tmp_path_factory.mktemp("shop") / "DressCode"
    for n in range(14):
        folder = root / ("dresses", "lower_body")[n % 2] / "images"
        folder.mkdir(parents=True, exist_ok=True)
        for part, path in enumerate(drawings):
            Image.open(path).convert("RGB").rotate(5 * n).resize((48, 64 + n // 10 * 16)).save(
                folder / f"{n:06}_{part}.jpg"
            )
    return root


@pytest.fixture(scope="session")
def flux_triplets(command, dress_code, flux_options, tmp_path_factory):
    folder = tmp_path_factory.mktemp("triplets")
    command("data", "triplets", dress_code, "-o", folder, "--steps", 6, "--no-safety-filter", *flux_options)
    return folder
