from pathlib import Path

import pytest
from hypothesis import settings

from tryon import TryOn

EXAMPLES = Path(__file__).parents[1] / "examples"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def model():
    return TryOn.load("lite", device="cpu")


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def person():
    """A man in a charcoal sweater, 572x1024."""
    return EXAMPLES / "people" / "man-studio.jpg"


@pytest.fixture(scope="session")
def garment():
    """A pale blue shirt with long sleeves."""
    return EXAMPLES / "garments" / "oxford-shirt.jpg"
