"""The parts of the method that know no backbone, and the IDT block."""

import pytest
import torch
from einops import rearrange
from hypothesis import given
from hypothesis import strategies as st

from tryon import TryOnError
from tryon.backbones.lite.idt import IDT
from tryon.instruction import CATEGORIES, build_instruction
from tryon.io import checkpoints
from tryon.oano import OANO
from tryon.sampler import euler_steps, invert, sample, schedule, seeded_noise


@given(st.integers(6, 30), st.floats(0.5, 8))
def test_the_sampler_follows_a_straight_flow_to_its_end(steps, shift):
    clean, noise, sigmas = seeded_noise((2, 3), 0), seeded_noise((2, 3), 1), schedule(steps, shift)
    assert (sigmas[0].item(), sigmas[-1].item()) == (pytest.approx(1), 0)
    assert (sigmas.diff() < 0).all()
    walked = list(euler_steps(lambda x, sigma: (x - clean) / sigma, noise, sigmas))
    for step, sigma in zip(walked, sigmas[1:], strict=True):
        assert torch.allclose(step.latents, clean.lerp(noise, sigma), atol=1e-4)
        assert torch.allclose(step.clean, clean, atol=1e-4)


@given(st.integers(0, 99), st.integers(1, 4))
def test_inversion_undoes_the_samplers_steps(seed, steps):
    def velocity(x, sigma):
        return (x - (x * (1 - sigma) + 0.3).tanh()) / sigma

    noise, sigmas = seeded_noise((2, 5), seed), schedule(6, 3)[: steps + 1]
    midway = sample(velocity, noise, sigmas)
    gaps = [(invert(velocity, midway, sigmas, rounds) - noise).abs().max() for rounds in (1, 8)]
    assert gaps[1] < 1e-4 < gaps[0]


def test_an_oano_of_the_first_format_opens_and_serves_any_weights(tmp_path, monkeypatch):
    module, path = OANO(4, 8), tmp_path / "old.safetensors"
    torch.nn.init.normal_(module.residual[1].weight)
    monkeypatch.setitem(checkpoints.VERSIONS, "oano", 1)
    checkpoints.save(
        path, "oano", module.state_dict(), backbone="lite", shape={"channels": 4, "outfit_width": 8, "width": 64}
    )
    monkeypatch.undo()
    opened, given = OANO.load(path, "lite"), (seeded_noise((1, 4, 8, 8), 0), torch.ones(1, 8, 2, 2))
    assert opened.made_for == ""
    assert torch.allclose(opened(*given), module.eval()(*given), atol=1e-5)


def test_the_sampler_works_only_when_asked_for_a_step():
    calls = []
    next(euler_steps(lambda x, sigma: calls.append(sigma) or x, torch.ones(1), schedule(6, 1)))
    assert len(calls) == 1


@given(st.sampled_from(CATEGORIES), st.text())
def test_the_prompt_is_appended_to_the_task(category, prompt):
    task, instruction = build_instruction(category), build_instruction(category, prompt)
    assert instruction.startswith(task)
    assert instruction[len(task) + 1 :].split() == prompt.split()


@given(st.integers(3, 12), st.integers(3, 12))
def test_an_untrained_oano_changes_nothing_at_any_size(rows, columns):
    noise = seeded_noise((2, 4, 2 * rows, 2 * columns), 0)
    assert torch.equal(OANO(4, 8)(noise, torch.ones(2, 8, 3, 2)), noise)


def test_oanos_svd_branch_keeps_the_singular_vectors():
    torch.manual_seed(0)
    module, noise = OANO(4, 8), seeded_noise((1, 4, 32, 24), 0)
    torch.nn.init.normal_(module.gain.weight, std=0.3)
    before, after = (
        rearrange(x, "1 c (h y) (w x) -> (h w) (c y x)", y=2, x=2)
        for x in (noise, module(noise, torch.randn(1, 8, 4, 3)))
    )
    u, values, vt = torch.linalg.svd(before, full_matrices=False)
    core = u.T @ after @ vt.T
    assert torch.allclose(core, core.diag().diag(), atol=1e-2)
    assert not torch.allclose(core.diag(), values, rtol=0.02)


def test_idt_gates_its_normalised_input_and_ignores_padding():
    torch.manual_seed(0)
    block, image, text = IDT(16, 2), torch.randn(1, 5, 16), torch.randn(1, 4, 16)
    words = torch.tensor([[True, True, False, False]])
    torch.nn.init.constant_(block.project.bias, 2)
    assert torch.allclose(block(image, text, words), 3 * block.norm(torch.cat([image, text], 1)), atol=1e-5)
    torch.nn.init.normal_(block.project.weight)
    padded = block(image, text, words)[:, :5]
    assert torch.allclose(padded, block(image, text[:, :2], words[:, :2])[:, :5], atol=1e-4)
    assert not torch.allclose(padded, block(image, -text, words)[:, :5], atol=1e-2)


def test_the_wrong_checkpoint_is_refused_by_name(tmp_path, monkeypatch):
    OANO(4, 8).save(tmp_path / "other.safetensors", "other")
    (tmp_path / "junk.safetensors").write_text("junk")
    with monkeypatch.context() as patch:
        patch.setitem(checkpoints.VERSIONS, "oano", 99)
        OANO(4, 8).save(tmp_path / "newer.safetensors", "lite")
    for path, cause in [
        (tmp_path / "other.safetensors", "for the other model"),
        (tmp_path / "junk.safetensors", "damaged"),
        (tmp_path / "newer.safetensors", "newer release"),
        (tmp_path / "gone.safetensors", "does not exist"),
        (checkpoints.SHIPPED / "lite.safetensors", "not one of this project's oano files"),
    ]:
        with pytest.raises(TryOnError, match=cause):
            OANO.load(path, "lite")
