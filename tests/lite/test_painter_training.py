"""The painter's losses, and its files and runs of version 1."""

import pytest
import torch

from tryon.backbones.lite.guides import COARSE_GUIDES, FINE_GUIDES
from tryon.backbones.lite.painter import WEIGHTS, Painter
from tryon.io import checkpoints
from tryon.training.lite.painter.objective import PainterObjective, balanced

NEWER = (
    "noise.",
    "texture.",
    *(f"unet.{side}coder.{at}." for side in ("en", "de") for at in ("0.2", "1.2", "2.1", "3.1")),
)


@pytest.fixture
def version_1():
    return {name: x for name, x in checkpoints.load(WEIGHTS, "painter")[0].items() if not name.startswith(NEWER)}


@pytest.mark.parametrize("strength", [1e-3, 1e3])
def test_the_critics_pull_does_not_depend_on_its_strength(strength):
    picture = torch.ones(2, requires_grad=True)
    losses = balanced(picture, features=(3 * picture[0], 1), adversarial=(-strength * picture[1], 2))
    sum(losses.values()).backward()
    assert picture.grad.tolist() == pytest.approx([3, -6])
    assert [loss.item() for loss in losses.values()] == pytest.approx([3, -strength])


def test_the_layers_that_version_1_lacks_do_nothing(version_1, tmp_path):
    checkpoints.save(tmp_path / "old.safetensors", "painter", version_1)
    painter, generator = Painter.load(tmp_path / "old.safetensors"), torch.Generator().manual_seed(0)
    guides = [torch.randn(1, n, n, width, generator=generator) for n, width in ((64, FINE_GUIDES), (16, COARSE_GUIDES))]
    whole = painter(*guides)
    painter.texture = torch.nn.Identity()
    for level, stack in [*enumerate(painter.unet.encoder), *enumerate(painter.unet.decoder)]:
        del stack[2 if level < 2 else 1 :]
    assert not painter.noise.weight.any()
    assert torch.allclose(painter(*guides).logits, whole.logits, atol=1e-3)


@pytest.mark.slow
def test_a_run_of_version_1_keeps_its_painter_and_gets_a_new_critic(version_1):
    old = {f"painter.{name}": x for name, x in version_1.items()} | {"critic.heads.0.0.weight": torch.zeros(1)}
    state = {copy + name: x for copy in ("model.", "average.module.") for name, x in old.items()}
    scenes = {"held_out": torch.tensor([False]), "labels": torch.zeros(1, 8, 8)}
    objective = PainterObjective([scenes], Painter())
    grown = objective.migrated(state | {"average.n_averaged": torch.tensor(5), "optimiser0.0.step": torch.ones(())})
    objective.model.load_state_dict({name[6:]: x for name, x in grown.items() if name.startswith("model.")})
    assert torch.equal(objective.model["painter"].detail.weight, version_1["detail.weight"].float())
    assert "optimiser0.0.step" not in grown
    assert objective.migrated(grown) is grown
