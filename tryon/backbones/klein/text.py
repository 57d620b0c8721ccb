"""The instruction, as klein's Qwen3 reads it."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoTokenizer

TOKENS = 512
READ = (9, 18, 27)  # the hidden states that the transformer is given
Tokenize = Callable[[str], dict[str, Tensor]]


def truncated(qwen: Any) -> Any:
    """Less the layers that nothing reads. One more stays, since the last layer's state is normalised."""
    del qwen.layers[max(READ) + 1 :]
    return qwen


def text_encoder(qwen: Any, tokenize: Tokenize, device: torch.device, remembered: int = 16) -> Callable[[str], Tensor]:
    """An instruction gives (1, 512, 7680). Recent ones are remembered in host memory."""

    @lru_cache(remembered)
    @torch.inference_mode(False)  # a remembered text may later serve in training
    @torch.no_grad()
    def encode(instruction: str) -> Tensor:
        tokens = {name: ids.to(device) for name, ids in tokenize(instruction).items()}
        states = qwen(**tokens, output_hidden_states=True, use_cache=False).hidden_states
        return torch.cat([states[layer] for layer in READ], -1).cpu()

    return lambda instruction: encode(instruction).to(device)


def tokenizer_in(base: Path) -> Tokenize:
    """The instruction is a user's turn of a chat, padded to the full length."""
    tokenizer = AutoTokenizer.from_pretrained(base / "tokenizer")

    def tokenize(instruction: str) -> dict[str, Tensor]:
        turn = [{"role": "user", "content": instruction}]
        text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True, enable_thinking=False)
        tokens = tokenizer(text, padding="max_length", max_length=TOKENS, truncation=True, return_tensors="pt")
        return {name: tokens[name] for name in ("input_ids", "attention_mask")}

    return tokenize
