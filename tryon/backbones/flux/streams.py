"""One sampling step: the stock transformer runs on the garment, then on the person, who attends to the garment."""

from collections.abc import Iterable
from functools import partial
from inspect import unwrap
from threading import Lock
from typing import Any

import torch
from diffusers import FluxTransformer2DModel
from diffusers.models.embeddings import apply_rotary_emb
from diffusers.models.transformers.transformer_flux import FluxAttention
from einops import rearrange
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from tryon.backbones.flux.adapter import GARMENT, PERSON, Switch
from tryon.backbones.flux.text import T5_TOKENS, Text

MASK_CHANNELS = 256  # Fill's mask of what to repaint, which stays empty
Shared = list[tuple[Tensor, ...]]  # the garment's keys and values, for each block


class SharedAttention:
    """The garment's pass leaves its image keys and values here, and the person's pass adds them to its own."""

    def __init__(self, stock: bool) -> None:
        self.stock = stock
        self.garment: tuple[Tensor, ...] = ()

    def __call__(
        self,
        attn: FluxAttention,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor | None,
        attention_mask: None,
        image_rotary_emb: tuple[Tensor, Tensor],
        is_garment: bool,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """A double block gives text and image apart, and a single block gives them joined, text first."""
        qkv = _heads(hidden_states, attn.heads, attn.to_q, attn.to_k, attn.to_v, attn.norm_q, attn.norm_k)
        if encoder_hidden_states is not None:
            layers = attn.add_q_proj, attn.add_k_proj, attn.add_v_proj, attn.norm_added_q, attn.norm_added_k
            text = _heads(encoder_hidden_states, attn.heads, *layers)
            qkv = [torch.cat(pair, 1) for pair in zip(text, qkv, strict=True)]
        if self.stock or torch.compiler.is_compiling():  # the compiler fuses this form, and has no complex numbers
            q, k, v = *(apply_rotary_emb(x, image_rotary_emb, sequence_dim=1) for x in qkv[:2]), qkv[2]
        else:
            turns = torch.complex(*(part[:, None, ::2] for part in image_rotary_emb))
            q, k, v = _turned(qkv[0], turns), _turned(qkv[1], turns), qkv[2]
        if is_garment:
            self.garment = k[:, T5_TOKENS:], v[:, T5_TOKENS:]
        else:
            k, v = torch.cat([k, self.garment[0]], 1), torch.cat([v, self.garment[1]], 1)
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        out = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        if encoder_hidden_states is None:
            return out
        return attn.to_out[0](out[:, T5_TOKENS:]), attn.to_add_out(out[:, :T5_TOKENS])


class Streams:
    def __init__(self, transformer: FluxTransformer2DModel, switch: Switch | None = None) -> None:
        """With a `switch`, the transformer's adapter is merged. Without, it runs as stock PEFT and diffusers do."""
        self.transformer, self.switch = transformer, switch or Switch()
        # Diffusers wraps `forward` in two walks over all modules, to rescale PEFT layers. A merged model has none.
        self.forward = partial(unwrap(type(transformer).forward), transformer) if switch else transformer
        self.layers = [layer for layer in transformer.modules() if isinstance(layer, LoraLayer)]
        self.processors = {name: SharedAttention(stock=not switch) for name in transformer.attn_processors}
        transformer.set_attn_processor(dict(self.processors))
        self.lock = Lock()  # the active adapter and the shared keys belong to one step at a time

    def __call__(
        self, noisy: Tensor, clean: Tensor, text: Text, sigma: Tensor, guidance: float, garment: Shared | None = None
    ) -> Tensor:
        """The velocity of the `noisy` latents (streams, C, H, W), given the two photos' `clean` ones.

        With the `garment` stream's keys and values at hand, only the person's stream runs.
        """
        others = []
        if garment is None:
            other, garment = self._run(noisy[1], clean[1], text, sigma, guidance)
            others.append(other)
        return torch.stack([self._run(noisy[0], clean[0], text, sigma, guidance, garment)[0], *others])

    def clean_garment(self, latent: Tensor, text: Text, guidance: float) -> Shared:
        """Held at sigma 0, the garment's stream is the same at every step, since it never attends to the person."""
        return self._run(latent, latent, text, latent.new_zeros(()), guidance)[1]

    def recompute_blocks(self) -> None:
        """Gradient checkpointing. A block that runs again must find the stream and the shared keys as they were."""

        def checkpointed(block: Any, *arguments: Any) -> Any:
            processor, is_garment = block.attn.processor, self.switch.is_garment
            given = processor.garment

            def run() -> tuple[Any, tuple[Tensor, ...]]:
                self._serve(is_garment, (layer for layer in block.modules() if isinstance(layer, LoraLayer)))
                processor.garment = given
                try:
                    return block(*arguments), processor.garment
                finally:
                    processor.garment = ()

            result, processor.garment = checkpoint(run, use_reentrant=False)
            return result

        self.transformer.enable_gradient_checkpointing(checkpointed)

    def _run(
        self, noisy: Tensor, clean: Tensor, text: Text, sigma: Tensor, guidance: float, garment: Shared | None = None
    ) -> tuple[Tensor, Shared]:
        """One stream: the person's if the `garment` is given, else the garment's."""
        is_garment, rows, columns = garment is None, noisy.shape[1] // 2, noisy.shape[2] // 2
        tokens = rearrange([noisy, clean], "part c (h y) (w x) -> 1 (h w) (part c y x)", y=2, x=2)
        ids, processors = _position_ids(int(is_garment), rows, columns, noisy.device), self.processors.values()
        with self.lock:
            self._serve(is_garment, self.layers)
            for processor, shared in zip(processors, garment or [], strict=False):
                processor.garment = shared
            try:
                velocity = self.forward(
                    hidden_states=F.pad(tokens, (0, MASK_CHANNELS)).to(text.tokens.dtype),  # (1, N, 384)
                    encoder_hidden_states=text.tokens,
                    pooled_projections=text.pooled,
                    timestep=sigma.reshape(1),
                    guidance=torch.full_like(sigma.reshape(1), guidance),
                    txt_ids=ids[:T5_TOKENS],
                    img_ids=ids[T5_TOKENS:],
                    joint_attention_kwargs={"is_garment": is_garment},
                ).sample
                garment = [processor.garment for processor in processors]
            finally:
                for processor in processors:
                    processor.garment = ()
        return rearrange(velocity, "1 (h w) (c y x) -> c (h y) (w x)", h=rows, y=2, x=2).float(), garment

    def _serve(self, is_garment: bool, layers: Iterable[LoraLayer]) -> None:
        self.switch.is_garment = is_garment
        for layer in layers:  # PEFT's set_adapter would also freeze the other branch, which may be learning
            layer._active_adapter = [GARMENT if is_garment else PERSON]


def _heads(x: Tensor, heads: int, *layers: nn.Module) -> list[Tensor]:
    """Queries, keys and values, each (B, N, heads, D). `layers` are their projections, then the first two's norms."""
    q, k, v = (layer(x).unflatten(-1, (heads, -1)) for layer in layers[:3])
    return [layers[3](q), layers[4](k), v]


def _turned(x: Tensor, turns: Tensor) -> Tensor:
    """The rotary embedding as one complex product, which moves half the bytes of the stock form."""
    return torch.view_as_real(torch.view_as_complex(x.float().unflatten(-1, (-1, 2))) * turns).flatten(-2).to(x.dtype)


def _position_ids(stream: int, rows: int, columns: int, device: torch.device) -> Tensor:
    """(512 + N, 3). The garment lies to the person's right, and the two share one column."""
    row, column = torch.arange(rows, device=device), torch.arange(columns, device=device) + stream * (columns - 1)
    return F.pad(F.pad(torch.cartesian_prod(row, column), (0, 0, T5_TOKENS, 0)), (1, 0), value=stream)
