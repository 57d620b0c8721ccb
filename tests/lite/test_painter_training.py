"""The painter's losses, and its earlier runs."""

import pytest
import torch

from tryon.backbones.lite.guides import Layer
from tryon.backbones.lite.painter import Painter, Painting
from tryon.training.lite.painter.objective import PainterObjective, balanced, restored


@pytest.mark.parametrize("strength", [1e-3, 1e3])
def test_the_critics_pull_does_not_depend_on_its_strength(strength):
    picture = torch.ones(2, requires_grad=True)
    losses = balanced(picture, features=(3 * picture[0], 1), adversarial=(-strength * picture[1], 2))
    sum(losses.values()).backward()
    assert picture.grad.tolist() == pytest.approx([3, -6])
    assert [loss.item() for loss in losses.values()] == pytest.approx([3, -strength])


def test_a_misplaced_outline_does_not_tint_the_background():
    """Skin fills the left half, and bleeds a pixel past its label. The painter takes it all for background."""
    columns = torch.arange(32).expand(1, 32, 32)
    real = torch.where(columns < 17, 120.0, 240.0)[:, None].repeat(1, 3, 1, 1)
    layers = torch.where(columns < 16, Layer.SKIN, Layer.BACKGROUND)
    logits, colours = torch.zeros(1, len(Layer), 32, 32), torch.full((1, 3, 3, 32, 32), 239.0, requires_grad=True)
    logits[:, Layer.BACKGROUND] = 9
    batch = {"layers": layers, "is_plain": torch.tensor([False]), "colour": torch.zeros(1, 3)}
    made, losses = restored(Painting(logits, colours, torch.zeros(1, 1, 32, 32)), batch, real)
    ((made - real).abs().mean() + sum(losses.values())).backward()
    assert colours.grad[0, Layer.BACKGROUND].max() <= 0  # nowhere is it to be darker
    assert colours.grad[0, Layer.BACKGROUND].min() < 0


@pytest.mark.slow
def test_a_run_with_an_earlier_critic_keeps_its_painter():
    painter = Painter.load().state_dict()
    old = {f"painter.{name}": x for name, x in painter.items()} | {"critic.heads.0.0.weight": torch.zeros(1)}
    state = {copy + name: x for copy in ("model.", "average.module.") for name, x in old.items()}
    scene = {"held_out": torch.tensor([False]), "labels": torch.zeros(1, 8, 8), "joints": torch.zeros(1, 15, 2)}
    objective = PainterObjective([scene], Painter())
    grown = objective.migrated(state | {"average.n_averaged": torch.tensor(5), "optimiser0.0.step": torch.ones(())})
    for copy in ("model.", "average.module."):
        objective.model.load_state_dict({name: grown[copy + name] for name in objective.model.state_dict()})
    assert torch.equal(objective.model["painter"].detail.weight, painter["detail.weight"])
    assert "optimiser0.0.step" not in grown
    assert objective.migrated(grown) is grown
