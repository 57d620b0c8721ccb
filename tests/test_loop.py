import pytest
import torch
from PIL import Image
from torch import nn

from tryon import TryOnError, checkpoints
from tryon.training.loop import Objective, Plan, train
from tryon.training.optimisers import optimisers_for

PLAN = Plan(steps=30, batch_size=8, learning_rate=0.03, save_every=10)


class Negate(Objective):
    name = "toy"

    def __init__(self, batches=None, scale=1.0):
        super().__init__()
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.Conv2d(32, 1, 1))
        self.batches, self.scale, self.seen = batches, scale, []

    def batch(self, size):
        if len(self.seen) == self.batches:
            raise KeyboardInterrupt
        return {"x": torch.randn(size, 32, 4, 4)}

    def forward(self, batch):
        loss = self.scale * (self.model(batch["x"]) + batch["x"][:, :1]).square().mean()
        self.seen.append(loss.item())
        return {"loss": loss}

    def review(self, model):
        return Image.new("RGB", (4, 4)), {}

    def export(self, model, path):
        checkpoints.save(path, "lite", model.state_dict())


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    whole, resumed = Negate(), Negate()
    expected, _ = checkpoints.load(train(whole, PLAN, tmp_path / "whole"), "lite")
    assert whole.seen[-1] < 0.5 * whole.seen[0]
    with pytest.raises(KeyboardInterrupt):
        train(Negate(batches=15), PLAN, tmp_path / "broken")
    weights, _ = checkpoints.load(train(resumed, PLAN, tmp_path / "broken"), "lite")
    assert resumed.seen == whole.seen[10:]
    assert all(torch.equal(weights[name], expected[name]) for name in expected)


def test_a_non_finite_loss_stops_the_run(tmp_path):
    with pytest.raises(TryOnError, match="non-finite"):
        train(Negate(scale=float("nan")), PLAN, tmp_path)
    assert not list(tmp_path.iterdir())


def test_every_weight_learns_even_after_the_model_is_moved():
    model = Negate().model
    optimisers = optimisers_for(model)
    before = [weight.clone() for weight in model.double().float().parameters()]
    model(torch.randn(2, 32, 4, 4)).square().mean().backward()
    for optimiser in optimisers:
        optimiser.step()
    assert not any(map(torch.equal, before, model.parameters()))
