"""klein for `tryon bench`: its stock pipeline as the baseline, and its full-size architecture with random weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from diffusers import AutoencoderKLFlux2, FlowMatchEulerDiscreteScheduler, Flux2KleinPipeline, Flux2Transformer2DModel
from PIL import Image
from torch import Tensor, nn
from transformers import BatchEncoding, Qwen3Config, Qwen3ForCausalLM

from tryon.backbones.card import Options
from tryon.backbones.klein import CARD, loading
from tryon.backbones.klein.text import TOKENS, truncated
from tryon.backbones.large.machine import dtype_of
from tryon.backbones.large.placement import GB, MemoryPlan, size_in_bytes
from tryon.benchmarks.large import Contender, Run, through_pipeline
from tryon.benchmarks.random_weights import fill_at_random, random_ids
from tryon.compute.timer import Timer
from tryon.instruction import Wearing

QWEN = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_key_value_heads": 8}
QWEN |= {"num_attention_heads": 32, "head_dim": 128, "vocab_size": 151936, "max_position_embeddings": 40960}
TRANSFORMER = {"num_layers": 5, "num_single_layers": 20, "num_attention_heads": 24, "joint_attention_dim": 7680}


class RandomTokenizer:
    """As much of one as the stock pipeline calls."""

    def apply_chat_template(self, turns: list[dict[str, str]], **options: Any) -> str:
        return turns[0]["content"]

    def __call__(self, text: str, **options: Any) -> dict[str, Tensor]:
        ids = random_ids(TOKENS)(text)
        return BatchEncoding({"input_ids": ids, "attention_mask": (torch.arange(TOKENS) < 50).long()[None]})


def weightless() -> tuple[Flux2Transformer2DModel, AutoencoderKLFlux2, Qwen3ForCausalLM]:
    with torch.device("meta"):
        qwen = Qwen3ForCausalLM(Qwen3Config(**QWEN, rope_theta=1e6, tie_word_embeddings=True))
        return Flux2Transformer2DModel(**TRANSFORMER, guidance_embeds=False), AutoencoderKLFlux2(), qwen


def random_parts(dtype: torch.dtype) -> tuple[loading.Parts, Qwen3ForCausalLM]:
    """The same every time. The parts' text encoder is that of the whole language model, which is given too."""
    torch.manual_seed(0)
    transformer, _, qwen = weightless()
    fill_at_random([transformer, qwen], dtype)
    qwen.model.rotary_emb = type(qwen.model.rotary_emb)(qwen.config)
    qwen.tie_weights()
    vae = nn.Module.to(AutoencoderKLFlux2(), dtype).eval().requires_grad_(False)
    scheduler = FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    return loading.Parts(transformer, vae, qwen.model, RandomTokenizer(), scheduler), qwen


def contender(options: Options, random: bool) -> Contender:
    dtype, base = dtype_of(options), loading.base_of(options)

    def ours(plan: MemoryPlan, device: torch.device) -> Run:
        parts = random_parts(dtype)[0] if random else loading.read_parts(base, dtype)
        parts, plan = replace(parts, qwen=truncated(parts.qwen)), replace(plan, working=loading.WORKING)
        return through_pipeline(partial(loading.assemble, parts, device, plan), device, random)

    def stock(device: torch.device, memory: float | None) -> Run:
        """Whole on the card if it fits, and else with the offloading that its model card advises."""
        if random:
            parts, qwen = random_parts(dtype)
            pipe = Flux2KleinPipeline(parts.scheduler, parts.vae, qwen, None, parts.transformer, is_distilled=True)
            pipe.tokenizer = parts.tokenize
        else:
            pipe = Flux2KleinPipeline.from_pretrained(base.folder(), dtype=dtype)
        weights = sum(map(size_in_bytes, (pipe.transformer, pipe.text_encoder)))
        fits = memory is None or weights + loading.WORKING * dtype.itemsize < memory * GB
        (pipe.to if fits else partial(pipe.enable_model_cpu_offload, None))(device)
        pipe.set_progress_bar_config(disable=True)
        return partial(_stock_run, pipe, device)

    return Contender(loading.check, stock, ours)


def _stock_run(
    pipe: Callable[..., Any], device: torch.device, person: Image.Image, garment: Image.Image, steps: int, seed: int
) -> dict[str, float]:
    """It has no stages of its own, so its whole time counts as sampling."""
    timer, (prompt,) = Timer(device), CARD.instruct([Wearing("upper")])
    with timer.stage("sampling"):
        generator = torch.Generator().manual_seed(seed)
        pipe(image=[person, garment], prompt=prompt, num_inference_steps=steps, generator=generator)
    return timer.seconds
