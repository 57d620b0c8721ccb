"""Frozen T5-small. Its reading of the bare tasks comes with the package, so a CPU loads it only for a prompt."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tryon.compute.devices import precision
from tryon.instruction import TASKS
from tryon.io import checkpoints
from tryon.io.hub import model_folder

NAME = "google-t5/t5-small"
WIDTH = 512
ENCODED_TASKS = checkpoints.SHIPPED / "tasks.safetensors"


class TextEncoder:
    """Instructions give `text` (B, T, 512), and `words` (B, T), which is false on padding."""

    def __init__(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        """The files are fetched now, so that a prompt works offline later."""
        self.device, self.dtype = device, dtype
        self.folder = model_folder(NAME, "tokenizer.json", "tokenizer_config.json")
        shipped = checkpoints.load(ENCODED_TASKS, "encoded tasks")[0]
        self.tasks = {task: shipped[key] for task in TASKS.values() if (key := _key(device, dtype, task)) in shipped}
        self.one = lru_cache(256)(lambda instruction: self([instruction])["text"][0])

    @torch.inference_mode(False)  # a remembered text may later serve in training
    def __call__(self, instructions: list[str]) -> dict[str, Tensor]:
        tokenizer, model = self._t5
        tokens = tokenizer(instructions, padding=True, return_tensors="pt").to(self.device)
        with precision(self.device, self.dtype):
            return {"text": model(**tokens).last_hidden_state, "words": tokens.attention_mask.bool()}

    def remembered(self, instructions: list[str]) -> dict[str, Tensor]:
        """The same, but T5 reads only those that it has not seen lately."""
        texts = [self.tasks[text] if text in self.tasks else self.one(text) for text in instructions]
        words = [text.new_ones(len(text), dtype=torch.bool) for text in texts]
        return {"text": pad_sequence(texts, batch_first=True), "words": pad_sequence(words, batch_first=True)}

    @cached_property
    def _t5(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer, T5EncoderModel

        model = T5EncoderModel.from_pretrained(self.folder).to(self.device).requires_grad_(False)
        return AutoTokenizer.from_pretrained(self.folder), model


def save_tasks(path: Path = ENCODED_TASKS) -> None:
    """In each precision, since the rounding shows in the picture."""
    encoders = [TextEncoder(torch.device("cpu"), dtype) for dtype in (torch.float32, torch.bfloat16)]
    tensors = {_key(text.device, text.dtype, task): text.one(task) for text in encoders for task in TASKS.values()}
    checkpoints.save(path, "encoded tasks", tensors)


def _key(device: torch.device, dtype: torch.dtype, task: str) -> str:
    return f"{device.type}, {dtype}: {task}"
