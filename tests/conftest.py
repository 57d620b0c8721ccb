import gc
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tryon import TryOn

EXAMPLES = Path(__file__).parents[1] / "tryon" / "examples"
SLOW_FIXTURES = {"browser", "training_photos"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # the libraries' objects, which each full collection would walk


def pytest_unconfigure():
    gc.unfreeze()  # or Triton lists its objects as leaks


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


@pytest.fixture(scope="session")
def oracle():
    return Path(__file__).parent / "flux" / "oracle"


@pytest.fixture(scope="session")
def mini(oracle):
    """The files of a miniature FLUX, as arguments of TryOn.load."""
    return {"base": oracle / "mini-fill", "adapter": oracle / "mini-lora.safetensors"}


@pytest.fixture(scope="session")
def flux(mini):
    return TryOn.load("flux", device="cpu", safety_filter=False, **mini)


@pytest.fixture(scope="session")
def drawings(oracle):
    """A tiny drawing of a person, and one of a garment."""
    return oracle / "cases" / "top" / "person.png", oracle / "cases" / "top" / "garment.png"


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    """Saves a tiny image classifier that gives every picture the same logits."""
    import torch
    from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessorPil

    def save(**logits):
        folder = tmp_path_factory.mktemp("classifier")
        shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
        model = ViTForImageClassification(ViTConfig(**shape, id2label=dict(enumerate(logits)))).requires_grad_(False)
        model.classifier.weight.zero_()
        model.classifier.bias.copy_(torch.tensor(list(logits.values())))
        model.save_pretrained(folder)
        ViTImageProcessorPil().save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def other_base(mini, tmp_path_factory):
    """The miniature FLUX's architecture, with one weight changed."""
    from safetensors.torch import load_file, save_file

    base = shutil.copytree(mini["base"], tmp_path_factory.mktemp("other") / "base")
    name = "transformer/diffusion_pytorch_model.safetensors"
    tensors = load_file(mini["base"] / name)
    save_file(tensors | {"x_embedder.bias": tensors["x_embedder.bias"] + 1}, base / name)
    return base
