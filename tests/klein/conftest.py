"""A miniature klein, as the stock pipeline saves it. Its weights are random."""

import pytest
import torch
from diffusers import AutoencoderKLFlux2, FlowMatchEulerDiscreteScheduler, Flux2KleinPipeline, Flux2Transformer2DModel
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel
from transformers import Qwen2Tokenizer, Qwen3Config, Qwen3ForCausalLM

from tryon import TryOn

CHAT = (
    "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
)


@pytest.fixture(scope="session")
def stock():
    torch.manual_seed(0)
    words = [*sorted(ByteLevel.alphabet()), "<|endoftext|>"]
    tokenizer = Qwen2Tokenizer(vocab={word: n for n, word in enumerate(words)}, merges=[], chat_template=CHAT)
    heads = {"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 8, "initializer_range": 0.3}
    qwen = Qwen3ForCausalLM(
        Qwen3Config(vocab_size=300, hidden_size=8, intermediate_size=8, num_hidden_layers=30, **heads)
    )
    shape = {
        "attention_head_dim": 16,
        "num_attention_heads": 2,
        "axes_dims_rope": (4, 4, 4, 4),
        "joint_attention_dim": 24,
    }
    transformer = Flux2Transformer2DModel(
        in_channels=16, num_layers=1, num_single_layers=2, guidance_embeds=False, **shape
    )
    vae = AutoencoderKLFlux2(block_out_channels=(8, 8, 8, 8), layers_per_block=1, latent_channels=4, norm_num_groups=2)
    vae.bn.running_mean.normal_()
    vae.bn.running_var.uniform_(0.1, 2)
    scheduler = FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True, shift=3.0)
    pipeline = Flux2KleinPipeline(scheduler, vae.eval(), qwen.eval(), tokenizer, transformer.eval(), is_distilled=True)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


@pytest.fixture(scope="session")
def base(stock, tmp_path_factory):
    stock.save_pretrained(folder := tmp_path_factory.mktemp("klein"))
    return folder


@pytest.fixture(scope="session")
def klein(base):
    return TryOn.load("klein", base=base, device="cpu", safety_filter=False)


@pytest.fixture(scope="session")
def photos(drawings):
    """A person and two garments, each of its own size."""
    person, garment = (Image.open(path).convert("RGB") for path in drawings)
    return person.resize((64, 96)), garment.resize((80, 64)), garment.rotate(90).resize((64, 112))
