"""The instruction, as FLUX's two text encoders read it."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoTokenizer

CLIP_TOKENS, T5_TOKENS = 77, 512
Tokenize = Callable[[str], Tensor]


class Text(NamedTuple):
    tokens: Tensor  # (1, 512, 4096) from T5, which sees the padding too
    pooled: Tensor  # (1, 768) from CLIP


class TextEncoder:
    """Remembers recent instructions: without a prompt there are only three."""

    def __init__(
        self, clip: nn.Module, t5: nn.Module, tokenizers: list[Tokenize], device: torch.device, remembered: int = 8
    ) -> None:
        @lru_cache(remembered)
        @torch.inference_mode(False)  # a remembered text may later serve in training
        @torch.no_grad()
        def encode(instruction: str) -> Text:
            clip_ids, t5_ids = (tokenize(instruction).to(device) for tokenize in tokenizers)
            return Text(t5(t5_ids).last_hidden_state, clip(clip_ids).pooler_output)

        self.encode = encode

    def __call__(self, instruction: str) -> Text:
        return self.encode(instruction)


def tokenizers_in(base: Path) -> list[Tokenize]:
    """CLIP's and T5's, each padding to its full length."""

    def padded(folder: str, length: int) -> Tokenize:
        tokenizer = AutoTokenizer.from_pretrained(base / folder)
        options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
        return lambda text: tokenizer(text, **options).input_ids

    return [padded("tokenizer", CLIP_TOKENS), padded("tokenizer_2", T5_TOKENS)]
