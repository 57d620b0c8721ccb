from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from tryon import TryOnError
from tryon.io import checkpoints
from tryon.training.loop import Objective, Plan, train
from tryon.training.optimisers import WEIGHT_DECAY, Muon, optimisers_for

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
    optimisers = optimisers_for(model, 0.95)
    before = [weight.clone() for weight in model.double().float().parameters()]
    model(torch.randn(2, 32, 4, 4)).square().mean().backward()
    for optimiser in optimisers:
        optimiser.step()
    assert not any(map(torch.equal, before, model.parameters()))


def test_accumulated_passes_give_the_whole_batchs_step(tmp_path):
    class Fixed(Negate):
        def batch(self, size):
            self.rows = [*getattr(self, "rows", []), size]
            start = sum(self.rows[:-1])
            return {"x": torch.randn(40, 32, 4, 4, generator=torch.Generator().manual_seed(0))[start : start + size]}

    whole, split = Fixed(), Fixed()
    train(whole, Plan(steps=1, batch_size=8), tmp_path / "whole")
    train(split, Plan(steps=1, batch_size=8, pass_size=3), tmp_path / "split")
    assert sorted(split.rows) == [2, 3, 3]
    states = [
        checkpoints.load(tmp_path / name / "toy-state.safetensors", "training state")[0] for name in ("whole", "split")
    ]
    momenta = [state["optimiser0.0.momentum_buffer"].float() for state in states]
    assert (momenta[0] - momenta[1]).norm() < 0.03 * momenta[0].norm()


def test_a_kill_while_saving_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def killed(tensors, path, header):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    checkpoints.save(tmp_path / "a.safetensors", "lite", {"x": torch.ones(1)})
    monkeypatch.setattr(checkpoints, "save_file", killed)
    with pytest.raises(KeyboardInterrupt):
        checkpoints.save(tmp_path / "a.safetensors", "lite", {"x": torch.zeros(1)})
    assert checkpoints.load(tmp_path / "a.safetensors", "lite")[0]["x"] == 1


SHORT = Plan(steps=2, batch_size=2)


@pytest.mark.parametrize(
    ("plan", "data", "cause"),
    [
        (replace(SHORT, learning_rate=0.5), "a", "learning rate was 0.001, and is now 0.5"),
        (replace(SHORT, steps=4, seed=1), "a", "seed was 0"),
        (replace(SHORT, steps=4, batch_size=3), "a", "batch was 2"),
        (replace(SHORT, steps=1), "a", "has done 2 steps"),
        (SHORT, "b", "data was a"),
    ],
)
def test_another_run_is_not_resumed(tmp_path, plan, data, cause):
    weights = train(Negate(), SHORT, tmp_path, {"data": "a"})
    before = weights.read_bytes()
    with pytest.raises(TryOnError, match=cause):
        train(Negate(), plan, tmp_path, {"data": data})
    assert train(Negate(), SHORT, tmp_path, {"data": "a"}).read_bytes() == before


@pytest.mark.parametrize("name", ["toy.safetensors", "toy-state.safetensors", "toy-000002.png"])
def test_a_file_from_elsewhere_is_not_replaced(tmp_path, name):
    checkpoints.save(tmp_path / name, "lite", {"x": torch.ones(1)})
    with pytest.raises(TryOnError, match=f"{name} is in the way"):
        train(Negate(), SHORT, tmp_path)
    assert checkpoints.load(tmp_path / name, "lite")[0].keys() == {"x"}


def test_a_kill_between_the_state_and_the_weights_loses_nothing(tmp_path):
    weights = train(Negate(), SHORT, tmp_path)
    earlier = weights.read_bytes()
    expected, _ = checkpoints.load(train(Negate(), replace(SHORT, steps=4), tmp_path), "lite")
    weights.unlink()  # `expected` is mapped from this file
    weights.write_bytes(earlier)
    found, _ = checkpoints.load(train(Negate(), replace(SHORT, steps=4), tmp_path), "lite")
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_state_of_version_1_resumes_unless_its_weights_name_another_backbone(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(Negate(batches=15), PLAN, tmp_path)
    state, resumed = tmp_path / "toy-state.safetensors", Negate()
    tensors = {name: tensor.clone() for name, tensor in checkpoints.load(state, "training state")[0].items()}
    save_file(tensors, state, {"kind": "training state", "version": "1", "settings": '{"step": 10}'})
    checkpoints.save(tmp_path / "toy.safetensors", "adapter", {}, weights="abc")
    with pytest.raises(TryOnError, match="weights was abc"):
        train(resumed, PLAN, tmp_path, {"weights": "def"})
    train(resumed, PLAN, tmp_path, {"weights": "abc"})
    assert len(resumed.seen) == 20


@pytest.mark.parametrize("shape", [(32, 8, 3, 3), (96, 40)])
def test_muon_steps_as_torchs_does(shape):
    start, *gradients = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
    ours, stock = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.flatten(1).clone())
    options = {"weight_decay": WEIGHT_DECAY, "momentum": 0.9, "adjust_lr_fn": "match_rms_adamw"}
    for weight, optimiser in ((ours, Muon([ours], 0.9)), (stock, torch.optim.Muon([stock], **options))):
        optimiser.param_groups[0]["lr"] = 0.01
        for gradient in gradients:
            weight.grad = gradient.view_as(weight).clone()
            optimiser.step()
    assert (ours.flatten(1) - stock).norm() < 0.03 * (stock - start.flatten(1)).norm()
