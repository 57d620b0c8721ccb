"""Frozen T5-small."""

from functools import lru_cache

import torch
from torch import Tensor
from transformers import AutoTokenizer, T5EncoderModel

from tryon.io.hub import model_folder

NAME = "google-t5/t5-small"
WIDTH = 512


class TextEncoder:
    def __init__(self, device: torch.device) -> None:
        self.device, folder = device, model_folder(NAME, "tokenizer.json", "tokenizer_config.json")
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = T5EncoderModel.from_pretrained(folder).to(device).requires_grad_(False)
        self.one = lru_cache(8)(lambda instruction: self([instruction]))  # without a prompt there are only three

    def __call__(self, instructions: list[str]) -> dict[str, Tensor]:
        """`text` (B, T, 512), and `words` (B, T), which is false on padding."""
        tokens = self.tokenizer(instructions, padding=True, return_tensors="pt").to(self.device)
        return {"text": self.model(**tokens).last_hidden_state, "words": tokens.attention_mask.bool()}
