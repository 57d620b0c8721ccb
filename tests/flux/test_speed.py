"""The benchmark's bookkeeping, and the memory plans at full size. No test here asserts a time."""

import numpy as np
import pytest
import torch
from PIL import Image

from tryon import TryOn, TryOnError, safety
from tryon.backbones.flux.loading import assemble
from tryon.backbones.large.placement import GB, MemoryPlan
from tryon.benchmarks.flux import random_parts
from tryon.benchmarks.random_weights import RandomPerception, random_filter
from tryon.cli import main


def test_the_benchmark_reports_each_variant_beside_the_baseline(mini, classifier, monkeypatch, capsys):
    monkeypatch.setattr(safety, "NAME", classifier(normal=1.0, nsfw=0.0))
    files = [word for name, path in mini.items() for word in (f"--{name}", str(path))]
    assert main(["bench", *files, "--variants", "default", "--size", "48", "64", "--repeats", "1"]) == 0
    stock, ours = (line.split(" | ") for line in capsys.readouterr().out.splitlines()[-2:])
    assert (stock[0], stock[2], ours[0]) == ("| flux, baseline", "1.00", "| flux, default")
    assert float(ours[2]) == pytest.approx(float(stock[1]) / float(ours[1]), rel=0.2)


@pytest.mark.slow
def test_random_weights_are_full_size():
    parts = random_parts(torch.bfloat16)
    sizes = [
        sum(map(torch.numel, model.parameters())) for model in (parts.transformer, parts.t5, parts.clip, parts.vae)
    ]
    assert sizes == [11_902_391_360, 4_762_310_656, 123_060_480, 83_819_683]
    assert len(parts.adapter["garment_lora"]) == 496


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_12_gb_card_takes_the_largest_canvas_and_outlives_a_full_memory():
    """Ballast takes the rest of the card, so the plan comes from the memory that is really free."""
    device = torch.device("cuda")
    torch.cuda.empty_cache()

    def ballast(leaving):
        torch.cuda.empty_cache()
        return torch.empty(max(0, torch.cuda.mem_get_info()[0] - int(leaving * GB)), dtype=torch.uint8, device=device)

    held = [ballast(11)]
    perception, screen = RandomPerception(device, torch.bfloat16), random_filter(device)
    model = TryOn(assemble(random_parts(torch.bfloat16), device, MemoryPlan()), perception, safety_filter=screen)
    photo = Image.effect_noise((1024, 1024), 60)
    held.append(ballast(2.5))
    with pytest.raises(TryOnError, match="ran out of memory"):
        model(photo, photo, "upper", steps=6)
    held.pop()
    assert np.std(model(photo, photo, "upper", steps=6).raw) > 0
